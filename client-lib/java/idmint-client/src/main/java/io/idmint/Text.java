package io.idmint;

/** Keeps text from users or from the daemon from forging a line in a log, or breaking out of its quotes. */
final class Text {
    private Text() {}

    /** Returns the text with a question mark for each control character. */
    static String printable(String text) {
        return text.replaceAll("\\p{Cc}", "?");
    }

    /** Returns the text as a JSON string, which also serves to quote it in a message. */
    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (Character.isISOControl(c)) {
                quoted.append(String.format("\\u%04x", (int) c));
            } else {
                quoted.append(c == '"' || c == '\\' ? "\\" : "").append(c);
            }
        }
        return quoted.append('"').toString();
    }
}
