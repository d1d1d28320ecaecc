package io.idmint;

/** How far a client has got in the lent IDs of one name. Unlike the word that it is read from, it keeps no pages. */
final class Progress {
    static final Progress NONE = new Progress(Style.UNKNOWN, 0, 0);

    final long highestTaken;

    private final Style style;
    private final long firstAsked;

    /** {@code firstAsked} is the first number of the daemon's last reply. */
    Progress(Style style, long firstAsked, long highestTaken) {
        this.style = style;
        this.firstAsked = firstAsked;
        this.highestTaken = highestTaken;
    }

    /**
     * Returns whether a reply would make the client's IDs fall, because the daemon has gone on from a word that was
     * moved back. No word can take it below its own earlier reply. It then has a new state, and may never get back to
     * these IDs. A serial's counts may also start again with a new style.
     */
    boolean isRepeatedBy(Run reply) {
        long first = reply.withField(0).first;
        boolean goesOn = style.writing != Style.Writing.SERIAL || style.equals(reply.style);
        return goesOn && first > firstAsked && first <= highestTaken;
    }
}
