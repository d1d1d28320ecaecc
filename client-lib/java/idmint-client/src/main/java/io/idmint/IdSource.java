package io.idmint;

import java.util.UUID;

/**
 * The IDs of one generator: from the daemon with {@link IdMint}, or for tests with {@link IdMint#inMemory}.
 *
 * <p>Any number of threads may share one. A call that cannot be served throws the unchecked {@link IdMint.Failure},
 * and the source is still usable afterwards. IDs rise from call to call, for each key by itself, in whichever form
 * they are asked for. A name and key of more than 128 bytes, or a negative count, is an IllegalArgumentException.
 */
public interface IdSource extends AutoCloseable {
    /** Returns the next integer ID, which is never negative. */
    long nextId();

    /**
     * Returns the next integer ID of one key. Two keys of a counter can give the same number.
     *
     * @param key a counter key, or the decimal number for a layout's {@code @field}
     */
    long nextId(String key);

    /** Returns {@code count} rising IDs, which need not be consecutive. The timeout applies to each round trip. */
    long[] nextIds(int count);

    /** As {@link #nextIds(int)}, for one key. */
    long[] nextIds(String key, int count);

    /** Returns the next UUID of a uuid7 or uuid4 generator. The generator called uuid4 needs no daemon. */
    UUID nextUuid();

    /** Returns the next ID as text: a serial, a TypeID, a ULID or base32 if so configured, or else digits or a UUID. */
    String nextText();

    /** As {@link #nextText()}, for one key. */
    String nextText(String key);

    /**
     * Returns the text that {@link #nextText()} would have given for that ID, so that a program can store the one and
     * show the other.
     *
     * <p>This and the next three spend no ID. A client that has had none asks the daemon once how they are written.
     * They fail with WRONG_KIND for the other kind of ID or for a serial, which has only text, and with UNSUPPORTED if
     * the daemon is too old to say, or if a program's own IdSource does not override them.
     */
    default String toText(long id) {
        throw Style.notKnownTo(this);
    }

    /** As {@link #toText(long)}, for a generator of UUIDs. */
    default String toText(UUID id) {
        throw Style.notKnownTo(this);
    }

    /**
     * The opposite of {@link #toText(long)}. It ignores spaces around the text, and takes base32 in either case. Other
     * text fails with INVALID.
     */
    default long fromText(String text) {
        throw Style.notKnownTo(this);
    }

    /** As {@link #fromText}, for a UUID, a ULID or a TypeID. A TypeID with another prefix fails with INVALID. */
    default UUID uuidFromText(String text) {
        throw Style.notKnownTo(this);
    }

    /**
     * Returns the layout of a snowflake or daily generator, for decoding. Each call asks the daemon, so keep it. It
     * fails with WRONG_KIND for another type, and with UNSUPPORTED if the daemon is too old to say.
     */
    IdLayout layout();

    /**
     * Returns if the generator can issue now, and otherwise throws the reason. It spends no ID, and does not wait for
     * a daemon that is down.
     */
    void checkReady();

    /** Waits for the calls under way, then disconnects. Later calls throw IllegalStateException. */
    @Override
    void close();
}
