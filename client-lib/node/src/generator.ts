import { loadAddon } from "./addon";
import { checkCount, checkName, checkedId, checkedKey, checkedString, nameWithKey } from "./arguments";
import { FakeSource } from "./fake";
import { NativeSource } from "./native";
import { PortableSource } from "./portable/source";
import { Queue } from "./queue";
import { type GeneratorOptions, type Settings, settingsFrom } from "./settings";
import {
  type Answer,
  type Conversion,
  type Request,
  type Shortcut,
  type Source,
  closedError,
  tryFirst,
} from "./source";
import type { Id, IdKind } from "./style";

/** Names a counter, or is the number for a layout's `@field`. A number must be a safe integer. */
export type Key = string | bigint | number;

/** Only `inMemory` can pass this very object. */
const IN_MEMORY: GeneratorOptions = {};
/** `take` works in parts, and lets the event loop run between them. */
const MOST_AT_ONCE = 4096;
const NO_SHORTCUT: Shortcut = { take: () => true, word: [0n] };

/**
 * A handle for "generator" or "generator:key". Make one for each, and keep it. It connects at its first ID.
 *
 * The calls that give promises never block the event loop, and are served in the order in which they were made. Their
 * Sync twins block it whenever they need the daemon, which in an outage is for the whole timeout.
 */
export class Generator {
  readonly #name: string;
  readonly #queue: Queue;
  #sourceIfOpen: Source | undefined;
  /** Only one that can block, or a program's Sync calls would work until its buffer ran out. */
  #syncSource: Source | undefined;
  // V8 interprets a slow caller's code, and there each call or object on the way costs as much as the ID does.
  readonly #takePlain: Shortcut["take"];
  readonly #word: Shortcut["word"];

  constructor(name: string, options: GeneratorOptions = {}) {
    checkName(checkedString("a generator's name", name));
    const settings = settingsFrom(options);
    this.#name = name;
    this.#queue = new Queue(settings.timeoutMs);
    this.#sourceIfOpen = options === IN_MEMORY ? new FakeSource(name) : open(name, settings);
    if (this.#sourceIfOpen.canBlock) this.#syncSource = this.#sourceIfOpen;
    ({ take: this.#takePlain, word: this.#word } = this.#sourceIfOpen.shortcut ?? NO_SHORTCUT);
  }

  /**
   * A fake for tests, which needs neither a daemon nor the addon. Its IDs rise, and are unique in this process only.
   *
   * For any name but uuid4, it gives integers as large as snowflakes, their digits as text, and UUIDs of version 7.
   */
  static inMemory(name: string): Generator {
    return new Generator(name, IN_MEMORY);
  }

  /**
   * The next integer ID, greater than all that this handle gave for the same key before the call. A Sync call doesn't
   * queue behind the calls that wait, so one that is made meanwhile may get a smaller or a greater ID.
   */
  async next(key?: Key): Promise<bigint> {
    const checked = checkedKey(key);
    const id = this.#sourceIfIdle()?.tryInteger(checked);
    return id ?? this.#waitForInteger(checked);
  }

  nextSync(key?: Key): bigint {
    return key === undefined && this.#takePlain() === undefined ? this.#word[0] : this.#nextSyncSlowly(key);
  }

  /** The next ID of any generator as text: a serial, TypeID, ULID or base32, or else digits or a UUID. */
  async nextText(key?: Key): Promise<string> {
    const checked = checkedKey(key);
    const text = this.#sourceIfIdle()?.tryText(checked);
    return text ?? this.#wait({ op: "text", key: checked });
  }

  nextTextSync(key?: Key): string {
    const checked = checkedKey(key);
    return this.#syncSource?.tryText(checked) ?? (this.#fetchSync({ op: "text", key: checked })[0] as string);
  }

  /** The next ID of a uuid7 or uuid4 generator. The generator called uuid4 needs no daemon. */
  async nextUuid(): Promise<string> {
    return this.#sourceIfIdle()?.tryUuid() ?? this.#wait({ op: "uuid" });
  }

  nextUuidSync(): string {
    return this.#syncSource?.tryUuid() ?? (this.#fetchSync({ op: "uuid" })[0] as string);
  }

  /** Increasing integer IDs, which need not be consecutive. The timeout applies to each round trip. */
  async take(count: number, key?: Key): Promise<bigint[]> {
    checkCount(count);
    const checked = checkedKey(key);
    const ids: bigint[] = [];
    // A few IDs are quicker to take one by one than to wait for.
    const source = count <= MOST_AT_ONCE ? this.#sourceIfIdle() : undefined;
    while (ids.length < count) {
      const id = source?.tryInteger(checked);
      if (id === undefined) break;
      ids.push(id);
    }
    if (ids.length === count) return ids;

    return this.#queue.join(async () => {
      ids.push(...((await this.#fetch(integers(checked, count - ids.length))) as bigint[]));
      return ids.length === count ? [ids] : [];
    });
  }

  takeSync(count: number, key?: Key): bigint[] {
    checkCount(count);
    const checked = checkedKey(key);
    const ids: bigint[] = [];
    while (ids.length < count) ids.push(...(this.#fetchSync(integers(checked, count - ids.length)) as bigint[]));
    return ids;
  }

  /**
   * The text that `nextText` would have given for an integer, its digits or a UUID, so that a program can store the one
   * and show the other. It spends no ID. The handle asks the daemon once how they are written. A serial has only text.
   */
  async toText(id: bigint | string): Promise<string> {
    return (await this.#convert({ op: "toText", id: checkedId(id) })) as string;
  }

  toTextSync(id: bigint | string): string {
    return this.#fetchSync({ op: "toText", id: checkedId(id) })[0] as string;
  }

  /** The opposite of `toText`, for integers. It ignores spaces around the text, and takes base32 in either case. */
  async fromText(text: string): Promise<bigint> {
    return (await this.#convert(reading("integer", text))) as bigint;
  }

  fromTextSync(text: string): bigint {
    return this.#fetchSync(reading("integer", text))[0] as bigint;
  }

  /** The opposite of `toText`, for UUIDs. It takes ULIDs in either case, and refuses a TypeID with another prefix. */
  async uuidFromText(text: string): Promise<string> {
    return (await this.#convert(reading("uuid", text))) as string;
  }

  uuidFromTextSync(text: string): string {
    return this.#fetchSync(reading("uuid", text))[0] as string;
  }

  /** Fails waiting and later calls, and closes the connection. A program need not call it in order to exit. */
  close(): void {
    this.#sourceIfOpen?.close();
    this.#sourceIfOpen = this.#syncSource = undefined;
    this.#queue.failAll(closedError(this.#name));
  }

  /** It stands apart, as V8 speeds up a short function after fewer calls. */
  #nextSyncSlowly(key: Key | undefined): bigint {
    const checked = checkedKey(key);
    return this.#syncSource?.tryInteger(checked) ?? (this.#fetchSync(integers(checked, 1))[0] as bigint);
  }

  #source(): Source {
    if (!this.#sourceIfOpen) throw closedError(this.#name);
    return this.#sourceIfOpen;
  }

  /** A call must not overtake those that wait. */
  #sourceIfIdle(): Source | undefined {
    return this.#queue.isBusy ? undefined : this.#source();
  }

  #wait<T extends Id>(request: Request): Promise<T> {
    return this.#queue.join(() => this.#tryOrFetch<T>(request));
  }

  /** A generator with no prefetch has no buffer, so a burst of calls must share its round trips. */
  #waitForInteger(key: string | undefined): Promise<bigint> {
    return this.#queue.join(
      (count) => this.#tryOrFetch<bigint>(integers(key, count)),
      key === undefined ? "" : `:${key}`,
    );
  }

  /** The call in front may have filled a buffer. */
  async #tryOrFetch<T extends Id>(request: Request): Promise<T[]> {
    const id = tryFirst(this.#source(), request);
    return (id === undefined ? await this.#fetch(request) : [id]) as T[];
  }

  #convert(conversion: Conversion): Id | Promise<Id> {
    return this.#source().tryConvert(conversion) ?? this.#wait(conversion);
  }

  #fetch(request: Request): Promise<Answer> {
    return this.#source().fetch(this.#checked(request));
  }

  #fetchSync(request: Request): Answer {
    return this.#source().fetchSync(this.#checked(request));
  }

  /** A key is checked only now, as no ID is ever at hand for a bad one. */
  #checked(request: Request): Request {
    if ("key" in request) nameWithKey(this.#name, request.key);
    return request;
  }
}

function open(name: string, settings: Settings): Source {
  const addon = loadAddon();
  return typeof addon === "string"
    ? new PortableSource(name, settings, addon)
    : new NativeSource(addon, name, settings);
}

function reading(kind: IdKind, text: string): Conversion {
  return { op: "fromText", kind, text: checkedString("the text of an ID", text) };
}

function integers(key: string | undefined, wanted: number): Request {
  return { op: "integers", key, count: Math.min(wanted, MOST_AT_ONCE) };
}
