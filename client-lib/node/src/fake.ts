import { randomUUID } from "node:crypto";
import { performance } from "node:perf_hooks";
import { scheduler } from "node:timers/promises";
import { threadId } from "node:worker_threads";

import { nameWithKey } from "./arguments";
import { type Answer, type Conversion, type Request, type Source, tryFirst, wrongKind } from "./source";
import { type Id, PLAIN_INTEGERS, PLAIN_UUIDS } from "./style";
import { completeUuid7 } from "./uuid";

const SNOWFLAKE_EPOCH_MS = 1288834974657n;
const THREAD_BITS = 12n;
const COUNTERS = Symbol.for("idmint.fake");

/** Each worker thread has its own, so an integer ends in its thread's number. A UUID has random bits. */
function newCounters() {
  const unixMs = BigInt(Math.floor(performance.timeOrigin + performance.now())); // Tests mock Date.
  const integer = ((unixMs - SNOWFLAKE_EPOCH_MS) << 22n) | (BigInt(threadId) % (1n << THREAD_BITS));
  return { integer, uuidNumber: unixMs << 20n };
}

// All fakes count together, since tests that each make their own often share one database. Test runners load this
// module many times, and with new globals, but share Node's own objects.
const last = ((performance as { [COUNTERS]?: ReturnType<typeof newCounters> })[COUNTERS] ??= newCounters());

/** Its IDs are as large as real ones, so tests meet the same pitfalls, and miss the small keys of their fixtures. */
export class FakeSource implements Source {
  readonly canBlock = true;
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  tryInteger(key: string | undefined): bigint {
    nameWithKey(this.#name, key); // A test should fail on a key that a daemon would refuse.
    if (this.#name === "uuid4") throw wrongKind(this.#name);
    return (last.integer += 1n << THREAD_BITS);
  }

  tryUuid(): string {
    return this.#name === "uuid4" ? randomUUID() : completeUuid7(++last.uuidNumber);
  }

  tryText(key: string | undefined): string {
    return this.#name === "uuid4" ? randomUUID() : this.tryInteger(key).toString();
  }

  tryConvert(conversion: Conversion): Id {
    if (conversion.op === "toText") return conversion.id.toString();
    return (conversion.kind === "integer" ? PLAIN_INTEGERS : PLAIN_UUIDS).readOrThrow(this.#name, conversion.text);
  }

  async fetch(request: Request): Promise<Answer> {
    await scheduler.yield(); // The event loop gets a turn, as it does during a round trip.
    return this.fetchSync(request);
  }

  fetchSync(request: Request): Answer {
    const length = request.op === "integers" ? request.count : 1;
    return Array.from({ length }, () => tryFirst(this, request)) as Answer;
  }

  close(): void {
    // It holds nothing.
  }
}
