package io.idmint;

import io.idmint.IdMint.Failure;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.ProtocolFamily;
import java.net.SocketAddress;
import java.net.StandardProtocolFamily;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;

/**
 * The two ways to a Unix socket. Both are found by reflection, since Java 8 without dependencies has neither. The JDK's
 * comes first, unless junixsocket can get a loan.
 */
enum UnixSockets {
    JDK("java.net.UnixDomainSocketAddress") {
        @Override
        Object openChannel() throws ReflectiveOperationException {
            return SocketChannel.class
                    .getMethod("open", ProtocolFamily.class)
                    .invoke(null, StandardProtocolFamily.valueOf("UNIX"));
        }
    },

    JUNIXSOCKET("org.newsclub.net.unix.AFUNIXSocketAddress") {
        @Override
        Object openChannel() throws ReflectiveOperationException {
            return Class.forName("org.newsclub.net.unix.AFUNIXSocketChannel")
                    .getMethod("open")
                    .invoke(null);
        }
    };

    static final boolean CAN_BORROW = canBorrow();

    private final String addressClass;

    UnixSockets(String addressClass) {
        this.addressClass = addressClass;
    }

    static UnixSockets available() {
        if (CAN_BORROW) {
            return JUNIXSOCKET;
        }
        for (UnixSockets way : values()) {
            if (way.isPresent()) {
                return way;
            }
        }
        throw new Failure(
                Failure.SYSTEM,
                false,
                "Java has Unix sockets only from version 16; add the dependency"
                        + " com.kohlschutter.junixsocket:junixsocket-core, or set IDMINT_SOCKET to tcp://HOST:PORT");
    }

    abstract Object openChannel() throws ReflectiveOperationException;

    SocketChannel open() throws IOException {
        try {
            return (SocketChannel) openChannel();
        } catch (ReflectiveOperationException error) {
            throw unwrap(error);
        }
    }

    SocketAddress address(Path path) throws IOException {
        try {
            return (SocketAddress)
                    Class.forName(addressClass).getMethod("of", Path.class).invoke(null, path);
        } catch (ReflectiveOperationException error) {
            throw unwrap(error);
        }
    }

    boolean made(SocketAddress address) {
        return address.getClass().getName().equals(addressClass);
    }

    private static boolean canBorrow() {
        try {
            return JUNIXSOCKET.isPresent()
                    && (!JDK.isPresent() || !isNativeImage() && hasNativeAccess() && mayLoadNativeLibrary())
                    && Pages.haveAtomics()
                    && Junixsocket.canBorrow();
        } catch (IOException | RuntimeException | LinkageError unusable) {
            return false;
        }
    }

    /** An image can load junixsocket's library only if it was built with that project's plugin. */
    private static boolean isNativeImage() {
        return System.getProperty("org.graalvm.nativeimage.imagecode") != null;
    }

    /**
     * From Java 24, a JVM may deny native access, and junixsocket then prints a stack trace. No method says whether it
     * will be denied or only warned of, so a library that can't exist is tried.
     */
    @SuppressWarnings("restricted")
    private static boolean hasNativeAccess() {
        try {
            Object module = Class.class.getMethod("getModule").invoke(JUNIXSOCKET.addressType());
            if (!(Boolean) module.getClass().getMethod("isNativeAccessEnabled").invoke(module)) {
                System.load("/dev/null/idmint");
            }
            return true;
        } catch (ReflectiveOperationException | UnsatisfiedLinkError notDenied) {
            return true;
        } catch (RuntimeException denied) {
            return false;
        }
    }

    /**
     * junixsocket unpacks its native library into a temporary file. Where that can't be written or run, it tries the
     * home and working directories and prints a stack trace, which a program that has the JDK's sockets is spared.
     */
    private static boolean mayLoadNativeLibrary() throws IOException {
        if (System.getProperty("org.newsclub.net.unix.library.override") != null) {
            return true;
        }
        String folder = System.getProperty("org.newsclub.net.unix.library.tmpdir");
        File trial = File.createTempFile("idmint", null, folder == null ? null : new File(folder));
        try {
            return trial.setExecutable(true) && trial.canExecute();
        } finally {
            trial.delete();
        }
    }

    private boolean isPresent() {
        try {
            addressType();
            return true;
        } catch (ClassNotFoundException | LinkageError absent) {
            return false;
        }
    }

    private Class<?> addressType() throws ClassNotFoundException {
        return Class.forName(addressClass, false, UnixSockets.class.getClassLoader());
    }

    private static IOException unwrap(ReflectiveOperationException error) {
        Throwable cause = error instanceof InvocationTargetException ? error.getCause() : error;
        if (cause instanceof IOException) {
            return (IOException) cause;
        }
        Failure failure = new Failure(
                Failure.SYSTEM,
                false,
                "cannot open a Unix socket (" + cause + "); before Java 16, check that junixsocket-core is 2.10 or"
                        + " later, or set IDMINT_SOCKET to tcp://HOST:PORT");
        failure.initCause(cause);
        throw failure;
    }
}
