// The bytes of the binary protocol, which docs/protocol.md describes.

import { isPrintable } from "../printable";
import { type Id, type IdKind, MAX_ID, Style, type TextForm } from "../style";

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
  /** Integers, the numbers that UUIDs are made from, or texts. There is at least one. */
  values: Id[];
  windowMs: number;
}

class Reader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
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
  return frame(kind === "text" ? NEXT_TEXT : NEXT, u32(count), u32(Math.max(timeoutMs, 1)), shortText(name));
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

export function readGrant(body: Buffer, askedKind: Kind, askedCount: number): Grant {
  const reader = new Reader(body);
  return askedKind === "text" ? readTexts(reader, askedCount) : readRun(reader, askedCount);
}

function readRun(reader: Reader, askedCount: number): Grant {
  const [first, stride, count, windowMs, kind] = [reader.u64(), reader.u64(), reader.u32(), reader.u32(), reader.u8()];
  const last = first + BigInt(count - 1) * stride;
  if (count < 1 || count > askedCount || kind > 1 || last > MAX_ID || (count > 1 && stride === 0n)) {
    throw new Malformed();
  }
  const values = Array.from({ length: count }, (_, index) => first + BigInt(index) * stride);
  return { kind: kind === 0 ? "integer" : "uuid", values, windowMs };
}

function readTexts(reader: Reader, askedCount: number): Grant {
  const [count, windowMs] = [reader.u32(), reader.u32()];
  if (count < 1 || count > askedCount) throw new Malformed();
  const values = Array.from({ length: count }, () => reader.shortText());
  if (values.includes("")) throw new Malformed();
  return { kind: "text", values, windowMs };
}

export function readStyle(layoutReply: Buffer): Style {
  const reader = new Reader(layoutReply);
  reader.bytes(16); // the epoch and the tick
  reader.shortText(); // the generator's type
  reader.bytes(reader.u32()); // its fields
  const type = reader.u8();
  const [form, types] = TEXT_FORMS[reader.u8()] ?? [];
  reader.bytes(9); // a serial's width, and the mask of an @field
  const before = reader.shortText();
  reader.shortText(); // what follows a serial's count
  if (!types?.includes(type) || (form !== "serial" && !isPrintable(before))) throw new Malformed();
  return new Style(type === 0 ? "integer" : "uuid", form, before);
}
