package io.idmint;

import java.time.Instant;
import java.util.UUID;

/** The time in a version 7 UUID, as RFC 9562 lays it out. */
public final class Uuid7 {
    /** The values that the daemon supplies, to which the client adds the random bits. */
    static final IdLayout VALUES = IdLayout.of("time:43,sequence:20").withEpoch(Instant.EPOCH);

    private Uuid7() {}

    /** Returns the millisecond in which the UUID was made. Throws IllegalArgumentException for another version. */
    public static Instant timeOf(UUID uuid) {
        if (uuid.variant() != 2 || uuid.version() != 7) {
            throw new IllegalArgumentException(uuid + " is not a version 7 UUID; give one from a uuid7 generator");
        }
        return Instant.ofEpochMilli(uuid.getMostSignificantBits() >>> 16);
    }

    /** Returns the bounds of the UUIDs made from {@code from} until before {@code to}, in the order of their bytes. */
    public static IdRange<UUID> range(Instant from, Instant to) {
        IdRange<Long> values = VALUES.range(from, to);
        return new IdRange<>(compose(values.from(), 0), compose(values.to(), 0));
    }

    /** The caller has just read the wall clock. */
    static UUID complete(long value, long nowMillis) {
        return compose(value, RandomBits.next(nowMillis));
    }

    /** The counter's 20 bits go after the version and the variant, and 54 random bits fill the rest. */
    static UUID compose(long value, long random) {
        long high = value >>> 20 << 16 | 0x7000 | value >>> 8 & 0xFFF;
        return new UUID(high, Long.MIN_VALUE | (value & 0xFF) << 54 | random >>> 10);
    }
}
