package io.idmint;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel.MapMode;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Memory that is shared with other processes: mapping it, and atomic steps on the longs in it. */
final class Pages {
    // Only the garbage collector can unmap safely, and it may not come for weeks. Linux allows 65,530 mappings.
    static final int MOST_MAPPINGS = 2048;

    private static final Set<Reference<?>> MAPPED = ConcurrentHashMap.newKeySet();
    private static final ReferenceQueue<ByteBuffer> COLLECTED = new ReferenceQueue<>();

    // The JIT compiler turns a call of a constant handle into the one instruction that it stands for.
    private static final MethodHandle READ = find("GET_ACQUIRE");
    private static final MethodHandle SWAP = find("COMPARE_AND_SET");
    private static final MethodHandle ADD = find("GET_AND_ADD");

    private Pages() {}

    static boolean haveAtomics() {
        return SWAP != null;
    }

    /** Maps the start of a file. An interrupt does not end it, and is still pending after it. */
    static ByteBuffer map(String path, MapMode mode, int bytes) throws IOException {
        for (Reference<?> gone = COLLECTED.poll(); gone != null; gone = COLLECTED.poll()) {
            MAPPED.remove(gone);
        }
        Waiter waiter = new Waiter();
        while (MAPPED.size() < MOST_MAPPINGS) {
            try (RandomAccessFile file = new RandomAccessFile(path, mode == MapMode.READ_ONLY ? "r" : "rw")) {
                if (file.length() < bytes) {
                    throw new IOException(path + " has fewer than " + bytes + " bytes");
                }
                waiter.setInterruptAside();
                ByteBuffer pages = file.getChannel().map(mode, 0, bytes);
                MAPPED.add(new PhantomReference<>(pages, COLLECTED));
                return pages.order(ByteOrder.nativeOrder());
            } catch (ClosedByInterruptException interrupted) {
                // The JDK may have made the mapping and lost it, so it counts for good.
                MAPPED.add(new PhantomReference<>(null, null));
            } finally {
                waiter.restoreInterrupt();
            }
        }
        throw new IOException("too many mappings await the garbage collector");
    }

    static long read(ByteBuffer pages, int offset) {
        try {
            return (long) READ.invokeExact(pages, offset);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    static boolean swap(ByteBuffer pages, int offset, long expected, long value) {
        try {
            return (boolean) SWAP.invokeExact(pages, offset, expected, value);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** Returns the value that was there before. */
    static long add(ByteBuffer pages, int offset, long amount) {
        try {
            return (long) ADD.invokeExact(pages, offset, amount);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** These handles throw no checked exception, though invokeExact declares them all. */
    private static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof Error) {
            throw (Error) thrown;
        }
        return (RuntimeException) thrown;
    }

    /** Returns one access mode of a VarHandle, which this source can't name, or null on Java 8. */
    private static MethodHandle find(String mode) {
        try {
            Class<?> modes = Class.forName("java.lang.invoke.VarHandle$AccessMode");
            Object varHandle = MethodHandles.class
                    .getMethod("byteBufferViewVarHandle", Class.class, ByteOrder.class)
                    .invoke(null, long[].class, ByteOrder.nativeOrder());
            return (MethodHandle) Class.forName("java.lang.invoke.VarHandle")
                    .getMethod("toMethodHandle", modes)
                    .invoke(varHandle, modes.getField(mode).get(null));
        } catch (ReflectiveOperationException beforeJava9) {
            return null;
        }
    }
}
