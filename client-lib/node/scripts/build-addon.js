// Compiles the addon, with libidmint inside it. It calls the compiler itself, since node-gyp needs Python, make and a
// download. A failure does not fail the install, as the asynchronous calls work without the addon.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

function folderOfNodeHeaders() {
  const prefixes = [path.join(process.execPath, "../.."), process.env.npm_config_nodedir, "/usr"].filter(Boolean);
  const folders = prefixes.map((prefix) => path.join(prefix, "include/node"));
  const found = folders.find((folder) => fs.existsSync(path.join(folder, "node_api.h")));
  if (!found) throw new Error(`node_api.h is not in ${folders[0]}; install Node's headers, such as libnode-dev`);
  return found;
}

function sourcesIn(folder) {
  const names = fs.readdirSync(folder).filter((name) => name.endsWith(".cpp"));
  return names.sort().map((name) => path.join(folder, name));
}

function build() {
  // In a checkout, the copy may be stale or not made yet.
  const root = fs.existsSync("scripts/prepare.js") ? "../.." : "libidmint";
  const ofProtocol = fs.readFileSync(`${root}/protocol/client_sources.txt`, "utf8").trim().split(/\s+/);
  const sources = [
    ...ofProtocol.map((name) => `${root}/protocol/${name}`),
    ...sourcesIn(`${root}/client-lib/src`),
    ...sourcesIn("addon"),
  ];
  const [compiler, ...ownFlags] = (process.env.CXX?.trim() || "c++").split(/\s+/);
  const flags = [
    ...ownFlags,
    ...["-std=c++20", "-O2", "-DNDEBUG", "-pthread", "-shared", "-fPIC", "-fno-plt", "-fvisibility=hidden"],
    // Calls stay inside this copy of libidmint, even in a process that has loaded another.
    ...["-fno-semantic-interposition", "-Wl,-Bsymbolic"],
    // Node unloads an addon with the worker that loaded it, though a thread of ours may still be waiting.
    "-Wl,-z,nodelete",
    ...[`-I${root}`, `-I${root}/client-lib/include`, `-I${folderOfNodeHeaders()}`],
    // One translation unit compiles several times as fast.
    ...["-x", "c++", "-", "-o", "build/idmint.node"],
  ];
  const input = sources.map((source) => `#include "${source}"\n`).join("");
  const { error, status, stderr } = spawnSync(compiler, flags, { input, encoding: "utf8", maxBuffer: Infinity });
  if (status === 0) return;
  const cause = error?.code === "ENOENT" ? "is not installed" : `failed: ${/.*error.*/.exec(stderr)?.[0] ?? stderr}`;
  throw new Error(`${compiler} ${cause}; install a C++20 compiler such as g++, or name one in CXX`);
}

if (process.platform === "linux") {
  process.chdir(path.join(__dirname, ".."));
  fs.rmSync("build", { recursive: true, force: true });
  fs.mkdirSync("build");
  try {
    build();
  } catch (error) {
    // npm hides what a script prints, so the package tells of it when it finds no addon.
    fs.writeFileSync("build/failure.txt", error.message);
    console.error(`idmint's addon was not built: ${error.message}`);
  }
}
