package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.idmint.Batch.Kind;
import java.util.BitSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BatchesTest {
    private static final long HOUR = TimeUnit.HOURS.toNanos(1);

    // These two have the same hash code.
    private static final String KEY = "Aa";
    private static final String RIVAL = "BB";

    private final Batches batches = new Batches();

    @Test
    void threadsTakeEachIdOnce() {
        Batch batch = run(null, Batch.MAX_COUNT, HOUR);
        BitSet taken = new BitSet();
        IntStream.range(0, batch.count)
                .parallel()
                .map(i -> batch.take(Kind.INTEGER, 1))
                .forEachOrdered(taken::set);
        assertEquals(batch.count, taken.cardinality());
        assertEquals(Batch.NONE, batch.take(Kind.INTEGER, 1));
    }

    @Test
    void nothingIsTakenAfterTheWindowOrAsAnotherKind() {
        assertEquals(Batch.NONE, run(null, 5, 0).take(Kind.INTEGER, 1));
        assertEquals(Batch.NONE, run(null, 5, HOUR).take(Kind.UUID7, 1));
    }

    @Test
    void aKeyKeepsItsSlotOnlyWhileItHasIds() {
        Batch held = run(KEY, 2, HOUR);
        Batch rivals = run(RIVAL, 1, HOUR);
        batches.put(held);
        batches.put(rivals);
        assertSame(held, batches.find(KEY));
        assertSame(Batch.EMPTY, batches.find(RIVAL));

        held.take(Kind.INTEGER, 2);
        batches.put(rivals);
        assertSame(Batch.EMPTY, batches.find(KEY));
        assertSame(rivals, batches.find(RIVAL));
    }

    @Test
    void aKeysNewBatchReplacesItsOldOneEvenIfThatHasIds() {
        batches.put(run(KEY, 2, HOUR));
        Batch later = run(KEY, 2, HOUR);
        batches.put(later);
        assertSame(later, batches.find(KEY));
    }

    @Test
    void numberedKeysUseAllSlotsAndNoMoreMemory() {
        IntStream.range(0, 100_000).forEach(i -> batches.put(run("tenant-" + i, 2, HOUR)));
        long kept = IntStream.range(0, 100_000)
                .filter(i -> batches.find("tenant-" + i) != Batch.EMPTY)
                .count();
        assertEquals(Batches.SLOTS, kept);
    }

    private static Batch run(String key, int count, long windowNanos) {
        return Batch.ofRun(new Batch.Request(key, count, System.nanoTime()), windowNanos, Kind.INTEGER, count, 1, 1);
    }
}
