import { randomUUID } from "node:crypto";

export function formatUuid(value: bigint): string {
  const hex = value.toString(16).padStart(32, "0");
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

export function uuidValue(uuid: string): bigint {
  return BigInt(`0x${uuid.replaceAll("-", "")}`);
}

/** A version 4 UUID ends in 62 random bits, and Node draws them from a pool, which is quicker than randomBytes. */
function random54Bits(): bigint {
  return BigInt.asUintN(54, uuidValue(randomUUID()));
}

/** `number` is the daemon's unix_ms << 20 | counter. The counter goes after the version, around the variant. */
export function completeUuid7(number: bigint, random = random54Bits()): string {
  const high = ((number >> 20n) << 16n) | 0x7000n | ((number >> 8n) & 0xfffn);
  const low = (2n << 62n) | ((number & 0xffn) << 54n) | random;
  return formatUuid((high << 64n) | low);
}
