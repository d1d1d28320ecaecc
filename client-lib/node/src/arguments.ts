// Checks what callers pass. The values are `unknown`, since a caller in JavaScript may pass anything.

import { Code, IdmintError } from "./errors";
import { isPrintable, quote } from "./printable";
import { type Id, PLAIN_INTEGERS, PLAIN_UUIDS, MAX_ID } from "./style";

const MAX_NAME_BYTES = 128;
/** Node's timers go no further than 2^31 ms. */
const MAX_TIMEOUT_MS = 24 * 24 * 3_600_000;
/** A larger array may not fit the heap, and its IDs would be lost with the process. */
const MAX_COUNT = 2 ** 24;
const UUID_DIGITS = 32;

function invalid(message: string): IdmintError {
  return new IdmintError(Code.INVALID, message);
}

function describe(value: unknown): string {
  return typeof value === "number" || value == null ? String(value) : `a value of type ${typeof value}`;
}

export function checkedString(what: string, value: unknown): string {
  if (typeof value !== "string") throw new TypeError(`${what} is a string, not ${describe(value)}`);
  return value;
}

/** Refuses what the daemon would. */
export function checkName(name: string): void {
  const bytes = Buffer.byteLength(name);
  if (bytes > MAX_NAME_BYTES) {
    throw invalid(`a name is at most ${MAX_NAME_BYTES} bytes with its key, and this one has ${bytes}; shorten it`);
  }
  if (!isPrintable(name)) throw invalid(`the name ${quote(name)} must be UTF-8 without control characters`);
  if (!/^[^:]+(:.+)?$/s.test(name)) {
    throw invalid(`the name ${quote(name)} has an empty part; write GENERATOR or GENERATOR:KEY`);
  }
}

/** The name that the daemon is asked for. */
export function nameWithKey(name: string, key: string | undefined): string {
  if (key === undefined) return name;
  if (name.includes(":")) {
    throw invalid(`the generator ${quote(name)} has a key already; make one with no key in its name to pass one`);
  }
  checkName(`${name}:${key}`);
  return `${name}:${key}`;
}

export function checkedKey(key: unknown): string | undefined {
  if (key === undefined || typeof key === "string") return key;
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return (key as bigint | number).toString();
  throw new TypeError(`a key is a string, a bigint or a safe integer, not ${describe(key)}; pass it as a string`);
}

export function checkedSocket(socket: unknown): string {
  const address = checkedString("the socket", socket);
  if (address.includes("\0")) throw invalid("the socket's address has a NUL in it; give a path or tcp://HOST:PORT");
  return address;
}

export function checkedTimeout(timeoutMs: number): number {
  if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > MAX_TIMEOUT_MS) {
    throw new RangeError(`timeoutMs is ${describe(timeoutMs)}; give whole milliseconds, from 1 up to 24 days`);
  }
  return timeoutMs;
}

export function checkCount(count: number): void {
  if (!Number.isInteger(count) || count < 0 || count > MAX_COUNT) {
    throw new RangeError(`the count is ${describe(count)}; ask for a whole number of IDs, from 0 to ${MAX_COUNT}`);
  }
}

export function checkedId(id: unknown): Id {
  if (typeof id === "bigint") {
    if (id < 0n || id > MAX_ID) throw invalid("that is no ID, as it is negative or does not fit 63 bits");
    return id;
  }
  if (typeof id !== "string") {
    throw new TypeError(
      `an ID is a bigint or a string, not ${describe(id)}; a number rounds large IDs, so have your database driver ` +
        "or JSON give them as strings",
    );
  }
  const read = (id.length < UUID_DIGITS ? PLAIN_INTEGERS : PLAIN_UUIDS).read(id);
  if (read === undefined)
    throw invalid(`${quote(id)} is neither an integer ID nor a UUID; fromText() reads other text`);
  return read;
}
