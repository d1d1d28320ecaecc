package io.idmint.spring;

import java.util.regex.Pattern;

/**
 * Which longs and BigIntegers {@code idmint.json.ids-as-strings} writes as strings, in every JSON library.
 *
 * <p>A property that is an ID is always a string, so its type doesn't depend on its value. Any other is one only
 * if JavaScript would round it, which catches IDs in maps and wrappers, and leaves counts and amounts alone.
 */
final class JsonIds {
    static final String PROPERTY = "idmint.json.ids-as-strings";

    private static final Pattern ID_NAME = Pattern.compile("ids?|.*[a-z0-9]I[dD]s?|.*[-_]ids?");
    private static final long MAX_SAFE_INTEGER = (1L << 53) - 1;

    private JsonIds() {}

    static boolean isId(String propertyName, IdMintId annotation) {
        return annotation != null || ID_NAME.matcher(propertyName).matches();
    }

    static boolean isSafeInJavaScript(Number value) {
        return Math.abs(value.doubleValue()) <= MAX_SAFE_INTEGER;
    }
}
