package io.idmint;

import static java.util.concurrent.TimeUnit.MICROSECONDS;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;

/**
 * Polls for a reply for a moment, since waking a thread that went to sleep can take longer than the reply does. Where
 * that keeps failing, because the daemon is far away or needs this very core, it is tried ever more rarely.
 */
final class Spinner {
    private static final long MOMENT_NANOS = MICROSECONDS.toNanos(64);
    private static final int MOST_SKIPS = 1000;

    private int skipsLeft;
    private int skipsAfterMiss;

    /** Returns what the channel's read does: 0 if nothing came in time. */
    int read(ReadableByteChannel channel, ByteBuffer into) throws IOException {
        if (skipsLeft > 0) {
            skipsLeft--;
            return channel.read(into);
        }
        long since = System.nanoTime();
        do {
            int count = channel.read(into);
            if (count != 0) {
                skipsAfterMiss -= skipsAfterMiss / 8;
                return count;
            }
        } while (System.nanoTime() - since < MOMENT_NANOS);
        skipsAfterMiss = Math.min(2 * skipsAfterMiss + 1, MOST_SKIPS);
        skipsLeft = skipsAfterMiss;
        return 0;
    }
}
