package io.idmint;

import io.idmint.Batch.Kind;
import java.nio.ByteBuffer;

/**
 * A cursor that the daemon has lent. protocol/wire/loan.hpp has the format, and says why a swap that wins is safe
 * however long its thread was paused.
 *
 * <p>Any thread may take from it with no lock, except while it is shut. The client shuts it whenever it has IDs in a
 * batch or is fetching some, since those would be lower than one that was taken here. Nothing is buffered from a loan:
 * reading the clock for a batch's window costs nearly as much as taking from the cursor does.
 */
final class Loan {
    static final byte VERSION = 1;
    static final int TERMS_BYTES = 96;
    static final int CURSOR_BYTES = 16_384;
    static final int MAX_BORROWERS = 2047;
    static final long NONE = -1;

    // Offsets in the terms, of the fields that change.
    private static final int LENDER = 0;
    private static final int WRITTEN_MILLIS = 8;
    private static final int FLOOR = 16;
    private static final int TICK_LIMIT = 24;
    private static final int COUNT_LIMIT = 32;
    private static final int NODE_BITS = 40;

    private static final int WORD = 0;
    private static final long CLOSED = 0;
    private static final long BUSY = -1;
    private static final int THREAD_MASK = 0x3FFF_FFFF;
    private static final long TERM_MILLIS = 3000;
    private static final int MOST_TRIES = 1000;

    private final ByteBuffer terms;
    private final ByteBuffer cursor;
    private final int ownCountOffset;

    private final long increment;
    private final long epochMillis;
    private final long tickMillis;
    private final long maxLeadMillis;
    private final long seed;
    private final int countBits;
    private final long countMask;
    private final int tickShift;
    private final int countShift;
    private final boolean countsEachTick;
    private final Kind kind;

    // It is odd while the loan is open, and changes only under the client's lock.
    private volatile long openings;

    /** It starts shut. */
    Loan(ByteBuffer terms, ByteBuffer cursor, int borrower) {
        this.terms = terms;
        this.cursor = cursor;
        ownCountOffset = Long.BYTES * (1 + borrower);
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
        kind = terms.get(92) == 0 ? Kind.INTEGER : Kind.UUID7;
    }

    void open() {
        openings |= 1;
    }

    void shut() {
        openings += openings & 1;
    }

    /** Returns one value of that kind, or NONE. */
    long takeOne(Kind wantedKind, HighestId highest) {
        return take(wantedKind, 1, highest, null);
    }

    /** Returns 1 to {@code wanted} values of that kind, in a batch that only the caller has, or null. */
    Batch takeRun(Kind wantedKind, int wanted, HighestId highest) {
        int[] count = new int[1];
        long first = take(wantedKind, wanted, highest, count);
        return first == NONE ? null : Batch.ofLentRun(kind, count[0], first, increment << countShift);
    }

    /** Returns the first value, and puts how many there are in {@code taken}, unless that is null. */
    private long take(Kind wantedKind, int wanted, HighestId highest, int[] taken) {
        long opening = openings;
        if ((opening & 1) == 0 || wantedKind != kind) {
            return NONE;
        }
        long nowMillis = System.currentTimeMillis();
        for (int tries = 0; tries < MOST_TRIES; tries++) {
            long word = Pages.read(cursor, WORD);
            if (word == BUSY) {
                continue;
            }
            long start = startAt(word, nowMillis);
            int count = start == CLOSED ? 0 : countFrom(start, wanted);
            long first =
                    start >>> countBits << tickShift | Pages.read(terms, NODE_BITS) | (start & countMask) << countShift;
            // A fetch that had moved the word before it was read shows here, and a later one makes the swap fail.
            if (count == 0 || openings != opening) {
                return NONE;
            }
            if (first <= highest.get()) {
                // If another thread has moved the word on, this swap fails. Otherwise the word has gone back, and
                // closing it makes the daemon skip all that it lent.
                if (Pages.swap(cursor, WORD, word, CLOSED)) {
                    return NONE;
                }
            } else if (Pages.swap(cursor, WORD, word, start + count * increment)) {
                highest.raiseTo(first + ((count - 1) * increment << countShift));
                Pages.add(cursor, ownCountOffset, count);
                if (taken != null) {
                    taken[0] = count;
                }
                return first;
            }
            Batch.backOff();
        }
        return NONE;
    }

    /** Returns where the next ID is at that time, or CLOSED if the daemon must be asked. */
    private long startAt(long word, long nowMillis) {
        long ageMillis = nowMillis - Pages.read(terms, WRITTEN_MILLIS);
        if ((Pages.readInt(terms, LENDER) & THREAD_MASK) == 0 || Math.abs(ageMillis) >= TERM_MILLIS) {
            return CLOSED;
        }
        long floor = Pages.read(terms, FLOOR);
        if (word <= CLOSED || Long.compareUnsigned(word, floor) < 0) {
            return CLOSED;
        }
        long start = tickMillis == 0 ? word : followClock(word, nowMillis);
        // A stray write must not lead it into the values of a host with another offset.
        long pastFloor = (start & countMask) - (floor & countMask);
        boolean isInStep = increment == 1 || pastFloor >= 0 && pastFloor % increment == 0;
        return start >= word && isInStep ? start : CLOSED;
    }

    private long followClock(long word, long nowMillis) {
        long elapsedMillis = Math.max(nowMillis - epochMillis, 0);
        long clockTick = ticksIn(elapsedMillis);
        if (clockTick > (word - 1) >>> countBits) {
            return (clockTick << countBits) + (countsEachTick ? firstCount(clockTick) : word & countMask);
        }
        long tick = word >>> countBits;
        return tick > clockTick && tick > ticksIn(elapsedMillis + maxLeadMillis) ? CLOSED : word;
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

    /** Returns how many of the wanted IDs the limits allow. Those are unsigned, and can be 2^63. */
    private int countFrom(long start, int wanted) {
        long count = start & countMask;
        long countLimit = Pages.read(terms, COUNT_LIMIT);
        if (Long.compareUnsigned(start >>> countBits, Pages.read(terms, TICK_LIMIT)) >= 0
                || Long.compareUnsigned(count, countLimit) >= 0) {
            return 0;
        }
        return wanted == 1 ? 1 : (int) Math.min(wanted - 1, (countLimit - 1 - count) / increment) + 1;
    }
}
