package io.idmint;

import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.lang.reflect.Method;
import java.net.SocketTimeoutException;
import java.nio.channels.Selector;
import java.util.concurrent.locks.LockSupport;

/**
 * Does all of a connection's waiting, in ways that an interrupt does not end and that free a virtual thread's carrier.
 * It is for one thread at a time, which calls restoreInterrupt when it is done.
 */
final class Waiter {
    private static final long SHORTEST_POLL_NANOS = MICROSECONDS.toNanos(20);
    private static final long LONGEST_POLL_NANOS = MILLISECONDS.toNanos(5);
    private static final Method IS_VIRTUAL = findIsVirtual();

    private boolean wasInterrupted;

    /** A pending interrupt would end every wait at once, and before Java 11 would close the channel. */
    void setInterruptAside() {
        wasInterrupted |= Thread.interrupted();
    }

    void restoreInterrupt() {
        if (wasInterrupted) {
            wasInterrupted = false;
            Thread.currentThread().interrupt();
        }
    }

    /** May return early. */
    void sleep(long nanos) {
        setInterruptAside();
        LockSupport.parkNanos(nanos);
        setInterruptAside();
    }

    /** Waits until the selector's channel may be ready. */
    void await(Selector selector, long since, long deadline) throws IOException {
        long now = System.nanoTime();
        if (deadline - now <= 0) {
            throw new SocketTimeoutException();
        }
        if (isOnVirtualThread()) {
            // On Java 21 a select holds the carrier, and a blocking read of a Unix socket can't time out. So we look
            // again after a quarter of the time waited so far.
            long pause = Math.max(SHORTEST_POLL_NANOS, Math.min((now - since) / 4, LONGEST_POLL_NANOS));
            sleep(Math.min(pause, deadline - now));
            return;
        }
        setInterruptAside();
        selector.select(NANOSECONDS.toMillis(deadline - now) + 1);
        selector.selectedKeys().clear();
        setInterruptAside();
    }

    private static boolean isOnVirtualThread() {
        try {
            return IS_VIRTUAL != null && (Boolean) IS_VIRTUAL.invoke(Thread.currentThread());
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static Method findIsVirtual() {
        try {
            return Thread.class.getMethod("isVirtual");
        } catch (NoSuchMethodException beforeJava19) {
            return null;
        }
    }
}
