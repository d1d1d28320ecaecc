package io.idmint;

/**
 * Where the numbers of one name come from with no lock: a batch, or a lent word. Each has the style that its numbers
 * came with, so none is ever written with another period's date, or another config's format. Any {@code @field} is 0.
 */
abstract class Supply {
    static final long NONE = -1;

    private static final long BACK_OFF_NANOS = 25_000;

    final Style style;

    Supply(Style style) {
        this.style = style;
    }

    /** Returns one number, or NONE. It reads one clock, and allocates nothing. */
    abstract long takeOne();

    /** The same, for a caller that has just read the wall clock. */
    abstract long takeOneAt(long nowMillis);

    /** Returns 1 to {@code wanted} numbers, or null. */
    abstract Run take(int wanted);

    /** Returns the name's lent word, which is shut unless it is this supply, or null. */
    abstract LentWord word();

    /** Returns the size of the batch that should follow this supply. */
    abstract int nextBatchSize();

    /**
     * Returns how many to ask for, when {@code used} were used since the last were asked for. What is left of a batch
     * after its window is wasted. So it is as many as would last four fifths of a window at that rate, and at most
     * twice as many as were used.
     */
    static int batchSize(int used, long elapsedNanos, long windowNanos) {
        double enough = used * 0.8 * ((double) windowNanos / Math.max(elapsedNanos, 1));
        return (int) Math.max(1, Math.min(enough, Math.min(2.0 * used, Run.MAX_COUNT)));
    }

    /**
     * Two threads that take without pause would spend their time passing the count between their cores. It is faster
     * for both if the one that lost a race leaves the other alone for a moment.
     */
    static void backOff() {
        long since = System.nanoTime();
        long waited = 0;
        while (waited < BACK_OFF_NANOS) {
            waited = System.nanoTime() - since;
        }
    }
}
