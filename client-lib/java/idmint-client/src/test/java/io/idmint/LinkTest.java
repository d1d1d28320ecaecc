package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.newsclub.net.unix.AFUNIXServerSocket;
import org.newsclub.net.unix.AFUNIXSocketAddress;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LinkTest {
    @Test
    void aSocketThatConnectsToItselfIsRefused() throws IOException {
        SocketChannel channel = SocketChannel.open().bind(new InetSocketAddress("127.0.0.1", 0));
        assertThrows(
                ConnectException.class,
                () -> Link.connect(() -> channel, channel.getLocalAddress(), new Waiter(), inMillis(30_000)));
        assertFalse(channel.isOpen());
    }

    /** The client would choose the JDK's own sockets on any Java that builds the starter too. */
    @Test
    void junixsocketSendsReceivesTimesOutAndSeesAHangUp(@TempDir Path folder) throws IOException {
        UnixSockets sockets = UnixSockets.JUNIXSOCKET;
        Path path = folder.resolve("s");
        try (AFUNIXServerSocket listener = AFUNIXServerSocket.bindOn(AFUNIXSocketAddress.of(path))) {
            Link link = Link.connect(sockets::open, sockets.address(path), new Waiter(), inMillis(30_000));
            ByteBuffer received = ByteBuffer.allocate(8);
            try (Socket peer = listener.accept()) {
                link.send(ByteBuffer.wrap(new byte[] {7}));
                assertEquals(7, peer.getInputStream().read());
                assertThrows(SocketTimeoutException.class, () -> link.receive(received, inMillis(20)));
                peer.getOutputStream().write(9);
                link.receive(received, inMillis(30_000));
                assertEquals(9, received.get(0));
            }
            for (int attempt = 0; attempt < 2; attempt++) {
                assertThrows(EOFException.class, () -> link.receive(received, inMillis(30_000)));
            }
            link.close();
        }
    }

    private static long inMillis(long millis) {
        return System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
    }
}
