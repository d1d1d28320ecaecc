package io.idmint.spring.jpa;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.idmint.spring.IdMintId;
import io.idmint.spring.IdSources;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.Id;
import jakarta.persistence.IdClass;
import jakarta.persistence.MappedSuperclass;
import java.util.UUID;
import java.util.stream.Stream;
import org.hibernate.Session;
import org.hibernate.SessionEventListener;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.test.autoconfigure.orm.jpa.DataJpaTest;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;

/** It is a slice test, since a slice loads only the auto-configurations that ask to be in it. */
@DataJpaTest(showSql = false, properties = "spring.jpa.properties.hibernate.jdbc.batch_size=50")
class HibernateTest {
    @SpringBootApplication
    @EnableJpaRepositories(considerNestedRepositories = true)
    static class App {}

    @Entity(name = "boxed")
    static class Boxed {
        @Id
        @IdMintId("orders")
        Long id;

        @IdMintId("order_no")
        String number;

        String note;
    }

    interface BoxedRepository extends JpaRepository<Boxed, Long> {}

    @Entity(name = "unboxed")
    static class Unboxed {
        @Id
        @IdMintId
        long id;
    }

    @Entity(name = "narrow")
    static class Narrow {
        @Id
        @IdMintId
        Integer id;
    }

    @MappedSuperclass
    static class Base<K> {
        @Id
        @IdMintId("uuid7")
        K id;
    }

    @Entity(name = "inherited")
    static class Inherited extends Base<UUID> {}

    @Entity(name = "text_by_getter")
    static class TextByGetter {
        private String id;

        @Id
        @IdMintId("customers")
        String getId() {
            return id;
        }

        void setId(String id) {
            this.id = id;
        }
    }

    static class TenantKey {
        String tenant;
        Long id;
    }

    @Entity(name = "composite")
    @IdClass(TenantKey.class)
    static class Composite {
        @Id
        String tenant = "acme";

        @Id
        @IdMintId
        Long id;
    }

    @Autowired
    EntityManager entities;

    @Autowired
    BoxedRepository repository;

    @Autowired
    IdSources sources;

    <T> T insert(T entity) {
        entities.persist(entity);
        entities.flush();
        entities.clear();
        return entity;
    }

    @Test
    void fillsEachTypeOfKey() {
        long before = sources.getDefault().nextId();
        assertThat(insert(new Boxed()).id).isGreaterThan(before);
        assertThat(insert(new Unboxed()).id).isGreaterThan(before);
        assertThat(Long.parseLong(insert(new TextByGetter()).getId())).isGreaterThan(before);
        assertThat(insert(new Composite()).id).isGreaterThan(before);
        assertThat(insert(new Inherited()).id.version()).isEqualTo(7);
    }

    @Test
    void fillsAnotherColumnOnceUnlessItIsSet() {
        Boxed generated = insert(new Boxed());
        entities.find(Boxed.class, generated.id).note = "changed";
        Boxed assigned = new Boxed();
        assigned.number = "SO-1";
        insert(assigned);
        assertThat(entities.find(Boxed.class, generated.id).number).isNotNull().isEqualTo(generated.number);
        assertThat(entities.find(Boxed.class, assigned.id).number).isEqualTo("SO-1");
    }

    @Test
    void refusesToCutAnIdDownToAnInteger() {
        assertThatThrownBy(() -> insert(new Narrow())).hasMessageContaining("too large for an Integer key");
    }

    @Test
    void keepsAnAssignedKey() {
        Boxed zero = new Boxed();
        zero.id = 0L;
        insert(zero);
        Unboxed seven = new Unboxed();
        seven.id = 7;
        insert(seven);
        assertThat(entities.find(Boxed.class, 0L)).isNotNull();
        assertThat(entities.find(Unboxed.class, 7L)).isNotNull();
    }

    @Test
    void aRepositoryInsertsEachEntityOnceWithOrWithoutAKey() {
        Boxed assigned = new Boxed();
        assigned.id = 42L;
        Boxed generated = new Boxed();
        for (int round = 0; round < 2; round++) {
            repository.saveAndFlush(assigned);
            repository.saveAndFlush(generated);
            entities.clear();
        }
        assertThat(repository.findAll()).extracting(row -> row.id).containsExactlyInAnyOrder(42L, generated.id);
    }

    @Test
    void insertsAreBatchedWithNoOtherStatement() {
        JdbcCalls calls = new JdbcCalls();
        entities.unwrap(Session.class).addEventListeners(calls);
        repository.saveAllAndFlush(Stream.generate(Boxed::new).limit(100).toList());
        assertThat(calls.batches).isEqualTo(2);
        assertThat(calls.statements).isZero();
    }

    @SuppressWarnings("serial")
    static class JdbcCalls implements SessionEventListener {
        int batches;
        int statements;

        @Override
        public void jdbcExecuteBatchStart() {
            batches++;
        }

        @Override
        public void jdbcExecuteStatementStart() {
            statements++;
        }
    }
}
