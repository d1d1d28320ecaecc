package io.idmint;

import io.idmint.IdMint.Failure;
import io.idmint.Style.Form;
import io.idmint.Style.Writing;
import java.time.Instant;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;

/** The fake behind {@link IdMint#inMemory}. Its IDs are as large as real ones, so tests meet the same pitfalls. */
final class InMemoryIds implements IdSource {
    private static final IdLayout LAYOUT = IdLayout.of("twitter");
    private static final Style DIGITS = Style.of(Form.INTEGER, Writing.PLAIN);
    private static final Style UUIDS = Style.of(Form.UUID7, Writing.PLAIN);
    private static final Pattern NAME = Pattern.compile("[^:\\p{Cc}]+(:\\P{Cc}+)?");

    // All fakes count together, since tests that each make their own often share one database.
    private static final AtomicLong LAST_ID = new AtomicLong();
    private static final AtomicLong LAST_UUID_VALUE = new AtomicLong();

    private final String generator;
    private volatile boolean closed;

    InMemoryIds(String generator) {
        this.generator = Objects.requireNonNull(generator, "generator");
    }

    @Override
    public long nextId() {
        return nextIds(1)[0];
    }

    @Override
    public long nextId(String key) {
        return nextIds(key, 1)[0];
    }

    @Override
    public long[] nextIds(int count) {
        check(null);
        long[] ids = IdMint.newArray(count);
        long first = take(LAST_ID, LAYOUT, count);
        for (int i = 0; i < count; i++) {
            ids[i] = first + i;
        }
        return ids;
    }

    @Override
    public long[] nextIds(String key, int count) {
        check(Objects.requireNonNull(key, "key"));
        return nextIds(count);
    }

    @Override
    public UUID nextUuid() {
        check(null);
        return Uuid7.complete(take(LAST_UUID_VALUE, Uuid7.VALUES, 1), System.currentTimeMillis());
    }

    @Override
    public String nextText() {
        return Long.toString(nextId());
    }

    @Override
    public String nextText(String key) {
        return Long.toString(nextId(key));
    }

    @Override
    public String toText(long id) {
        check(null);
        return DIGITS.writeId(id);
    }

    @Override
    public String toText(UUID id) {
        check(null);
        return UUIDS.write(id);
    }

    @Override
    public long fromText(String text) {
        check(null);
        return DIGITS.readNumber(text, generator);
    }

    @Override
    public UUID uuidFromText(String text) {
        check(null);
        return UUIDS.readUuid(text, generator);
    }

    @Override
    public IdLayout layout() {
        check(null);
        return LAYOUT;
    }

    @Override
    public void checkReady() {
        check(null);
    }

    @Override
    public void close() {
        closed = true;
    }

    /** Refuses what the real client and the daemon would, so that a test finds it. */
    private void check(String key) {
        if (closed) {
            throw new IllegalStateException("this IdMint is closed; make a new one");
        }
        String name = key == null ? generator : generator + ':' + key;
        Name.bytesOf(name);
        if (!NAME.matcher(name).matches()) {
            throw new Failure(
                    Failure.INVALID,
                    false,
                    "the name " + Text.quote(name)
                            + " has an empty part or a control character; write GENERATOR or GENERATOR:KEY");
        }
    }

    private static long take(AtomicLong last, IdLayout layout, int count) {
        Instant now = Instant.now();
        long floor = layout.range(now, now).from();
        return last.updateAndGet(before -> Math.max(before + 1, floor) + count - 1) - count + 1;
    }
}
