package io.idmint;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class TextTest {
    @Test
    void quotedTextStaysText() {
        assertEquals("\"a\\\"],\\\\\\u001b订\"", Text.quote("a\"],\\\u001b订"));
    }
}
