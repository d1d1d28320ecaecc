// Drives the Node client, as test_client_scenarios.py describes. The argument is its methods' suffix: Sync, or empty.

import { createInterface } from "node:readline";

import { Generator, IdmintError } from "idmint";

const METHODS = {
  next: "next",
  uuid: "nextUuid",
  text: "nextText",
  "to-text": "toText",
  "from-text": "fromText",
  "uuid-from-text": "uuidFromText",
};

let generator;

function call(method, ...values) {
  return generator[method + process.argv[2]](...values);
}

async function obey(verb, number, rest) {
  if (verb === "open") {
    generator?.close();
    generator = new Generator(rest, { timeoutMs: number });
    return [];
  }
  if (verb === "batch") return call("take", number);
  const ids = [];
  while (ids.length < number) ids.push(await call(METHODS[verb], rest));
  return ids;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [, verb, number, rest] = /^(\S+) (\d+)(?: (.*))?$/s.exec(line);
  try {
    console.log("ok", (await obey(verb, Number(number), rest)).join(" "));
  } catch (error) {
    if (!(error instanceof IdmintError)) throw error;
    console.log(`error ${error.code} ${Number(error.transient)} ${error.message}`);
  }
}
