// Ways for a program or a worker to end while a call waits. The argument names one. Each prints "done", and exits.

import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

import { Generator } from "idmint";

const FOREVER_MS = 3_600_000;
const absent = `${process.env.IDMINT_SOCKET}-${process.pid}`;
const waiter = (timeoutMs = FOREVER_MS) => new Generator("sequence", { socket: absent, timeoutMs });
const threads = () => fs.readdirSync("/proc/self/task").length;

const ways = {
  async idle() {
    globalThis.kept = new Generator("sequence", { timeoutMs: FOREVER_MS });
    await globalThis.kept.take(3);
  },

  // Nothing else holds the process until the call has failed.
  async "after-a-timeout"() {
    const generator = waiter(50);
    await Promise.allSettled([generator.next(), generator.next()]);
  },

  async closed() {
    const generator = waiter();
    const call = generator.next();
    await sleep(20);
    generator.close();
    await Promise.allSettled([call]);
  },

  async exit() {
    for (let i = 0; i < 20; i++) void waiter().next();
    setTimeout(() => process.exit(), 20);
  },

  // Only the workers load the addon. Their threads get an answer when no worker is left to take it.
  async "terminated-workers"() {
    await fs.promises.stat("."); // libuv starts its pool.
    const before = threads();
    for (const job of ["wait", "wait", "take"]) {
      const worker = new Worker(new URL(import.meta.url), { workerData: job });
      await once(worker, "message");
      await worker.terminate();
    }
    fs.symlinkSync(process.env.IDMINT_SOCKET, absent);
    while (threads() > before) await sleep(5);
  },
};

async function takeForever() {
  const generator = new Generator("sequence", { timeoutMs: FOREVER_MS });
  for (;;) await generator.take(5000);
}

if (isMainThread) {
  await ways[process.argv[2]]();
  console.log("done");
} else {
  for (let i = 0; i < 5; i++) void (workerData === "wait" ? waiter().next() : takeForever());
  await sleep(20);
  parentPort.postMessage("under way");
}
