package io.idmint;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.idmint.IdMint.Failure;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PasswordFileTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"sé cret", "sé cret\n", "\uFEFFsé cret\r\n", " \tsé cret \t\nsecond line\n"})
    void isTheFirstLineHoweverItWasSaved(String text) throws IOException {
        assertEquals("sé cret", new String(PasswordFile.read(write(text.getBytes(UTF_8))), UTF_8));
    }

    @Test
    void refusalsNameTheCauseAndShowNothing() throws IOException {
        assertRefused("can't be read", folder.resolve("absent"));
        assertRefused("no password", write(new byte[0]));
        assertRefused("no password", write(" \nsecret".getBytes(UTF_8)));
        assertRefused("UTF-16", write("secret".getBytes(UTF_16)));
        assertRefused("UTF-16", write("secret".getBytes(UTF_16LE)));
        assertRefused("UTF-8", write("secreté".getBytes(ISO_8859_1)));
        assertRefused(
                "512 bytes",
                write(new String(new char[86]).replace("\0", "secret").getBytes(UTF_8)));
    }

    private Path write(byte[] bytes) throws IOException {
        return Files.write(folder.resolve("password"), bytes);
    }

    private static void assertRefused(String cause, Path file) {
        Failure failure = assertThrows(Failure.class, () -> PasswordFile.read(file));
        assertEquals(Failure.UNAUTHORIZED, failure.code());
        assertTrue(failure.getMessage().contains(cause), failure.getMessage());
        assertFalse(failure.getMessage().contains("secret"));
    }
}
