import { randomUUID } from "node:crypto";
import { threadId } from "node:worker_threads";

import { nameWithKey } from "./arguments";
import { type Answer, type Conversion, type Request, type Source, tryFirst, wrongKind } from "./source";
import { type Id, PLAIN_INTEGERS, PLAIN_UUIDS } from "./style";
import { completeUuid7 } from "./uuid";

const SNOWFLAKE_EPOCH_MS = 1288834974657n;
const THREAD_BITS = 12n;
const startedUnixMs = BigInt(Date.now());

// All fakes count together, since tests that each make their own often share one database. Each worker thread has its
// own copy of these, so an integer ends in its thread's number. A UUID has random bits.
let lastInteger = ((startedUnixMs - SNOWFLAKE_EPOCH_MS) << 22n) | (BigInt(threadId) % (1n << THREAD_BITS));
let lastUuidNumber = startedUnixMs << 20n;

/** Its IDs are as large as real ones, so tests meet the same pitfalls, and miss the small keys of their fixtures. */
export class FakeSource implements Source {
  readonly canBlock = true;
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  tryInteger(key: string | undefined): bigint {
    nameWithKey(this.#name, key); // A test should fail on a key that a daemon would refuse.
    if (this.#name === "uuid4") throw wrongKind(this.#name, "uuid");
    return (lastInteger += 1n << THREAD_BITS);
  }

  tryUuid(): string {
    return this.#name === "uuid4" ? randomUUID() : completeUuid7(++lastUuidNumber);
  }

  tryText(key: string | undefined): string {
    return this.#name === "uuid4" ? randomUUID() : this.tryInteger(key).toString();
  }

  tryConvert(conversion: Conversion): Id {
    if (conversion.op === "toText") return conversion.id.toString();
    return (conversion.kind === "integer" ? PLAIN_INTEGERS : PLAIN_UUIDS).readOrThrow(this.#name, conversion.text);
  }

  fetch(request: Request): Promise<Answer> {
    return Promise.resolve(this.fetchSync(request));
  }

  fetchSync(request: Request): Answer {
    return [tryFirst(this, request)] as Answer;
  }

  close(): void {
    // It holds nothing.
  }
}
