package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.idmint.IdMint.Failure;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the password as the daemon does: the file's first line, without a byte order mark or spaces at its ends. */
final class PasswordFile {
    private static final int MAX_BYTES = 512;
    private static final Pattern FIRST_LINE = Pattern.compile("\\uFEFF?[ \\t]*([^\\r\\n]*?)[ \\t]*(?:[\\r\\n]|\\z)");
    private static final Pattern NOT_TEXT = Pattern.compile("[\\p{Cc}\\uFFFD]");

    private PasswordFile() {}

    /** No refusal shows any of the file. */
    static byte[] read(Path file) {
        byte[] start = new byte[2 * MAX_BYTES];
        int length;
        // Unlike the streams of Files, this one is not closed by an interrupt.
        try (InputStream in = new FileInputStream(file.toFile())) {
            length = Math.max(0, in.read(start));
        } catch (IOException error) {
            throw refuse(
                    file, "can't be read: " + error.getMessage() + "; check the path, and that this user may read it");
        }
        Matcher line = FIRST_LINE.matcher(new String(start, 0, length, UTF_8));
        String password = line.lookingAt() ? line.group(1) : "";
        byte[] bytes = password.getBytes(UTF_8);
        if (bytes.length == 0) {
            throw refuse(file, "has no password on its first line; put it there");
        }
        if (NOT_TEXT.matcher(password).find()) {
            throw refuse(file, "is not plain text; save it as ASCII or UTF-8, and not as UTF-16");
        }
        if (bytes.length > MAX_BYTES) {
            throw refuse(file, "has a password of more than " + MAX_BYTES + " bytes; shorten it");
        }
        return bytes;
    }

    private static Failure refuse(Path file, String why) {
        return new Failure(Failure.UNAUTHORIZED, false, Text.printable("the password file \"" + file + "\" " + why));
    }
}
