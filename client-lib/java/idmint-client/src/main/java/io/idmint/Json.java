package io.idmint;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Enough JSON for the daemon's status, since Java has none and this library may require no other. */
final class Json {
    private static final String ESCAPES = "\"\\/bfnrt";
    private static final String ESCAPED = "\"\\/\b\f\n\r\t";

    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    /** Returns a Map, List, String, BigDecimal, Boolean or null. Throws IllegalArgumentException if malformed. */
    static Object parse(String text) {
        try {
            return new Json(text).value();
        } catch (IndexOutOfBoundsException cutShort) {
            throw new IllegalArgumentException("malformed JSON", cutShort);
        }
    }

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

    private Object value() {
        if (skip("{")) {
            Map<Object, Object> members = new HashMap<>();
            while (!skip("}")) {
                Object name = value();
                skip(":");
                members.put(name, value());
                skip(",");
            }
            return members;
        }
        if (skip("[")) {
            List<Object> items = new ArrayList<>();
            while (!skip("]")) {
                items.add(value());
                skip(",");
            }
            return items;
        }
        if (skip("\"")) {
            return restOfString();
        }
        if (skip("true")) {
            return true;
        }
        if (skip("false")) {
            return false;
        }
        return skip("null") ? null : number();
    }

    private String restOfString() {
        StringBuilder string = new StringBuilder();
        for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
            if (c != '\\') {
                string.append(c);
            } else if (text.charAt(at) == 'u') {
                string.append((char) Integer.parseInt(text.substring(at + 1, at + 5), 16));
                at += 5;
            } else {
                string.append(ESCAPED.charAt(ESCAPES.indexOf(text.charAt(at++))));
            }
        }
        return string.toString();
    }

    private BigDecimal number() {
        int from = at;
        while ("+-.0123456789eE".indexOf(text.charAt(at)) >= 0) {
            at++;
        }
        return new BigDecimal(text.substring(from, at));
    }

    private boolean skip(String token) {
        while (Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean isNext = text.startsWith(token, at);
        at += isNext ? token.length() : 0;
        return isNext;
    }
}
