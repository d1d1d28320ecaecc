import io.idmint.IdLayout;
import io.idmint.IdMint;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Paths;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;

/** JavaUser GENERATOR SOCKET TIMEOUT_MS: uses one IdMint as each line of input says, and answers with a line. */
public final class JavaUser {
    private static IdMint ids;

    public static void main(String[] arguments) throws Exception {
        ids = new IdMint(arguments[0], Paths.get(arguments[1]), Duration.ofMillis(Long.parseLong(arguments[2])));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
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
                return takeInThreads(words[0], Integer.parseInt(words[1]), Integer.parseInt(words[2]));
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

    /** Interrupts them all the while, and fails if a call gets less than one that ended before it began. */
    private static List<List<Long>> takeInThreads(String kind, int threadCount, int each) throws Exception {
        AtomicLong highest = new AtomicLong();
        List<FutureTask<List<Long>>> tasks = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < threadCount; i++) {
            FutureTask<List<Long>> task = new FutureTask<>(() -> take(each, highest));
            tasks.add(task);
            threads.add(kind.equals("threads") ? start(task) : startVirtual(task));
        }
        while (threads.stream().anyMatch(Thread::isAlive)) {
            threads.forEach(Thread::interrupt);
            Thread.sleep(1);
        }
        List<List<Long>> lists = new ArrayList<>();
        for (FutureTask<List<Long>> task : tasks) lists.add(task.get());
        return lists;
    }

    private static List<Long> take(int count, AtomicLong highest) {
        List<Long> taken = new ArrayList<>();
        while (taken.size() < count) {
            long before = highest.get();
            long id = taken.size() % 100 == 0 ? ids.nextIds(3)[1] : ids.nextId();
            if (id <= before) throw new AssertionError(id + " came after " + before);
            highest.accumulateAndGet(id, Math::max);
            taken.add(id);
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
