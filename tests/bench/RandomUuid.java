import java.util.Arrays;
import java.util.UUID;

/** Prints the time that UUID.randomUUID takes once the JIT has warmed up, as bench_cases would. */
public class RandomUuid {
    public static void main(String[] arguments) {
        long[] halves = new long[Integer.parseInt(arguments[0])];
        long took = 0;
        for (int round = 0; round < 3; round++) {
            long start = System.nanoTime();
            for (int i = 0; i < halves.length; i++)
                halves[i] = UUID.randomUUID().getLeastSignificantBits();
            took = System.nanoTime() - start;
        }
        if (Arrays.stream(halves).distinct().count() != halves.length)
            throw new AssertionError("the IDs are not distinct");
        System.out.println("{\"ns\": " + (double) took / halves.length + "}");
    }
}
