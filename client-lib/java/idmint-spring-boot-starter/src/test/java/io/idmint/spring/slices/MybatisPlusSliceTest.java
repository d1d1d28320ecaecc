package io.idmint.spring.slices;

import static org.assertj.core.api.Assertions.assertThat;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import com.baomidou.mybatisplus.test.autoconfigure.MybatisPlusTest;
import io.idmint.spring.IdMintId;
import org.apache.ibatis.annotations.Mapper;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.test.context.jdbc.Sql;

@MybatisPlusTest
class MybatisPlusSliceTest {
    @SpringBootApplication
    static class App {}

    static class Customer {
        @TableId(type = IdType.ASSIGN_UUID)
        @IdMintId("customers")
        String id;
    }

    @Mapper
    interface CustomerMapper extends BaseMapper<Customer> {}

    @Autowired
    CustomerMapper customers;

    /** Left to itself, MyBatis-Plus would give 32 hex digits. */
    @Test
    @Sql(statements = "CREATE TABLE customer (id VARCHAR PRIMARY KEY)")
    void theSliceTakesItsKeysFromIdmint() {
        customers.insert(new Customer());
        assertThat(customers.selectOne(null).id).matches("\\d{19}");
    }
}
