package io.idmint.spring.jpa;

import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.data.jpa.repository.support.SimpleJpaRepository;

/** Each call is a transaction of its own, so what it returns is detached. */
public class Database {
    final EntityManagerFactory factory;

    Database(EntityManagerFactory factory) {
        this.factory = factory;
    }

    @SuppressWarnings("unchecked")
    static <T> T save(EntityManager entities, T entity) {
        return new SimpleJpaRepository<>((Class<T>) entity.getClass(), entities).save(entity);
    }

    <T> T save(T entity) {
        return call(entities -> save(entities, entity));
    }

    <T> List<T> findAll(Class<T> type) {
        return call(entities -> new SimpleJpaRepository<>(type, entities).findAll());
    }

    void deleteAll(Class<?> type) {
        run(entities -> new SimpleJpaRepository<>(type, entities).deleteAll());
    }

    void execute(String sql) {
        run(entities -> entities.createNativeQuery(sql).executeUpdate());
    }

    Object keyOf(Object entity) {
        return factory.getPersistenceUnitUtil().getIdentifier(entity);
    }

    void run(Consumer<EntityManager> work) {
        call(entities -> {
            work.accept(entities);
            return null;
        });
    }

    <T> T call(Function<EntityManager, T> work) {
        try (EntityManager entities = factory.createEntityManager()) {
            entities.getTransaction().begin();
            try {
                T result = work.apply(entities);
                entities.getTransaction().commit();
                return result;
            } finally {
                if (entities.getTransaction().isActive()) {
                    entities.getTransaction().rollback();
                }
            }
        }
    }
}
