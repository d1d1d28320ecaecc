package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SuppliesTest {
    private static final long HOUR = TimeUnit.HOURS.toNanos(1);

    // These two have the same hash code.
    private static final String KEY = "Aa";
    private static final String RIVAL = "BB";

    private final Supplies supplies = new Supplies();

    @Test
    void threadsTakeEachIdOnce() {
        Batch batch = run(null, Run.MAX_COUNT, HOUR);
        BitSet taken = new BitSet();
        IntStream.range(0, Run.MAX_COUNT)
                .parallel()
                .map(i -> (int) batch.takeOne())
                .forEachOrdered(taken::set);
        assertEquals(Run.MAX_COUNT, taken.cardinality());
        assertEquals(Supply.NONE, batch.takeOne());
    }

    @Test
    void nothingIsTakenAfterTheWindow() {
        assertEquals(Supply.NONE, run(null, 5, 0).takeOne());
    }

    @Test
    void aKeyKeepsItsSlotOnlyWhileItHasIds() {
        Batch held = run(KEY, 2, HOUR);
        Batch rivals = run(RIVAL, 1, HOUR);
        supplies.put(held);
        supplies.put(rivals);
        assertSame(held, supplies.find(KEY));
        assertSame(Batch.EMPTY, supplies.find(RIVAL));

        held.take(2);
        supplies.put(rivals);
        assertSame(Batch.EMPTY, supplies.find(KEY));
        assertSame(rivals, supplies.find(RIVAL));
    }

    @Test
    void aKeysNewBatchReplacesItsOldOneEvenIfThatHasIds() {
        supplies.put(run(KEY, 2, HOUR));
        Batch later = run(KEY, 2, HOUR);
        supplies.put(later);
        assertSame(later, supplies.find(KEY));
    }

    @Test
    void numberedKeysUseAllSlotsAndNoMoreMemory() {
        IntStream.range(0, 100_000).forEach(i -> supplies.put(run("tenant-" + i, 2, HOUR)));
        long kept = IntStream.range(0, 100_000)
                .filter(i -> supplies.find("tenant-" + i) != Batch.EMPTY)
                .count();
        assertEquals(Supplies.SLOTS, kept);
    }

    @Test
    void aKeysBatchShutsItsWord() {
        assumeTrue(Pages.haveAtomics(), "Java 8 does not borrow");
        LentWord word = openWord(sequenceLoan(), 0);
        supplies.put(KEY, word);
        assertEquals(1, word.takeOne());
        Batch batch = run(KEY, 2, HOUR);
        supplies.put(batch);
        assertSame(batch, supplies.find(KEY));
        assertEquals(Supply.NONE, word.takeOne());
    }

    @Test
    void aKeyIsForgottenWhenAnotherHasItsPlace() {
        Loan loan = sequenceLoan();
        supplies.put("moved", openWord(loan, 1));
        supplies.put("moved", openWord(loan, 2));
        supplies.put(KEY, openWord(loan, 1));
        LentWord rivals = openWord(loan, 1);
        supplies.put(RIVAL, rivals);
        assertSame(Batch.EMPTY, supplies.find(KEY));
        assertSame(rivals, supplies.find(RIVAL));
        assertEquals(2, supplies.find("moved").word().place);
    }

    /** Its first place lends 1 to 99. */
    private static Loan sequenceLoan() {
        ByteBuffer terms = VectorsTest.page(Loan.TERMS_BYTES).putInt(0, 1).putLong(8, System.currentTimeMillis());
        terms.putLong(48, 1).put(88, (byte) 63).putLong(128, 1).putLong(136, 1).putLong(144, 100);
        return new Loan(terms, VectorsTest.page(Loan.CURSORS_BYTES).putLong(32_768, 1), 0, 0);
    }

    private static LentWord openWord(Loan loan, int place) {
        LentWord word = new LentWord(loan, place, 0, new Run(0, 1, 1, Style.UNKNOWN), false);
        word.open(0, 0);
        return word;
    }

    private static Batch run(String key, int count, long windowNanos) {
        return new Batch(key, new Run(1, 1, count, Style.UNKNOWN), 0, System.nanoTime(), windowNanos, null);
    }
}
