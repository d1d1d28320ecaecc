package io.idmint;

import io.idmint.Style.Form;
import io.idmint.Style.Writing;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.ObjLongConsumer;

/**
 * IDs from one generator of idmintd, over one connection. Make one, keep it, and share it among threads.
 *
 * <pre>{@code
 * IdSource orders = new IdMint("orders");
 * long id = orders.nextId();
 * }</pre>
 *
 * <p><b>Connecting.</b> The first call connects, so a program may start before the daemon. A call waits for up to the
 * timeout and reconnects meanwhile, so a restart goes unnoticed. If this user may not use the socket, it fails within
 * 0.1 s. The connection stays open until {@link #close()}, so a client that is made for each request leaks descriptors.
 * Before Java 16, a Unix socket needs the dependency com.kohlschutter.junixsocket:junixsocket-core.
 *
 * <p><b>Threads.</b> No thread is started. An interrupt does not end a call, and is still pending after it; over TCP on
 * Java 8 it can leave a gap in the IDs. A virtual thread that waits frees its carrier. Any call can block, so an event
 * loop should hand it to a pool that may.
 *
 * <p><b>Buffering.</b> A client that can't borrow, or is very busy, takes batches, and drops their IDs once they are
 * older than the generator's {@code prefetch} time. A batch starts at one ID and grows only while IDs are used quickly,
 * so a slow caller wastes none. Text is written here from the same numbers, so both forms share one batch.
 *
 * <p><b>Keys.</b> Up to 16,384 keys of a generator are lent at once, and a client pays one round trip to learn of each.
 * Keys that are not lent share 1,024 buffers, and one whose buffer holds another key's unexpired IDs pays a round trip
 * for each ID until those are gone. The connection carries one request at a time, so while one key waits for its store,
 * other calls that need the daemon wait too.
 *
 * <p><b>Borrowing.</b> With junixsocket 2.10 or a later 2.x on the class path, a client borrows the generator's cursor
 * in shared memory from its third call on. It then takes IDs of every kind with no round trip. It uses the socket
 * instead, with no warning:
 *
 * <ul>
 *   <li>on Java 8, over TCP, in a GraalVM native image, or where the daemon does not lend;
 *   <li>if the JVM denies native access, which {@code --enable-native-access=ALL-UNNAMED} allows;
 *   <li>if {@code java.io.tmpdir} is read-only or {@code noexec}, unless the property
 *       {@code org.newsclub.net.unix.library.tmpdir} names another folder;
 *   <li>without /proc or a free descriptor, or while the pages of 1,024 ended loans await the garbage collector.
 * </ul>
 *
 * <p><b>Checkpoints.</b> Two restores of one checkpoint can give the same integers. Close the client before the
 * checkpoint, and make a new one after it. The Spring Boot starter does that by itself.
 */
public final class IdMint implements IdSource {
    private static final String DEFAULT_SOCKET = "/run/idmint/idmint.sock";
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(5);

    private final Name name;
    private final String socket;
    private final Path passwordFile;
    private final long timeoutNanos;
    private final Supplies supplies = new Supplies();

    // The lock is fair, so those ahead of a caller have earlier deadlines than it has, and it can't starve.
    private final ReentrantLock asking = new ReentrantLock(true);
    private final Daemon daemon;
    private final Refiller refiller;
    private volatile Style latestStyle;
    private volatile boolean closed;

    /**
     * Makes a client for {@code NAME} or {@code NAME:KEY}, without contacting the daemon. It uses the address in
     * IDMINT_SOCKET or else /run/idmint/idmint.sock, the password file in IDMINT_PASSWORD_FILE, and a timeout of 5 s.
     */
    public IdMint(String generator) {
        this(builder(generator));
    }

    /** As {@link #IdMint(String)}, with that Unix socket and timeout. {@link #builder} also takes a TCP address. */
    public IdMint(String generator, Path socket, Duration timeout) {
        // A Path that was made from IDMINT_SOCKET has lost one of the slashes of "tcp://".
        this(builder(generator)
                .socket(socket.toString().replaceFirst("^tcp:/", Dialer.TCP_SCHEME))
                .timeout(timeout));
    }

    private IdMint(Builder settings) {
        name = new Name(settings.generator);
        socket = settings.socket;
        passwordFile = settings.passwordFile;
        timeoutNanos = settings.timeout.toNanos();
        daemon = newDaemon();
        refiller = new Refiller(name, daemon, supplies);
        latestStyle = "uuid4".equals(name.whole) ? Style.UUID4 : Style.UNKNOWN;
    }

    /** Starts from the settings of {@link #IdMint(String)}, to change some of them. */
    public static Builder builder(String generator) {
        return new Builder(generator);
    }

    /**
     * Returns a fake for tests, which needs no daemon. Whatever the name, it gives snowflakes, their digits as text,
     * and version 7 UUIDs. They rise, and are unique within this JVM only.
     */
    public static IdSource inMemory(String generator) {
        return new InMemoryIds(generator);
    }

    @Override
    public long nextId() {
        return integer(null);
    }

    @Override
    public long nextId(String key) {
        return integer(Objects.requireNonNull(key, "key"));
    }

    @Override
    public long[] nextIds(int count) {
        return fill(null, newArray(count));
    }

    @Override
    public long[] nextIds(String key, int count) {
        return fill(Objects.requireNonNull(key, "key"), newArray(count));
    }

    @Override
    public UUID nextUuid() {
        if (makesUuid4()) {
            return uuid4();
        }
        Supply supply = supplies.find(null);
        UUID uuid = supply.style.gives(Kind.UUID) ? uuid7From(supply) : null;
        return uuid != null ? uuid : complete(refill(null, Kind.UUID, 1).run);
    }

    @Override
    public String nextText() {
        return makesUuid4() ? uuid4().toString() : text(null);
    }

    @Override
    public String nextText(String key) {
        return text(Objects.requireNonNull(key, "key"));
    }

    @Override
    public String toText(long id) {
        return styleOf(Kind.INTEGER).writeId(id);
    }

    @Override
    public String toText(UUID id) {
        return styleOf(Kind.UUID).write(Objects.requireNonNull(id, "id"));
    }

    @Override
    public long fromText(String text) {
        return styleOf(Kind.INTEGER).readNumber(text, name.whole);
    }

    @Override
    public UUID uuidFromText(String text) {
        return styleOf(Kind.UUID).readUuid(text, name.whole);
    }

    @Override
    public IdLayout layout() {
        long deadline = lock();
        try {
            return daemon.layout(deadline);
        } finally {
            asking.unlock();
        }
    }

    @Override
    public void checkReady() {
        checkOpen();
        if (!makesUuid4()) {
            probe(Daemon::checkReady);
        }
    }

    /**
     * Returns if the daemon answers and lets this client in, whatever its health. It does not wait for a daemon that is
     * down. Like {@link #checkReady()}, it opens a second connection for a moment if another call has the first.
     */
    public void ping() {
        probe(Daemon::ping);
    }

    @Override
    public void close() {
        asking.lock();
        try {
            closed = true;
            supplies.clear();
            daemon.hangUp();
        } finally {
            asking.unlock();
        }
    }

    private long integer(String key) {
        long number = takeOne(supplies.find(key), key, Kind.INTEGER);
        return number != Supply.NONE ? number : refill(key, Kind.INTEGER, 1).run.first;
    }

    private String text(String key) {
        Supply supply = supplies.find(key);
        Style style = supply.style;
        if (style.form == Form.INTEGER) {
            long number = takeOne(supply, key, Kind.TEXT);
            return number != Supply.NONE ? style.write(number) : textAfterRefill(key);
        }
        UUID uuid = style.gives(Kind.TEXT) ? uuid7From(supply) : null;
        return uuid != null ? style.write(uuid) : textAfterRefill(key);
    }

    private String textAfterRefill(String key) {
        Grant grant = refill(key, Kind.TEXT, 1);
        if (grant.text != null) {
            return grant.text;
        }
        Style style = grant.run.style;
        return style.form == Form.INTEGER ? style.write(grant.run.first) : style.write(complete(grant.run));
    }

    private long[] fill(String key, long[] ids) {
        int filled = 0;
        while (filled < ids.length) {
            int wanted = Math.min(ids.length - filled, Run.MAX_COUNT);
            Supply supply = supplies.find(key);
            long field = fieldFor(supply.style, key, Kind.INTEGER);
            Run run = field == Supply.NONE ? null : supply.take(wanted);
            run = run != null ? run.withField(field) : refill(key, Kind.INTEGER, wanted).run;
            run.copyTo(ids, filled);
            filled += run.count;
        }
        return ids;
    }

    /** The fast path: one reading of the clock and one atomic step, with no lock and no allocation. */
    private long takeOne(Supply supply, String key, Kind kind) {
        long field = fieldFor(supply.style, key, kind);
        // NONE has every bit set, so it stays NONE.
        return field == Supply.NONE ? Supply.NONE : supply.takeOne() | field;
    }

    /** Returns the bits that a call adds to numbers of that style, or NONE if they can't serve it. */
    private long fieldFor(Style style, String key, Kind kind) {
        if (!style.gives(kind)) {
            return Supply.NONE;
        }
        return style.fieldMask == 0 ? 0 : style.fieldBits(name.keyOf(key));
    }

    /** Returns 1 to {@code wanted} IDs of that kind. */
    private Grant refill(String key, Kind kind, int wanted) {
        long deadline = lock();
        try {
            Supply supply = supplies.find(key);
            long field = fieldFor(supply.style, key, kind);
            if (field != Supply.NONE) {
                Run run = supply.take(wanted); // The thread before this one may have refilled it.
                run = run != null ? run : refiller.fromLoan(key, wanted);
                if (run != null) {
                    return Grant.of(run.withField(field));
                }
            }
            Grant grant = makesUuid4() && kind != Kind.TEXT
                    ? Grant.ofUuid4()
                    : refiller.fromDaemon(key, kind, wanted, deadline);
            if (grant.text == null) {
                latestStyle = grant.run.style;
                if (!latestStyle.gives(kind)) {
                    throw wrongKind(latestStyle, "nextId", "nextUuid");
                }
            }
            return grant;
        } finally {
            asking.unlock();
        }
    }

    /** Returns the latest style that the daemon has told, or else the one that it tells now, if it has that kind. */
    private Style styleOf(Kind kind) {
        checkOpen();
        Style style = latestStyle;
        if (style.writing == Writing.UNKNOWN) {
            long deadline = lock();
            try {
                style = daemon.style(deadline);
                latestStyle = style;
            } finally {
                asking.unlock();
            }
        }
        if (!style.gives(kind)) {
            throw wrongKind(style, "toText(long) or fromText", "toText(UUID) or uuidFromText");
        }
        return style;
    }

    private Failure wrongKind(Style style, String forIntegers, String forUuids) {
        String advice =
                style.form == Form.INTEGER ? " makes integers; use " + forIntegers : " makes UUIDs; use " + forUuids;
        if (style.writing == Writing.SERIAL) {
            advice = " is a serial, which has only text; store that";
        }
        return new Failure(Failure.WRONG_KIND, false, Text.quote(name.whole) + advice);
    }

    private boolean makesUuid4() {
        return latestStyle.form == Form.UUID4;
    }

    private UUID complete(Run run) {
        return run.style.form == Form.UUID4 ? uuid4() : Uuid7.complete(run.first, System.currentTimeMillis());
    }

    /** Returns null if the supply has run out. */
    private static UUID uuid7From(Supply supply) {
        long nowMillis = System.currentTimeMillis();
        long number = supply.takeOneAt(nowMillis);
        return number == Supply.NONE ? null : Uuid7.complete(number, nowMillis);
    }

    private UUID uuid4() {
        checkOpen();
        long nowMillis = System.currentTimeMillis();
        return new UUID(
                RandomBits.next(nowMillis) & ~0xF000L | 0x4000, RandomBits.next(nowMillis) >>> 2 | Long.MIN_VALUE);
    }

    /** A call that has the connection may wait long for a daemon that is down, so a probe then opens another. */
    private void probe(ObjLongConsumer<Daemon> request) {
        long deadline = System.nanoTime() + timeoutNanos;
        boolean hasLock = !asking.hasQueuedThreads() && asking.tryLock();
        Daemon asked = hasLock ? daemon : newDaemon();
        try {
            checkOpen();
            request.accept(asked, deadline);
        } finally {
            if (hasLock) {
                asking.unlock();
            } else {
                asked.hangUp();
            }
        }
    }

    private Daemon newDaemon() {
        return new Daemon(name, new Connection(socket, passwordFile));
    }

    /** Takes the lock, and returns the deadline of a call that began before waiting for it. */
    private long lock() {
        long deadline = System.nanoTime() + timeoutNanos;
        asking.lock();
        if (closed) {
            asking.unlock();
            checkOpen();
        }
        return deadline;
    }

    private void checkOpen() {
        if (closed) {
            throw new IllegalStateException("this IdMint is closed; make a new one");
        }
    }

    static long[] newArray(int count) {
        if (count < 0) {
            throw new IllegalArgumentException("the count is " + count + "; ask for 0 IDs or more");
        }
        return new long[count];
    }

    /** The settings of an {@link IdMint}. */
    public static final class Builder {
        private final String generator;
        private String socket = fromEnvironment("IDMINT_SOCKET", DEFAULT_SOCKET);
        private Duration timeout = DEFAULT_TIMEOUT;
        private Path passwordFile;

        private Builder(String generator) {
            this.generator = Objects.requireNonNull(generator, "generator");
            String file = fromEnvironment("IDMINT_PASSWORD_FILE", null);
            passwordFile = file == null ? null : Paths.get(file);
        }

        /** Sets the daemon's address, in place of IDMINT_SOCKET: a path, or {@code tcp://HOST:PORT}. */
        public Builder socket(String address) {
            socket = Objects.requireNonNull(address, "address");
            return this;
        }

        /** Sets the longest that a call waits for the daemon, not counting a host name's lookup. The default is 5 s. */
        public Builder timeout(Duration longest) {
            if (longest.toDays() >= 24 || longest.isNegative() || longest.toMillis() < 1) {
                throw new IllegalArgumentException("the timeout is " + longest + "; give 1 ms or more, under 24 days");
            }
            timeout = longest;
            return this;
        }

        /** Sets the file with the password for TCP, in place of IDMINT_PASSWORD_FILE. Each connection reads it anew. */
        public Builder passwordFile(Path file) {
            passwordFile = Objects.requireNonNull(file, "file");
            return this;
        }

        /** Returns a new client, without contacting the daemon. */
        public IdMint build() {
            return new IdMint(this);
        }

        private static String fromEnvironment(String variable, String otherwise) {
            String value = System.getenv(variable);
            return value == null || value.isEmpty() ? otherwise : value;
        }
    }

    /** A call that could not be served. The message gives the cause and the fix. The codes are those of idmint.h. */
    public static final class Failure extends RuntimeException {
        /** A name, key or address is malformed, or a text is not one of the generator's IDs. */
        public static final int INVALID = 1;
        /** The daemon does not offer this. */
        public static final int UNSUPPORTED = 2;
        /** The daemon has no such generator. */
        public static final int UNKNOWN_NAME = 3;
        /** The host has no node number (worker ID). */
        public static final int NO_NODE = 4;
        /** The generator has run out. */
        public static final int EXHAUSTED = 5;
        /** The clock went back, and the generator is set to refuse. */
        public static final int CLOCK_ROLLBACK = 6;
        /** The daemon's disk or a store has failed, or an admin has paused the generator. */
        public static final int UNAVAILABLE = 7;
        /** No answer came in time. */
        public static final int TIMEOUT = 8;
        /** A new key is past the generator's max_keys. */
        public static final int TOO_MANY_KEYS = 10;
        /** The daemon is at a limit on connections. */
        public static final int BUSY = 11;
        /** Over TCP, the password is missing or wrong. */
        public static final int UNAUTHORIZED = 13;
        /** Nothing listens on the socket. */
        public static final int NO_DAEMON = 64;
        /** This user may not use the socket. */
        public static final int NO_PERMISSION = 65;
        /** The generator does not make that kind of ID. */
        public static final int WRONG_KIND = 66;
        /** What listens on the socket is not idmintd. */
        public static final int BAD_REPLY = 67;
        /** This JVM cannot open the socket. */
        public static final int SYSTEM = 68;

        private static final long serialVersionUID = 1;

        /** The same as {@link #code()}. */
        public final int code;

        /** The same as {@link #isTransient()}. */
        public final boolean tryAgain;

        /** Makes one, also for a test double to throw. */
        public Failure(int code, boolean isTransient, String message) {
            super(message);
            this.code = code;
            this.tryAgain = isTransient;
        }

        /** Returns one of this class's constants, or a code that a later daemon has added. */
        public int code() {
            return code;
        }

        /** Returns whether the same call may succeed later, as after an outage or a pause. */
        public boolean isTransient() {
            return tryAgain;
        }
    }
}
