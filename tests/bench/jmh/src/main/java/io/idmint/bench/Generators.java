package io.idmint.bench;

import cn.hutool.core.lang.Snowflake;
import com.baomidou.mybatisplus.core.incrementer.DefaultIdentifierGenerator;
import io.idmint.IdMint;
import io.idmint.IdSource;
import java.util.concurrent.atomic.AtomicLong;
import me.ahoo.cosid.CosId;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;
import me.ahoo.cosid.snowflake.MillisecondSnowflakeId;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;

/** Each operation is one ID, and all threads share one generator. tests/bench/java.py has the daemon's config. */
@State(Scope.Benchmark)
public class Generators {
    private static final int BATCH = 500;

    private final IdSource wide = new IdMint("wide");
    private final IdSource counter = new IdMint("counter");

    // CosId gets the same wide layout. Hutool's and MyBatis-Plus's sequence fields are fixed at 12 bits.
    private final MillisecondSnowflakeId cosId = new MillisecondSnowflakeId(CosId.COSID_EPOCH, 41, 1, 21, 1);
    private final Snowflake hutool = new Snowflake(1, 1);
    private final DefaultIdentifierGenerator myBatisPlus = new DefaultIdentifierGenerator(1, 1);
    private final SegmentChainId segmentChain = new SegmentChainId(new SegmentsInMemory());

    @Benchmark
    public long idmintSnowflake() {
        return wide.nextId();
    }

    @Benchmark
    public long idmintCounter() {
        return counter.nextId();
    }

    @Benchmark
    @OperationsPerInvocation(BATCH)
    public long[] idmintCounterInBatches() {
        return counter.nextIds(BATCH);
    }

    @Benchmark
    public long cosIdSnowflake() {
        return cosId.generate();
    }

    @Benchmark
    public long cosIdSegmentChain() {
        return segmentChain.generate();
    }

    @Benchmark
    public long hutool() {
        return hutool.nextId();
    }

    @Benchmark
    public long myBatisPlus() {
        return myBatisPlus.nextId(null);
    }

    /** No client that keeps to its window can be faster than this. */
    @Benchmark
    public long clock() {
        return System.nanoTime();
    }

    /** Nor can one that returns a new array be faster than this. */
    @Benchmark
    @OperationsPerInvocation(BATCH)
    public long[] newArray() {
        return new long[BATCH];
    }

    /** Gives CosId every advantage: long segments, from a store that takes no time. */
    private static final class SegmentsInMemory implements IdSegmentDistributor {
        private final AtomicLong maxId = new AtomicLong();

        @Override
        public String getNamespace() {
            return "bench";
        }

        @Override
        public String getName() {
            return "counter";
        }

        @Override
        public long getStep() {
            return 1_000_000;
        }

        @Override
        public long nextMaxId(long step) {
            return maxId.addAndGet(step);
        }
    }
}
