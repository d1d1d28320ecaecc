package io.idmint;

import static java.nio.charset.StandardCharsets.UTF_8;

/** What a client was made for: GENERATOR or GENERATOR:KEY. A call may add a key, or pass null. */
final class Name {
    private static final int MAX_BYTES = 128;

    final String whole;
    final String generator;
    private final String ownKey;

    Name(String whole) {
        String[] parts = whole.split(":", 2);
        this.whole = whole;
        generator = parts[0];
        ownKey = parts.length == 2 ? parts[1] : null;
    }

    boolean hasKey() {
        return ownKey != null;
    }

    /** Returns the key that the daemon would see in that call, or null. */
    String keyOf(String callKey) {
        if (ownKey == null) {
            return callKey;
        }
        return callKey == null ? ownKey : ownKey + ':' + callKey;
    }

    String with(String callKey) {
        return callKey == null ? whole : whole + ':' + callKey;
    }

    static byte[] bytesOf(String name) {
        byte[] bytes = name.getBytes(UTF_8);
        if (bytes.length > MAX_BYTES) {
            throw new IllegalArgumentException("a name and its key are at most " + MAX_BYTES + " bytes, and these have "
                    + bytes.length + "; shorten them");
        }
        return bytes;
    }
}
