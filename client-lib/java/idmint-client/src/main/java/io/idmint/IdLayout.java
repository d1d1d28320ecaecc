package io.idmint;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How a time and other fields make an integer ID. It decodes IDs and turns spans of time into ranges of IDs, as
 * {@code idmint decode} and {@code idmint range} do. It is immutable, and bad input gets an IllegalArgumentException.
 *
 * <p>A wrong layout gives wrong times without any error, so prefer {@link IdSource#layout()} to naming one.
 */
public final class IdLayout {
    private static final String TIME = "time";
    private static final Pattern FIELD = Pattern.compile("\\s*([^\\s:]+)\\s*:\\s*([1-9]\\d?)\\s*");
    private static final Instant END_OF_TIME = Instant.parse("+10000-01-01T00:00:00Z");
    private static final long TWITTER_EPOCH_MILLIS = 1_288_834_974_657L;
    private static final Map<String, IdLayout> PRESETS = new LinkedHashMap<>();

    static {
        preset("twitter", "time:41,datacenter:5,worker:5,sequence:12", 1, TWITTER_EPOCH_MILLIS);
        preset("discord", "time:42,worker:5,process:5,sequence:12", 1, 1_420_070_400_000L);
        preset("instagram", "time:41,shard:13,sequence:10", 1, 1_314_220_021_721L);
        preset("sonyflake", "time:39,sequence:8,machine:16", 10, 1_409_529_600_000L);
        preset("js53", "time:41,node:5,sequence:7", 1, 1_735_689_600_000L);
        preset("daily", "time:31,counter:32", 1000, 1_640_995_200_000L);
        preset("mybatis-plus", "time:41,datacenter:5,worker:5,sequence:12", 1, TWITTER_EPOCH_MILLIS);
        preset("shardingsphere", "time:41,worker:10,sequence:12", 1, 1_477_958_400_000L);
        preset("baidu", "time:28,worker:22,sequence:13", 1000, 1_463_673_600_000L);
        preset("yitter", "time:51,worker:6,sequence:6", 1, 1_582_136_402_000L);
        preset("cosid", "time:41,machine:10,sequence:12", 1, 1_577_203_200_000L);
        preset("seata", "worker:10,time:41,sequence:12", 1, 1_588_435_200_000L);
        preset("tsid", "time:42,node:10,counter:12", 1, 1_577_836_800_000L);
        preset("mastodon", "time:48,sequence:16", 1, 0);
        preset("sonyflake2", "time:39,sequence:8,machine:16", 10, 1_735_689_600_000L);
    }

    private final String spec;
    private final Map<String, Integer> widths;
    private final int bits;
    private final long epochMillis;
    private final long tickMillis;

    private IdLayout(String spec, long epochMillis, long tickMillis) {
        this.spec = spec;
        this.widths = parse(spec);
        this.bits = widths.values().stream().mapToInt(Integer::intValue).sum();
        this.epochMillis = epochMillis;
        this.tickMillis = tickMillis;
        if (bits > Long.SIZE) {
            throw refuse(spec, "has more than 64 bits");
        }
        if (!widths.containsKey(TIME)) {
            throw refuse(spec, "has no field called time");
        }
    }

    /**
     * Returns a preset such as {@code twitter}, or a list of fields from high to low such as
     * {@code time:41,node:10,sequence:12}. A list has Twitter's epoch and a tick of 1 ms. ShardingSphere counts
     * from a local midnight, and its preset takes that to be in UTC.
     */
    public static IdLayout of(String layout) {
        IdLayout preset = PRESETS.get(layout);
        return preset != null ? preset : new IdLayout(layout, TWITTER_EPOCH_MILLIS, 1);
    }

    /** Returns this layout with another time at which its time field is 0. */
    public IdLayout withEpoch(Instant epoch) {
        return new IdLayout(spec, epoch.toEpochMilli(), tickMillis);
    }

    /** Returns this layout with another unit for its time field. */
    public IdLayout withTick(Duration tick) {
        if (tick.toMillis() < 1 || !tick.equals(Duration.ofMillis(tick.toMillis()))) {
            throw new IllegalArgumentException("the tick is " + tick + "; give 1 ms or more, in whole milliseconds");
        }
        return new IdLayout(spec, epochMillis, tick.toMillis());
    }

    /** Returns the start of the tick in which the ID was made. */
    public Instant timeOf(long id) {
        long tick = fieldsOf(id).get(TIME);
        if (tick < 0 || tick > tickAt(END_OF_TIME)) {
            throw new IllegalArgumentException(
                    id + " is past the year 9999 in the layout " + spec + "; check the layout and its tick");
        }
        return Instant.ofEpochMilli(epochMillis + tick * tickMillis);
    }

    /** Returns the ID's fields by name, from high to low. The field {@code time} counts ticks from the epoch. */
    public Map<String, Long> fieldsOf(long id) {
        if (bits < Long.SIZE && id >>> bits != 0) {
            throw new IllegalArgumentException(
                    id + " is wider than the " + bits + " bits of the layout " + spec + "; check the layout");
        }
        Map<String, Long> fields = new LinkedHashMap<>();
        int shift = bits;
        for (Map.Entry<String, Integer> field : widths.entrySet()) {
            shift -= field.getValue();
            fields.put(field.getKey(), id >>> shift & -1L >>> Long.SIZE - field.getValue());
        }
        return Collections.unmodifiableMap(fields);
    }

    /**
     * Returns the bounds of the IDs made from {@code from} until before {@code to}. A tick that the span only touches
     * is taken whole, so that no ID of the span is missed. No bound is above Long.MAX_VALUE.
     */
    public IdRange<Long> range(Instant from, Instant to) {
        if (from.isAfter(to)) {
            throw new IllegalArgumentException("from (" + from + ") is later than to (" + to + "); swap them");
        }
        if (!TIME.equals(widths.keySet().iterator().next())) {
            throw new IllegalArgumentException("IDs of the layout " + spec
                    + " don't sort by time, as its time field is not the first; query by a column of times");
        }
        long low = lowerBound(tickAt(from));
        return new IdRange<>(low, from.equals(to) ? low : lowerBound(tickAt(to.minusNanos(1)) + 1));
    }

    @Override
    public String toString() {
        return spec + ", epoch " + Instant.ofEpochMilli(epochMillis) + ", tick " + tickMillis + "ms";
    }

    /** Every time before the epoch is in tick -1. */
    private long tickAt(Instant time) {
        if (time.isBefore(Instant.ofEpochMilli(epochMillis))) {
            return -1;
        }
        return ((time.isAfter(END_OF_TIME) ? END_OF_TIME : time).toEpochMilli() - epochMillis) / tickMillis;
    }

    private long lowerBound(long tick) {
        int shift = bits - widths.get(TIME);
        long lastTick = (bits >= Long.SIZE - 1 ? Long.MAX_VALUE : (1L << bits) - 1) >> shift;
        if (tick > lastTick) {
            return bits >= Long.SIZE - 1 ? Long.MAX_VALUE : 1L << bits;
        }
        return Math.max(tick, 0) << shift;
    }

    private static void preset(String name, String spec, long tickMillis, long epochMillis) {
        PRESETS.put(name, new IdLayout(spec, epochMillis, tickMillis));
    }

    private static Map<String, Integer> parse(String spec) {
        Map<String, Integer> widths = new LinkedHashMap<>();
        for (String part : spec.split(",", -1)) {
            Matcher field = FIELD.matcher(part);
            if (!field.matches()) {
                throw refuse(spec, spec.contains(":") ? "has the malformed field " + Text.quote(part) : "is not known");
            }
            if (widths.put(field.group(1), Integer.valueOf(field.group(2))) != null) {
                throw refuse(spec, "has two fields called " + Text.quote(field.group(1)));
            }
        }
        return widths;
    }

    private static IllegalArgumentException refuse(String spec, String cause) {
        return new IllegalArgumentException("the layout " + Text.quote(spec) + " " + cause + "; name a preset ("
                + String.join(", ", PRESETS.keySet())
                + ") or list fields from high to low, like time:41,node:10,sequence:12");
    }
}
