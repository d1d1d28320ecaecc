// The bytes of the binary protocol, which docs/protocol.md and protocol/wire/frame.hpp describe.

import { isPrintable } from "../printable";
import { type Id, type IdKind, KEY_MARK, MAX_ID, Style, type TextForm } from "../style";
import { completeUuid7 } from "../uuid";

// Replies that are no Code, since callers never see them.
export const OK = 0;
export const MADE_BY_CLIENT = 12;
export const TEXT_ONLY = 14;

const NEXT = 1;
const LOG_IN = 6;
const NEXT_TEXT = 7;
const LAYOUT = 10;

const MAGIC = 0xd1;
const HEADER_BYTES = 8;
const FLAG_DEVELOPMENT = 2;
/** Asks for numbers, with the style in which to write them. Release 0.1.0's daemon ignores it, and sends texts. */
const USES_STYLE = 2;
/** What a reply says of a loan, between its run and its style. */
const LOAN_BYTES = 16;
const MAX_REPLY_BYTES = 1 << 20;

/** By their numbers on the wire, with the types that each can write: 0 is an integer, 1 a UUIDv7 and 2 a UUIDv4. */
const TEXT_FORMS: [TextForm, number[]][] = [
  ["plain", [0, 1, 2]],
  ["base32", [0]],
  ["ulid", [1]],
  ["type_id", [1]],
  ["serial", [0]],
];

/** These bytes did not come from idmintd. */
export class Malformed extends Error {}

export type Kind = IdKind | "text";

export interface Reply {
  code: number;
  body: Buffer;
  isFromDevelopmentDaemon: boolean;
}

export interface Grant {
  kind: Kind;
  /** At least one. */
  count: number;
  at: (index: number) => Id;
  windowMs: number;
  style?: Style | undefined;
}

class Reader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get bytesLeft(): number {
    return this.#rest.length;
  }

  bytes(count: number): Buffer {
    if (count > this.#rest.length) throw new Malformed();
    const bytes = this.#rest.subarray(0, count);
    this.#rest = this.#rest.subarray(count);
    return bytes;
  }

  u8(): number {
    return this.bytes(1).readUInt8();
  }

  u32(): number {
    return this.bytes(4).readUInt32LE();
  }

  u64(): bigint {
    return this.bytes(8).readBigUInt64LE();
  }

  shortText(): string {
    return this.bytes(this.u8()).toString();
  }
}

function u32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function shortText(text: string): Buffer {
  return Buffer.concat([Buffer.of(Buffer.byteLength(text)), Buffer.from(text)]);
}

function frame(code: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.of(MAGIC, code, 0, 0), u32(body.length), body]);
}

export function nextRequest(kind: Kind, name: string, count: number, timeoutMs: number): Buffer {
  const code = kind === "text" ? NEXT_TEXT : NEXT;
  return frame(code, u32(count), u32(Math.max(timeoutMs, 1)), shortText(name), Buffer.of(USES_STYLE));
}

export function layoutRequest(name: string): Buffer {
  return frame(LAYOUT, shortText(name));
}

export function logInRequest(password: string): Buffer {
  return frame(LOG_IN, Buffer.from(password));
}

/** Gives nothing while the frame is incomplete. Only one request is ever in flight, so nothing may follow it. */
export function readReply(received: Buffer): Reply | undefined {
  if (received.length > 0 && received[0] !== MAGIC) throw new Malformed();
  if (received.length < HEADER_BYTES) return undefined;
  const length = received.readUInt32LE(4);
  const body = received.subarray(HEADER_BYTES);
  if (body.length > length || length > MAX_REPLY_BYTES) throw new Malformed();
  if (body.length < length) return undefined;
  const isFromDevelopmentDaemon = (received.readUInt16LE(2) & FLAG_DEVELOPMENT) !== 0;
  return { code: received.readUInt8(1), body, isFromDevelopmentDaemon };
}

export function readGrant(body: Buffer, askedKind: Kind, name: string, askedCount: number): Grant {
  const reader = new Reader(body);
  if (askedKind !== "text") return readRun(reader, askedCount);
  const textCount = reader.u32();
  if (textCount > 0) return readTexts(reader, textCount, askedCount);

  const run = readRun(reader, askedCount);
  const { style } = run;
  if (!style) throw new Malformed();
  const key = name.replace(/^[^:]*:?/, "");
  return { ...run, kind: "text", at: (index) => style.write(run.at(index), key) };
}

function readRun(reader: Reader, askedCount: number): Grant {
  const [first, stride, count, windowMs, type] = [reader.u64(), reader.u64(), reader.u32(), reader.u32(), reader.u8()];
  const numberAt = (index: number) => first + BigInt(index) * stride;
  if (count < 1 || count > askedCount || type > 1 || numberAt(count - 1) > MAX_ID || (count > 1 && stride === 0n)) {
    throw new Malformed();
  }
  const kind = type === 0 ? "integer" : "uuid";
  const at = kind === "integer" ? numberAt : (index: number) => completeUuid7(numberAt(index));
  if (reader.bytesLeft <= LOAN_BYTES) return { kind, count, at, windowMs };
  reader.bytes(LOAN_BYTES);
  const style = readStyle(reader);
  if (style.kind !== kind) throw new Malformed();
  return { kind, count, at, windowMs, style };
}

function readTexts(reader: Reader, count: number, askedCount: number): Grant {
  const windowMs = reader.u32();
  if (count > askedCount) throw new Malformed();
  const texts = Array.from({ length: count }, () => reader.shortText());
  if (texts.includes("")) throw new Malformed();
  return { kind: "text", count, at: (index) => String(texts[index]), windowMs };
}

export function readLayoutStyle(layoutReply: Buffer): Style {
  const reader = new Reader(layoutReply);
  reader.bytes(16); // the epoch and the tick
  reader.shortText(); // the generator's type
  reader.bytes(reader.u32()); // its fields
  return readStyle(reader);
}

function readStyle(reader: Reader): Style {
  const type = reader.u8();
  const [form, types] = TEXT_FORMS[reader.u8()] ?? [];
  const width = reader.u8();
  reader.u64(); // the mask of an @field, which the daemon has filled in
  const [before, after] = [reader.shortText(), reader.shortText()];
  const fixed = form === "serial" ? (before + after).replace(KEY_MARK, "") : before;
  if (!types?.includes(type) || !isPrintable(fixed)) throw new Malformed();
  return new Style(type === 0 ? "integer" : "uuid", form, before, after, width);
}
