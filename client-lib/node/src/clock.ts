// The daemon keeps real time, whatever a test does to the global timers. Some mocks replace the modules' functions as
// well, so these are copied at load.

import { performance } from "node:perf_hooks";
import * as timers from "node:timers";

export const { setTimeout, clearTimeout, setImmediate } = timers;

export function nowMs(): number {
  return performance.now();
}

export function sleep(ms: number): Promise<void> {
  return new Promise((wake) => setTimeout(wake, Math.max(ms, 0)));
}
