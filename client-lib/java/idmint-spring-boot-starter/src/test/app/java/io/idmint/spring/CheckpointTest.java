package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;

import io.idmint.IdMint;
import io.idmint.IdSource;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.support.DefaultLifecycleProcessor;
import org.springframework.core.SpringProperties;

/** Spring stops and starts the beans around a checkpoint. An ID that stayed buffered would be in every restore. */
class CheckpointTest {
    static final ApplicationContextRunner APP =
            Apps.IN_MEMORY.withPropertyValues("idmint.in-memory=false", "idmint.generator=buffered");

    /** Returns whether the next ID is one that the source has had since before another client took one. */
    static boolean holdsIds(IdSource source) {
        try (IdMint other = IdMint.builder("buffered")
                .socket(System.getProperty("idmint.socket"))
                .timeout(Duration.ofMinutes(1))
                .build()) {
            return other.nextId() > source.nextId();
        }
    }

    static void fillBuffer(IdSource source) {
        assertThat(LongStream.range(0, 100).anyMatch(round -> holdsIds(source) && holdsIds(source)))
                .isTrue();
    }

    static void assertBuffersNothing(IdSource source) {
        assertThat(LongStream.range(0, 20).noneMatch(round -> holdsIds(source))).isTrue();
    }

    @AfterEach
    void forgetProperty() {
        SpringProperties.setProperty(DefaultLifecycleProcessor.CHECKPOINT_PROPERTY_NAME, null);
    }

    @Test
    void noIdIsKeptFromBeforeAStopOrDuringIt() {
        APP.run(app -> {
            IdSource source = app.getBean(IdSource.class);
            fillBuffer(source);
            app.stop();
            app.start();
            assertThat(holdsIds(source)).isFalse();

            fillBuffer(source);
            app.stop();
            assertBuffersNothing(source);
        });
    }

    @Test
    void noIdIsKeptBeforeACheckpointAtTheRefresh() {
        APP.run(app -> {
            SpringProperties.setProperty(DefaultLifecycleProcessor.CHECKPOINT_PROPERTY_NAME, "onRefresh");
            try (IdSources starting = new IdSources(app.getBean(IdMintProperties.class))) {
                assertBuffersNothing(starting.getDefault());
                starting.start();
                fillBuffer(starting.getDefault());
            }
        });
    }

    @Test
    void aCallerRidesOutStopsAndStarts() {
        APP.run(app -> {
            IdSources sources = app.getBean(IdSources.class);
            var taken = CompletableFuture.supplyAsync(() ->
                    LongStream.generate(sources.getDefault()::nextId).limit(500).toArray());
            for (int round = 0; round < 100_000 && !taken.isDone(); round++) {
                sources.stop();
                sources.start();
            }
            assertThat(taken.join()).isSorted().doesNotHaveDuplicates();
        });
    }
}
