// The IDs that a generator has fetched and not yet given out, and how many to fetch next.

import type { Id } from "../style";
import type { Grant, Kind } from "./wire";

const MAX_NAMES = 256;
/** A round trip costs little when so many IDs share it, and each buffered ID takes memory. */
export const MAX_BATCH_SIZE = 2048;

/**
 * How many IDs to ask for, when `used` of the last batch were used in the time since that was asked for.
 *
 * What is left at the end of a window is wasted. So it is as many as would last four fifths of one at that rate, and at
 * most twice as many as were used. client-lib/src/batch_size.hpp has the same rule.
 */
export function batchSize(used: number, elapsedMs: number, windowMs: number): number {
  const enough = (used * 0.8 * windowMs) / Math.max(elapsedMs, 1e-6);
  return Math.max(Math.floor(Math.min(enough, 2 * used, MAX_BATCH_SIZE)), 1);
}

export interface Batch extends Grant {
  askedAt: number;
  used: number;
}

function isUsedUp(batch: Batch): boolean {
  return batch.used >= batch.values.length || performance.now() >= batch.askedAt + batch.windowMs;
}

/** One batch for each of a limited number of names. A name never has two, whatever their kinds, so its IDs rise. */
export class Batches {
  readonly #byName = new Map<string, Batch>();

  take(name: string, kind: Kind): Id | undefined {
    const batch = this.#byName.get(name);
    return batch?.kind === kind && !isUsedUp(batch) ? batch.values[batch.used++] : undefined;
  }

  /** Discards the name's batch, and gives the size for its next. */
  retire(name: string): number {
    const last = this.#byName.get(name);
    this.#byName.delete(name);
    return last ? batchSize(last.used, performance.now() - last.askedAt, last.windowMs) : 1;
  }

  /** No good ID is discarded to make room, so a name that finds none pays a round trip for each call. */
  keep(name: string, batch: Batch): void {
    for (const [other, itsBatch] of this.#byName) {
      if (this.#byName.size < MAX_NAMES) break;
      if (isUsedUp(itsBatch)) this.#byName.delete(other);
    }
    if (this.#byName.size < MAX_NAMES) this.#byName.set(name, batch);
  }
}
