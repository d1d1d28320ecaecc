package io.idmint.spring.jpa;

import static org.assertj.core.api.Assertions.assertThat;

import io.idmint.spring.IdMintId;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.Version;
import java.math.BigInteger;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** Each way to spell "no ID yet" in Java. */
class JavaKeysTest extends SideBySide {
    @Entity(name = "MintedAbsent")
    static class MintedAbsent extends Row {
        @Id
        @IdMintId
        Long id;
    }

    @Entity(name = "GeneratedAbsent")
    static class GeneratedAbsent extends Row {
        @Id
        @GeneratedValue
        Long id;
    }

    @Entity(name = "MintedPrimitive")
    static class MintedPrimitive extends Row {
        @Id
        @IdMintId
        long id;
    }

    @Entity(name = "GeneratedPrimitive")
    static class GeneratedPrimitive extends Row {
        @Id
        @GeneratedValue
        long id;
    }

    @Entity(name = "MintedZero")
    static class MintedZero extends Row {
        @Id
        @IdMintId
        Long id = 0L;
    }

    @Entity(name = "GeneratedZero")
    static class GeneratedZero extends Row {
        @Id
        @GeneratedValue
        Long id = 0L;
    }

    @Entity(name = "MintedMinusOne")
    static class MintedMinusOne extends Row {
        @Id
        @IdMintId
        long id = -1;
    }

    @Entity(name = "GeneratedMinusOne")
    static class GeneratedMinusOne extends Row {
        @Id
        @GeneratedValue
        long id = -1;
    }

    @Entity(name = "MintedChosen")
    static class MintedChosen extends Row {
        @Id
        @IdMintId
        Long id = -99L;
    }

    @Entity(name = "GeneratedChosen")
    static class GeneratedChosen extends Row {
        @Id
        @GeneratedValue
        Long id = -99L;
    }

    @Entity(name = "MintedEmpty")
    static class MintedEmpty extends Row {
        @Id
        @IdMintId
        String id = "";
    }

    @Entity(name = "GeneratedEmpty")
    static class GeneratedEmpty extends Row {
        @Id
        @GeneratedValue(strategy = GenerationType.UUID)
        String id = "";
    }

    @Entity(name = "MintedNil")
    static class MintedNil extends Row {
        @Id
        @IdMintId("uuid7")
        UUID id = new UUID(0, 0);
    }

    @Entity(name = "GeneratedNil")
    static class GeneratedNil extends Row {
        @Id
        @GeneratedValue
        UUID id = new UUID(0, 0);
    }

    @Entity(name = "MintedBig")
    static class MintedBig extends Row {
        @Id
        @IdMintId
        BigInteger id = BigInteger.ZERO;
    }

    @Entity(name = "GeneratedBig")
    static class GeneratedBig extends Row {
        @Id
        @GeneratedValue
        BigInteger id = BigInteger.ZERO;
    }

    @Entity(name = "MintedVersioned")
    static class MintedVersioned extends Row {
        @Id
        @IdMintId
        Long id = 0L;

        @Version
        long version;
    }

    @Entity(name = "GeneratedVersioned")
    static class GeneratedVersioned extends Row {
        @Id
        @GeneratedValue
        Long id = 0L;

        @Version
        long version;
    }

    @Override
    protected List<Pair> pairs() {
        return List.of(
                new Pair(MintedAbsent::new, GeneratedAbsent::new),
                new Pair(MintedPrimitive::new, GeneratedPrimitive::new),
                new Pair(MintedZero::new, GeneratedZero::new),
                new Pair(MintedMinusOne::new, GeneratedMinusOne::new),
                new Pair(MintedChosen::new, GeneratedChosen::new),
                new Pair(MintedEmpty::new, GeneratedEmpty::new),
                new Pair(MintedNil::new, GeneratedNil::new),
                new Pair(MintedBig::new, GeneratedBig::new),
                new Pair(MintedVersioned::new, GeneratedVersioned::new));
    }

    /** JSON that a form has sent often has 0, whatever the class begins with. */
    @Test
    void aPlaceholderThatTheAppSetsGetsANewKey() {
        database.deleteAll(MintedAbsent.class);
        for (long placeholder : new long[] {0, 0, -1, -1}) {
            MintedAbsent entity = new MintedAbsent();
            entity.id = placeholder;
            assertThat(database.save(entity).id).isPositive();
        }
        assertThat(database.findAll(MintedAbsent.class)).hasSize(4);
    }

    @Test
    void aRowWhoseKeyLooksLikeAPlaceholderCanStillBeChanged() {
        database.deleteAll(MintedAbsent.class);
        database.execute("INSERT INTO minted_absent (id) VALUES (-1)");
        MintedAbsent unknown = database.findAll(MintedAbsent.class).get(0);
        unknown.setNote("changed");
        database.save(unknown);
        assertThat(database.findAll(MintedAbsent.class))
                .singleElement()
                .matches(row -> row.id == -1 && "changed".equals(row.getNote()));
    }
}
