package io.idmint;

import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.concurrent.atomic.AtomicInteger;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The random bits of UUIDs. A call of SecureRandom costs more than all the rest of an ID, so one serves many. */
final class RandomBits {
    /**
     * Every restore of a checkpoint starts with the same pool, and only the wall clock shows that time has passed.
     * SecureRandom keeps the kernel's bytes for just as long.
     */
    static final long LIFETIME_MILLIS = 100;

    private static final int FEWEST_LONGS = 8;
    private static final int MOST_LONGS = 8192;

    // SecureRandom hashes each 20 bytes. A larger pool is AES's key stream instead, under a new key of 256 bits.
    private static final int MOST_UNSTRETCHED_LONGS = 512;
    private static final int KEY_BYTES = 32;

    private static final SecureRandom RANDOM = new SecureRandom();
    private static volatile Pool pool = new Pool(new long[0], 0);

    private RandomBits() {}

    /** Returns 64 bits that no other call gets. The caller has just read the wall clock. */
    static long next(long nowMillis) {
        Pool present = pool;
        int index = present.used.getAndIncrement();
        boolean isFresh = Math.abs(nowMillis - present.filledAtMillis) < LIFETIME_MILLIS;
        if (isFresh && index < present.longs.length) {
            return present.longs[index];
        }
        // A pool grows only while it is used up in time, so a slow caller doesn't pay for bits that expire.
        return refill(isFresh ? Math.min(4 * present.longs.length, MOST_LONGS) : 0, nowMillis);
    }

    /** Threads that refill at once each make a pool, and the last one stays. */
    private static long refill(int count, long nowMillis) {
        long[] longs = new long[Math.max(count, FEWEST_LONGS)];
        int size = longs.length * Long.BYTES;
        ByteBuffer.wrap(count > MOST_UNSTRETCHED_LONGS ? stretched(size) : drawn(size))
                .asLongBuffer()
                .get(longs);
        pool = new Pool(longs, nowMillis);
        return longs[0];
    }

    private static byte[] drawn(int size) {
        byte[] bytes = new byte[size];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    private static byte[] stretched(int size) {
        try {
            Cipher aes = Cipher.getInstance("AES/CTR/NoPadding");
            aes.init(
                    Cipher.ENCRYPT_MODE, new SecretKeySpec(drawn(KEY_BYTES), "AES"), new IvParameterSpec(new byte[16]));
            byte[] bytes = new byte[size];
            // The JIT compiler uses the processor's AES only in code that is called often.
            byte[] zeros = new byte[512];
            for (int at = 0; at < size; at += zeros.length) {
                aes.update(zeros, 0, zeros.length, bytes, at);
            }
            return bytes;
        } catch (GeneralSecurityException notInThisJvm) {
            return drawn(size);
        }
    }

    private static final class Pool {
        final long[] longs;
        final long filledAtMillis;

        // The first goes to the call that filled it.
        final AtomicInteger used = new AtomicInteger(1);

        Pool(long[] longs, long filledAtMillis) {
            this.longs = longs;
            this.filledAtMillis = filledAtMillis;
        }
    }
}
