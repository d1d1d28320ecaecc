// node_cell.mjs GENERATOR GIVES KEYS SUFFIX STATE: a row of grid.py, in turns with @sapphire/snowflake. The suffix is
// Sync, or empty for awaited calls, and the state is warm or fresh. For each line "PACE_MS COUNT" it prints the
// nanoseconds of a call of each.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Snowflake } from "@sapphire/snowflake";
import { Generator } from "idmint";

const CALLS_IN_STRETCH = 1000;
const CALLS_TO_GROW_A_SEGMENT = 330;

const [name, gives, keyCount, suffix, state] = process.argv.slice(2);
const keys = Number(keyCount) > 0 ? Array.from({ length: keyCount }, (_, i) => String(100_000 + 37 * i)) : [undefined];
const generator = new Generator(name);
const peer = new Snowflake(1288834974657n);

let nextKey = 0;
const takeKey = () => keys[(nextKey = nextKey + 1 === keys.length ? 0 : nextKey + 1)];
const takeId = {
  integer: () => generator.next(),
  integerSync: () => generator.nextSync(),
  integerFor: () => generator.next(takeKey()),
  integerForSync: () => generator.nextSync(takeKey()),
  text: () => generator.nextText(),
  textSync: () => generator.nextTextSync(),
  textFor: () => generator.nextText(takeKey()),
  textForSync: () => generator.nextTextSync(takeKey()),
  uuid: () => generator.nextUuid(),
  uuidSync: () => generator.nextUuidSync(),
}[gives + (keyCount === "0" ? "" : "For") + suffix];
const takePeersId = () => peer.generate();

// Each fills the array and gives the milliseconds. They are three, so that each call has one target, as in a program.
function timeSync(ids) {
  const started = performance.now();
  for (let i = 0; i < ids.length; i++) ids[i] = takeId();
  return performance.now() - started;
}

async function timeAwaited(ids) {
  const started = performance.now();
  for (let i = 0; i < ids.length; i++) ids[i] = await takeId();
  return performance.now() - started;
}

function timePeer(ids) {
  const started = performance.now();
  for (let i = 0; i < ids.length; i++) ids[i] = takePeersId();
  return performance.now() - started;
}

const timeOurs = suffix === "Sync" ? timeSync : timeAwaited;

// A key's IDs rise, so they are distinct. The peer's are not checked: it repeats past 4,096 in a millisecond.
const latest = new Map();
function checkRising(ids, keyBefore) {
  ids.forEach((id, i) => {
    const key = name === "uuid4" ? id : (keyBefore + 1 + i) % keys.length;
    assert(!latest.has(key) || latest.get(key) < id, "an ID did not rise");
    latest.set(key, id);
  });
}

async function turnOf(time, calls) {
  const [ids, keyBefore] = [new Array(calls).fill(null), nextKey];
  const ms = await time(ids);
  if (time === timeOurs) checkRising(ids, keyBefore);
  return (ms * 1e6) / calls;
}

/** Gives each contender's nanoseconds a call, in each of its turns. */
async function inTurns(paceMs, turns, callsInTurn) {
  const figures = [[], []];
  for (let turn = 0; turn < turns; turn++) {
    for (const [who, time] of [timeOurs, timePeer].entries()) {
      if (paceMs > 0) {
        await turnOf(time, 1); // Or its last call would be two sleeps ago.
        await sleep(paceMs);
      }
      figures[who].push(await turnOf(time, callsInTurn));
    }
  }
  if (name === "uuid4") latest.clear();
  return figures;
}

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// As in a service that has run for a while, each key is lent, its segments have grown, and V8 has compiled both callers.
if (state === "warm") {
  for (let round = 0; round < CALLS_TO_GROW_A_SEGMENT; round++) await turnOf(timeOurs, keys.length);
  await inTurns(0, 30_000, 1);
}
for await (const line of createInterface({ input: process.stdin })) {
  const [paceMs, count] = line.split(" ").map(Number);
  await inTurns(paceMs, paceMs > 0 ? 2 : 50, paceMs > 0 ? 1 : CALLS_IN_STRETCH);
  const figures =
    paceMs > 0
      ? (await inTurns(paceMs, count, 1)).map(median)
      : (await inTurns(0, count / CALLS_IN_STRETCH, CALLS_IN_STRETCH)).map(mean);
  console.log(figures.join(" "));
}
