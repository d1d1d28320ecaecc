package io.idmint;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;

/**
 * The pages that the daemon has lent, and what all their words have in common. protocol/wire/loan.hpp has the format,
 * and {@link LentWord} takes from them.
 */
final class Loan {
    static final int TERMS_BYTES = 786_560;
    static final int CURSORS_BYTES = 163_840;
    static final int MAX_BORROWER = 4093;
    static final int MOST_PLACES = 16_384;

    private static final int LENDER = 0;
    private static final int WRITTEN_MILLIS = 8;
    private static final int THREAD_MASK = 0x3FFF_FFFF;
    private static final long TERM_MILLIS = 3000;

    private static final AtomicReferenceFieldUpdater<Loan, Thread> FIRST_THREAD =
            AtomicReferenceFieldUpdater.newUpdater(Loan.class, Thread.class, "firstThread");

    final ByteBuffer terms;
    final ByteBuffer cursors;
    final long increment;

    /** How long a batch that is taken from it may be kept. */
    final long windowNanos;

    private final int takenOffset;
    private final long epochMillis;
    private final long tickMillis;
    private final long maxLeadMillis;
    private final long seed;
    private final long countMask;
    private final byte countBits;
    private final byte tickShift;
    private final byte countShift;
    private final boolean countsEachTick;
    private volatile Thread firstThread;

    Loan(ByteBuffer terms, ByteBuffer cursors, int borrower, long windowNanos) {
        this.terms = terms;
        this.cursors = cursors;
        this.windowNanos = windowNanos;
        takenOffset = Long.BYTES * (1 + borrower);
        increment = terms.getLong(48);
        epochMillis = terms.getLong(56);
        tickMillis = terms.getLong(64);
        maxLeadMillis = terms.getLong(72);
        seed = terms.getLong(80);
        countBits = terms.get(88);
        countMask = (1L << countBits) - 1;
        tickShift = terms.get(89);
        countShift = terms.get(90);
        countsEachTick = terms.get(91) != 0;
    }

    boolean hasEnded() {
        return (terms.getInt(LENDER) & THREAD_MASK) == 0;
    }

    boolean holdsAt(long nowMillis) {
        return !hasEnded() && Math.abs(nowMillis - terms.getLong(WRITTEN_MILLIS)) < TERM_MILLIS;
    }

    long tickOf(long cursor) {
        return cursor >>> countBits;
    }

    long countOf(long cursor) {
        return cursor & countMask;
    }

    long numberAt(long cursor, long nodeBits) {
        return tickOf(cursor) << tickShift | nodeBits | countOf(cursor) << countShift;
    }

    long stride() {
        return increment << countShift;
    }

    /** Returns where the next ID is at that time, or 0 if the cursor is too far ahead of the clock. */
    long followClock(long cursor, long nowMillis) {
        if (tickMillis == 0) {
            return cursor;
        }
        long elapsedMillis = Math.max(nowMillis - epochMillis, 0);
        long clockTick = ticksIn(elapsedMillis);
        if (clockTick > tickOf(cursor - 1)) {
            return (clockTick << countBits) + (countsEachTick ? firstCount(clockTick) : countOf(cursor));
        }
        long tick = tickOf(cursor);
        return tick > clockTick && tick > ticksIn(elapsedMillis + maxLeadMillis) ? 0 : cursor;
    }

    /**
     * An atomic write costs as much as the swap itself. So the first thread to come, which is often the only one, has
     * a count and highest numbers of its own.
     */
    boolean isFirstThread() {
        Thread first = firstThread;
        return first == Thread.currentThread()
                || first == null && FIRST_THREAD.compareAndSet(this, null, Thread.currentThread());
    }

    /** Tells the daemon of IDs that were taken, for its status. */
    void count(int taken, boolean isFirstThread) {
        if (isFirstThread) {
            int offset = takenOffset + Long.BYTES;
            cursors.putLong(offset, cursors.getLong(offset) + taken);
        } else {
            Pages.add(cursors, takenOffset, taken);
        }
    }

    private long ticksIn(long millis) {
        return tickMillis == 1 ? millis : millis / tickMillis;
    }

    /** A random start in the tick's lower half spreads id % shards, as the daemon's own cursor does. */
    private long firstCount(long tick) {
        long bits = (seed + tick) * 0x9E37_79B9_7F4A_7C15L;
        bits = (bits ^ bits >>> 32) * 0xD6E8_FEB8_6659_FD93L;
        return (bits ^ bits >>> 32) & countMask >>> 1;
    }
}
