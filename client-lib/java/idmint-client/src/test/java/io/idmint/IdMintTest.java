package io.idmint;

import static io.idmint.FakeDaemon.HOUR_MILLIS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.idmint.IdMint.Failure;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class IdMintTest {
    private FakeDaemon daemon;
    private IdMint ids;
    private Thread lastCaller;

    @BeforeEach
    void listen() throws IOException {
        daemon = new FakeDaemon();
        ids = daemon.client("orders").build();
    }

    @AfterEach
    void stop() throws IOException {
        daemon.close();
    }

    @Test
    void theBatchGrowsWithUse() throws Exception {
        Future<long[]> taken = call(() -> oneByOne(7));
        for (int count = 1; count <= 4; count *= 2) {
            assertEquals(count, daemon.countAsked());
            daemon.grant(100 * count, count, HOUR_MILLIS);
        }
        assertArrayEquals(new long[] {100, 200, 210, 400, 410, 420, 430}, taken.get());
    }

    @Test
    void aRunThatComesAfterItsWindowServesOnlyTheCallThatAsked() throws Exception {
        takeFirst();
        Future<long[]> taken = call(() -> oneByOne(2));
        assertEquals(2, daemon.countAsked());
        Thread.sleep(300);
        daemon.grant(200, 2, 250);
        assertEquals(1, daemon.countAsked());
        daemon.grant(300, 1, HOUR_MILLIS);
        assertArrayEquals(new long[] {200, 300}, taken.get());
    }

    @Test
    void manyIdsComeFromTheBufferFirstAndThenFromAsManyRunsAsItTakes() throws Exception {
        bufferOneId();
        Future<long[]> taken = call(() -> ids.nextIds(7));
        assertEquals(6, daemon.countAsked());
        daemon.grant(300, 2, 0);
        assertEquals(4, daemon.countAsked());
        daemon.grant(400, 4, 0);
        assertArrayEquals(new long[] {210, 300, 310, 400, 410, 420, 430}, taken.get());
        assertEquals(0, ids.nextIds(0).length);
        assertThrows(IllegalArgumentException.class, () -> ids.nextIds(-1));
    }

    @Test
    void aThreadThatWaitedForARefillSharesItsRun() throws Exception {
        takeFirst();
        Future<Long> asker = call(ids::nextId);
        assertEquals(2, daemon.countAsked());
        Future<Long> waiter = call(ids::nextId);
        awaitParked(lastCaller);
        daemon.grant(200, 2, HOUR_MILLIS);
        assertEquals(Arrays.asList(200L, 210L), Arrays.asList(asker.get(), waiter.get()));
    }

    @Test
    void textFromADaemonThatTellsNoStyleDropsTheBufferedNumbersWhichWouldBeLower() throws Exception {
        bufferOneId();
        Future<String> text = call(ids::nextText);
        assertEquals(1, daemon.countAsked());
        daemon.grantTexts("单-300");
        assertEquals("单-300", text.get());

        Future<Long> id = call(ids::nextId);
        assertEquals(1, daemon.countAsked());
        daemon.grant(400, 1, HOUR_MILLIS);
        assertEquals(400, id.get());
    }

    @Test
    void aBatchIsNeverWrittenInALaterStyle() throws Exception {
        Future<String> texts = call(
                () -> Stream.of("a", "a", "a", "a", "b", "a").map(ids::nextText).collect(Collectors.joining(" ")));
        for (int count = 1; count <= 4; count *= 2) {
            assertEquals(count, daemon.countAsked());
            daemon.grantSerials("mon-\1-", count, count);
        }
        for (int key = 0; key < 2; key++) {
            assertEquals(1, daemon.countAsked());
            daemon.grantSerials("tue-\1-", 1, 1);
        }
        assertEquals("mon-a-01 mon-a-02 mon-a-03 mon-a-04 tue-b-01 tue-a-01", texts.get());
    }

    @Test
    void aStyleThatCouldForgeALineOfALogIsRefused() throws Exception {
        Future<String> text = call(ids::nextText);
        daemon.read();
        daemon.grantSerials("a\n", 1, 1);
        Throwable failure = assertThrows(ExecutionException.class, text::get).getCause();
        assertEquals(Failure.BAD_REPLY, ((Failure) failure).code());
    }

    @Test
    void aDaemonThatTellsNoStyleCannotConvert() throws Exception {
        takeFirst();
        Future<String> text = call(() -> ids.toText(100));
        daemon.read();
        daemon.reply(Failure.UNSUPPORTED, new byte[0]);
        Throwable failure = assertThrows(ExecutionException.class, text::get).getCause();
        assertEquals(Failure.UNSUPPORTED, ((Failure) failure).code());
        assertTrue(failure.getMessage().endsWith("upgrade the daemon"));
    }

    @Test
    void interruptsEndNoCallAndStayPending() throws Exception {
        takeFirst();
        Future<String> asker = call(() -> ids.nextId() + " " + Thread.interrupted());
        Thread askingThread = lastCaller;
        assertEquals(2, daemon.countAsked());
        Future<String> waiter = call(() -> ids.nextId() + " " + Thread.interrupted());
        awaitParked(lastCaller);
        lastCaller.interrupt();
        Thread.sleep(100); // On Java 8, an interrupt during the first read would cost this connection.
        askingThread.interrupt();
        Thread.sleep(100);
        daemon.grant(200, 2, HOUR_MILLIS);
        assertEquals(Arrays.asList("200 true", "210 true"), Arrays.asList(asker.get(), waiter.get()));
    }

    @Test
    void closingDropsWhatIsBuffered() throws Exception {
        bufferOneId();
        ids.close();
        assertThrows(IllegalStateException.class, ids::nextId);
        assertThrows(IllegalStateException.class, ids::ping);
        ids.close();
    }

    @Test
    void aPingReconnectsOnceButDoesNotWaitForADaemonThatIsDown() throws Exception {
        ids = daemon.client("orders").timeout(Duration.ofDays(1)).build();
        takeFirst();
        daemon.hangUp();
        Future<Object> ping = call(() -> {
            ids.ping();
            return "answered";
        });
        daemon.read();
        daemon.reply(Reply.OK, "{}".getBytes(UTF_8));
        assertEquals("answered", ping.get());

        daemon.close();
        Failure failure = assertThrows(Failure.class, ids::ping);
        assertEquals(Failure.NO_DAEMON, failure.code());
        assertTrue(failure.isTransient());
    }

    @Test
    void aProbeDoesNotWaitBehindACallThatWaitsForTheDaemon() throws Exception {
        ids = daemon.client("orders").timeout(Duration.ofDays(1)).build();
        Future<Long> id = call(ids::nextId);
        daemon.read();
        daemon.stopListening();
        assertEquals(Failure.NO_DAEMON, assertThrows(Failure.class, ids::ping).code());
        assertEquals(
                Failure.NO_DAEMON, assertThrows(Failure.class, ids::checkReady).code());
        daemon.grant(100, 1, HOUR_MILLIS);
        assertEquals(100, id.get());
    }

    @Test
    void aRefusalKeepsItsCodeAndCannotForgeALineOfALog() throws Exception {
        Future<Long> id = call(ids::nextId);
        daemon.read();
        daemon.reply(42, "new\nreason\u001b[2J".getBytes(UTF_8));
        Failure failure =
                (Failure) assertThrows(ExecutionException.class, id::get).getCause();
        assertEquals("42 false new?reason?[2J", failure.code + " " + failure.tryAgain + " " + failure.getMessage());
    }

    @Test
    void uuid4NeedsNoDaemon() throws IOException {
        IdMint random = daemon.client("uuid4").build();
        daemon.close();
        random.checkReady();
        assertEquals(4, random.nextUuid().version());
        assertNotEquals(random.nextText(), random.nextText());
        assertEquals(
                Failure.WRONG_KIND, assertThrows(Failure.class, random::nextId).code());
    }

    @Test
    void aTimeoutOutsideItsLimitsIsRefused() {
        for (Duration timeout : Arrays.asList(Duration.ZERO, Duration.ofSeconds(-1), Duration.ofDays(24))) {
            assertThrows(IllegalArgumentException.class, () -> new IdMint("orders", Paths.get("s"), timeout));
        }
    }

    @Test
    void aLayoutIsReadWhateverFollowsItAndNoPartOfOneIsBelieved() throws Exception {
        ByteBuffer reply = Reply.littleEndian(44).putLong(1_640_966_400_000L).putLong(1000);
        reply.put((byte) 5).put("daily".getBytes(UTF_8)).putInt(18);
        byte[] whole = reply.put("time:31,counter:32".getBytes(UTF_8)).array();

        Future<IdLayout> layout = call(ids::layout);
        assertArrayEquals("\6orders".getBytes(UTF_8), daemon.read().array());
        daemon.reply(Reply.OK, Arrays.copyOf(whole, whole.length + 8));
        assertEquals(
                "time:31,counter:32, epoch 2021-12-31T16:00:00Z, tick 1000ms",
                layout.get().toString());

        for (int length = 0; length < whole.length; length++) {
            Future<IdLayout> cutShort = call(ids::layout);
            daemon.read();
            daemon.reply(Reply.OK, Arrays.copyOf(whole, length));
            Throwable failure =
                    assertThrows(ExecutionException.class, cutShort::get).getCause();
            assertEquals(Failure.BAD_REPLY, ((Failure) failure).code());
            daemon.hangUp();
        }
    }

    private void takeFirst() throws Exception {
        Future<Long> id = call(ids::nextId);
        assertEquals(1, daemon.countAsked());
        daemon.grant(100, 1, HOUR_MILLIS);
        assertEquals(100, id.get());
    }

    /** Leaves 210 in the buffer. */
    private void bufferOneId() throws Exception {
        takeFirst();
        Future<Long> id = call(ids::nextId);
        assertEquals(2, daemon.countAsked());
        daemon.grant(200, 2, HOUR_MILLIS);
        assertEquals(200, id.get());
    }

    private long[] oneByOne(int count) {
        long[] taken = new long[count];
        Arrays.setAll(taken, i -> ids.nextId());
        return taken;
    }

    private <T> Future<T> call(Callable<T> call) {
        FutureTask<T> task = new FutureTask<>(call);
        lastCaller = new Thread(task);
        lastCaller.setDaemon(true);
        lastCaller.start();
        return task;
    }

    private static void awaitParked(Thread thread) throws InterruptedException {
        while (thread.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
    }
}
