package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.idmint.Batch.Kind;
import io.idmint.Connection.IfAbsent;
import io.idmint.IdMint.Failure;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;

/** The requests of the binary protocol, and what their replies mean. It is for one thread at a time. */
final class Daemon {
    private static final int NEXT = 1;
    private static final int STATUS = 2;
    private static final int PING = 4;
    private static final int READY = 5;
    private static final int NEXT_TEXT = 7;
    private static final int LAYOUT = 10;

    private static final int MADE_BY_CLIENT = 12;
    private static final int TEXT_ONLY = 14;
    private static final int MAX_NAME_BYTES = 128;
    private static final int LOAN_NOTE_BYTES = 6;

    private final Connection connection;
    private boolean hasAsked;
    private Loan loan;

    Daemon(Connection connection) {
        this.connection = connection;
    }

    /** Returns 1 to {@code count} IDs, or null for a uuid4 generator. Numbers come in the generator's own kind. */
    Batch next(String generator, String key, Kind kind, int count, long deadline) {
        byte[] name = nameBytes(generator, key);
        // No loan comes with text, but a borrower is told the first number, to check the order.
        boolean borrows = key == null && connection.canBorrow() && (kind == Kind.TEXT || asksForLoan());
        Reply reply = connection.exchange(
                kind == Kind.TEXT ? NEXT_TEXT : NEXT,
                timeoutMillis -> nextBody(name, count, timeoutMillis, borrows),
                deadline,
                IfAbsent.KEEP_TRYING);
        if (reply.code == MADE_BY_CLIENT && kind != Kind.TEXT) {
            return null;
        }
        if (reply.code == TEXT_ONLY) {
            throw wrongKind(generator, Kind.TEXT);
        }
        Batch.Request request = new Batch.Request(key, count, reply.requestSentAt);
        try {
            return kind == Kind.TEXT ? readTexts(request, reply.body()) : readRun(request, reply.body(), borrows);
        } catch (BufferUnderflowException tooShort) {
            throw connection.badReply();
        }
    }

    /** Returns the latest loan of the generator's cursor, which may have ended, or null. */
    Loan loan() {
        return loan;
    }

    /** PING and READY need no password, so they would pass a client that can get no ID. STATUS does need it. */
    void ping(long deadline) {
        int code = connection.mayLackPassword() ? STATUS : PING;
        connection
                .exchange(code, timeoutMillis -> new byte[0], deadline, IfAbsent.GIVE_UP)
                .body();
    }

    void checkReady(String name, long deadline) {
        nameBytes(name, null);
        if (connection.mayLackPassword()) {
            ping(deadline);
        }
        byte[] body = ("{\"names\":[" + Text.quote(withoutKey(name)) + "]}").getBytes(UTF_8);
        connection
                .exchange(READY, timeoutMillis -> body, deadline, IfAbsent.GIVE_UP)
                .body();
    }

    IdLayout layout(String name, long deadline) {
        String generator = withoutKey(name);
        byte[] bytes = nameBytes(generator, null);
        ByteBuffer body = Reply.littleEndian(1 + bytes.length);
        body.put((byte) bytes.length).put(bytes);
        Reply reply = connection.exchange(LAYOUT, timeoutMillis -> body.array(), deadline, IfAbsent.KEEP_TRYING);
        if (reply.code == Failure.UNSUPPORTED) {
            throw new Failure(
                    Failure.UNSUPPORTED,
                    false,
                    "this idmintd is too old to give a generator's layout; upgrade the daemon, or name the layout"
                            + " with IdLayout.of");
        }
        try {
            return readLayout(generator, reply.body());
        } catch (BufferUnderflowException | IllegalArgumentException malformed) {
            throw connection.badReply();
        }
    }

    void hangUp() {
        loan = null;
        connection.close();
    }

    static boolean asksForIds(int code) {
        return code == NEXT || code == NEXT_TEXT;
    }

    static Failure wrongKind(String generator, Kind made) {
        String advice = made == Kind.INTEGER
                ? " makes integers; use nextId"
                : made == Kind.TEXT ? " makes only text; use nextText" : " makes UUIDs; use nextUuid";
        return new Failure(Failure.WRONG_KIND, false, Text.quote(generator) + advice);
    }

    static byte[] nameBytes(String generator, String key) {
        byte[] bytes = (key == null ? generator : generator + ':' + key).getBytes(UTF_8);
        if (bytes.length > MAX_NAME_BYTES) {
            throw new IllegalArgumentException("a name and its key are at most " + MAX_NAME_BYTES
                    + " bytes, and these have " + bytes.length + "; shorten them");
        }
        return bytes;
    }

    private static String withoutKey(String name) {
        return name.split(":", 2)[0];
    }

    private static IdLayout readLayout(String generator, ByteBuffer body) {
        Instant epoch = Instant.ofEpochMilli(body.getLong());
        Duration tick = Duration.ofMillis(body.getLong());
        String type = readText(body, Byte.toUnsignedInt(body.get()));
        String fields = readText(body, body.getInt());
        if (fields.isEmpty()) {
            throw new Failure(
                    Failure.WRONG_KIND,
                    false,
                    Text.quote(generator) + " is a " + Text.printable(type)
                            + " generator, which has no layout; name a snowflake or daily one, or see Uuid7");
        }
        return IdLayout.of(fields).withEpoch(epoch).withTick(tick);
    }

    private static String readText(ByteBuffer body, int length) {
        if (length < 0 || length > body.remaining()) {
            throw new BufferUnderflowException();
        }
        byte[] text = new byte[length];
        body.get(text);
        return new String(text, UTF_8);
    }

    /** A program that asks only once would pay for the pages and gain nothing. */
    private boolean asksForLoan() {
        boolean isFirst = !hasAsked;
        hasAsked = true;
        return !isFirst;
    }

    private static byte[] nextBody(byte[] name, int count, int timeoutMillis, boolean borrows) {
        ByteBuffer body = Reply.littleEndian(9 + name.length + (borrows ? 1 : 0));
        body.putInt(count).putInt(timeoutMillis).put((byte) name.length).put(name);
        return (borrows ? body.put(Loan.VERSION) : body).array();
    }

    private Batch readRun(Batch.Request request, ByteBuffer body, boolean borrows) {
        long first = body.getLong();
        long stride = body.getLong();
        int count = readCount(request, body);
        long windowNanos = readWindow(body);
        int form = body.get();
        boolean rises = count == 1 || stride > 0 && (Long.MAX_VALUE - first) / stride >= count - 1;
        if (first < 0 || !rises || form != 0 && form != 1) {
            throw connection.badReply();
        }
        if (borrows && body.remaining() >= LOAN_NOTE_BYTES) {
            loan = connection.receiveLoan(Short.toUnsignedInt(body.getShort()));
        }
        return Batch.ofRun(request, windowNanos, form == 0 ? Kind.INTEGER : Kind.UUID7, count, first, stride);
    }

    private Batch readTexts(Batch.Request request, ByteBuffer body) {
        String[] texts = new String[readCount(request, body)];
        long windowNanos = readWindow(body);
        for (int i = 0; i < texts.length; i++) {
            texts[i] = readText(body, Byte.toUnsignedInt(body.get()));
            if (texts[i].isEmpty()) {
                throw connection.badReply();
            }
        }
        return Batch.ofTexts(request, windowNanos, body.remaining() >= Long.BYTES ? body.getLong() : 0, texts);
    }

    private int readCount(Batch.Request request, ByteBuffer body) {
        int count = body.getInt();
        if (count < 1 || count > request.count) {
            throw connection.badReply();
        }
        return count;
    }

    private static long readWindow(ByteBuffer body) {
        return MILLISECONDS.toNanos(Integer.toUnsignedLong(body.getInt()));
    }
}
