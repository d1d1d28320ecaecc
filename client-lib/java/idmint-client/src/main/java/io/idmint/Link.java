package io.idmint;

import java.io.EOFException;
import java.io.IOException;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** An open socket, with deadlines. Its channel never blocks, since an interrupt would close one that does. */
final class Link {
    private final SocketChannel channel;
    private final Waiter waiter;
    private Selector selector;

    private Link(SocketChannel channel, Waiter waiter) {
        this.channel = channel;
        this.waiter = waiter;
    }

    /** Takes over the channel, and closes it if it can't be connected. */
    static Link connect(SocketChannel channel, SocketAddress address, Waiter waiter, long deadline) throws IOException {
        Link link = new Link(channel, waiter);
        boolean isConnected = false;
        try {
            link.connect(address, deadline);
            isConnected = true;
            return link;
        } finally {
            if (!isConnected) {
                link.close();
            }
        }
    }

    private void connect(SocketAddress address, long deadline) throws IOException {
        selector = channel.provider().openSelector();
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

    void send(ByteBuffer frame) {
        waiter.setInterruptAside();
        try {
            channel.write(frame); // This takes all of it, since it is small and nothing else is in flight.
        } catch (IOException ignored) {
            // A daemon that turns a connection away says why first, so the caller reads on.
        }
    }

    /** Adds at least one byte to the buffer. */
    void receive(ByteBuffer into, long deadline) throws IOException {
        long since = System.nanoTime();
        while (true) {
            int count = channel.read(into);
            if (count > 0) {
                return;
            }
            if (count < 0) {
                throw new EOFException("it hung up");
            }
            waiter.await(selector, since, deadline);
        }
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
}
