package io.idmint;

import java.util.concurrent.atomic.AtomicLongFieldUpdater;

/**
 * One word of a loan: its own, or a place's during one tenancy. protocol/wire/loan.hpp has the steps of a take, and
 * says why a swap that wins is safe however long its thread was paused.
 *
 * <p>Any thread may take from it while it is open. It is shut whenever the client has a batch of its name or is
 * fetching one, since those numbers would be lower than one that was taken here. It starts shut, and is opened and shut
 * only under the client's lock.
 */
final class LentWord extends Supply {
    /** The place of the loan's own word, which has none. */
    static final int OWN = -1;

    /** A caller that has taken so many is sent to the lock, to see if batches would pay. Smaller ones would not. */
    static final int SMALLEST_BATCH = 256;

    // Offsets in a word's limits. The loan's own word has only the first four.
    private static final int FLOOR = 0;
    private static final int TICK_LIMIT = 8;
    private static final int COUNT_LIMIT = 16;
    private static final int NODE_BITS = 24;
    private static final int BIAS = 32;
    private static final int TENANCY = 40;

    private static final long CLOSED = 0;
    private static final long BUSY = -1;
    private static final int MOST_TRIES = 1000;

    private static final AtomicLongFieldUpdater<LentWord> HIGHEST_OF_FIRST_THREAD =
            AtomicLongFieldUpdater.newUpdater(LentWord.class, "highestOfFirstThread");
    private static final AtomicLongFieldUpdater<LentWord> HIGHEST_OF_OTHERS =
            AtomicLongFieldUpdater.newUpdater(LentWord.class, "highestOfOthers");

    final Loan loan;
    final int place;
    final boolean givesBatches;

    private final int limitsOffset;
    private final long tenancy;
    private final long firstAsked;
    private volatile boolean isOpen;
    private volatile long highestOfFirstThread;
    private volatile long highestOfOthers;

    // Threads may lose each other's additions, which only delays the check for batches.
    private int used;
    private long usedSince;

    /** It goes on from the daemon's {@code reply}, in that style. */
    LentWord(Loan loan, int place, long tenancy, Run reply, boolean mayGiveBatches) {
        super(reply.style);
        firstAsked = reply.withField(0).first;
        this.loan = loan;
        this.place = place;
        this.tenancy = tenancy;
        limitsOffset = place == OWN ? 16 : 128 + 48 * place;
        givesBatches = mayGiveBatches && loan.windowNanos > 0;
    }

    /** The client's last {@code taken} numbers were asked for at that System.nanoTime(). */
    void open(int taken, long askedAt) {
        used = taken;
        usedSince = askedAt;
        isOpen = true;
    }

    void shut() {
        isOpen = false;
    }

    /** Returns whether the loan goes on, and the place still has this tenancy. */
    boolean isStillLent() {
        return !loan.hasEnded() && hasTenancy();
    }

    Progress progress() {
        return new Progress(style, firstAsked, highestTaken());
    }

    /** It lies in the JVM's own memory, so it shows when an earlier value has been written over the word. */
    private long highestTaken() {
        return Math.max(highestOfFirstThread, highestOfOthers);
    }

    @Override
    long takeOne() {
        return takeOneAt(System.currentTimeMillis());
    }

    @Override
    long takeOneAt(long nowMillis) {
        return isDueForCheck() ? NONE : take(1, nowMillis, true, null);
    }

    @Override
    Run take(int wanted) {
        return isDueForCheck() ? null : takeRun(wanted, System.currentTimeMillis(), true);
    }

    /** As {@link #take(int)}, for the thread that has the lock and has shut the word. */
    Run takeWhileShut(int wanted) {
        return takeRun(wanted, System.currentTimeMillis(), false);
    }

    Run takeRun(int wanted, long nowMillis, boolean mustBeOpen) {
        int[] count = new int[1];
        long first = take(wanted, nowMillis, mustBeOpen, count);
        return first == NONE ? null : new Run(first, loan.stride(), count[0], style);
    }

    @Override
    LentWord word() {
        return this;
    }

    @Override
    int nextBatchSize() {
        return givesBatches ? batchSize(used, System.nanoTime() - usedSince, loan.windowNanos) : 1;
    }

    private boolean isDueForCheck() {
        return givesBatches && used >= SMALLEST_BATCH;
    }

    /** Returns the first number, and puts how many there are in {@code taken}, unless that is null. */
    private long take(int wanted, long nowMillis, boolean mustBeOpen, int[] taken) {
        int offset = place == OWN ? 0 : 32_768 + Long.BYTES * place;
        for (int tries = 0; tries < MOST_TRIES; tries++) {
            long word = Pages.read(loan.cursors, offset);
            if (word == BUSY) {
                continue;
            }
            long tickLimit = Pages.read(loan.terms, limitsOffset + TICK_LIMIT);
            long countLimit = Pages.read(loan.terms, limitsOffset + COUNT_LIMIT);
            long bias = place == OWN ? 0 : fixed(BIAS);
            long start = word == CLOSED ? 0 : startAt(word - bias, nowMillis);
            int count = countFrom(start, wanted, tickLimit, countLimit);
            long first = loan.numberAt(start, fixed(NODE_BITS));
            // A fetch that had moved the word before it was read shows here, and a later one makes the swap fail.
            if (count == 0 || isOpen != mustBeOpen) {
                return NONE;
            }
            if (first <= highestTaken()) {
                // If another thread has moved the word on, this swap fails. Otherwise the word has gone back, and
                // closing it makes the daemon skip all that it lent.
                if (Pages.swap(loan.cursors, offset, word, CLOSED)) {
                    return NONE;
                }
            } else if (Pages.swap(loan.cursors, offset, word, start + count * loan.increment + bias)) {
                note(first, count, taken);
                return first;
            }
            backOff();
        }
        return NONE;
    }

    /** Returns where the next ID is at that time, or 0 if the daemon must be asked. */
    private long startAt(long cursor, long nowMillis) {
        long floor = fixed(FLOOR);
        if (!loan.holdsAt(nowMillis) || !hasTenancy() || isBelow(cursor, floor)) {
            return 0;
        }
        long start = loan.followClock(cursor, nowMillis);
        // A stray write must not lead it into the values of a host with another offset.
        long pastFloor = loan.countOf(start) - loan.countOf(floor);
        boolean isInStep = loan.increment == 1 || pastFloor >= 0 && pastFloor % loan.increment == 0;
        return isInStep && !isBelow(start, cursor) ? start : 0;
    }

    /** Returns how many of the wanted IDs the limits allow. */
    private int countFrom(long start, int wanted, long tickLimit, long countLimit) {
        long count = loan.countOf(start);
        if (start == 0 || !isBelow(loan.tickOf(start), tickLimit) || !isBelow(count, countLimit)) {
            return 0;
        }
        return wanted == 1 ? 1 : (int) Math.min(wanted - 1, (countLimit - 1 - count) / loan.increment) + 1;
    }

    private void note(long first, int count, int[] taken) {
        long last = first + (count - 1) * loan.stride();
        boolean isFirstThread = loan.isFirstThread();
        if (isFirstThread) {
            HIGHEST_OF_FIRST_THREAD.lazySet(this, last);
        } else {
            HIGHEST_OF_OTHERS.accumulateAndGet(this, last, Math::max);
        }
        loan.count(count, isFirstThread);
        used += count;
        if (taken != null) {
            taken[0] = count;
        }
    }

    private boolean hasTenancy() {
        return place == OWN || fixed(TENANCY) == tenancy;
    }

    /** These change only while nobody can swap the word. So a plain read will do, and is faster. */
    private long fixed(int field) {
        return loan.terms.getLong(limitsOffset + field);
    }

    /** Cursors and limits are unsigned, and can be 2^63. */
    private static boolean isBelow(long value, long bound) {
        return value + Long.MIN_VALUE < bound + Long.MIN_VALUE;
    }
}
