package io.idmint;

import io.idmint.Batch.Kind;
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
 * <p><b>Buffering.</b> IDs are fetched in batches, and dropped once they are older than the generator's
 * {@code prefetch} time. A batch starts at one ID and grows only while IDs are used quickly, so a slow caller wastes
 * none. Changing between numbers and text drops what is buffered of the other.
 *
 * <p><b>Keys.</b> Any number of keys share the connection and 1,024 buffers. A key whose buffer holds another key's
 * unexpired IDs pays a round trip for each ID until those are gone. The connection carries one request at a time, so
 * while one key waits for its store, other calls that need the daemon wait too.
 *
 * <p><b>Borrowing.</b> With junixsocket 2.10 or a later 2.x on the class path, a client borrows the generator's cursor
 * in shared memory from its third call on. Calls for numbers and UUIDs without a key then make no round trip. It uses
 * the socket instead, with no warning:
 *
 * <ul>
 *   <li>on Java 8, over TCP, in a GraalVM native image, or where the daemon does not lend;
 *   <li>if the JVM denies native access, which {@code --enable-native-access=ALL-UNNAMED} allows;
 *   <li>if {@code java.io.tmpdir} is read-only or {@code noexec}, unless the property
 *       {@code org.newsclub.net.unix.library.tmpdir} names another folder;
 *   <li>without /proc or a free descriptor, or while the pages of 1,024 ended loans await the garbage collector.
 * </ul>
 *
 * <p><b>Checkpoints.</b> Two restores of one checkpoint would give the same IDs. Close the client before the
 * checkpoint, and make a new one after it. The Spring Boot starter does that by itself.
 */
public final class IdMint implements IdSource {
    private static final String DEFAULT_SOCKET = "/run/idmint/idmint.sock";
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(5);

    private final String generator;
    private final String socket;
    private final Path passwordFile;
    private final long timeoutNanos;
    private final Batches batches = new Batches();
    private final HighestId highestLent = new HighestId();

    // The lock is fair, so those ahead of a caller have earlier deadlines than it has, and it can't starve.
    private final ReentrantLock asking = new ReentrantLock(true);
    private final Daemon daemon;
    private volatile Loan loan;
    private volatile boolean makesUuid4;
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
        generator = settings.generator;
        socket = settings.socket;
        passwordFile = settings.passwordFile;
        timeoutNanos = settings.timeout.toNanos();
        daemon = newDaemon();
        makesUuid4 = "uuid4".equals(generator);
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
        return nextValue(null, Kind.INTEGER);
    }

    @Override
    public long nextId(String key) {
        return nextValue(Objects.requireNonNull(key, "key"), Kind.INTEGER);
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
        Slice slice = makesUuid4 ? null : take(null, Kind.UUID7, 1);
        return slice == null ? uuid4() : Uuid7.complete(slice.batch.value(slice.from));
    }

    @Override
    public String nextText() {
        return makesUuid4 ? uuid4().toString() : text(null);
    }

    @Override
    public String nextText(String key) {
        return text(Objects.requireNonNull(key, "key"));
    }

    @Override
    public IdLayout layout() {
        long deadline = lock();
        try {
            return daemon.layout(generator, deadline);
        } finally {
            asking.unlock();
        }
    }

    @Override
    public void checkReady() {
        checkOpen();
        if (!makesUuid4) {
            probe((asked, deadline) -> asked.checkReady(generator, deadline));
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
            shutLoan();
            loan = null;
            batches.clear();
            daemon.hangUp();
        } finally {
            asking.unlock();
        }
    }

    /** The fast path: one reading of the clock and one atomic step, with no lock and no allocation. */
    private long nextValue(String key, Kind kind) {
        Loan lent = loanFor(key);
        long value = lent == null ? Loan.NONE : lent.takeOne(kind, highestLent);
        if (value != Loan.NONE) {
            return value;
        }
        Batch batch = batches.find(key);
        int index = batch.take(kind, 1);
        if (index != Batch.NONE) {
            return batch.value(index);
        }
        Slice slice = refill(key, kind, 1);
        return slice.batch.value(slice.from);
    }

    private String text(String key) {
        Slice slice = take(key, Kind.TEXT, 1);
        return slice.batch.text(slice.from);
    }

    private long[] fill(String key, long[] ids) {
        int filled = 0;
        while (filled < ids.length) {
            Slice slice = take(key, Kind.INTEGER, Math.min(ids.length - filled, Batch.MAX_COUNT));
            slice.batch.copy(slice.from, slice.count, ids, filled);
            filled += slice.count;
        }
        return ids;
    }

    private Slice take(String key, Kind kind, int wanted) {
        Slice slice = takeAtOnce(key, kind, wanted);
        return slice != null ? slice : refill(key, kind, wanted);
    }

    private Slice takeAtOnce(String key, Kind kind, int wanted) {
        Loan lent = loanFor(key);
        Batch run = lent == null ? null : lent.takeRun(kind, wanted, highestLent);
        if (run != null) {
            return new Slice(run, 0, wanted);
        }
        Batch batch = batches.find(key);
        int from = batch.take(kind, wanted);
        return from == Batch.NONE ? null : new Slice(batch, from, wanted);
    }

    /** Returns null if UUIDs were asked for, and they turn out to be of version 4, which the client makes. */
    private Slice refill(String key, Kind kind, int wanted) {
        long deadline = lock();
        try {
            openLoanIfBatchIsUsedUp();
            Slice slice = takeAtOnce(key, kind, wanted); // The thread before this one may have refilled it.
            if (slice != null) {
                return slice;
            }
            Batch batch = kind != Kind.TEXT && makesUuid4 ? null : ask(key, kind, wanted, deadline);
            Kind given = batch == null ? Kind.UUID7 : batch.kind;
            if (given != kind) {
                throw Daemon.wrongKind(generator, given);
            }
            return batch == null ? null : new Slice(batch, 0, wanted);
        } finally {
            asking.unlock();
        }
    }

    private Batch ask(String key, Kind kind, int wanted, long deadline) {
        if (key == null) {
            shutLoan();
        }
        int count = Math.max(wanted, batches.find(key).nextCount(kind));
        Batch batch = daemon.next(generator, key, kind, count, deadline);
        while (batch != null && key == null && highestLent.isRepeat(batch.value(0))) {
            skipRepeats(deadline);
            batch = daemon.next(generator, null, kind, count, deadline);
        }
        if (batch == null) {
            makesUuid4 = true;
            return null;
        }
        // The caller's share is reserved whatever the time, so a late reply is never wasted on it.
        batch.reserveForCaller(batch.kind == kind ? wanted : 0);
        batches.put(batch);
        loan = daemon.loan();
        openLoanIfBatchIsUsedUp();
        return batch;
    }

    /** Takes and drops IDs until the daemon is past those that were lent. So no other client gets them again either. */
    private void skipRepeats(long deadline) {
        int count = 1;
        while (System.nanoTime() - deadline < 0) {
            Batch dropped = daemon.next(generator, null, Kind.INTEGER, count, deadline);
            count = dropped == null ? 0 : dropped.countUpTo(highestLent.get());
            if (count == 0) {
                return;
            }
        }
        throw new Failure(
                Failure.TIMEOUT,
                true,
                "the daemon's IDs of " + Text.quote(generator) + " are still below those that this client took from"
                        + " its lent cursor; try again, and look for a program that corrupts its memory");
    }

    /** Only the generator's own IDs are lent. */
    private Loan loanFor(String key) {
        return key == null ? loan : null;
    }

    private void shutLoan() {
        if (loan != null) {
            loan.shut();
        }
    }

    private void openLoanIfBatchIsUsedUp() {
        if (loan != null && batches.find(null).isUsedUp()) {
            loan.open();
        }
    }

    private UUID uuid4() {
        checkOpen();
        return UUID.randomUUID();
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
        return new Daemon(new Connection(socket, passwordFile));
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

    /** The part of a batch that one call has taken. */
    private static final class Slice {
        final Batch batch;
        final int from;
        final int count;

        Slice(Batch batch, int from, int wanted) {
            this.batch = batch;
            this.from = from;
            this.count = Math.min(wanted, batch.count - from);
        }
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
        /** A name, key or address is malformed. */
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
