package io.idmint;

import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * The latest batch of the generator itself, and of a fixed number of its keys. A key can only have the slot that its
 * hash picks, so it never has two batches, and its IDs rise. Any thread may find; changes need one caller at a time.
 */
final class Batches {
    static final int SLOTS = 1024;

    private volatile Batch own = Batch.EMPTY;
    private final AtomicReferenceArray<Batch> keyed = new AtomicReferenceArray<>(SLOTS);

    /** Returns the batch of that key, or of the generator itself for null. It may be used up. */
    Batch find(String key) {
        if (key == null) {
            return own;
        }
        Batch batch = keyed.get(slotOf(key));
        return batch != null && key.equals(batch.key) ? batch : Batch.EMPTY;
    }

    /**
     * Replaces the key's batch, of whatever kind. Another key keeps the slot while it has IDs that are still good, so
     * keys that collide cost round trips and waste nothing.
     */
    void put(Batch batch) {
        if (batch.key == null) {
            own = batch;
            return;
        }
        int slot = slotOf(batch.key);
        Batch present = keyed.get(slot);
        if (present == null || present.key.equals(batch.key) || present.isUsedUp()) {
            keyed.set(slot, batch);
        }
    }

    void clear() {
        own = Batch.EMPTY;
        for (int slot = 0; slot < SLOTS; slot++) {
            keyed.set(slot, null);
        }
    }

    private static int slotOf(String key) {
        // The hashes of numbered keys lie close together, so they are spread by the golden ratio.
        return key.hashCode() * 0x9E3779B9 >>> Integer.numberOfLeadingZeros(SLOTS - 1);
    }
}
