// A client of idmintd for Java 17 and later. Copy this file into your project, and add a package line.

import java.io.EOFException;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Integer IDs from one generator, over one connection. Make one, and share it among threads.
 *
 * <p>A call waits for the daemon for up to the timeout, during which a restart goes unnoticed. An interrupt
 * does not end a call, and is still pending after it. After a {@link Failure} the object is still usable.
 */
public final class IdMint implements AutoCloseable {
    /** The message gives the cause and the cure. */
    public static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        public static final int TIMEOUT = 8;
        public static final int NO_DAEMON = 64;
        public static final int WRONG_KIND = 66;
        public static final int BAD_REPLY = 67;

        /** One of the above, or the daemon's reply code. The numbers are idmint.h's. */
        public final int code;

        /** Whether the same call may succeed later with nobody's help. */
        public final boolean tryAgain;

        private Failure(int code, boolean tryAgain, String message) {
            super(message);
            this.code = code;
            this.tryAgain = tryAgain;
        }
    }

    private static final long MILLISECOND = 1_000_000;
    private static final long NO_ID = -1; // IDs are below 2^63

    private final String generator;
    private final long timeoutNanos;
    private final Connection connection;
    private final Map<String, Buffer> buffers = new ConcurrentHashMap<>();
    // Fair, so those ahead of a caller have earlier deadlines than it has, and it can't starve.
    private final ReentrantLock asking = new ReentrantLock(true);
    private boolean closed;

    /** Uses $IDMINT_SOCKET or else the default socket, and a timeout of 5 s. */
    public IdMint(String generator) {
        this(generator, defaultSocket(), Duration.ofSeconds(5));
    }

    /** Does not block: the first ID connects, so a program may start before the daemon does. */
    public IdMint(String generator, Path socket, Duration timeout) {
        if (timeout.toMillis() < 1 || timeout.toDays() >= 24) {
            throw new IllegalArgumentException("the timeout is " + timeout + "; give 1 ms or more, under 24 days");
        }
        this.generator = Objects.requireNonNull(generator, "generator");
        this.timeoutNanos = timeout.toNanos();
        this.connection = new Connection(UnixDomainSocketAddress.of(socket));
    }

    /** The next ID, greater than all that this method gave before. */
    public long nextId() {
        return next(generator);
    }

    /** The next ID of one key of a daily or sequence generator. Two keys can give the same number. */
    public long nextId(String bizType) {
        return next(generator + ':' + Objects.requireNonNull(bizType, "bizType"));
    }

    /** Waits for the calls under way, then drops the buffered IDs and the connection. */
    @Override
    public void close() {
        asking.lock();
        try {
            closed = true;
            buffers.clear();
            connection.close();
        } finally {
            asking.unlock();
        }
    }

    private static Path defaultSocket() {
        String path = System.getenv("IDMINT_SOCKET");
        return Path.of(path == null || path.isEmpty() ? "/run/idmint/idmint.sock" : path);
    }

    private long next(String name) {
        long id = takeBuffered(name);
        if (id != NO_ID) return id;

        long deadline = System.nanoTime() + timeoutNanos;
        asking.lock();
        try {
            if (closed) throw new IllegalStateException("this IdMint is closed; make a new one");
            id = takeBuffered(name); // the thread before this one may have refilled it
            if (id != NO_ID) return id;
            Buffer last = buffers.get(name);
            Run run = connection.ask(name, last == null ? 1 : last.nextBatch(), deadline);
            buffers.put(name, new Buffer(run));
            return run.first(); // however late the reply was
        } finally {
            asking.unlock();
        }
    }

    private long takeBuffered(String name) {
        Buffer buffer = buffers.get(name);
        return buffer == null ? NO_ID : buffer.take();
    }

    /** The IDs first + i * stride for i below count. Times are System.nanoTime()'s. */
    private record Run(long first, long stride, int count, int askedFor, long askedAt, long window) {}

    /** What is left of a run. It is replaced only when spent or too old, and then it stays so. */
    private static final class Buffer {
        private static final int MAX_BATCH = 1 << 20;

        private final Run run;
        private int used = 1; // by the call that asked

        Buffer(Run run) {
            this.run = run;
        }

        synchronized long take() {
            if (used == run.count() || age() >= run.window()) return NO_ID;
            return run.first() + run.stride() * used++;
        }

        /** As many as last half a window at this run's pace, so a slow caller wastes none. */
        synchronized int nextBatch() {
            double enough = used * (run.window() / 2.0) / Math.max(age(), 1);
            return (int) Math.max(1, Math.min(enough, Math.min(2 * run.askedFor(), MAX_BATCH)));
        }

        private long age() {
            return System.nanoTime() - run.askedAt();
        }
    }

    /** For one thread at a time. The channel never blocks, since an interrupt would close one that does. */
    private static final class Connection {
        private static final byte MAGIC = (byte) 0xD1;
        private static final int MADE_BY_CLIENT = 12;
        private static final byte NEXT = 1;
        private static final int MAX_NAME_BYTES = 128;
        private static final int MAX_BODY_BYTES = 1 << 16;

        private final UnixDomainSocketAddress address;
        private SocketChannel channel;
        private Selector selector;
        private boolean interrupted;

        Connection(UnixDomainSocketAddress address) {
            this.address = address;
        }

        Run ask(String name, int count, long deadline) {
            try {
                for (long pause = MILLISECOND; ; pause = Math.min(2 * pause, 20 * MILLISECOND)) {
                    try {
                        return askOnce(name, count, deadline);
                    } catch (IOException error) {
                        if (System.nanoTime() - deadline >= 0) throw explain(error);
                    }
                    setInterruptAside();
                    LockSupport.parkNanos(Math.min(pause, deadline - System.nanoTime()));
                }
            } finally {
                if (interrupted) Thread.currentThread().interrupt();
                interrupted = false;
            }
        }

        private Run askOnce(String name, int count, long deadline) throws IOException {
            long askedAt = System.nanoTime();
            ByteBuffer request = request(name, count, (deadline - askedAt) / MILLISECOND);
            ByteBuffer header;
            ByteBuffer body = null;
            try {
                send(request);
                header = receive(8, deadline);
                int length = header.getInt(4);
                if (header.get(0) != MAGIC || length < 0 || length > MAX_BODY_BYTES) throw badReply();
                body = receive(length, deadline);
            } finally {
                if (body == null) close(); // or a late reply would be taken for the next one
            }

            int code = Byte.toUnsignedInt(header.get(1));
            boolean tryAgain = (header.getShort(2) & 1) != 0;
            if (code == MADE_BY_CLIENT) throw wrongKind(name);
            if (code != 0) throw new Failure(code, tryAgain, new String(body.array(), StandardCharsets.UTF_8));
            if (body.remaining() < 25) throw badReply();
            Run run = new Run(
                    body.getLong(),
                    body.getLong(),
                    body.getInt(),
                    count,
                    askedAt,
                    Integer.toUnsignedLong(body.getInt()) * MILLISECOND);
            if (body.get() != 0) throw wrongKind(name);
            if (run.count() < 1 || run.count() > count || !rises(run)) throw badReply();
            return run;
        }

        private static Failure wrongKind(String name) {
            return new Failure(Failure.WRONG_KIND, false, "\"" + name + "\" makes UUIDs; name an integer generator");
        }

        private static boolean rises(Run run) {
            if (run.first() < 0) return false;
            return run.count() == 1
                    || (run.stride() > 0 && (Long.MAX_VALUE - run.first()) / run.stride() >= run.count() - 1);
        }

        private static ByteBuffer request(String name, int count, long millisLeft) {
            byte[] bytes = name.getBytes(StandardCharsets.UTF_8);
            if (bytes.length > MAX_NAME_BYTES) {
                throw new IllegalArgumentException(
                        "a name and its key are at most " + MAX_NAME_BYTES + " bytes, and these have " + bytes.length);
            }
            // The daemon gives up a little sooner, so that its reason arrives in time.
            int timeout = (int) Math.max(1, millisLeft - Math.min(millisLeft / 5, 100));
            ByteBuffer frame = littleEndian(17 + bytes.length);
            frame.put(MAGIC).put(NEXT).putShort((short) 0).putInt(9 + bytes.length);
            return frame.putInt(count)
                    .putInt(timeout)
                    .put((byte) bytes.length)
                    .put(bytes)
                    .flip();
        }

        private void send(ByteBuffer request) throws IOException {
            if (channel == null) {
                channel = SocketChannel.open(StandardProtocolFamily.UNIX);
                selector = Selector.open();
                channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
                if (!channel.connect(address)) throw new IOException("the daemon is not accepting connections");
            }
            try {
                channel.write(request); // all of it: it is small, and nothing else is in flight
            } catch (IOException hungUp) {
                // A daemon that turns a connection away says why first, so read on.
            }
        }

        private ByteBuffer receive(int length, long deadline) throws IOException {
            ByteBuffer bytes = littleEndian(length);
            while (bytes.hasRemaining()) {
                int count = channel.read(bytes);
                if (count < 0) throw new EOFException("it hung up");
                if (count > 0) continue;
                long left = deadline - System.nanoTime();
                if (left <= 0) throw new SocketTimeoutException();
                setInterruptAside();
                selector.select(ready -> {}, left / MILLISECOND + 1);
            }
            return bytes.flip();
        }

        /** A pending interrupt ends every wait at once, which would make the waiting a busy loop. */
        private void setInterruptAside() {
            interrupted |= Thread.interrupted();
        }

        @SuppressWarnings("try") // the resources are named only to be closed
        void close() {
            try (SocketChannel oldChannel = channel;
                    Selector oldSelector = selector) {
                channel = null;
                selector = null;
            } catch (IOException ignored) {
                // The descriptors are gone either way.
            }
        }

        private Failure badReply() {
            close();
            return new Failure(
                    Failure.BAD_REPLY,
                    false,
                    "the reply from " + address + " is not idmint's; check that this is idmintd's socket");
        }

        private Failure explain(IOException error) {
            if (error instanceof SocketTimeoutException) {
                return new Failure(
                        Failure.TIMEOUT,
                        true,
                        "idmintd at " + address
                                + " did not answer in time; see `systemctl status idmint` and the daemon's log");
            }
            return new Failure(
                    Failure.NO_DAEMON,
                    true,
                    "cannot reach idmintd at " + address + " (" + error.getMessage()
                            + "); check that it runs, that this"
                            + " is its socket, and that this user is in the socket's group");
        }

        private static ByteBuffer littleEndian(int length) {
            return ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
        }
    }
}
