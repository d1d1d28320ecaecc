// Makes this folder a whole package: compiles the TypeScript, and copies libidmint's sources in. npm runs this before
// it links or packs the folder, and installs none of the folder's dependencies first.

const { execSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const { devDependencies } = require("../package.json");

process.chdir(path.join(__dirname, ".."));
for (const folder of ["dist", "libidmint"]) fs.rmSync(folder, { recursive: true, force: true });

for (const folder of ["client-lib/include", "client-lib/src", "protocol"]) {
  fs.cpSync(path.join("../..", folder), path.join("libidmint", folder), { recursive: true });
}

// The flags override those of the npm that runs this. Its output, such as a tarball's name, stays its own.
const npmExec = `npm exec --yes --global=false --dry-run=false --package=typescript@${devDependencies.typescript}`;
execSync(`${npmExec} -- tsc --project tsconfig.build.json`, { stdio: ["ignore", process.stderr, process.stderr] });
