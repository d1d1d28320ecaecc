package io.idmint.bench;

import io.idmint.IdMint;
import java.util.Arrays;
import java.util.function.LongSupplier;
import me.ahoo.cosid.CosId;
import me.ahoo.cosid.snowflake.MillisecondSnowflakeId;

/**
 * Paced GENERATOR: prints the median time of a call that is made 20 times a second. The generator "cosid" is CosId's
 * Snowflake. JMH can't do this, since it calls without pause and so keeps the caches warm.
 */
public final class Paced {
    private static final int WARM_UP_CALLS = 100_000;
    private static final int CALLS = 41;
    private static final long PAUSE_MILLIS = 50;

    private static long lastId;

    private Paced() {}

    public static void main(String[] arguments) throws InterruptedException {
        LongSupplier ids = "cosid".equals(arguments[0])
                ? new MillisecondSnowflakeId(CosId.COSID_EPOCH, 41, 10, 12, 1)::generate
                : new IdMint(arguments[0])::nextId;

        // The code is then compiled as in a service that has run for a while, also for calls that come after a pause.
        for (int call = 0; call < WARM_UP_CALLS; call++) {
            time(ids);
            if (call % 50 == 0) {
                Thread.sleep(1);
            }
        }
        long[] nanos = new long[CALLS];
        for (int call = 0; call < CALLS; call++) {
            Thread.sleep(PAUSE_MILLIS);
            nanos[call] = time(ids);
        }
        Arrays.sort(nanos);
        System.out.println("{\"ns\": " + nanos[CALLS / 2] + "}");
    }

    private static long time(LongSupplier ids) {
        long since = System.nanoTime();
        long id = ids.getAsLong();
        long nanos = System.nanoTime() - since;
        if (id <= lastId) {
            throw new AssertionError(id + " came after " + lastId);
        }
        lastId = id;
        return nanos;
    }
}
