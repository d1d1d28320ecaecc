package io.idmint.spring.jpa;

import static org.assertj.core.api.Assertions.assertThat;

import io.idmint.spring.IdMintId;
import jakarta.persistence.CascadeType;
import jakarta.persistence.Column;
import jakarta.persistence.ElementCollection;
import jakarta.persistence.Embeddable;
import jakarta.persistence.Embedded;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.MappedSuperclass;
import jakarta.persistence.OneToOne;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.NotNull;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.StatelessSession;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.test.util.ReflectionTestUtils;
import org.springframework.util.ClassUtils;

/** The annotation on a column that is no key, whichever way the key comes. */
@JpaSlice
class ColumnTest {
    @MappedSuperclass
    static class Numbered extends Row {
        @NotNull
        @Column(nullable = false, unique = true)
        @IdMintId("order_no")
        String number;
    }

    @Entity(name = "persisted")
    static class Persisted extends Numbered {
        @Id
        @IdMintId
        Long id;
    }

    @Entity(name = "subclassed")
    static class Subclassed extends Persisted {
        @ElementCollection
        List<String> labels;

        String carrier;
    }

    /** A repository merges it, since its key is not null. */
    @Entity(name = "merged")
    static class Merged extends Numbered {
        @Id
        @IdMintId
        Long id = 0L;
    }

    /** It is inserted at once, not at the flush. */
    @Entity(name = "with_identity")
    static class WithIdentity extends Numbered {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        Long id;
    }

    @Entity(name = "with_own_key")
    static class WithOwnKey extends Numbered {
        @Id
        String id = "own";
    }

    @Embeddable
    static class Label {
        @NotBlank
        @IdMintId("order_no")
        String label = "";
    }

    @Embeddable
    record Tracking(@IdMintId Long tracking, String carrier) {}

    @Entity(name = "shipment")
    static class Shipment {
        @Id
        @IdMintId
        Long id = 0L;

        @Embedded
        Label label = new Label();

        @Embedded
        Tracking tracking;

        @OneToOne(cascade = CascadeType.ALL)
        Merged order = new Merged();
    }

    @Entity(name = "legacy")
    static class Legacy extends Row {
        @Id
        long id = 1;

        @IdMintId
        Long number;
    }

    @Autowired
    Database database;

    static Stream<Supplier<Numbered>> makers() {
        return Stream.of(Persisted::new, Subclassed::new, Merged::new, WithIdentity::new, WithOwnKey::new);
    }

    @BeforeEach
    void deleteRows() {
        database.deleteAll(Shipment.class);
        makers().forEach(maker -> database.deleteAll(maker.get().getClass()));
    }

    List<String> storedNumbers(Numbered like) {
        return database.findAll(like.getClass()).stream().map(row -> row.number).toList();
    }

    @ParameterizedTest
    @MethodSource("makers")
    void itHasItsValueFromSaveOnAndKeepsIt(Supplier<Numbered> maker) {
        String number = database.call(entities -> {
            Numbered row = Database.save(entities, maker.get());
            row.setNote("changed");
            return row.number;
        });
        assertThat(number).isNotNull();
        assertThat(storedNumbers(maker.get())).containsExactly(number);
    }

    @ParameterizedTest
    @MethodSource("makers")
    void itCanBeSetAndCorrected(Supplier<Numbered> maker) {
        Numbered given = maker.get();
        given.number = "SO-1";
        Numbered row = database.save(given);
        assertThat(storedNumbers(row)).containsExactly("SO-1");
        row.number = "SO-2";
        database.save(row);
        assertThat(storedNumbers(row)).containsExactly("SO-2");
    }

    @Test
    void aMergeLeavesTheOriginalNewSoEachCopyHasItsOwnValues() {
        Shipment original = new Shipment();
        Shipment first = database.save(original);
        Shipment second = database.save(original);
        assertThat(second.order.number).isNotEqualTo(first.order.number);
        assertThat(second.label.label).isNotEqualTo(first.label.label);
    }

    @Test
    void itIsFilledInEmbeddedObjectsAndByACascade() {
        List<Object> atOnce = database.call(entities -> {
            Shipment shipment = new Shipment();
            entities.persist(shipment);
            shipment.tracking = new Tracking(shipment.tracking.tracking(), "post");
            return List.of(shipment.label.label, shipment.tracking, shipment.order.number);
        });
        Shipment stored = database.findAll(Shipment.class).get(0);
        assertThat(atOnce).containsExactly(stored.label.label, stored.tracking, stored.order.number);
        assertThat(stored.label.label).isNotEmpty();
        assertThat(stored.tracking.tracking()).isPositive();
    }

    @Test
    void anOldRowThatHasNoneGetsNoneFromAnUpdate() {
        database.execute("INSERT INTO legacy (id) VALUES (1)");
        assertThat(database.save(new Legacy()).number).isNull();
    }

    @Test
    void aStatelessSessionFillsItToo() {
        Persisted row = new Persisted();
        try (StatelessSession session =
                database.factory.unwrap(SessionFactory.class).openStatelessSession()) {
            session.beginTransaction();
            session.insert(row);
            session.getTransaction().commit();
        }
        assertThat(storedNumbers(row)).containsExactly(row.number);
    }

    /** Version 7 has only persist. */
    @Test
    void soDoTheSessionsOwnMethods() {
        for (String method : List.of("persist", "save", "saveOrUpdate")) {
            if (ClassUtils.hasMethod(Session.class, method, Object.class)) {
                database.run(entities -> {
                    Persisted row = new Persisted();
                    ReflectionTestUtils.invokeMethod(entities.unwrap(Session.class), method, row);
                    assertThat(row.number).as(method).isNotNull();
                });
            }
        }
    }
}
