// Turns a generator's IDs into its text and back, as protocol/ids/id_style.hpp does.

import { Code, IdmintError } from "./errors";
import { quote } from "./printable";
import { formatUuid, uuidValue } from "./uuid";

/** An integer, or a UUID in lower case with hyphens. */
export type Id = bigint | string;
export type IdKind = "integer" | "uuid";
export type TextForm = "plain" | "base32" | "ulid" | "type_id" | "serial";

export const MAX_ID = 2n ** 63n - 1n;

const SERIAL_COUNT_BITS = 40;
/** It stands for the key in a serial's fixed text. */
export const KEY_MARK = "\x01";
const DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const SPACES = " \t\r\n";
const DECIMAL = /^0*\d{1,19}$/;
const BASE32 = /^[0-7OIL][0-9A-TV-Z]{12}$/i;
const ULID = /^[0-7OIL][0-9A-TV-Z]{25}$/i;
const TYPE_ID_SUFFIX = /^[0-7][0-9a-hjkmnp-tv-z]{25}$/;
const UUID = /^(?:[\da-f]{32}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i;
const EXAMPLES = { integer: 1307025659294674945n, uuid: "017f22e2-79b0-7cc3-98c4-dc0c0c07398f" };

export function kindOf(id: Id): IdKind {
  return typeof id === "bigint" ? "integer" : "uuid";
}

export class Style {
  constructor(
    readonly kind: IdKind,
    readonly form: TextForm = "plain",
    /** A TypeID's prefix with its underscore, or the start of a serial. */
    readonly before = "",
    readonly after = "",
    /** A serial's count is padded to it with zeros. */
    readonly width = 0,
  ) {}

  write(id: Id, key = ""): string {
    if (this.form === "plain") return id.toString();
    if (this.form === "serial") {
      const count = String(BigInt.asUintN(SERIAL_COUNT_BITS, id as bigint)).padStart(this.width, "0");
      return (this.before + count + this.after).replace(KEY_MARK, () => key);
    }
    if (typeof id === "bigint") return toBase32(id, 13);
    const ulid = toBase32(uuidValue(id), 26);
    return this.form === "ulid" ? ulid : this.before + ulid.toLowerCase();
  }

  read(spaced: string): Id | undefined {
    const text = trim(spaced);
    if (this.form === "base32") return BASE32.test(text) ? fromBase32(text) : undefined;
    if (this.form === "ulid") return ULID.test(text) ? formatUuid(fromBase32(text)) : undefined;
    if (this.form === "type_id") {
      const suffix = text.startsWith(this.before) ? text.slice(this.before.length) : "";
      return TYPE_ID_SUFFIX.test(suffix) ? formatUuid(fromBase32(suffix)) : undefined;
    }
    if (this.kind === "integer") return DECIMAL.test(text) && BigInt(text) <= MAX_ID ? BigInt(text) : undefined;
    const bare = text.replace(/^\{(.*)\}$/, "$1").replace(/^(urn:uuid|URN:UUID):/, "");
    return UUID.test(bare) ? formatUuid(uuidValue(bare)) : undefined;
  }

  /** As `read`, for the generator of that name. */
  readOrThrow(name: string, text: string): Id {
    const id = this.read(text);
    if (id !== undefined) return id;
    const hint = `its IDs are written like ${this.write(EXAMPLES[this.kind])}`;
    throw new IdmintError(Code.INVALID, `${quote(text)} is not an ID of ${quote(name)}; ${hint}`);
  }
}

export const PLAIN_INTEGERS = new Style("integer");
export const PLAIN_UUIDS = new Style("uuid");

/** String's own trim takes more kinds of space than other clients do. */
function trim(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACES.includes(text.charAt(start))) start++;
  while (start < end && SPACES.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

function toBase32(value: bigint, length: number): string {
  const digits = value.toString(32).padStart(length, "0");
  return digits.replace(/./g, (digit) => DIGITS.charAt(parseInt(digit, 32)));
}

/** Crockford takes O for 0, and I and L for 1. */
function fromBase32(text: string): bigint {
  const digits = Array.from(text.toUpperCase().replace(/O/g, "0").replace(/[IL]/g, "1"));
  return digits.reduce((value, digit) => value * 32n + BigInt(DIGITS.indexOf(digit)), 0n);
}
