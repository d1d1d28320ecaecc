package io.idmint;

/** What a call is given under the client's lock, and for a reply, all else that the daemon said of it. */
final class Grant {
    /** The numbers, with any {@code @field} filled in. There are none for a uuid4, or with a text. */
    final Run run;

    /** Null, except from a daemon that tells no style and so writes the text itself. */
    final String text;

    /** How long the run may be kept, counted from the System.nanoTime() at which it was asked for. */
    final long windowNanos;

    final long askedAt;

    /** Where the numbers after these can be taken, or null. */
    final LentWord word;

    Grant(Run run, long askedAt, long windowNanos, LentWord word) {
        this(run, null, askedAt, windowNanos, word);
    }

    private Grant(Run run, String text, long askedAt, long windowNanos, LentWord word) {
        this.run = run;
        this.text = text;
        this.askedAt = askedAt;
        this.windowNanos = windowNanos;
        this.word = word;
    }

    /** The run is all the caller's. */
    static Grant of(Run run) {
        return new Grant(run, 0, 0, null);
    }

    static Grant ofText(String text) {
        return new Grant(new Run(0, 0, 0, Style.UNKNOWN), text, 0, 0, null);
    }

    static Grant ofUuid4() {
        return of(new Run(0, 0, 0, Style.UUID4));
    }
}
