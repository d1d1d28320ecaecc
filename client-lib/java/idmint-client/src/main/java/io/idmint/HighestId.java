package io.idmint;

import java.util.concurrent.atomic.AtomicLong;

/**
 * The highest ID that one client has taken from its loans. It lies in the JVM's own memory, so it shows when an earlier
 * value has been written over a lent word.
 */
final class HighestId {
    private final AtomicLong id = new AtomicLong();
    private long lastAsked;

    /** Returns 0 if there is none. */
    long get() {
        return id.get();
    }

    void raiseTo(long taken) {
        long before = id.get();
        while (before < taken && !id.compareAndSet(before, taken)) {
            before = id.get();
        }
    }

    /**
     * Takes the first number of each of the daemon's replies, under the client's lock, and returns whether the reply
     * would make the client's IDs fall. That happens when the daemon has gone on from a cursor that was moved back.
     */
    boolean isRepeat(long firstAsked) {
        // No word can take the daemon below its own earlier reply. It has been rewound or has a new state, and may
        // never get back to these IDs.
        if (firstAsked <= lastAsked) {
            id.set(0);
        }
        lastAsked = firstAsked;
        return get() > 0 && firstAsked <= get();
    }
}
