package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.idmint.IdMint.Failure;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.AccessMode;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Connects to a path, or to tcp://HOST:PORT. */
final class Dialer {
    static final String TCP_SCHEME = "tcp://";

    private static final Pattern HOST_AND_PORT =
            Pattern.compile(TCP_SCHEME + "(\\[[^\\s/@\\[\\]]+]|[^\\s/@\\[\\]:]+):(\\d{1,5})/?");
    private static final int MAX_PORT = 65_535;
    private static final int MAX_PATH_BYTES = 107;

    private final Waiter waiter;

    Dialer(Waiter waiter) {
        this.waiter = waiter;
    }

    /** Throws an IOException if trying again may help, and a Failure if it can't. */
    Link dial(String address, long deadline) throws IOException {
        if (!address.contains("://")) {
            return dialPath(address, deadline);
        }
        Matcher parts = HOST_AND_PORT.matcher(address);
        int port = parts.matches() ? Integer.parseInt(parts.group(2)) : 0;
        if (port < 1 || port > MAX_PORT) {
            // The address is not shown, since it may have a password in it.
            throw new Failure(
                    Failure.INVALID,
                    false,
                    "the daemon's address must be a path, or like tcp://HOST:PORT; a password goes in the file that"
                            + " IDMINT_PASSWORD_FILE names");
        }
        return dialHost(parts.group(1), port, deadline);
    }

    private Link dialPath(String address, long deadline) throws IOException {
        if (address.isEmpty() || address.getBytes(UTF_8).length > MAX_PATH_BYTES) {
            throw new Failure(
                    Failure.INVALID,
                    false,
                    "a socket's path has 1 to " + MAX_PATH_BYTES + " bytes, unlike " + Text.quote(address));
        }
        Path path = Paths.get(address);
        UnixSockets sockets = UnixSockets.available();
        try {
            return Link.connect(sockets::open, sockets.address(path), waiter, deadline);
        } catch (BindException denied) { // This is how the JDK reports EACCES.
            throw new AccessDeniedException(address, null, denied.getMessage());
        } catch (IOException error) {
            // The error's text is in the user's language, so the file is asked whether permission is the cause.
            try {
                path.getFileSystem().provider().checkAccess(path, AccessMode.WRITE);
            } catch (AccessDeniedException denied) {
                throw denied;
            } catch (IOException sameCause) {
                error.addSuppressed(sameCause);
            }
            throw error;
        }
    }

    /** The name is looked up each time, since a service that restarts may get another address. */
    private Link dialHost(String host, int port, long deadline) throws IOException {
        InetAddress[] candidates = InetAddress.getAllByName(host);
        IOException cause = null;
        for (int i = 0; i < candidates.length; i++) {
            // An address that never answers must leave time for the next.
            long until = i == candidates.length - 1 ? deadline : deadline - (deadline - System.nanoTime()) / 2;
            try {
                return Link.connect(SocketChannel::open, new InetSocketAddress(candidates[i], port), waiter, until);
            } catch (IOException error) {
                // A refusal says more than that this host lacks IPv6.
                cause = cause instanceof ConnectException ? cause : error;
            }
        }
        throw cause;
    }
}
