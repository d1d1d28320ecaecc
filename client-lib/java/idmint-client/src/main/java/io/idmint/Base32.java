package io.idmint;

import java.util.UUID;

/** Numbers and UUIDs in Crockford's base 32. Each text has a fixed length, so it sorts as its value does. */
enum Base32 {
    UPPER("0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
    LOWER("0123456789abcdefghjkmnpqrstvwxyz");

    static final int NUMBER_DIGITS = 13;
    static final int UUID_DIGITS = 26;
    private static final int DIGIT_BITS = 5;
    private static final long EACH_BYTE = 0x0101_0101_0101_0101L;

    private final String alphabet;
    private final int lettersAbove9;

    Base32(String alphabet) {
        this.alphabet = alphabet;
        lettersAbove9 = alphabet.charAt(10) - '9' - 1;
    }

    /** Writes over the end of {@code text}, eight digits at a time. The first two lots overlap. */
    void write(long number, byte[] text) {
        put(number >>> 25, text, text.length - NUMBER_DIGITS);
        put(number, text, text.length - 8);
    }

    void write(UUID uuid, byte[] text) {
        long high = uuid.getMostSignificantBits();
        long low = uuid.getLeastSignificantBits();
        put(high >>> 26, text, text.length - UUID_DIGITS);
        put(high >>> 16, text, text.length - 24);
        put(high << 24 | low >>> 40, text, text.length - 16);
        put(low, text, text.length - 8);
    }

    /** Returns the value as the 128 bits of a UUID, or null if the text has another length or letter, or needs more. */
    UUID read(String text, int length) {
        if (text.length() != length) {
            return null;
        }
        long high = 0;
        long low = 0;
        for (char letter : text.toCharArray()) {
            int digit = this == UPPER ? leniently(letter) : alphabet.indexOf(letter);
            if (digit < 0 || high >>> Long.SIZE - DIGIT_BITS != 0) {
                return null;
            }
            high = high << DIGIT_BITS | low >>> Long.SIZE - DIGIT_BITS;
            low = low << DIGIT_BITS | digit;
        }
        return new UUID(high, low);
    }

    /** Crockford takes either case, and O for 0 and I or L for 1. A TypeID, which is in lower case, allows neither. */
    private static int leniently(char letter) {
        if ("Oo".indexOf(letter) >= 0) {
            return 0;
        }
        return "IiLl".indexOf(letter) >= 0
                ? 1
                : Math.max(UPPER.alphabet.indexOf(letter), LOWER.alphabet.indexOf(letter));
    }

    private void put(long value, byte[] text, int start) {
        long letters = lastEightDigits(value);
        for (int i = 0; i < 8; i++) {
            text[start + i] = (byte) (letters >>> 56 - 8 * i);
        }
    }

    /** Gives each digit a byte, and then works on all eight at once. The alphabet leaves out I, L, O and U. */
    private long lastEightDigits(long value) {
        long digits = (value & 0xFF_FFF0_0000L) << 12 | value & 0xF_FFFF;
        digits = (digits & 0x000F_FC00_000F_FC00L) << 6 | digits & 0x0000_03FF_0000_03FFL;
        digits = (digits & 0x03E0_03E0_03E0_03E0L) << 3 | digits & 0x001F_001F_001F_001FL;
        long leftOut = reach(digits, 18) + reach(digits, 20) + reach(digits, 22) + reach(digits, 27);
        return digits + '0' * EACH_BYTE + reach(digits, 10) * lettersAbove9 + leftOut;
    }

    /** Returns 1 in each byte whose digit is that one or higher. */
    private static long reach(long digits, int digit) {
        return digits + (0x80 - digit) * EACH_BYTE >>> 7 & EACH_BYTE;
    }
}
