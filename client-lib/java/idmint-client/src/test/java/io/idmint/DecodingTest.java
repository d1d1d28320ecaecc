package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DecodingTest {
    private static final IdLayout SECONDS =
            IdLayout.of("time:8, @shard:4, sequence:4").withEpoch(Instant.EPOCH).withTick(Duration.ofSeconds(1));

    @Test
    void theExampleInDiscordsManual() {
        IdLayout discord = IdLayout.of("discord");
        assertEquals(Instant.parse("2016-04-30T11:18:25.796Z"), discord.timeOf(175_928_847_299_117_063L));
        assertEquals(
                "{time=41944705796, worker=1, process=0, sequence=7}",
                discord.fieldsOf(175_928_847_299_117_063L).toString());
    }

    @Test
    void theExampleInRfc9562() {
        UUID example = UUID.fromString("017F22E2-79B0-7CC3-98C4-DC0C0C07398F");
        Instant time = Instant.parse("2022-02-22T19:22:22Z");
        assertEquals(time, Uuid7.timeOf(example));
        assertEquals(
                "[017f22e2-79b0-7000-8000-000000000000, 017f22e2-79b1-7000-8000-000000000000)",
                Uuid7.range(time, time.plusMillis(1)).toString());
        assertThrows(IllegalArgumentException.class, () -> Uuid7.timeOf(UUID.randomUUID()));
    }

    @Test
    void aRangeTakesEveryTickThatItTouchesAndStaysWithinTheLayout() {
        assertEquals("[256, 512)", range(1000, 2000));
        assertEquals("[256, 768)", range(1999, 2001));
        assertEquals("[256, 256)", range(1500, 1500));
        assertEquals("[0, 0)", range(-5000, 0));
        assertEquals("[0, 65536)", SECONDS.range(Instant.MIN, Instant.MAX).toString());
        assertEquals(
                Long.MAX_VALUE,
                IdLayout.of("discord").range(Instant.MIN, Instant.MAX).to());
        assertThrows(IllegalArgumentException.class, () -> range(2, 1));
        assertThrows(IllegalArgumentException.class, () -> IdLayout.of("seata").range(Instant.MIN, Instant.MAX));
    }

    @Test
    void anIdMustFitItsLayout() {
        assertEquals(
                "{time=255, @shard=2, sequence=1}", SECONDS.fieldsOf(0xFF21).toString());
        assertThrows(IllegalArgumentException.class, () -> SECONDS.timeOf(0x10000));
        assertThrows(
                IllegalArgumentException.class, () -> IdLayout.of("twitter").timeOf(-1));
        assertThrows(IllegalArgumentException.class, () -> IdLayout.of("yitter").timeOf(Long.MAX_VALUE));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "twiter", "time:41,", "time:0", "time:41,time:1", "time:41,node:24", "node:10"})
    void aBadLayoutIsRefusedWithTheChoices(String layout) {
        Exception error = assertThrows(IllegalArgumentException.class, () -> IdLayout.of(layout));
        assertTrue(error.getMessage().contains("name a preset (twitter, "));
    }

    private static String range(long fromMillis, long toMillis) {
        return SECONDS.range(Instant.ofEpochMilli(fromMillis), Instant.ofEpochMilli(toMillis))
                .toString();
    }
}
