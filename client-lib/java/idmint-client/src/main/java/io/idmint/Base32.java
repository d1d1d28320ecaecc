package io.idmint;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.UUID;

/** Numbers and UUIDs in Crockford's base 32. Each text has a fixed length, so it sorts as its value does. */
enum Base32 {
    UPPER("0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
    LOWER("0123456789abcdefghjkmnpqrstvwxyz");

    static final int NUMBER_DIGITS = 13;
    static final int UUID_DIGITS = 26;
    private static final int DIGIT_BITS = 5;

    private final String alphabet;
    private final byte[] digits;

    Base32(String alphabet) {
        this.alphabet = alphabet;
        this.digits = alphabet.getBytes(US_ASCII);
    }

    /** Writes over the end of {@code text}. */
    void write(long number, byte[] text) {
        put(number, text, text.length - NUMBER_DIGITS, NUMBER_DIGITS);
    }

    /** Writes over the end of {@code text}. The 14th of the 26 digits has bits of both halves. */
    void write(UUID uuid, byte[] text) {
        long high = uuid.getMostSignificantBits();
        long low = uuid.getLeastSignificantBits();
        int start = text.length - UUID_DIGITS;
        put(high >>> 1, text, start, 13);
        put(high << 4 | low >>> 60, text, start + 13, 1);
        put(low, text, start + 14, 12);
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

    private void put(long value, byte[] text, int start, int length) {
        for (int i = 0; i < length; i++) {
            text[start + i] = digits[(int) (value >>> (length - 1 - i) * DIGIT_BITS) & 31];
        }
    }
}
