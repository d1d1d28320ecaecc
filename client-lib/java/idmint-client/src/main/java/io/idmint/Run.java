package io.idmint;

/** The numbers {@code first + i * stride}, for {@code i < count}, with the style that they came with. */
final class Run {
    static final int MAX_COUNT = 1 << 20;

    final long first;
    final long stride;
    final int count;
    final Style style;

    Run(long first, long stride, int count, Style style) {
        this.first = first;
        this.stride = stride;
        this.count = count;
        this.style = style;
    }

    long at(int index) {
        return first + stride * index;
    }

    /** Returns up to {@code wanted} of the numbers from that index on. */
    Run part(int from, int wanted) {
        return new Run(at(from), stride, Math.min(wanted, count - from), style);
    }

    Run withField(long bits) {
        return new Run(first & ~style.fieldMask | bits, stride, count, style);
    }

    /** Returns how many more to ask for to reach that number, or 0 if this run has reached it. */
    int countUpTo(long number) {
        long behind = number - at(count - 1);
        return behind <= 0 ? 0 : (int) Math.max(1, Math.min(behind / Math.max(stride, 1), MAX_COUNT));
    }

    void copyTo(long[] ids, int offset) {
        long number = first;
        for (int i = offset; i < offset + count; i++) {
            ids[i] = number;
            number += stride;
        }
    }
}
