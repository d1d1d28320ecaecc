package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.annotation.TableName;
import com.baomidou.mybatisplus.autoconfigure.MybatisPlusAutoConfiguration;
import com.baomidou.mybatisplus.core.MybatisConfiguration;
import com.baomidou.mybatisplus.core.MybatisSqlSessionFactoryBuilder;
import com.baomidou.mybatisplus.core.incrementer.DefaultIdentifierGenerator;
import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import java.util.List;
import javax.sql.DataSource;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.SqlSession;
import org.apache.ibatis.session.SqlSessionFactory;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

class MybatisPlusTest {
    static final DataSource DATABASE =
            new DriverManagerDataSource("jdbc:h2:mem:;INIT=CREATE TABLE t (id VARCHAR PRIMARY KEY)");

    static final ApplicationContextRunner APP = Apps.IN_MEMORY
            .withConfiguration(AutoConfigurations.of(MybatisPlusAutoConfiguration.class))
            .withPropertyValues("idmint.generator=main", "mybatis-plus.global-config.banner=false")
            .withBean(DataSource.class, () -> DATABASE);

    @TableName("t")
    static class Plain {
        Long id;
    }

    static class Base {
        @TableId(type = IdType.ASSIGN_ID)
        @IdMintId("orders")
        Long id;
    }

    @TableName("t")
    static class Named extends Base {}

    @TableName("t")
    static class Digits {
        String id;
    }

    @TableName("t")
    static class Text {
        @TableId(type = IdType.ASSIGN_UUID)
        @IdMintId("customers")
        String id;
    }

    @TableName("t")
    static class TextByDefault {
        @IdMintId("customers")
        String id;
    }

    @TableName("t")
    static class Narrow {
        Integer id;
    }

    @TableName("t")
    static class Rounded {
        Double id;
    }

    interface PlainMapper extends BaseMapper<Plain> {}

    interface NamedMapper extends BaseMapper<Named> {}

    interface DigitsMapper extends BaseMapper<Digits> {}

    interface TextMapper extends BaseMapper<Text> {}

    interface TextByDefaultMapper extends BaseMapper<TextByDefault> {}

    interface NarrowMapper extends BaseMapper<Narrow> {}

    interface RoundedMapper extends BaseMapper<Rounded> {}

    /** Returns the row as the database has it. */
    static <T> T insert(ApplicationContext app, Class<? extends BaseMapper<T>> mapper, T entity) {
        SqlSessionFactory factory = app.getBean(SqlSessionFactory.class);
        factory.getConfiguration().addMapper(mapper);
        try (SqlSession session = factory.openSession()) {
            session.getMapper(mapper).insert(entity);
            return session.getMapper(mapper).selectList(null).get(0);
        }
    }

    @Test
    void anEntityThatNamesNoGeneratorGetsTheDefault() {
        APP.run(app -> {
            assertThat(insert(app, PlainMapper.class, new Plain()).id).isPositive();
            assertThat(insert(app, DigitsMapper.class, new Digits()).id).containsOnlyDigits();
            assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("main"));
        });
    }

    @Test
    void theAnnotationChoosesTheGenerator() {
        APP.run(app -> {
            assertThat(insert(app, NamedMapper.class, new Named()).id).isPositive();
            assertThat(insert(app, TextMapper.class, new Text()).id).matches("\\d{19}");
            assertThat(insert(app, TextByDefaultMapper.class, new TextByDefault()).id)
                    .matches("\\d{19}");
            assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("customers", "orders"));
        });
    }

    @Test
    void keepsAnAssignedKey() {
        Named entity = new Named();
        entity.id = 42L;
        APP.run(app -> assertThat(insert(app, NamedMapper.class, entity).id).isEqualTo(42));
    }

    @Test
    void refusesKeysThatWouldNotHoldTheId() {
        APP.run(app -> {
            assertThatThrownBy(() -> insert(app, NarrowMapper.class, new Narrow()))
                    .hasMessageContaining("too large for an Integer key");
            assertThatThrownBy(() -> insert(app, RoundedMapper.class, new Rounded()))
                    .hasMessageContaining("which is a java.lang.Double");
        });
    }

    @Test
    void winsOverAGeneratorThatWasRegisteredFirst() {
        APP.withBean(IdentifierGenerator.class, () -> new DefaultIdentifierGenerator(1, 1))
                .run(app -> {
                    insert(app, PlainMapper.class, new Plain());
                    assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("main"));
                });
    }

    @Test
    void servesASessionFactoryThatTheAppBuilt() {
        var database = new Environment("second", new JdbcTransactionFactory(), DATABASE);
        APP.withBean(
                        SqlSessionFactory.class,
                        () -> new MybatisSqlSessionFactoryBuilder().build(new MybatisConfiguration(database)))
                .run(app -> {
                    insert(app, NamedMapper.class, new Named());
                    IdWorker.getId();
                    assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("main", "orders"));
                });
    }

    @Test
    void servesIdWorkerBeforeThereIsASessionFactory() {
        IdWorker.setIdentifierGenerator(new DefaultIdentifierGenerator(1, 1));
        Apps.IN_MEMORY
                .withBean("takenAtStart", Long.class, () -> IdWorker.getId())
                .run(app -> assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("snowflake")));
    }

    /** docs/migrating.md gives these properties, and this sum, for running the two side by side. */
    @Test
    void whenSwitchedOffItLeavesMybatisPlusOnItsPinnedNode() {
        APP.withPropertyValues(
                        "idmint.mybatis-plus.enabled=false",
                        "mybatis-plus.global-config.sequence.datacenter-id=31",
                        "mybatis-plus.global-config.sequence.worker-id=7")
                .run(app -> {
                    long id = insert(app, PlainMapper.class, new Plain()).id;
                    assertThat(id >> 12 & 1023).isEqualTo(31 * 32 + 7);
                    assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of());
                });
    }
}
