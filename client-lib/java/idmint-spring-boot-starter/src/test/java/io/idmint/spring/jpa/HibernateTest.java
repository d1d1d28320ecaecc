package io.idmint.spring.jpa;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.idmint.spring.IdMintId;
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
import org.springframework.data.jpa.repository.JpaRepository;

@JpaSlice
class HibernateTest {
    @Entity(name = "boxed")
    static class Boxed {
        @Id
        @IdMintId("orders")
        Long id;

        @IdMintId("order_no")
        String number;
    }

    interface BoxedRepository extends JpaRepository<Boxed, Long> {}

    @Entity(name = "unboxed")
    static class Unboxed {
        @Id
        @IdMintId
        long id;
    }

    @Entity(name = "imported")
    static class Imported {
        @Id
        @IdMintId(allowAssigned = true)
        Long id = 0L;
    }

    interface ImportedRepository extends JpaRepository<Imported, Long> {}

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
    ImportedRepository imports;

    <T> T insert(T entity) {
        entities.persist(entity);
        entities.flush();
        entities.clear();
        return entity;
    }

    @Test
    void fillsEachTypeOfKey() {
        long before = 1L << 53;
        assertThat(insert(new Boxed()).id).isGreaterThan(before);
        assertThat(insert(new Unboxed()).id).isGreaterThan(before);
        assertThat(Long.parseLong(insert(new TextByGetter()).getId())).isGreaterThan(before);
        assertThat(insert(new Inherited()).id.version()).isEqualTo(7);
    }

    @Test
    void partOfACompositeKeyIsTheSameInTheEntityAndItsRow() {
        assertThat(insert(new Composite()).id)
                .isPositive()
                .isEqualTo(entities.createQuery("SELECT c FROM composite c", Composite.class)
                        .getSingleResult()
                        .id);
    }

    @Test
    void refusesToCutAnIdDownToAnInteger() {
        assertThatThrownBy(() -> insert(new Narrow())).hasMessageContaining("too large for an Integer key");
    }

    @Test
    void anAssignedKeyIsKeptWhereTheAnnotationAllowsIt() {
        Imported persisted = new Imported();
        persisted.id = 7L;
        insert(persisted);
        Imported saved = new Imported();
        saved.id = 42L;
        for (int round = 0; round < 2; round++) {
            imports.saveAndFlush(saved);
            entities.clear();
        }
        long first = imports.saveAndFlush(new Imported()).id;
        long second = imports.saveAndFlush(new Imported()).id;
        assertThat(first).isPositive();
        assertThat(imports.findAll()).extracting(row -> row.id).containsExactlyInAnyOrder(7L, 42L, first, second);
    }

    @Test
    void aRowWithTheKeyOfEveryNewEntityIsNotOverwritten() {
        entities.createNativeQuery("INSERT INTO imported (id) VALUES (0)").executeUpdate();
        assertThatThrownBy(() -> imports.save(new Imported())).hasMessageContaining("give that row another key");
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
