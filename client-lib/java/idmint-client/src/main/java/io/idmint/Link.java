package io.idmint;

import static java.util.concurrent.TimeUnit.MICROSECONDS;

import io.idmint.IdMint.Failure;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** An open socket, with deadlines. Its channel never blocks, since an interrupt would close one that does. */
final class Link {
    /** Makes a channel that is not yet connected. */
    interface Opener {
        SocketChannel open() throws IOException;
    }

    private final Waiter waiter;
    private final Spinner spinner = new Spinner();
    private SocketChannel channel;
    private Selector selector;
    private ByteChannel bytes;

    private Link(Waiter waiter) {
        this.waiter = waiter;
    }

    static Link connect(Opener opener, SocketAddress address, Waiter waiter, long deadline) throws IOException {
        Link link = new Link(waiter);
        boolean isConnected = false;
        try {
            link.open(opener);
            link.connect(address, deadline);
            // junixsocket's address is a subclass.
            if (address.getClass() == InetSocketAddress.class) {
                link.setUpTcp();
            }
            link.bytes = UnixSockets.JUNIXSOCKET.made(address) ? new Junixsocket(link.channel) : link.channel;
            isConnected = true;
            return link;
        } finally {
            if (!isConnected) {
                link.close();
            }
        }
    }

    private void open(Opener opener) {
        try {
            channel = opener.open();
            selector = channel.provider().openSelector();
        } catch (IOException error) {
            throw new Failure(
                    Failure.SYSTEM,
                    false,
                    "cannot open a socket (" + error.getMessage() + "); check this process's limits");
        }
    }

    private void connect(SocketAddress address, long deadline) throws IOException {
        channel.configureBlocking(false);
        waiter.setInterruptAside();
        if (!channel.connect(address)) {
            channel.register(selector, SelectionKey.OP_CONNECT);
            long since = System.nanoTime();
            while (!channel.finishConnect()) {
                waiter.await(selector, since, deadline);
            }
        }
        channel.register(selector, SelectionKey.OP_READ);
    }

    /**
     * If nothing listens on a port of this host, the kernel may pick that very port as the source, and the socket then
     * connects to itself. We would take our own request, password and all, for the reply.
     */
    private void setUpTcp() throws IOException {
        if (channel.getLocalAddress().equals(channel.getRemoteAddress())) {
            // An orderly close would keep the port from a starting daemon for a minute.
            channel.setOption(StandardSocketOptions.SO_LINGER, 0);
            throw new ConnectException("Connection refused");
        }
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
    }

    void send(ByteBuffer frame) {
        waiter.setInterruptAside();
        try {
            bytes.write(frame); // This takes all of it, since it is small and nothing else is in flight.
        } catch (IOException ignored) {
            // A daemon that turns a connection away says why first, so the caller reads on.
        }
    }

    /** Adds at least one byte to the buffer. */
    void receive(ByteBuffer into, long deadline) throws IOException {
        long since = System.nanoTime();
        int count = spinner.read(bytes, into);
        while (count == 0) {
            waiter.await(selector, since, deadline);
            count = bytes.read(into);
        }
        if (count < 0) {
            throw new EOFException("it hung up");
        }
    }

    /** Returns the loan that came with the last reply, or null. It is only for a socket of junixsocket. */
    Loan receiveLoan(int borrower, long windowNanos) {
        return ((Junixsocket) bytes).receiveLoan(borrower, windowNanos);
    }

    @SuppressWarnings("try") // The resources are named only to be closed.
    void close() {
        try (SocketChannel closedLast = channel;
                Selector closedFirst = selector) {
            selector = null;
        } catch (IOException ignored) {
            // The descriptors are gone either way.
        }
    }

    /**
     * Polls for a reply for a moment, since waking a thread that went to sleep can take longer than the reply does.
     * Where that keeps failing, because the daemon is far away or needs this very core, it is tried ever more rarely.
     */
    private static final class Spinner {
        private static final long MOMENT_NANOS = MICROSECONDS.toNanos(64);
        private static final int MOST_SKIPS = 1000;

        private int skipsLeft;
        private int skipsAfterMiss;

        /** Returns what the channel's read does: 0 if nothing came in time. */
        int read(ByteChannel channel, ByteBuffer into) throws IOException {
            if (skipsLeft > 0) {
                skipsLeft--;
                return channel.read(into);
            }
            long since = System.nanoTime();
            do {
                int count = channel.read(into);
                if (count != 0) {
                    skipsAfterMiss -= skipsAfterMiss / 8;
                    return count;
                }
            } while (System.nanoTime() - since < MOMENT_NANOS);
            skipsAfterMiss = Math.min(2 * skipsAfterMiss + 1, MOST_SKIPS);
            skipsLeft = skipsAfterMiss;
            return 0;
        }
    }
}
