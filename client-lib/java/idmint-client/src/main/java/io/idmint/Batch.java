package io.idmint;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * The IDs of one reply, which threads take from without a lock. It is never refilled, only replaced, so a thread that
 * is preempted while it takes can't mix up two replies. Times are those of System.nanoTime().
 */
final class Batch {
    enum Kind {
        INTEGER,
        UUID7,
        TEXT
    }

    static final int NONE = -1;
    static final int MAX_COUNT = 1 << 20;
    private static final Request UNASKED = new Request(null, 0, 0);
    static final Batch EMPTY = new Batch(UNASKED, 0, null, 0, 0, 0, null);

    // Unlike a run, texts take memory each, and many keys may have a batch at once.
    private static final int MAX_TEXTS = 1000;
    private static final int MAX_TEXTS_OF_A_KEY = 64;

    private static final long BACK_OFF_NANOS = 2000;

    final String key;
    final Kind kind;
    final int count;

    private final int askedFor;
    private final long askedAt;
    private final long windowNanos;
    private final long first;
    private final long stride;
    private final String[] texts;
    private final AtomicInteger used = new AtomicInteger();

    /** What was asked of the daemon, and when it was sent. The key is null for the generator's own IDs. */
    static final class Request {
        final String key;
        final int count;
        final long sentAt;

        Request(String key, int count, long sentAt) {
            this.key = key;
            this.count = count;
            this.sentAt = sentAt;
        }
    }

    private Batch(Request request, long windowNanos, Kind kind, int count, long first, long stride, String[] texts) {
        this.key = request.key;
        this.askedFor = request.count;
        this.askedAt = request.sentAt;
        this.windowNanos = windowNanos;
        this.kind = kind;
        this.count = count;
        this.first = first;
        this.stride = stride;
        this.texts = texts;
    }

    static Batch ofRun(Request request, long windowNanos, Kind kind, int count, long first, long stride) {
        return new Batch(request, windowNanos, kind, count, first, stride, null);
    }

    /** These are all the caller's, so they have no window. */
    static Batch ofLentRun(Kind kind, int count, long first, long stride) {
        return ofRun(UNASKED, 0, kind, count, first, stride);
    }

    /** {@code first} is the number behind the first text. */
    static Batch ofTexts(Request request, long windowNanos, long first, String[] texts) {
        return new Batch(request, windowNanos, Kind.TEXT, texts.length, first, 0, texts);
    }

    /** Gives the first IDs to the call that asked, before any other thread can see the batch. */
    void reserveForCaller(int wanted) {
        used.set(Math.min(wanted, count));
    }

    /** Takes up to {@code wanted} IDs of that kind, and returns the index of the first, or NONE. */
    int take(Kind wantedKind, int wanted) {
        // The clock is read in every call. A thread that kept the time for us could be stalled past the window.
        if (kind != wantedKind || age() >= windowNanos) {
            return NONE;
        }
        while (true) {
            int from = used.get();
            if (from == count) {
                return NONE;
            }
            if (used.compareAndSet(from, Math.min(from + wanted, count))) {
                return from;
            }
            backOff();
        }
    }

    long value(int index) {
        return first + stride * index;
    }

    /** Returns how many more to ask for to reach that ID, or 0 if this batch has reached it. */
    int countUpTo(long id) {
        long behind = id - value(count - 1);
        return behind <= 0 ? 0 : (int) Math.max(1, Math.min(behind / Math.max(stride, 1), MAX_COUNT));
    }

    String text(int index) {
        return texts[index];
    }

    void copy(int from, int length, long[] ids, int offset) {
        long value = value(from);
        for (int i = offset; i < offset + length; i++) {
            ids[i] = value;
            value += stride;
        }
    }

    boolean isUsedUp() {
        return used.get() == count || age() >= windowNanos;
    }

    /** Returns as many as would last most of a window at this batch's rate, so that a slow caller wastes none. */
    int nextCount(Kind wantedKind) {
        if (kind != wantedKind) {
            return 1;
        }
        int limit = kind != Kind.TEXT ? MAX_COUNT : key == null ? MAX_TEXTS : MAX_TEXTS_OF_A_KEY;
        double enough = used.get() * (windowNanos * 0.8) / Math.max(age(), 1);
        return (int) Math.max(1, Math.min(enough, Math.min(2 * askedFor, limit)));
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

    private long age() {
        return System.nanoTime() - askedAt;
    }
}
