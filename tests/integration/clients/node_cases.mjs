// What only the Node client must do. test_node_client.py runs it with and without the addon, beside a real daemon.

import assert from "node:assert/strict";
import { pbkdf2 } from "node:crypto";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";

import { Code, Generator, IdmintError } from "idmint";

const hasAddon = process.argv[2] === "native";
const FOREVER = { timeoutMs: 3_600_000 };
const UUID7 = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;

/** An address at which the daemon is away until `comeBack`. */
function outage() {
  const socket = `${fs.mkdtempSync(`${process.env.IDMINT_SOCKET}-`)}/s`;
  return { socket, comeBack: () => fs.symlinkSync(process.env.IDMINT_SOCKET, socket) };
}

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const range = (first, count) => times(count, (index) => BigInt(first + index));
const failureOf = (promise) => promise.then(assert.fail, (error) => error);
const descriptors = () => fs.readdirSync("/proc/self/fd").length;

function assertRising(ids) {
  assert(ids.length > 1 && ids.every((id, index) => index === 0 || ids[index - 1] < id));
}

async function until(condition) {
  while (!condition()) await sleep(5);
}

async function eventually(attempt) {
  for (let triesLeft = 100; ; triesLeft--) {
    try {
      return await attempt();
    } catch (error) {
      if (triesLeft === 0) throw error;
    }
  }
}

test("close and garbage collection free the connection", async () => {
  const before = descriptors();
  const closed = new Generator("exact:closed", FOREVER);
  await closed.next();
  assert.equal(descriptors(), before + 1);
  closed.close();
  closed.close();
  await until(() => descriptors() === before);
  await assert.rejects(closed.next(), { code: Code.INVALID, message: /is closed/ });
  assert.throws(() => closed.nextSync(), /is closed/);

  await Promise.all(times(20, () => new Generator("exact:dropped", FOREVER).next()));
  assert(descriptors() > before);
  await until(() => (globalThis.gc(), descriptors() === before));
});

test("require and import give the same classes", () => {
  assert.deepEqual({ ...createRequire(import.meta.url)("idmint") }, { Code, Generator, IdmintError });
});

test("waiting calls leave the loop and the pool free, and are served in order", async () => {
  const { socket, comeBack } = outage();
  const generators = times(12, (index) => new Generator(`exact:order${index}`, { socket, ...FOREVER }));
  const waiting = generators.map((generator) =>
    Promise.all(times(50, () => [generator.next(), generator.take(3), generator.nextText()]).flat()),
  );
  await Promise.all([fs.promises.stat("."), lookup("localhost"), promisify(pbkdf2)("a", "b", 1, 8, "sha256")]);
  comeBack();
  for (const ids of await Promise.all(waiting)) assert.deepEqual(ids.flat().map(BigInt), range(1, 250));
});

test("a call does not pass one that waits, though an ID is at hand", async () => {
  const generator = new Generator("kept:passing", FOREVER);
  for (let i = 0; i < 1500; i++) await generator.next();
  const calls = [generator.take(10_000), generator.next(), generator.take(2)];
  assert.deepEqual((await Promise.all(calls)).flat(), range(1501, 10_003));
});

test("each waiting call fails within its own timeout, and names the cause", async () => {
  const { socket, comeBack } = outage();
  const generator = new Generator("exact:late", { socket, timeoutMs: 600 });
  const together = times(1000, () => failureOf(generator.next()));
  await sleep(200);
  // Node fires timers in order, however slow the machine. A timeout that began with its turn would end at 1,000 ms.
  const later = await Promise.race([failureOf(generator.next()), sleep(800, "still waiting")]);
  assert(later instanceof IdmintError && later.transient, later);

  const [first, ...rest] = await Promise.all(together);
  assert.equal(first.code, Code.NO_DAEMON);
  assert(rest.every((error) => error.transient));
  comeBack();
  await eventually(() => generator.next());

  // On a slow machine the first call may fail too late for the others to hear why.
  const absent = new Generator("exact", { socket: outage().socket, timeoutMs: 20 });
  await eventually(async () => {
    const [, second] = await Promise.all(times(2, () => failureOf(absent.next())));
    assert.deepEqual([second.code, /systemctl start idmint/.test(second.message)], [Code.NO_DAEMON, true]);
  });
});

test("calls that share a round trip each get an ID of their own key, in order, and up to the last", async () => {
  const generator = new Generator("asked", FOREVER);
  const keys = ["a", undefined, "b", "a"].flatMap((key) => times(20, () => key));
  const ids = await Promise.all(keys.map((key) => generator.next(key)));
  assert.deepEqual(ids, [range(1, 20), range(1, 20), range(1, 20), range(21, 20)].flat());

  const small = new Generator("small", FOREVER);
  const outcomes = await Promise.all(times(100, () => small.next().catch((error) => error.code)));
  assert.deepEqual(outcomes, [...range(1, 70), ...times(30, () => Code.EXHAUSTED)]);
});

test("close fails the calls that wait", async () => {
  const { socket, comeBack } = outage();
  const generator = new Generator("exact:abandoned", { socket, ...FOREVER });
  const failures = [generator.next(), generator.take(5), generator.toText(1n)].map(failureOf);
  await sleep(20);
  generator.close();
  for (const error of await Promise.all(failures)) assert.match(error.message, /is closed/);
  globalThis.gc();
  comeBack();
});

test("a waiting call keeps its generator from garbage collection", async () => {
  const { socket, comeBack } = outage();
  const id = new Generator("exact:held", { socket, ...FOREVER }).next();
  globalThis.gc();
  await sleep(20);
  comeBack();
  assert.equal(await id, 1n);
});

test("a key is a string, a bigint or a safe integer", async () => {
  const generator = new Generator("exact", FOREVER);
  assert.deepEqual([await generator.next("77"), await generator.next(77), await generator.next(77n)], range(1, 3));
  assert.deepEqual(await generator.take(5000, 77), range(4, 5000));
  assert.equal(await generator.nextText(77n), "5004");
  for (const key of [2 ** 53, 1.5, NaN, null, {}]) await assert.rejects(generator.next(key), TypeError);
  for (const key of ["77\0other", "\ud800", `77${"7".repeat(300)}`]) {
    await assert.rejects(generator.next(key), { code: Code.INVALID });
    await assert.rejects(generator.nextText(key), { code: Code.INVALID });
  }
  await assert.rejects(new Generator("exact:a").next("b"), { code: Code.INVALID, message: /has a key already/ });
});

test("an ID is a bigint or a string, and never a number", async () => {
  const generator = new Generator("short", FOREVER);
  const id = await generator.next();
  assert.equal(await generator.fromText(await generator.toText(id)), id);
  assert.equal(await generator.toText(String(id)), await generator.toText(id));
  await assert.rejects(generator.toText(5), { name: "TypeError", message: /a number rounds.*as strings/ });
  await assert.rejects(generator.fromText(5), TypeError);
  for (const bad of [-1n, 2n ** 63n, 2n ** 64n + 5n, "", "0x10", "1e3", "5\0"]) {
    await assert.rejects(generator.toText(bad), { code: Code.INVALID });
  }
  await assert.rejects(generator.nextUuid(), { code: Code.WRONG_KIND, message: /use next\(\)/ });
});

test("bad arguments are refused", async () => {
  assert.throws(() => new Generator(), TypeError);
  for (const options of ["/run/other.sock", new URL("tcp://localhost:1"), [], null, 5]) {
    assert.throws(() => new Generator("exact", options), { name: "TypeError", message: /plain object.*{ socket: / });
  }
  assert.throws(() => new Generator("exact", { timeout: 5 }), { name: "TypeError", message: /"timeout".*timeoutMs/ });
  assert.throws(() => new Generator("exact\0other"), { code: Code.INVALID });
  assert.throws(() => new Generator("exact", { socket: `${outage().socket}\0` }), { code: Code.INVALID });
  for (const timeoutMs of [0, -1, 0.5, 2 ** 31, Infinity, "5"]) {
    assert.throws(() => new Generator("exact", { timeoutMs }), RangeError);
  }
  for (const count of [-1, 1.5, 2 ** 32, undefined]) {
    await assert.rejects(new Generator("exact").take(count), RangeError);
  }
});

test("the Sync calls share the handle, or else say why they can't work", async () => {
  const generator = new Generator("exact", FOREVER);
  if (!hasAddon) {
    assert.throws(() => generator.nextSync(), { code: Code.UNSUPPORTED, message: /npm rebuild idmint.*await next/ });
    // Or a program would work until its buffer ran out.
    const busy = new Generator("kept:sync", FOREVER);
    for (let i = 0; i < 1500; i++) await busy.next();
    assert.throws(() => busy.nextSync(), { code: Code.UNSUPPORTED });
    return;
  }
  const ids = [await generator.next("s"), generator.nextSync("s"), ...generator.takeSync(5000, "s")];
  assert.deepEqual([...ids, await generator.next("s")], range(1, 5003));
});

test("the fake lets the event loop run during a long take", async () => {
  let hasRun = false;
  setImmediate(() => (hasRun = true));
  await Generator.inMemory("orders").take(10_000);
  assert(hasRun);
});

test("the fake's IDs are large, rise, and are unique among generators and threads", async () => {
  const [orders, users] = [Generator.inMemory("orders"), Generator.inMemory("users")];
  const ids = [orders.nextSync(), await users.next("a"), ...(await orders.take(5000)), ...users.takeSync(2)];
  ids.push(BigInt(await orders.nextText()));
  assertRising([2n ** 60n, ...ids, 2n ** 63n]);
  assert.equal(orders.fromTextSync(await orders.toText(ids[0])), ids[0]);
  assert.throws(() => orders.nextSync(""), { code: Code.INVALID });

  const uuids = times(300, () => orders.nextUuidSync());
  assertRising(uuids);
  assert(uuids.every((uuid) => UUID7.test(uuid) && orders.uuidFromTextSync(uuid.toUpperCase()) === uuid));
  assert.equal((await Generator.inMemory("uuid4").nextUuid())[14], "4");

  const program = `Object.defineProperties(performance, { timeOrigin: { value: ${Date.now()} }, now: { value: () => 0 } });
      require("node:worker_threads").parentPort.postMessage(require("idmint").Generator.inMemory("a").takeSync(100))`;
  const messages = await Promise.all(times(2, () => once(new Worker(program, { eval: true }), "message")));
  assert.equal(new Set([ids, messages].flat(3)).size, ids.length + 200);
});
