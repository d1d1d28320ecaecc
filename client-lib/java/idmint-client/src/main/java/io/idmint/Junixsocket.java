package io.idmint;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.channels.SocketChannel;
import org.newsclub.net.unix.AFSocket;
import org.newsclub.net.unix.AFUNIXSocketChannel;
import org.newsclub.net.unix.FileDescriptorCast;

/**
 * A connected socket of junixsocket, which can receive descriptors as the JDK's own can't. Only this class names that
 * library's types, and it is loaded only where the library is present.
 *
 * <p>It reads and writes through the socket's streams. An interrupt would close the channel and lose the reply, and
 * the channel's read does not show the end of the stream. The buffers must have arrays.
 */
final class Junixsocket implements ByteChannel {
    private static final String DESCRIPTORS = "/proc/self/fd/";
    private static final int ANCILLARY_BYTES = 256;

    private final AFUNIXSocketChannel channel;
    private final InputStream in;
    private final OutputStream out;
    private boolean hasWritten;
    private boolean awaitsFirstByte;

    Junixsocket(SocketChannel connected) throws IOException {
        channel = (AFUNIXSocketChannel) connected;
        channel.setAncillaryReceiveBufferSize(ANCILLARY_BYTES);
        in = channel.socket().getInputStream();
        out = channel.socket().getOutputStream();
    }

    /** Returns whether this version of the library, on this system, can get a loan. It loads the native part. */
    static boolean canBorrow() throws IOException {
        if (!new File(DESCRIPTORS).isDirectory() || !AFSocket.isSupported()) {
            return false;
        }
        return String.valueOf(AFSocket.getVersion()).matches("2\\.[1-9]\\d\\..*");
    }

    @Override
    public int write(ByteBuffer frame) throws IOException {
        awaitsFirstByte = true;
        // Writing to a daemon that has turned the connection away would close the socket, with the reason unread.
        if (!hasWritten && in.available() > 0) {
            return 0;
        }
        hasWritten = true;
        int count = frame.remaining();
        out.write(frame.array(), frame.position(), count);
        frame.position(frame.limit());
        return count;
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        int count = awaitsFirstByte ? readFirstByte(into) : in.read(into.array(), into.position(), into.remaining());
        if (count > 0) {
            awaitsFirstByte = false;
            into.position(into.position() + count);
        }
        return count;
    }

    /**
     * The descriptors come with a reply's first byte. If the process has no room for them, the library throws away what
     * it has read. So that byte, which is always the same, is read alone. Any other error shows in the next read.
     */
    private int readFirstByte(ByteBuffer into) throws IOException {
        try {
            return in.read(into.array(), into.position(), 1);
        } catch (SocketException noRoom) {
            into.put(into.position(), Connection.MAGIC);
            return 1;
        }
    }

    /** Maps the pages that came with the last reply, and closes their descriptors. It returns null on any failure. */
    Loan receiveLoan(int borrower, long windowNanos) {
        try {
            FileDescriptor[] files = channel.getReceivedFileDescriptors();
            try {
                if (files.length != 2 || borrower > Loan.MAX_BORROWER) {
                    return null;
                }
                return new Loan(
                        Pages.map(pathOf(files[0]), MapMode.READ_ONLY, Loan.TERMS_BYTES),
                        Pages.map(pathOf(files[1]), MapMode.READ_WRITE, Loan.CURSORS_BYTES),
                        borrower,
                        windowNanos);
            } finally {
                for (FileDescriptor file : files) {
                    new FileInputStream(file).close();
                }
            }
        } catch (IOException | RuntimeException unusable) {
            return null;
        }
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    /** The library also closes the descriptors that nobody has asked it for. */
    @Override
    public void close() throws IOException {
        channel.close();
    }

    /** The library's own way to a writable FileChannel needs a temporary file, and leaks its descriptor. */
    private static String pathOf(FileDescriptor file) throws IOException {
        return DESCRIPTORS + FileDescriptorCast.using(file).as(Integer.class);
    }
}
