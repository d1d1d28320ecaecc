// The IDs that a generator has fetched and not yet given out, and how many to fetch next.

import { batchSize } from "../batch-size";
import { nowMs } from "../clock";
import type { Id } from "../style";
import type { Grant, Kind } from "./wire";

const MAX_NAMES = 256;
/** What is left of a batch is wasted, and people see a serial's gaps. */
const MAX_SERIALS = 64;

export interface Batch extends Grant {
  askedAt: number;
  used: number;
}

function isUsedUp(batch: Batch): boolean {
  return batch.used >= batch.count || nowMs() >= batch.askedAt + batch.windowMs;
}

/** One batch for each of a limited number of names. A name never has two, whatever their kinds, so its IDs rise. */
export class Batches {
  readonly #byName = new Map<string, Batch>();

  take(name: string, kind: Kind): Id | undefined {
    const batch = this.#byName.get(name);
    return batch?.kind === kind && !isUsedUp(batch) ? batch.at(batch.used++) : undefined;
  }

  /** Discards the name's batch, and gives the size for its next. */
  retire(name: string): number {
    const last = this.#byName.get(name);
    this.#byName.delete(name);
    if (!last) return 1;
    const size = batchSize(last.used, nowMs() - last.askedAt, last.windowMs);
    return last.style?.form === "serial" ? Math.min(size, MAX_SERIALS) : size;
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
