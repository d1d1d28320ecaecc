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
