package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RandomBitsTest {
    private static final long NOW = 1_000_000;

    @Test
    void threadsGetDistinctAndBalancedBitsFromPoolsOfEverySize() {
        long[] drawn = LongStream.range(0, 100_000)
                .parallel()
                .map(i -> RandomBits.next(NOW))
                .toArray();
        assertEquals(drawn.length, Arrays.stream(drawn).distinct().count());
        assertEquals(32, Arrays.stream(drawn).map(Long::bitCount).average().getAsDouble(), 0.2);
    }

    @ParameterizedTest
    @ValueSource(longs = {RandomBits.LIFETIME_MILLIS, -RandomBits.LIFETIME_MILLIS})
    void twoRestoresOfOneCheckpointDrawDifferentBits(long laterMillis) throws ReflectiveOperationException {
        long checkpointedAt = 2 * NOW + 10 * laterMillis;
        RandomBits.next(checkpointedAt);
        Field poolField = RandomBits.class.getDeclaredField("pool");
        poolField.setAccessible(true);
        Object pool = poolField.get(null);
        Field used = pool.getClass().getDeclaredField("used");
        used.setAccessible(true);

        long first = RandomBits.next(checkpointedAt + laterMillis);
        poolField.set(null, pool);
        ((AtomicInteger) used.get(pool)).set(1);
        assertNotEquals(first, RandomBits.next(checkpointedAt + laterMillis));
    }
}
