package io.idmint;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * A run that may be kept for its window. It is never refilled, only replaced, so a thread that is preempted while it
 * takes can't mix up two runs. Times are those of System.nanoTime().
 */
final class Batch extends Supply {
    static final Batch EMPTY = new Batch(null, new Run(0, 0, 0, Style.UNKNOWN), 0, 0, 0, null);

    /** Null for the client's own numbers. */
    final String key;

    private final Run run;
    private final AtomicInteger used;
    private final long askedAt;
    private final long windowNanos;
    private final LentWord word;

    /** The first {@code used} numbers have gone to the call that asked. {@code word} follows the run, or is null. */
    Batch(String key, Run run, int used, long askedAt, long windowNanos, LentWord word) {
        super(run.style);
        this.key = key;
        this.run = run;
        this.used = new AtomicInteger(Math.min(used, run.count));
        this.askedAt = askedAt;
        this.windowNanos = windowNanos;
        this.word = word;
    }

    @Override
    long takeOne() {
        int index = claim(1);
        return index < 0 ? NONE : run.at(index);
    }

    /** The wall clock can be set back, so it can't tell a batch's age. */
    @Override
    long takeOneAt(long nowMillis) {
        return takeOne();
    }

    @Override
    Run take(int wanted) {
        int from = claim(wanted);
        return from < 0 ? null : run.part(from, wanted);
    }

    @Override
    LentWord word() {
        return word;
    }

    @Override
    int nextBatchSize() {
        return batchSize(used.get(), age(), windowNanos);
    }

    boolean isUsedUp() {
        return used.get() == run.count || age() >= windowNanos;
    }

    /** Returns the index of the first of up to {@code wanted} numbers, or -1. */
    private int claim(int wanted) {
        // The clock is read in every call. A thread that kept the time for us could be stalled past the window.
        if (age() >= windowNanos) {
            return -1;
        }
        while (true) {
            int from = used.get();
            if (from == run.count) {
                return -1;
            }
            if (used.compareAndSet(from, Math.min(from + wanted, run.count))) {
                return from;
            }
            backOff();
        }
    }

    private long age() {
        return System.nanoTime() - askedAt;
    }
}
