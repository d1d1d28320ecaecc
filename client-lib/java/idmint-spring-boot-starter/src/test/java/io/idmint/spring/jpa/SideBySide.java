package io.idmint.spring.jpa;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import jakarta.persistence.OptimisticLockException;
import jakarta.persistence.PersistenceException;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.annotation.Autowired;

/** Does the same to an entity with {@code @IdMintId} and to its twin with {@code @GeneratedValue}. */
@JpaSlice
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public abstract class SideBySide {
    /** Each makes a new entity, as an app would. */
    public record Pair(Supplier<Row> minted, Supplier<Row> generated) {
        @Override
        public String toString() {
            return minted.get().getClass().getSimpleName();
        }
    }

    @Autowired
    protected Database database;

    protected abstract List<Pair> pairs();

    @ParameterizedTest
    @MethodSource("pairs")
    void twoSavesMakeTwoRowsWithNewKeys(Pair pair) {
        onBoth(pair, maker -> assertTwoRows(maker, database::save));
    }

    @ParameterizedTest
    @MethodSource("pairs")
    void soDoTwoPersists(Pair pair) {
        onBoth(pair, maker -> assertTwoRows(maker, row -> database.run(entities -> entities.persist(row))));
    }

    @ParameterizedTest
    @MethodSource("pairs")
    void savingADetachedEntityChangesItsRow(Pair pair) {
        onBoth(pair, maker -> {
            Row row = database.save(maker.get());
            row.setNote("changed");
            database.save(row);
            assertThat(database.findAll(row.getClass())).map(Row::getNote).containsExactly("changed");
        });
    }

    @ParameterizedTest
    @MethodSource("pairs")
    void aDeletedRowStaysDeleted(Pair pair) {
        onBoth(pair, maker -> {
            Row row = database.save(maker.get());
            row.setNote("changed");
            Row changed = database.save(row);
            database.deleteAll(row.getClass());
            assertThat(catchThrowable(() -> database.save(changed))).isInstanceOf(OptimisticLockException.class);
            assertThat(catchThrowable(() -> database.run(entities -> entities.persist(changed))))
                    .isInstanceOf(PersistenceException.class)
                    .hasMessageContaining("etached entity");
            assertThat(database.findAll(row.getClass())).isEmpty();
        });
    }

    protected void assertTwoRows(Supplier<Row> maker, Consumer<Row> insert) {
        Class<? extends Row> type = maker.get().getClass();
        database.deleteAll(type);
        for (String note : List.of("first", "second")) {
            Row row = maker.get();
            row.setNote(note);
            insert.accept(row);
        }
        List<? extends Row> rows = database.findAll(type);
        assertThat(rows).map(Row::getNote).containsExactlyInAnyOrder("first", "second");
        assertThat(rows).map(database::keyOf).doesNotContain(database.keyOf(maker.get()));
    }

    private void onBoth(Pair pair, Consumer<Supplier<Row>> check) {
        for (Supplier<Row> maker : List.of(pair.generated(), pair.minted())) {
            database.deleteAll(maker.get().getClass());
            check.accept(maker);
        }
    }
}
