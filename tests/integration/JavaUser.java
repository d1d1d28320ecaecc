import io.idmint.IdMint;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;

/** JavaUser GENERATOR SOCKET TIMEOUT_MS: uses one IdMint as each line of input says, and answers with a line. */
public final class JavaUser {
    private static IdMint ids;

    public static void main(String[] arguments) throws Exception {
        ids = new IdMint(arguments[0], Path.of(arguments[1]), Duration.ofMillis(Long.parseLong(arguments[2])));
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
                return takeInThreads(Integer.parseInt(words[1]), Integer.parseInt(words[2]));
            case "close":
                ids.close();
                return "closed";
            default:
                throw new Exception("unknown command " + words[0]);
        }
    }

    /** Interrupts them all the while, and fails if a call gets less than one that ended before it began. */
    private static List<List<Long>> takeInThreads(int threadCount, int each) throws Exception {
        AtomicLong highest = new AtomicLong();
        List<List<Long>> lists = new ArrayList<>();
        List<FutureTask<?>> tasks = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < threadCount; i++) {
            List<Long> taken = new ArrayList<>();
            FutureTask<?> task = new FutureTask<>(() -> take(each, highest, taken), null);
            lists.add(taken);
            tasks.add(task);
            threads.add(new Thread(task));
        }
        threads.forEach(Thread::start);
        while (threads.stream().anyMatch(Thread::isAlive)) {
            threads.forEach(Thread::interrupt);
            Thread.sleep(1);
        }
        for (FutureTask<?> task : tasks) task.get();
        return lists;
    }

    private static void take(int count, AtomicLong highest, List<Long> taken) {
        while (taken.size() < count) {
            long before = highest.get();
            long id = ids.nextId();
            if (id <= before) throw new AssertionError(id + " came after " + before);
            highest.accumulateAndGet(id, Math::max);
            taken.add(id);
        }
    }
}
