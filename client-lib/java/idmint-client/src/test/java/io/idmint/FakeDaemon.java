package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;

/** Listens on loopback in the daemon's place. The test reads each request, and writes its reply. */
final class FakeDaemon implements AutoCloseable {
    static final int HOUR_MILLIS = 3_600_000;
    static final int STRIDE = 10;
    private static final int PATIENCE_MILLIS = 30_000;

    private final ServerSocket listener;
    private Socket connection;

    FakeDaemon() throws IOException {
        listener = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
        listener.setSoTimeout(PATIENCE_MILLIS);
    }

    IdMint.Builder client(String generator) {
        return IdMint.builder(generator)
                .socket("tcp://127.0.0.1:" + listener.getLocalPort())
                .timeout(Duration.ofMillis(PATIENCE_MILLIS));
    }

    /** Returns the next request's body. */
    ByteBuffer read() throws IOException {
        if (connection == null) {
            connection = listener.accept();
            connection.setSoTimeout(PATIENCE_MILLIS);
        }
        DataInputStream in = new DataInputStream(connection.getInputStream());
        in.readInt();
        ByteBuffer body = Reply.littleEndian(Integer.reverseBytes(in.readInt()));
        in.readFully(body.array());
        return body;
    }

    int countAsked() throws IOException {
        return read().getInt();
    }

    void grant(long first, int count, int windowMillis) throws IOException {
        ByteBuffer run = Reply.littleEndian(25).putLong(first).putLong(STRIDE);
        reply(Reply.OK, run.putInt(count).putInt(windowMillis).array());
    }

    /** Answers a request for text with counts, which are written after {@code before}. */
    void grantSerials(String before, long first, int count) throws IOException {
        ByteBuffer body =
                Reply.littleEndian(100).putInt(0).putLong(first).putLong(1).putInt(count);
        body.putInt(HOUR_MILLIS).put((byte) 0).putShort((short) 0xFFFF).put(new byte[14]);
        body.put(new byte[] {0, (byte) Style.Writing.SERIAL.ordinal(), 2}).putLong(0);
        reply(
                Reply.OK,
                body.put((byte) before.length()).put(before.getBytes(UTF_8)).array());
    }

    void grantTexts(String... texts) throws IOException {
        ByteBuffer body = Reply.littleEndian(100).putInt(texts.length).putInt(HOUR_MILLIS);
        for (String text : texts) {
            byte[] bytes = text.getBytes(UTF_8);
            body.put((byte) bytes.length).put(bytes);
        }
        reply(Reply.OK, body.array());
    }

    void reply(int code, byte[] body) throws IOException {
        ByteBuffer frame = Reply.littleEndian(8 + body.length);
        frame.put((byte) 0xD1).put((byte) code).putShort((short) 0);
        connection.getOutputStream().write(frame.putInt(body.length).put(body).array());
    }

    void hangUp() throws IOException {
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }

    void stopListening() throws IOException {
        listener.close();
    }

    @Override
    public void close() throws IOException {
        hangUp();
        stopListening();
    }
}
