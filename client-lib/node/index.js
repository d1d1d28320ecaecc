// CommonJS and ES modules both load this file, so they share one copy of each class. It is not compiled, so it is here
// even after an install that ran no scripts.

let compiled;
try {
  compiled = require("./dist/index.js");
} catch (cause) {
  throw new Error(
    "idmint was installed from a folder without its scripts, as by npm 12, pnpm or --ignore-scripts, so it is not " +
      "compiled; run `npm pack` on that folder, and install the file that it makes",
    { cause },
  );
}

// Node finds the names for `import` by reading these lines.
exports.Code = compiled.Code;
exports.Generator = compiled.Generator;
exports.IdmintError = compiled.IdmintError;
