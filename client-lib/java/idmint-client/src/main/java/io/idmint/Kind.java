package io.idmint;

/** What a call wants. */
enum Kind {
    INTEGER,
    UUID,
    TEXT
}
