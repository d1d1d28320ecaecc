/** The kind of worker that apps embed. Prints COUNT IDs: DATACENTER WORKER CLOCK_AHEAD_MS COUNT. */
public class SnowflakeIdWorker {
    private static final long TWEPOCH = 1420041600000L;

    private final long node;
    private final long clockAhead;
    private long lastTimestamp = -1;
    private long sequence;

    SnowflakeIdWorker(long datacenterId, long workerId, long clockAhead) {
        this.node = datacenterId << 17 | workerId << 12;
        this.clockAhead = clockAhead;
    }

    synchronized long nextId() {
        long timestamp;
        do {
            timestamp = System.currentTimeMillis() + clockAhead;
        } while (timestamp < lastTimestamp || (timestamp == lastTimestamp && sequence == 4095));
        sequence = timestamp == lastTimestamp ? sequence + 1 : 0;
        lastTimestamp = timestamp;
        return (timestamp - TWEPOCH) << 22 | node | sequence;
    }

    public static void main(String[] args) {
        var worker = new SnowflakeIdWorker(Long.parseLong(args[0]), Long.parseLong(args[1]), Long.parseLong(args[2]));
        var lines = new StringBuilder();
        for (int i = Integer.parseInt(args[3]); i > 0; --i)
            lines.append(worker.nextId()).append('\n');
        System.out.print(lines);
    }
}
