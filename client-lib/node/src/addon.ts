// Loads what addon/*.cpp is built into.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { printable } from "./printable";
import type { Answer, Miss, Request } from "./source";

export type Handle = object & { readonly isHandle: true };

export interface Failure {
  code: number;
  message: string;
}

export interface Addon {
  open(name: string, socket: string, passwordFile: string, timeoutMs: number): Handle;
  /** A `fetch` that is under way no longer keeps the process alive. */
  close(handle: Handle): void;
  /** Where an integer is left, unless the call misses. */
  readonly word: BigUint64Array & [bigint];
  /** Gives a function that tries for an integer with no key. */
  plainTakerOf(handle: Handle): () => Miss | undefined;
  tryIntegerFor(handle: Handle, key: string): Miss | undefined;
  tryUuid(handle: Handle): string | undefined;
  tryText(handle: Handle, key: string | undefined): string | undefined;
  fetchSync(handle: Handle, request: Request): Answer | Failure;
  /** As `fetchSync`, on a thread of its own. */
  fetch(handle: Handle, request: Request, done: (outcome: Answer | Failure) => void): void;
}

const REBUILD = "run `npm rebuild idmint`";
const ALLOW = "from npm 12 on, run `npm install-scripts approve idmint` first; with pnpm, run `pnpm approve-builds`";

let loaded: Addon | string | undefined;

/** The addon, or else why there is none, and what to do about that. */
export function loadAddon(): Addon | string {
  return (loaded ??= process.platform === "linux" ? loadOrWarn() : "it runs only on Linux");
}

function loadOrWarn(): Addon | string {
  const addon = load();
  if (typeof addon === "string") {
    process.emitWarning(`idmint is slower without its addon, and has no Sync calls: ${addon}`, {
      code: "IDMINT_ADDON",
    });
  }
  return addon;
}

function load(): Addon | string {
  if (typeof __dirname === "undefined" || !existsSync(join(__dirname, "../scripts/build-addon.js"))) {
    return "a bundler has left it out; mark idmint as external, and install it beside the bundle";
  }
  const file = join(__dirname, "../build/idmint.node");
  const failure = join(__dirname, "../build/failure.txt");
  if (existsSync(failure)) return `${printable(readFileSync(failure, "utf8"))}; then ${REBUILD}`;
  if (!existsSync(file)) return `idmint's install script has not run on this system; ${REBUILD} (${ALLOW})`;
  try {
    // A bundler would stop at a require() of the file.
    const module = { exports: {} as Addon };
    process.dlopen(module, file);
    return module.exports;
  } catch (error) {
    return `it can't be loaded (${(error as Error).message}); on this system, ${REBUILD}`;
  }
}
