package io.idmint.bench;

import io.idmint.IdMint;
import java.util.Arrays;
import java.util.Scanner;

/**
 * Cell GENERATOR GIVES KEYS: a row of grid.py, in turns with CosId's Snowflake. For each line "PACE_MS COUNT" it prints
 * the nanoseconds of a call of each. JMH can't do this, as it never pauses and checks no IDs.
 */
public final class Cell {
    private final String generator;
    private final String gives;
    private final int keyCount;
    private final IdMint ids;
    private final Caller[] callers;

    private Cell(String generator, String gives, int keyCount) {
        this.generator = generator;
        this.gives = gives;
        this.keyCount = keyCount;
        ids = new IdMint(generator);
        callers = new Caller[] {new Caller(ids, gives, keyCount), new Caller()};
    }

    public static void main(String[] arguments) throws InterruptedException {
        Cell cell = new Cell(arguments[0], arguments[1], Integer.parseInt(arguments[2]));
        cell.time(1, 400, 1); // The code that starts a tick is compiled only once it has started hundreds.
        cell.time(0, 2 * cell.keyCount + 3, 1); // The client connects, borrows, and learns each key's place.
        for (Scanner in = new Scanner(System.in); in.hasNextInt(); ) {
            int paceMillis = in.nextInt();
            int count = in.nextInt();
            double[] nanos;
            if (paceMillis == 0) {
                cell.meansFlatOut(count / 2);
                nanos = cell.meansFlatOut(count);
            } else {
                cell.warmUpSlowCalls(paceMillis);
                nanos = Arrays.stream(cell.time(paceMillis, count, 1))
                        .mapToDouble(Cell::median)
                        .toArray();
            }
            System.out.println(nanos[0] + " " + nanos[1]);
        }
    }

    /**
     * Has the code compiled as in a service that has run for a while, with the branches that follow a pause. A client
     * that is called often moves on to batches, so this takes many clients.
     */
    private void warmUpSlowCalls(int paceMillis) throws InterruptedException {
        for (int round = 0; round < 3; round++) {
            time(paceMillis, 3, 1);
            for (int client = 0; client < 60; client++) {
                Cell brief = new Cell(generator, gives, Math.min(keyCount, 1));
                brief.time(0, 250, 1);
                brief.ids.close();
            }
        }
    }

    private double[] meansFlatOut(int count) throws InterruptedException {
        return Arrays.stream(time(0, count / Caller.STRETCH, Caller.STRETCH))
                .mapToDouble(turns -> (double) Arrays.stream(turns).sum() / count)
                .toArray();
    }

    /** Returns the nanoseconds of each caller's turns. */
    private long[][] time(int paceMillis, int turns, int callsInTurn) throws InterruptedException {
        long[][] nanos = new long[callers.length][turns];
        for (int turn = 0; turn < turns; turn++) {
            for (int who = 0; who < callers.length; who++) {
                if (paceMillis > 0) {
                    callers[who].time(1); // Or its last call would be two sleeps ago.
                    Thread.sleep(paceMillis);
                }
                nanos[who][turn] = callers[who].time(callsInTurn);
            }
        }
        Arrays.stream(callers).forEach(Caller::requireDistinct);
        return nanos;
    }

    private static double median(long[] nanos) {
        Arrays.sort(nanos);
        return nanos[nanos.length / 2];
    }
}
