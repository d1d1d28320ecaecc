// Holds the Node client to tests/vectors/vectors.txt. The arguments are its path, and a path for a socket.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";

import { Code, Generator, IdmintError } from "idmint";

import { MAX_BATCH_SIZE, batchSize } from "./node_modules/idmint/dist/batch-size.js";
import * as wire from "./node_modules/idmint/dist/portable/wire.js";
import { completeUuid7 } from "./node_modules/idmint/dist/uuid.js";

const [vectorsPath, socket] = process.argv.slice(2);
const FORMS = ["integer", "uuid7", "uuid4"];
const STYLES = ["plain", "base32", "ulid", "type_id", "serial"];

// No daemon has every style of the vectors, so a stand-in tells each generator the one that it is to have.
let layoutReply;
createServer((connection) => {
  connection.on("data", () => connection.write(Buffer.of(0xd1, 0, 0, 0, layoutReply.length, 0, 0, 0, ...layoutReply)));
  connection.unref();
})
  .listen(socket)
  .unref();

async function withStyle({ form, style, before = "" }, use) {
  const [noEpochOrTick, noWidthOrMask] = [Buffer.alloc(16), Buffer.alloc(9)];
  const layout = [...noEpochOrTick, 1, ...Buffer.from("t"), 0, 0, 0, 0];
  const fixedTexts = [Buffer.byteLength(before), ...Buffer.from(before), 0];
  layoutReply = Buffer.of(...layout, FORMS.indexOf(form), STYLES.indexOf(style), ...noWidthOrMask, ...fixedTexts);
  assert.throws(() => wire.readLayoutStyle(layoutReply.subarray(0, -1)), wire.Malformed);
  const generator = new Generator("any", { socket, timeoutMs: 3_600_000 });
  await use(generator, (text) => (form === "integer" ? generator.fromText(text) : generator.uuidFromText(text)));
  generator.close();
}

const idOf = ({ form, id }) => (form === "integer" ? BigInt(id) : id);

const CHECKS = {
  text: (vector) =>
    withStyle(vector, async (generator, read) => {
      assert.equal(await generator.toText(idOf(vector)), vector.text);
      assert.equal(await read(vector.text), idOf(vector));
    }),
  read: (vector) => withStyle(vector, async (_, read) => assert.equal(await read(vector.text), idOf(vector))),
  refused: (vector) => withStyle(vector, (_, read) => assert.rejects(read(vector.text), { code: Code.INVALID })),
  uuid7({ number, random, uuid }) {
    assert.equal(completeUuid7(BigInt(number), BigInt(random) >> 10n), uuid);
  },
  batch({ used, elapsed_ns, window_ms, size }) {
    assert.equal(batchSize(Number(used), elapsed_ns / 1e6, Number(window_ms)), Math.min(size, MAX_BATCH_SIZE));
  },
  error({ code, name, transient }) {
    if (["not_admin", "would_block"].includes(name)) return; // No call of this client can meet them.
    assert.equal(Code[name.toUpperCase()] ?? wire[name.toUpperCase()], Number(code));
    assert.equal(new IdmintError(Number(code), "").transient, transient === "1");
  },
};

// The client decodes nothing. Its loans and @fields are libidmint's or the daemon's, and the scenarios test its serials.
const OF_NO_USE = ["take", "interrupted_take", "preset", "layout", "field", "serial"];

const seen = new Set();
for (const line of readFileSync(vectorsPath, "utf8").split("\n")) {
  if (line === "" || line.startsWith("#")) continue;
  const [kind, ...fields] = line.split("\t");
  const unescaped = fields.map((field) => field.replace(/\\[trn]/g, (escape) => JSON.parse(`"${escape}"`)));
  const vector = Object.fromEntries(unescaped.map((field) => /^(.*?)=(.*)$/s.exec(field).slice(1)));
  seen.add(kind);
  try {
    if (!OF_NO_USE.includes(kind)) await CHECKS[kind](vector);
  } catch (cause) {
    throw new Error(line, { cause });
  }
}
assert.deepEqual(seen, new Set([...Object.keys(CHECKS), ...OF_NO_USE]));
