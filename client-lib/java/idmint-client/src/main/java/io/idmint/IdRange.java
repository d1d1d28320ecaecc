package io.idmint;

/**
 * The bounds of the IDs that were made in a span of time, for {@code WHERE id >= from AND id < to}.
 *
 * @param <T> Long or UUID
 */
public final class IdRange<T> {
    private final T from;
    private final T to;

    IdRange(T from, T to) {
        this.from = from;
        this.to = to;
    }

    /** Returns the lower bound, which is in the range. */
    public T from() {
        return from;
    }

    /** Returns the upper bound, which is not. */
    public T to() {
        return to;
    }

    @Override
    public String toString() {
        return "[" + from + ", " + to + ")";
    }
}
