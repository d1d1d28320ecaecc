package io.idmint;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.idmint.IdMint.Failure;
import io.idmint.Style.Form;
import io.idmint.Style.Writing;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.function.Executable;

/** Holds this client to tests/vectors/vectors.txt, which says what each kind of line means. */
class VectorsTest {
    private static final int PLACE = Loan.MOST_PLACES - 1;

    @TestFactory
    Stream<DynamicTest> eachVector() throws IOException {
        return Files.readAllLines(Paths.get("../../../tests/vectors/vectors.txt")).stream()
                .filter(line -> !line.isEmpty() && !line.startsWith("#"))
                .map(Vector::new)
                .filter(Vector::applies)
                .map(vector -> DynamicTest.dynamicTest(vector.line, vector.check()));
    }

    static ByteBuffer page(int bytes) {
        return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    }

    private static final class Vector {
        final String line;
        private final String kind;
        private final Map<String, String> fields = new HashMap<>();

        Vector(String line) {
            this.line = line;
            String[] parts = line.split("\t");
            kind = parts[0];
            for (String part : Arrays.asList(parts).subList(1, parts.length)) {
                String[] sides = part.split("=", 2);
                fields.put(
                        sides[0],
                        sides[1].replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n"));
            }
        }

        /** A test can't pause this borrower to move its word. */
        boolean applies() {
            return !"interrupted_take".equals(kind) || !fields.containsKey("other_word");
        }

        Executable check() {
            switch (kind) {
                case "take":
                case "interrupted_take":
                    return this::take;
                case "preset":
                    return () -> assertEquals(
                            layout().toString(), IdLayout.of(text("name")).toString(), line);
                case "layout":
                    return this::decode;
                case "field":
                    Style masked = new Style(Form.INTEGER, Writing.PLAIN, 0, number("mask"), "", "");
                    return () -> assertEquals(number("bits"), masked.fieldBits(text("value")), line);
                case "text":
                    return () -> assertEquals(text("text") + text("id"), written() + read(), line);
                case "read":
                    return () -> assertEquals(text("id"), read(), line);
                case "refused":
                    return () -> assertEquals(
                            Failure.INVALID,
                            assertThrows(Failure.class, this::read, line).code());
                case "serial":
                    return () -> assertEquals(text("text"), written(), line);
                case "uuid7":
                    return this::uuid7;
                case "batch":
                    return this::batch;
                case "error":
                    return this::error;
                default:
                    throw new AssertionError("this test does not know the kind of: " + line);
            }
        }

        private void take() throws ReflectiveOperationException {
            assumeTrue(Pages.haveAtomics(), "Java 8 does not borrow");
            boolean isPlaced = number("place") != 0;
            ByteBuffer terms = page(Loan.TERMS_BYTES).putInt(0, (int) number("lender"));
            putLongs(terms, 8, "written_at_ms");
            putLongs(terms, isPlaced ? 128 + 48 * PLACE : 16, "floor tick_limit count_limit node_bits bias tenancy");
            putLongs(terms, 48, "increment epoch_ms tick_ms max_lead_ms seed");
            int offset = 88;
            for (String name : "count_bits tick_shift count_shift counts_each_tick form".split(" ")) {
                terms.put(offset++, (byte) number(name));
            }
            int wordOffset = isPlaced ? 32_768 + 8 * PLACE : 0;
            ByteBuffer cursors = page(Loan.CURSORS_BYTES).putLong(wordOffset, number("word"));

            Loan loan = new Loan(terms, cursors, 0, 0);
            LentWord word = new LentWord(
                    loan,
                    isPlaced ? PLACE : LentWord.OWN,
                    number("told_tenancy"),
                    new Run(0, 1, 1, Style.UNKNOWN),
                    false);
            accessible(LentWord.class, "highestOfOthers").set(word, number("highest"));
            if (number("is_stopped") == 0) {
                word.open(0, 0);
            }
            Run run = word.takeRun((int) number("n"), number("now_ms"), true);
            assertEquals(
                    Arrays.asList(number("first"), number("stride"), number("count")),
                    run == null ? Arrays.asList(0L, 0L, 0L) : Arrays.asList(run.first, run.stride, (long) run.count),
                    line);
            assertEquals(number("word_after"), cursors.getLong(wordOffset), line);
            assertEquals(number("count"), cursors.getLong(8) + cursors.getLong(16), line);
        }

        private void putLongs(ByteBuffer terms, int start, String names) {
            int offset = start;
            for (String name : names.split(" ")) {
                terms.putLong(offset, number(name));
                offset += Long.BYTES;
            }
        }

        private IdLayout layout() {
            return IdLayout.of(text("fields"))
                    .withEpoch(Instant.ofEpochMilli(number("epoch_ms")))
                    .withTick(Duration.ofMillis(number("tick_ms")));
        }

        private void decode() {
            IdLayout layout = fields.containsKey("preset") ? IdLayout.of(text("preset")) : layout();
            Stream<String> values =
                    layout.fieldsOf(number("id")).values().stream().map(Long::toUnsignedString);
            assertEquals(text("values"), values.collect(Collectors.joining(",")), line);
            assertEquals(number("unix_ms"), layout.timeOf(number("id")).toEpochMilli(), line);
        }

        private Style style() {
            Style style = new Style(
                    Form.valueOf(upper("form")),
                    Writing.valueOf(upper("style")),
                    (int) number("width"),
                    0,
                    text("before").replace("{key}", "\1"),
                    text("after").replace("{key}", "\1"));
            assertTrue(style.isValid(), line);
            return style.forKey(text("key"));
        }

        private String written() {
            Style style = style();
            return style.form == Form.INTEGER ? style.write(number("id")) : style.write(UUID.fromString(text("id")));
        }

        private String read() {
            Style style = style();
            return style.form == Form.INTEGER
                    ? Long.toString(style.readNumber(text("text"), "orders"))
                    : style.readUuid(text("text"), "orders").toString();
        }

        private void uuid7() {
            UUID uuid = Uuid7.compose(number("number"), number("random"));
            assertEquals(text("uuid"), uuid.toString(), line);
            assertEquals(number("unix_ms"), Uuid7.timeOf(uuid).toEpochMilli(), line);
        }

        private void batch() {
            long windowNanos = MILLISECONDS.toNanos(number("window_ms"));
            assertEquals(
                    number("size"), Supply.batchSize((int) number("used"), number("elapsed_ns"), windowNanos), line);
        }

        /** This client has no table of which are transient. The daemon's reply says so, or the code that finds one. */
        private void error() throws ReflectiveOperationException {
            if (!Arrays.asList("not_admin", "would_block").contains(text("name"))) {
                boolean isHidden = Arrays.asList("made_by_client", "text_only").contains(text("name"));
                Field code = accessible(isHidden ? Daemon.class : Failure.class, upper("name"));
                assertEquals(number("code"), code.getInt(null), line);
            }
        }

        private static Field accessible(Class<?> owner, String name) throws NoSuchFieldException {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        }

        private String text(String name) {
            return fields.getOrDefault(name, "");
        }

        private String upper(String name) {
            return text(name).toUpperCase(Locale.ROOT);
        }

        private long number(String name) {
            return Long.parseUnsignedLong(fields.getOrDefault(name, "0"));
        }
    }
}
