package io.idmint.spring.slices;

import static org.assertj.core.api.Assertions.assertThat;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import com.baomidou.mybatisplus.test.autoconfigure.MybatisPlusTest;
import io.idmint.spring.IdMintId;
import java.math.BigInteger;
import org.apache.ibatis.annotations.Mapper;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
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

    /** It has no annotation on its key. */
    static class Parcel {
        long id;

        @IdMintId("order_no")
        String number;
    }

    static class Refund {
        @TableId(type = IdType.INPUT)
        @IdMintId("orders")
        BigInteger id = BigInteger.valueOf(-99);
    }

    @Mapper
    interface ParcelMapper extends BaseMapper<Parcel> {}

    @Mapper
    interface RefundMapper extends BaseMapper<Refund> {}

    @Mapper
    interface CustomerMapper extends BaseMapper<Customer> {}

    @Autowired
    CustomerMapper customers;

    @Autowired
    ParcelMapper parcels;

    @Autowired
    RefundMapper refunds;

    @ParameterizedTest
    @ValueSource(longs = {0, -1})
    @Sql(statements = "CREATE TABLE IF NOT EXISTS parcel (id BIGINT PRIMARY KEY, number VARCHAR NOT NULL UNIQUE)")
    void aPlaceholderGetsANewKeyAndAnotherColumnIsFilled(long placeholder) {
        for (int i = 0; i < 2; i++) {
            Parcel parcel = new Parcel();
            parcel.id = placeholder;
            parcels.insertOrUpdate(parcel);
            assertThat(parcels.selectById(parcel.id).number).isEqualTo(parcel.number);
        }
        assertThat(parcels.selectList(null)).hasSize(2).allMatch(parcel -> parcel.id > 0);
    }

    @Test
    @Sql(statements = "CREATE TABLE refund (id BIGINT PRIMARY KEY)")
    void aFieldsInitialValueIsAPlaceholderWhateverTheIdType() {
        refunds.insertOrUpdate(new Refund());
        refunds.insertOrUpdate(new Refund());
        assertThat(refunds.selectList(null)).hasSize(2).allMatch(refund -> refund.id.signum() > 0);
    }

    /** Left to itself, MyBatis-Plus would give 32 hex digits. */
    @Test
    @Sql(statements = "CREATE TABLE customer (id VARCHAR PRIMARY KEY)")
    void theSliceTakesItsKeysFromIdmint() {
        customers.insert(new Customer());
        assertThat(customers.selectOne(null).id).matches("\\d{19}");
    }
}
