package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.idmint.IdMint.Failure;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class InMemoryIdsTest {
    private final IdSource ids = IdMint.inMemory("orders");

    @Test
    void idsRiseInEveryFormAndHoldTheTime() {
        long first = ids.nextId();
        long[] many = ids.nextIds(3);
        long text = Long.parseLong(ids.nextText());
        assertTrue(first < many[0] && many[0] < many[2] && many[2] < text && text < ids.nextId("refund"));
        UUID uuid = ids.nextUuid();
        assertTrue(uuid.toString().compareTo(ids.nextUuid().toString()) < 0);
        assertEquals(
                0, Duration.between(ids.layout().timeOf(first), Instant.now()).toHours());
        assertEquals(0, Duration.between(Uuid7.timeOf(uuid), Instant.now()).toHours());
    }

    @Test
    void fakesInManyThreadsNeverGiveTheSameId() {
        long distinct = IntStream.range(0, 10_000)
                .parallel()
                .mapToObj(i -> IdMint.inMemory("orders").nextIds(5))
                .flatMapToLong(Arrays::stream)
                .distinct()
                .count();
        assertEquals(50_000, distinct);
    }

    @Test
    void textsConvertAsThoseOfAGeneratorWithNoTextForm() {
        String text = ids.nextText();
        assertEquals(text, ids.toText(ids.fromText(" " + text)));
        UUID uuid = ids.nextUuid();
        assertEquals(uuid, ids.uuidFromText(ids.toText(uuid)));
        assertEquals(
                Failure.INVALID,
                assertThrows(Failure.class, () -> ids.fromText("x")).code());
        assertEquals(
                Failure.INVALID,
                assertThrows(Failure.class, () -> ids.toText(-1)).code());
    }

    @Test
    void refusesWhatTheRealOneWould() {
        assertEquals(
                Failure.INVALID,
                assertThrows(Failure.class, () -> ids.nextId("")).code());
        assertEquals(
                Failure.INVALID,
                assertThrows(Failure.class, () -> ids.nextText("a\tb")).code());
        assertThrows(IllegalArgumentException.class, () -> ids.nextId(String.format("%200s", "key")));
        assertThrows(NullPointerException.class, () -> ids.nextId(null));
        ids.close();
        assertThrows(IllegalStateException.class, ids::nextId);
    }
}
