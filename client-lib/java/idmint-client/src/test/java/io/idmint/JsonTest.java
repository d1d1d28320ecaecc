package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JsonTest {
    @Test
    void readsEveryKindOfValue() {
        Object value = Json.parse(" {\"a\": [-1, 2.5e-3, true, false, null, {}, [], \"]\\\"\\u00e9\\n\"]}");
        assertEquals("{a=[-1, 0.0025, true, false, null, {}, [], ]\"é\n]}", value.toString());
    }

    @Test
    void quotedTextStaysText() {
        String text = "a\"],\\\u001b订";
        assertEquals("\"a\\\"],\\\\\\u001b订\"", Json.quote(text));
        assertEquals(text, Json.parse(Json.quote(text)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "{", "[1,", "[x]", "{\"a\":}", "\"\\q\"", "\"open"})
    void refusesWhatIsMalformed(String text) {
        assertThrows(IllegalArgumentException.class, () -> Json.parse(text));
    }
}
