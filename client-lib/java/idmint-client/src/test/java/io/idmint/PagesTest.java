package io.idmint;

import static java.nio.channels.FileChannel.MapMode.READ_WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class PagesTest {
    @Test
    void aFileThatIsTooShortIsNeitherMappedNorExtended(@TempDir Path folder) throws IOException {
        Path file = Files.write(folder.resolve("pages"), new byte[7]);
        assertThrows(IOException.class, () -> Pages.map(file.toString(), READ_WRITE, 8));
        assertEquals(7, Files.size(file));
    }

    @Test
    void mappingsAreBoundedUntilTheyAreCollected(@TempDir Path folder) throws IOException {
        String file = Files.write(folder.resolve("pages"), new byte[8]).toString();
        List<ByteBuffer> held = new ArrayList<>();
        while (held.size() < Pages.MOST_MAPPINGS) {
            held.add(Pages.map(file, READ_WRITE, 8));
        }
        assertThrows(IOException.class, () -> Pages.map(file, READ_WRITE, 8));
        held.clear();
        while (held.isEmpty()) {
            try {
                held.add(Pages.map(file, READ_WRITE, 8));
            } catch (IOException notYet) {
                System.gc();
            }
        }
    }
}
