package io.idmint;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.idmint.IdMint.Failure;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.function.IntFunction;

/**
 * Sends a request and gets its reply, connecting and logging in as often as that takes. It is for one thread at a
 * time. Deadlines are times of System.nanoTime().
 *
 * <p>Once it has carried a real daemon's IDs, it treats a development daemon at the same address as no daemon.
 */
final class Connection {
    enum IfAbsent {
        KEEP_TRYING,
        GIVE_UP
    }

    static final byte MAGIC = (byte) 0xD1;

    /** As a user namespace shows a group that it doesn't have. */
    private static final int UNMAPPED_GID = 65_534;

    private static final int LOG_IN = 6;
    private static final int HEADER_BYTES = 8;
    private static final int USUAL_REPLY_BYTES = 64;
    private static final int MAX_BODY_BYTES = 64 << 20;

    private static final long FIRST_PAUSE_NANOS = MILLISECONDS.toNanos(1);
    private static final long LONGEST_PAUSE_NANOS = MILLISECONDS.toNanos(20);
    private static final long LONGEST_TCP_PAUSE_NANOS = MILLISECONDS.toNanos(100);

    // A starting daemon sets its socket's group a moment after it makes the socket.
    private static final long PERMISSION_GRACE_NANOS = MILLISECONDS.toNanos(50);

    private final String address;
    private final boolean isTcp;
    private final boolean canBorrow;
    private final Path passwordFile;
    private final Waiter waiter = new Waiter();
    private Link link;
    private boolean hasHadRealIds;

    // It is kept from call to call, or each thread in the queue for this connection would wait out the grace in turn.
    private long deniedFor;

    private static final class DevelopmentDaemon extends IOException {
        private static final long serialVersionUID = 1;
    }

    Connection(String address, Path passwordFile) {
        this.address = address;
        this.isTcp = address.startsWith(Dialer.TCP_SCHEME);
        // This may load a native library, which is slow, so it is done before any call's timeout runs.
        this.canBorrow = !isTcp && UnixSockets.CAN_BORROW;
        this.passwordFile = isTcp ? passwordFile : null;
    }

    /** {@code body} makes the request's body from the milliseconds that the daemon may take. */
    Reply exchange(int code, IntFunction<byte[]> body, long deadline, IfAbsent ifAbsent) {
        long longestPause = isTcp ? LONGEST_TCP_PAUSE_NANOS : LONGEST_PAUSE_NANOS;
        IOException cause = null;
        try {
            for (long pause = FIRST_PAUSE_NANOS; ; pause = Math.min(2 * pause, longestPause)) {
                boolean wasConnected = link != null;
                try {
                    return tryOnce(code, body, deadline);
                } catch (IOException error) {
                    // The last try has little time, and its running out must not hide the cause.
                    if (!(cause instanceof DevelopmentDaemon && error instanceof SocketTimeoutException)) {
                        cause = error;
                    }
                    deniedFor = error instanceof AccessDeniedException ? deniedFor + pause : 0;
                    boolean showsAbsence = !wasConnected && !(error instanceof ClosedByInterruptException);
                    if (deniedFor > PERMISSION_GRACE_NANOS || showsAbsence && ifAbsent == IfAbsent.GIVE_UP) {
                        throw explain(error);
                    }
                    waiter.sleep(Math.min(pause, deadline - System.nanoTime()));
                    // A try with no time left would time out, and hide the real cause.
                    if (System.nanoTime() - deadline >= 0) {
                        throw explain(cause);
                    }
                }
            }
        } finally {
            waiter.restoreInterrupt();
        }
    }

    boolean hasHadRealIds() {
        return hasHadRealIds;
    }

    /** Returns whether the daemon may want a password that this connection doesn't have. */
    boolean mayLackPassword() {
        return isTcp && passwordFile == null;
    }

    boolean canBorrow() {
        return canBorrow;
    }

    /** Returns the loan that came with the last reply, which was a success, or null. */
    Loan receiveLoan(int borrower, long windowNanos) {
        return link.receiveLoan(borrower, windowNanos);
    }

    void close() {
        if (link != null) {
            link.close();
            link = null;
        }
    }

    Failure badReply() {
        close();
        return new Failure(
                Failure.BAD_REPLY,
                false,
                "the reply from " + Text.printable(address) + " is not idmint's; check that this is idmintd's socket");
    }

    private Reply tryOnce(int code, IntFunction<byte[]> body, long deadline) throws IOException {
        boolean isUsable = false;
        try {
            if (link == null) {
                link = new Dialer(waiter).dial(address, deadline);
                deniedFor = 0;
                logIn(deadline);
            }
            // The daemon gives up a little sooner, so that its reason arrives in time.
            long left = NANOSECONDS.toMillis(deadline - System.nanoTime());
            Reply reply = roundTrip(code, body.apply((int) Math.max(1, left - Math.min(left / 5, 100))), deadline);
            if (!reply.isFromDevelopmentDaemon()) {
                hasHadRealIds |= reply.code == Reply.OK && Daemon.asksForIds(code);
            } else if (hasHadRealIds) {
                throw new DevelopmentDaemon();
            }
            isUsable = reply.code != Failure.BUSY && reply.code != Failure.UNAUTHORIZED;
            return reply;
        } finally {
            if (!isUsable) {
                close(); // Otherwise a late reply would be taken for the next one.
            }
        }
    }

    private void logIn(long deadline) throws IOException {
        if (passwordFile == null) {
            return;
        }
        Reply reply = roundTrip(LOG_IN, PasswordFile.read(passwordFile), deadline);
        // A daemon with no password says so. Going on lets a fleet give its clients the password first.
        if (reply.code != Failure.UNSUPPORTED) {
            reply.body();
        }
    }

    private Reply roundTrip(int code, byte[] body, long deadline) throws IOException {
        ByteBuffer request = Reply.littleEndian(HEADER_BYTES + body.length);
        request.put(MAGIC)
                .put((byte) code)
                .putShort((short) 0)
                .putInt(body.length)
                .put(body)
                .flip();
        long sentAt = System.nanoTime();
        link.send(request);

        ByteBuffer frame = Reply.littleEndian(USUAL_REPLY_BYTES);
        while (frame.position() < HEADER_BYTES) {
            link.receive(frame, deadline);
            if (frame.get(0) != MAGIC) {
                throw badReply();
            }
        }
        int bodyBytes = frame.getInt(4);
        if (bodyBytes < frame.position() - HEADER_BYTES || bodyBytes > MAX_BODY_BYTES) {
            throw badReply();
        }
        ByteBuffer replyBody = Reply.littleEndian(bodyBytes);
        replyBody.put(frame.array(), HEADER_BYTES, frame.position() - HEADER_BYTES);
        while (replyBody.hasRemaining()) {
            link.receive(replyBody, deadline);
        }
        replyBody.flip();
        return new Reply(Byte.toUnsignedInt(frame.get(1)), frame.getShort(2), replyBody, sentAt);
    }

    /** The group is given by number, since a container doesn't know the host's names. */
    private String howToJoinGroup() {
        int number;
        try {
            number = (Integer) Files.getAttribute(Paths.get(address), "unix:gid");
        } catch (IOException | UnsupportedOperationException unknown) {
            number = UNMAPPED_GID;
        }
        String gid = number == UNMAPPED_GID ? "GID" : Integer.toUnsignedString(number);
        return "give this process the socket's group, and start it again: in a pod, `supplementalGroups: [" + gid
                + "]`; in a container, `--group-add " + gid + "`; in a systemd service, DynamicUser or not,"
                + " `SupplementaryGroups=" + gid + "`; for a user, `usermod -aG idmint USER` and a new login";
    }

    private Failure explain(IOException error) {
        String where = Text.printable(address);
        Failure failure;
        if (error instanceof AccessDeniedException) {
            failure = new Failure(
                    Failure.NO_PERMISSION, false, "permission denied on the socket " + where + "; " + howToJoinGroup());
        } else if (error instanceof DevelopmentDaemon) {
            failure = new Failure(
                    Failure.NO_DAEMON,
                    true,
                    "the daemon at " + where + " now runs with --dev, and its IDs could repeat the real ones that"
                            + " this client has had; stop it, and start the real daemon");
        } else if (error instanceof SocketTimeoutException) {
            String advice = isTcp ? "check the network, and see" : "see `systemctl status idmint` and";
            failure = new Failure(
                    Failure.TIMEOUT,
                    true,
                    "idmintd at " + where + " did not answer in time; " + advice + " the daemon's log");
        } else {
            String advice = isTcp
                    ? "check the address, and that idmintd runs there with `listen.tcp` or --dev"
                    : "start it with `systemctl start idmint`, or point IDMINT_SOCKET at its socket";
            failure = new Failure(
                    Failure.NO_DAEMON,
                    true,
                    "cannot reach idmintd at " + where + " (" + Text.printable(String.valueOf(error.getMessage()))
                            + "); " + advice);
        }
        failure.initCause(error);
        return failure;
    }
}
