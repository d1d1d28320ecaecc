package io.idmint.bench;

import io.idmint.IdSource;
import java.util.Arrays;
import java.util.UUID;
import java.util.function.IntConsumer;
import java.util.stream.LongStream;
import me.ahoo.cosid.CosId;
import me.ahoo.cosid.snowflake.MillisecondSnowflakeId;

/** Times calls of one generator, and checks afterwards that their IDs were distinct. */
final class Caller {
    /** So many calls are timed at a stretch. Their IDs die young, as those that a program uses do. */
    static final int STRETCH = 1000;

    private static final long PRIME = 0x9E37_79B9_7F4A_7C15L;

    private final String[] keys;
    private final long[] numbers = new long[STRETCH];
    private Object[] objects;
    private LongStream.Builder hashes = LongStream.builder();
    private int nextKey;

    /** It puts an ID at that index of {@link #numbers} or {@link #objects}. */
    private final IntConsumer call;

    /** Calls CosId's Snowflake, with the layout of the grid's. */
    Caller() {
        MillisecondSnowflakeId peer = new MillisecondSnowflakeId(CosId.COSID_EPOCH, 41, 1, 21, 1);
        keys = new String[0];
        call = at -> numbers[at] = peer.generate();
    }

    Caller(IdSource ids, String gives, int keyCount) {
        keys = new String[keyCount];
        Arrays.setAll(keys, key -> Integer.toString(100_000 + 37 * key));
        if ("uuid".equals(gives)) {
            call = at -> objects[at] = ids.nextUuid();
        } else if ("text".equals(gives)) {
            call = keyCount == 0 ? at -> objects[at] = ids.nextText() : at -> objects[at] = ids.nextText(key());
        } else {
            call = keyCount == 0 ? at -> numbers[at] = ids.nextId() : at -> numbers[at] = ids.nextId(key());
        }
    }

    /** Returns the nanoseconds that up to a stretch of calls take in all. */
    long time(int count) {
        int firstKey = nextKey;
        objects = new Object[count];
        long nanos = timeCalls(count);
        for (int at = 0; at < count; at++) {
            hashes.add(hashOf(at) + (firstKey + at) % Math.max(keys.length, 1) * PRIME);
        }
        return nanos;
    }

    void requireDistinct() {
        long[] sorted = hashes.build().toArray();
        hashes = LongStream.builder();
        Arrays.sort(sorted);
        for (int i = 1; i < sorted.length; i++) {
            if (sorted[i] == sorted[i - 1]) {
                throw new AssertionError("the IDs are not distinct");
            }
        }
    }

    private long timeCalls(int count) {
        IntConsumer timed = call;
        long since = System.nanoTime();
        for (int at = 0; at < count; at++) {
            timed.accept(at);
        }
        return System.nanoTime() - since;
    }

    private String key() {
        String key = keys[nextKey];
        nextKey = nextKey + 1 < keys.length ? nextKey + 1 : 0;
        return key;
    }

    private long hashOf(int at) {
        long hash = numbers[at];
        if (objects[at] instanceof UUID uuid) {
            hash = uuid.getMostSignificantBits() * PRIME + uuid.getLeastSignificantBits();
        } else if (objects[at] instanceof String text) {
            for (int i = 0; i < text.length(); i++) {
                hash = Long.rotateLeft((hash + text.charAt(i)) * PRIME, 32);
            }
        }
        return hash;
    }
}
