package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.idmint.IdMint.Failure;
import java.util.Arrays;
import java.util.Objects;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * All that it takes to finish a generator's numbers into IDs, and to write those as text. The daemon tells it, so this
 * client knows no date or zone. A serial has a style for each period. protocol/ids/id_style.hpp is the reference.
 */
final class Style {
    /** The ordinals go on the wire. */
    enum Form {
        INTEGER,
        UUID7,
        UUID4
    }

    /** So do these. Release 0.1.0's daemon tells no style, which leaves the writing UNKNOWN. */
    enum Writing {
        PLAIN,
        BASE32,
        ULID,
        TYPE_ID,
        SERIAL,
        UNKNOWN
    }

    static final Style UNKNOWN = of(Form.INTEGER, Writing.UNKNOWN);
    static final Style UUID4 = of(Form.UUID4, Writing.PLAIN);

    private static final String KEY_MARK = "\1";
    private static final long SERIAL_COUNT_MASK = (1L << 40) - 1;
    private static final String LARGEST_KEY = Long.toUnsignedString(-1);
    private static final int WIDEST_COUNT = 20;
    private static final int MOST_FIXED_CHARS = 100;

    private static final long EXAMPLE_NUMBER = 1_307_025_659_294_674_945L;
    private static final UUID EXAMPLE_UUID = new UUID(0x017F_22E2_79B0_7CC3L, 0x98C4_DC0C_0C07_398FL);
    private static final Pattern HEX_UUID = Pattern.compile("(?:urn:uuid:|URN:UUID:)?"
            + "(\\p{XDigit}{8}(-?)\\p{XDigit}{4}\\2\\p{XDigit}{4})\\2(\\p{XDigit}{4}\\2\\p{XDigit}{12})");

    final Form form;
    final Writing writing;

    /** The bits of a layout's {@code @field}, which the caller's key fills. */
    final long fieldMask;

    private final int width;
    private final String before;
    private final String after;

    // A whole text in UTF-8, with zeros for its digits. To copy that is faster than to join its parts.
    private final byte[] blank;
    private final int digitsEnd;
    private final boolean isAscii;

    /** A serial's count is padded to {@code width}. {@code before} starts a serial or a TypeID. */
    Style(Form form, Writing writing, int width, long fieldMask, String before, String after) {
        this.form = form;
        this.writing = writing;
        this.width = width;
        this.fieldMask = fieldMask;
        this.before = before;
        this.after = after;
        int fixedDigits = form == Form.INTEGER ? Base32.NUMBER_DIGITS : Base32.UUID_DIGITS;
        char[] zeros = new char[writing == Writing.SERIAL ? width : fixedDigits];
        Arrays.fill(zeros, '0');
        blank = (before + new String(zeros) + after).getBytes(UTF_8);
        digitsEnd = blank.length - after.getBytes(UTF_8).length;
        isAscii = blank.length == before.length() + zeros.length + after.length();
    }

    static Style of(Form form, Writing writing) {
        return new Style(form, writing, 0, 0, "", "");
    }

    static Failure notKnownTo(IdSource source) {
        return new Failure(
                Failure.UNSUPPORTED,
                false,
                source.getClass().getName() + " does not know how its IDs are written; override toText, fromText and"
                        + " uuidFromText there");
    }

    /** Returns whether a daemon could have told it. */
    boolean isValid() {
        Form written = writing == Writing.BASE32 || writing == Writing.SERIAL ? Form.INTEGER : Form.UUID7;
        String fixed = (before + after).replace(KEY_MARK, "");
        return writing != Writing.UNKNOWN
                && (writing == Writing.PLAIN || form == written)
                && width <= WIDEST_COUNT
                && fieldMask >= 0
                && before.length() + after.length() <= fixed.length() + 1
                && fixed.length() <= MOST_FIXED_CHARS
                && fixed.chars().noneMatch(Character::isISOControl);
    }

    /** Returns the style in which that key's serials are written. */
    Style forKey(String key) {
        return key == null || writing != Writing.SERIAL
                ? this
                : new Style(
                        form, writing, width, fieldMask, before.replace(KEY_MARK, key), after.replace(KEY_MARK, key));
    }

    boolean gives(Kind kind) {
        if (kind == Kind.TEXT) {
            return writing != Writing.UNKNOWN;
        }
        return (form == Form.INTEGER) == (kind == Kind.INTEGER) && writing != Writing.SERIAL;
    }

    /** Returns the key's low bits in the field's place, or -1 unless it is a decimal number of 64 bits. */
    long fieldBits(String key) {
        if (key == null || key.isEmpty() || key.length() > 20 || key.length() == 20 && key.compareTo(LARGEST_KEY) > 0) {
            return -1;
        }
        long value = 0;
        for (int i = 0; i < key.length(); i++) {
            int digit = key.charAt(i) - '0';
            if (digit < 0 || digit > 9) {
                return -1;
            }
            value = value * 10 + digit;
        }
        return value << Long.numberOfTrailingZeros(fieldMask) & fieldMask;
    }

    String write(long number) {
        if (writing == Writing.SERIAL) {
            return writeSerial(number & SERIAL_COUNT_MASK);
        }
        if (writing != Writing.BASE32) {
            return Long.toString(number);
        }
        byte[] text = blank.clone();
        Base32.UPPER.write(number, text);
        return stringOf(text);
    }

    String write(UUID uuid) {
        if (writing == Writing.PLAIN) {
            return uuid.toString();
        }
        byte[] text = blank.clone();
        (writing == Writing.ULID ? Base32.UPPER : Base32.LOWER).write(uuid, text);
        return stringOf(text);
    }

    /** As {@link #write(long)}, for a number that a program has given. */
    String writeId(long id) {
        if (id < 0) {
            throw new Failure(Failure.INVALID, false, id + " is no ID, as it is negative; check where it came from");
        }
        return write(id);
    }

    /** The opposite of {@link #write(long)}, for all but serials. The generator's name is for the refusal. */
    long readNumber(String text, String generator) {
        long number = writing == Writing.BASE32 ? fromBase32(trim(text)) : fromDecimal(trim(text));
        if (number < 0) {
            throw unreadable(text, generator, write(EXAMPLE_NUMBER));
        }
        return number;
    }

    UUID readUuid(String text, String generator) {
        String bare = trim(text);
        UUID uuid = null;
        if (writing == Writing.PLAIN) {
            uuid = fromHex(bare);
        } else if (writing == Writing.ULID) {
            uuid = Base32.UPPER.read(bare, Base32.UUID_DIGITS);
        } else if (bare.startsWith(before)) {
            uuid = Base32.LOWER.read(bare.substring(before.length()), Base32.UUID_DIGITS);
        }
        if (uuid == null) {
            throw unreadable(text, generator, write(EXAMPLE_UUID));
        }
        return uuid;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Style && Arrays.equals(parts(), ((Style) other).parts());
    }

    @Override
    public int hashCode() {
        return Objects.hash(parts());
    }

    private Object[] parts() {
        return new Object[] {form, writing, width, fieldMask, before, after};
    }

    /** A count that is wider than its field is written in full. */
    private String writeSerial(long count) {
        byte[] text = blank.clone();
        int at = digitsEnd;
        long rest = count;
        do {
            if (at == digitsEnd - width) {
                return before + count + after;
            }
            text[--at] = (byte) ('0' + rest % 10);
            rest /= 10;
        } while (rest != 0);
        return stringOf(text);
    }

    @SuppressWarnings(
            "deprecation") // That constructor is right for ASCII, and the only one short enough to be inlined.
    private String stringOf(byte[] text) {
        return isAscii ? new String(text, 0, 0, text.length) : new String(text, UTF_8);
    }

    private static long fromBase32(String text) {
        UUID bits = Base32.UPPER.read(text, Base32.NUMBER_DIGITS);
        return bits == null || bits.getMostSignificantBits() != 0 ? -1 : bits.getLeastSignificantBits();
    }

    /** Long.parseLong alone would take a sign, and the digits of other scripts. */
    private static long fromDecimal(String text) {
        try {
            return text.chars().allMatch(c -> c >= '0' && c <= '9') ? Long.parseLong(text) : -1;
        } catch (NumberFormatException emptyOrTooLarge) {
            return -1;
        }
    }

    /** It takes either case, with or without hyphens, braces or "urn:uuid:". */
    private static UUID fromHex(String text) {
        boolean hasBraces = text.startsWith("{") && text.endsWith("}");
        Matcher parts = HEX_UUID.matcher(hasBraces ? text.substring(1, text.length() - 1) : text);
        return parts.matches() ? new UUID(hexBits(parts.group(1)), hexBits(parts.group(3))) : null;
    }

    private static long hexBits(String half) {
        return Long.parseUnsignedLong(half.replace("-", ""), 16);
    }

    /** String.trim would also drop other control characters. */
    private static String trim(String text) {
        int start = 0;
        int end = text.length();
        while (start < end && " \t\r\n".indexOf(text.charAt(start)) >= 0) {
            start++;
        }
        while (start < end && " \t\r\n".indexOf(text.charAt(end - 1)) >= 0) {
            end--;
        }
        return text.substring(start, end);
    }

    private static Failure unreadable(String text, String generator, String example) {
        return new Failure(
                Failure.INVALID,
                false,
                Text.quote(text) + " is not an ID of " + Text.quote(generator) + "; its IDs are written like "
                        + example);
    }
}
