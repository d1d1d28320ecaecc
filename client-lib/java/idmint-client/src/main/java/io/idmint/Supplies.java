package io.idmint;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * The one supply of each name. The client's own, whose key is null, also serves every key of a layout's {@code @field}.
 * Any other key has a place in the loan, or else a batch in the slot that its hash picks, and never both. So its IDs
 * rise. Any thread may find; changes need one caller at a time.
 */
final class Supplies {
    static final int SLOTS = 1024;

    private volatile Supply own = Batch.EMPTY;
    private final Map<String, LentWord> placed = new ConcurrentHashMap<>();
    private final AtomicReferenceArray<Batch> batches = new AtomicReferenceArray<>(SLOTS);

    // A key is forgotten when another is given its place, so the loan's table bounds how many are kept.
    private final Map<Integer, String> tenants = new HashMap<>();

    // How far each key had got in a word that it no longer has, oldest first.
    private final Map<String, Progress> retired = new LinkedHashMap<>();

    /** Returns the supply for a call with that key. It may be used up. */
    Supply find(String key) {
        Supply ours = own;
        if (key == null || ours.style.fieldMask != 0) {
            return ours;
        }
        LentWord word = placed.get(key);
        if (word != null) {
            return word;
        }
        Batch batch = batches.get(slotOf(key));
        return batch != null && key.equals(batch.key) ? batch : Batch.EMPTY;
    }

    void put(String key, LentWord word) {
        if (key == null) {
            own = word;
            return;
        }
        remove(key);
        String evicted = tenants.get(word.place);
        if (evicted != null) {
            remove(evicted);
        }
        tenants.put(word.place, key);
        placed.put(key, word);
    }

    /** Another key keeps the slot while it has IDs that are good, so keys that collide only cost round trips. */
    void put(Batch batch) {
        if (batch.key == null) {
            own = batch;
            return;
        }
        remove(batch.key);
        Batch present = batches.get(slotOf(batch.key));
        if (present == null || present.isUsedUp()) {
            batches.set(slotOf(batch.key), batch);
        }
    }

    void remove(String key) {
        if (key == null) {
            retire(null, own.word());
            own = Batch.EMPTY;
            return;
        }
        LentWord word = placed.remove(key);
        if (word != null) {
            retire(key, word);
            tenants.remove(word.place);
        }
        Batch batch = batches.get(slotOf(key));
        if (batch != null && key.equals(batch.key)) {
            batches.set(slotOf(key), null);
        }
    }

    Progress progressOf(String key) {
        LentWord word = find(key).word();
        return word != null ? word.progress() : retired.getOrDefault(key, Progress.NONE);
    }

    /** The daemon has been seen to be past it, or to have a new state. */
    void forgetProgress(String key) {
        retired.remove(key);
    }

    /** Shuts all words, and keeps the batches. */
    void leaveLoan() {
        retire(null, own.word());
        placed.keySet().forEach(this::remove);
    }

    void clear() {
        remove(null);
        placed.keySet().forEach(this::remove);
        for (int slot = 0; slot < SLOTS; slot++) {
            batches.set(slot, null);
        }
    }

    private void retire(String key, LentWord word) {
        if (word == null) {
            return;
        }
        word.shut();
        retired.put(key, word.progress());
        if (retired.size() > Loan.MOST_PLACES) {
            retired.remove(retired.keySet().iterator().next());
        }
    }

    private static int slotOf(String key) {
        // The hashes of numbered keys lie close together, so they are spread by the golden ratio.
        return key.hashCode() * 0x9E3779B9 >>> Integer.numberOfLeadingZeros(SLOTS - 1);
    }
}
