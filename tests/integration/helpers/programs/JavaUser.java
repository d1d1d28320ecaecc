import io.idmint.IdLayout;
import io.idmint.IdMint;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Paths;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** JavaUser GENERATOR SOCKET TIMEOUT_MS: uses one IdMint as each line of input says, and answers with a line. */
public final class JavaUser {
    private static final BufferedReader INPUT =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    private static IdMint ids;

    public static void main(String[] arguments) throws Exception {
        ids = new IdMint(arguments[0], Paths.get(arguments[1]), Duration.ofMillis(Long.parseLong(arguments[2])));
        for (String line; (line = INPUT.readLine()) != null; ) {
            try {
                System.out.println(obey(line.split(" ")));
            } catch (IdMint.Failure failure) {
                System.out.println(failure.code + " " + failure.tryAgain + " " + failure.getMessage());
            } catch (RuntimeException error) {
                System.out.println(error);
            }
        }
    }

    private static Object obey(String[] words) throws Exception {
        switch (words[0]) {
            case "next":
                return words.length == 1 ? ids.nextId() : ids.nextId(words[1]);
            case "interrupted":
                Thread.currentThread().interrupt();
                return ids.nextId() + " " + Thread.interrupted();
            case "threads":
            case "virtual-threads":
                AtomicLong highest = new AtomicLong();
                return inThreads(words[0], Integer.parseInt(words[1]), () -> take(Integer.parseInt(words[2]), highest));
            case "take-in-order":
                return takeInOrder(Integer.parseInt(words[1]), words[2]);
            case "count-keys":
                return countKeys(Integer.parseInt(words[1]), Integer.parseInt(words[2]));
            case "text":
                return words.length == 1 ? ids.nextText() : ids.nextText(words[1]);
            case "uuid":
                return ids.nextUuid();
            case "batch":
                return Arrays.toString(ids.nextIds(Integer.parseInt(words[1])));
            case "collect-garbage":
                System.gc();
                return "collected";
            case "beside-waiting-virtual-threads":
                return besideWaitingVirtualThreads();
            case "ping":
                ids.ping();
                return "answered";
            case "ready":
                ids.checkReady();
                return "ready";
            case "decode":
                long id = Long.parseLong(words[2]);
                return layout(words[1]).timeOf(id) + " " + layout(words[1]).fieldsOf(id);
            case "range":
                return layout(words[1]).range(Instant.parse(words[2]), Instant.parse(words[3]));
            case "close":
                ids.close();
                return "closed";
            default:
                throw new Exception("unknown command " + words[0]);
        }
    }

    private static IdLayout layout(String name) {
        return name.equals("own") ? ids.layout() : IdLayout.of(name);
    }

    /** Takes IDs until the next line of input, each above what the processes of take_in_order.cpp had before. */
    private static List<List<Long>> takeInOrder(int threadCount, String boardFile) throws Exception {
        ByteBuffer board;
        try (FileChannel file = FileChannel.open(Paths.get(boardFile))) {
            board = file.map(FileChannel.MapMode.READ_ONLY, 0, 8).order(ByteOrder.nativeOrder());
        }
        AtomicLong highest = new AtomicLong();
        FutureTask<String> told = new FutureTask<>(INPUT::readLine);
        start(told);
        return inThreads("threads", threadCount, () -> {
            List<Long> taken = new ArrayList<>();
            while (!told.isDone()) {
                highest.accumulateAndGet(board.getLong(0), Math::max);
                taken.addAll(take(100, highest));
                Thread.interrupted();
                LockSupport.parkNanos(1_000_000);
            }
            return taken;
        });
    }

    /** Takes texts for that many keys in turn, or for none, until the next line of input. Each is "KEY TEXT". */
    private static List<List<String>> countKeys(int threadCount, int keyCount) throws Exception {
        FutureTask<String> told = new FutureTask<>(INPUT::readLine);
        start(told);
        return inThreads("threads", threadCount, () -> {
            List<String> taken = new ArrayList<>();
            while (!told.isDone()) {
                for (int i = 0; i < 100; i++) {
                    String key = keyCount == 0 ? "" : "k" + taken.size() % keyCount;
                    taken.add('"' + key + ' ' + (key.isEmpty() ? ids.nextText() : ids.nextText(key)) + '"');
                }
                Thread.interrupted();
                LockSupport.parkNanos(1_000_000);
            }
            return taken;
        });
    }

    /** Interrupts them all the while. */
    private static <T> List<T> inThreads(String kind, int threadCount, Callable<T> work) throws Exception {
        List<FutureTask<T>> tasks = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < threadCount; i++) {
            FutureTask<T> task = new FutureTask<>(work);
            tasks.add(task);
            threads.add(kind.equals("threads") ? start(task) : startVirtual(task));
        }
        while (threads.stream().anyMatch(Thread::isAlive)) {
            threads.forEach(Thread::interrupt);
            Thread.sleep(1);
        }
        List<T> lists = new ArrayList<>();
        for (FutureTask<T> task : tasks) lists.add(task.get());
        return lists;
    }

    /** Fails if a call gets less than one that ended before it began. */
    private static List<Long> take(int count, AtomicLong highest) {
        List<Long> taken = new ArrayList<>();
        while (taken.size() < count) {
            long before = highest.get();
            for (long id : taken.size() % 100 == 0 ? ids.nextIds(3) : new long[] {ids.nextId()}) {
                if (id <= before) throw new AssertionError(id + " came after " + before);
                highest.accumulateAndGet(id, Math::max);
                taken.add(id);
            }
        }
        return taken;
    }

    /** With one carrier and no daemon to answer, the last thread gets to its end only if the others let go of it. */
    private static String besideWaitingVirtualThreads() throws Exception {
        List<Thread> waiting = new ArrayList<>();
        for (int i = 0; i < 3; i++) waiting.add(startVirtual(ids::nextId));
        Callable<String> bystander = () -> {
            for (int i = 0; i < 200; i++) Thread.sleep(1);
            return waiting.stream().filter(Thread::isAlive).count() + " are waiting";
        };
        FutureTask<String> task = new FutureTask<>(bystander);
        startVirtual(task);
        return task.get();
    }

    private static Thread start(Runnable task) {
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    /** This file is compiled for Java 8. */
    private static Thread startVirtual(Runnable task) throws ReflectiveOperationException {
        return (Thread)
                Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }
}
