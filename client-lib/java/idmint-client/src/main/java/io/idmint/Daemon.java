package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.idmint.Connection.IfAbsent;
import io.idmint.IdMint.Failure;
import io.idmint.Style.Form;
import io.idmint.Style.Writing;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.function.Function;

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

    // What the client can do for itself, as bits of a request for IDs.
    private static final int BORROWS = 1;
    private static final int USES_STYLE = 2;
    private static final int HAS_ANY_KEY = 4;

    private static final int NO_BORROWER = 0xFFFF;
    private static final int FEWEST_STYLED_BYTES = 29; // after a plain grant's

    private final Name name;
    private final Connection connection;
    private Loan loan;
    private Style loanStyle;
    private Style toldStyle = Style.UNKNOWN;

    Daemon(Name name, Connection connection) {
        this.name = name;
        this.connection = connection;
    }

    /** Returns 1 to {@code count} IDs, in the generator's own form. */
    Grant next(String key, Kind kind, int count, boolean wantsLoan, long deadline) {
        byte[] asked = Name.bytesOf(name.with(key));
        boolean borrows = wantsLoan && connection.canBorrow();
        int abilities = USES_STYLE | (borrows ? BORROWS : 0) | (key != null ? HAS_ANY_KEY : 0);
        boolean hadRealIds = connection.hasHadRealIds();
        Reply reply = connection.exchange(
                kind == Kind.TEXT ? NEXT_TEXT : NEXT,
                timeoutMillis -> nextBody(asked, count, timeoutMillis, abilities),
                deadline,
                IfAbsent.KEEP_TRYING);
        if (!hadRealIds && connection.hasHadRealIds()) {
            loan = null; // It was a development daemon's, which may still be running.
        }
        if (reply.code == MADE_BY_CLIENT) {
            return Grant.ofUuid4();
        }
        if (reply.code == TEXT_ONLY) {
            throw new Failure(Failure.WRONG_KIND, false, Text.quote(name.whole) + " makes only text; use nextText");
        }
        return read(reply, body -> {
            int texts = kind == Kind.TEXT ? body.getInt() : 0;
            return texts != 0
                    ? readFirstText(body, texts, count)
                    : readGrant(body, key, count, borrows, reply.requestSentAt);
        });
    }

    /** Returns the latest loan, which may have ended, or null. */
    Loan loan() {
        return loan;
    }

    /** Returns the style of the latest IDs, with no key in it. It is the same object for as long as it is equal. */
    Style toldStyle() {
        return toldStyle;
    }

    /** PING and READY need no password, so they would pass a client that can get no ID. STATUS does need it. */
    void ping(long deadline) {
        int code = connection.mayLackPassword() ? STATUS : PING;
        connection
                .exchange(code, timeoutMillis -> new byte[0], deadline, IfAbsent.GIVE_UP)
                .body();
    }

    void checkReady(long deadline) {
        Name.bytesOf(name.whole);
        if (connection.mayLackPassword()) {
            ping(deadline);
        }
        byte[] body = ("{\"names\":[" + Text.quote(name.generator) + "]}").getBytes(UTF_8);
        connection
                .exchange(READY, timeoutMillis -> body, deadline, IfAbsent.GIVE_UP)
                .body();
    }

    IdLayout layout(long deadline) {
        Reply reply = askForLayout(
                "give a generator's layout; upgrade the daemon, or name the layout with IdLayout.of", deadline);
        return read(reply, this::readLayout);
    }

    /** Spends no ID. A serial's style is that of no period in particular. */
    Style style(long deadline) {
        return read(askForLayout("say how its IDs are written; upgrade the daemon", deadline), body -> {
            readBytes(body, 2 * Long.BYTES);
            readShortText(body);
            readBytes(body, body.getInt());
            return readStyle(body);
        });
    }

    void hangUp() {
        loan = null;
        connection.close();
    }

    static boolean asksForIds(int code) {
        return code == NEXT || code == NEXT_TEXT;
    }

    private static byte[] nextBody(byte[] asked, int count, int timeoutMillis, int abilities) {
        ByteBuffer body = Reply.littleEndian(10 + asked.length).putInt(count).putInt(timeoutMillis);
        return body.put((byte) asked.length).put(asked).put((byte) abilities).array();
    }

    private Reply askForLayout(String tooOldTo, long deadline) {
        byte[] asked = Name.bytesOf(name.generator);
        ByteBuffer body = Reply.littleEndian(1 + asked.length);
        body.put((byte) asked.length).put(asked);
        Reply reply = connection.exchange(LAYOUT, timeoutMillis -> body.array(), deadline, IfAbsent.KEEP_TRYING);
        if (reply.code == Failure.UNSUPPORTED) {
            throw new Failure(Failure.UNSUPPORTED, false, "this idmintd is too old to " + tooOldTo);
        }
        return reply;
    }

    private <T> T read(Reply reply, Function<ByteBuffer, T> reader) {
        try {
            return reader.apply(reply.body());
        } catch (BufferUnderflowException | IllegalArgumentException malformed) {
            throw connection.badReply();
        }
    }

    private IdLayout readLayout(ByteBuffer body) {
        Instant epoch = Instant.ofEpochMilli(body.getLong());
        Duration tick = Duration.ofMillis(body.getLong());
        String type = readShortText(body);
        String fields = new String(readBytes(body, body.getInt()), UTF_8);
        if (fields.isEmpty()) {
            throw new Failure(
                    Failure.WRONG_KIND,
                    false,
                    Text.quote(name.generator) + " is a " + Text.printable(type)
                            + " generator, which has no layout; name a snowflake or daily one, or see Uuid7");
        }
        return IdLayout.of(fields).withEpoch(epoch).withTick(tick);
    }

    private Grant readGrant(ByteBuffer body, String key, int asked, boolean borrows, long askedAt) {
        long first = body.getLong();
        long stride = body.getLong();
        int count = body.getInt();
        long windowNanos = readWindow(body);
        Form form = readConstant(body, Form.values());
        require(first >= 0 && count >= 1 && count <= asked && form != Form.UUID4);
        require(count == 1 || stride > 0 && (Long.MAX_VALUE - first) / stride >= count - 1);
        if (body.remaining() < FEWEST_STYLED_BYTES) {
            return new Grant(
                    new Run(first, stride, count, adopt(Style.of(form, Writing.UNKNOWN))), askedAt, windowNanos, null);
        }

        int borrower = Short.toUnsignedInt(body.getShort());
        long loanWindowNanos = readWindow(body);
        int place = Short.toUnsignedInt(body.getShort());
        long tenancy = body.getLong();
        Style style = adopt(readStyle(body));
        require(style.form == form && place < Loan.MOST_PLACES);
        if (borrows && borrower != NO_BORROWER) {
            loan = connection.receiveLoan(borrower, loanWindowNanos);
            loanStyle = style;
        }
        Run run = new Run(first, stride, count, style.forKey(name.keyOf(key)));
        return new Grant(run, askedAt, windowNanos, borrows ? wordAfter(run, key, place, tenancy) : null);
    }

    /** Returns the word from which the loan goes on with a reply's numbers, or null. */
    private LentWord wordAfter(Run run, String key, int place, long tenancy) {
        Style style = run.style;
        boolean isOwn = key == null || style.fieldMask != 0;
        boolean hasOwnWord = isOwn && style.equals(loanStyle) && style.writing != Writing.SERIAL;
        if (loan == null || tenancy == 0 && !hasOwnWord) {
            return null;
        }
        // A UUID's random bits need the wall clock, so a batch's window would cost it a second clock.
        // And people would see the gaps that batches leave in a serial.
        boolean mayGiveBatches = isOwn && style.gives(Kind.INTEGER);
        LentWord word = new LentWord(loan, tenancy == 0 ? LentWord.OWN : place, tenancy, run, mayGiveBatches);
        return word.isStillLent() ? word : null;
    }

    /** Release 0.1.0's daemon is asked for one text at a time. */
    private Grant readFirstText(ByteBuffer body, int count, int asked) {
        readWindow(body);
        String text = readShortText(body);
        require(count > 0 && count <= asked && !text.isEmpty());
        adopt(Style.UNKNOWN);
        return Grant.ofText(text);
    }

    private Style adopt(Style style) {
        if (!style.equals(toldStyle)) {
            toldStyle = style;
        }
        return toldStyle;
    }

    private static Style readStyle(ByteBuffer body) {
        Form form = readConstant(body, Form.values());
        Writing writing = readConstant(body, Writing.values());
        int width = Byte.toUnsignedInt(body.get());
        Style style = new Style(form, writing, width, body.getLong(), readShortText(body), readShortText(body));
        require(style.isValid());
        return style;
    }

    private static <T> T readConstant(ByteBuffer body, T[] constants) {
        int ordinal = Byte.toUnsignedInt(body.get());
        require(ordinal < constants.length);
        return constants[ordinal];
    }

    private static String readShortText(ByteBuffer body) {
        return new String(readBytes(body, Byte.toUnsignedInt(body.get())), UTF_8);
    }

    private static byte[] readBytes(ByteBuffer body, int length) {
        require(length >= 0 && length <= body.remaining());
        byte[] bytes = new byte[length];
        body.get(bytes);
        return bytes;
    }

    private static void require(boolean isWellFormed) {
        if (!isWellFormed) {
            throw new IllegalArgumentException("a malformed reply");
        }
    }

    private static long readWindow(ByteBuffer body) {
        return MILLISECONDS.toNanos(Integer.toUnsignedLong(body.getInt()));
    }
}
