import { Code, IdmintError } from "./errors";
import { quote } from "./printable";
import type { Id, IdKind } from "./style";

/** A call that may need the daemon. Its arguments have been checked. */
export type Request =
  | { op: "integers"; key: string | undefined; count: number }
  | { op: "uuid" }
  | { op: "text"; key: string | undefined }
  | Conversion;

export type Conversion = { op: "toText"; id: Id } | { op: "fromText"; kind: IdKind; text: string };

/** From 1 to `count` integers, or else the one value that was asked for. */
export type Answer = [Id, ...Id[]];

/** No ID is at hand. */
export type Miss = true;

/** `tryInteger` with no key, in parts that a caller can use directly. Unless `take` misses, the ID is in `word`. */
export interface Shortcut {
  readonly take: () => Miss | undefined;
  readonly word: [bigint];
}

/** Where a Generator's IDs come from: libidmint, the portable client, or the fake. */
export interface Source {
  /** If not, `fetchSync` throws an error that says why. */
  readonly canBlock: boolean;
  readonly shortcut?: Shortcut;

  // These never wait. They give nothing if the daemon must be asked, or if the key is one that it would refuse.
  tryInteger(key: string | undefined): bigint | undefined;
  tryUuid(): string | undefined;
  tryText(key: string | undefined): string | undefined;
  tryConvert(conversion: Conversion): Id | undefined;

  /** Waits for up to the timeout, and keeps the process alive until `close`. One must end before the next starts. */
  fetch(request: Request): Promise<Answer>;
  fetchSync(request: Request): Answer;
  close(): void;
}

/** The first value of the request's answer, if that is at hand. */
export function tryFirst(source: Source, request: Request): Id | undefined {
  if (request.op === "integers") return source.tryInteger(request.key);
  if (request.op === "text") return source.tryText(request.key);
  return request.op === "uuid" ? source.tryUuid() : source.tryConvert(request);
}

export function closedError(name: string): IdmintError {
  return new IdmintError(Code.INVALID, `the generator ${quote(name)} is closed; make a new one`);
}

export function wrongKind(name: string): IdmintError {
  return new IdmintError(
    Code.WRONG_KIND,
    `${quote(name)} does not make that kind of ID; use next() and fromText() for integers, nextUuid() and ` +
      "uuidFromText() for UUIDs, and only nextText() for a serial, and give toText() the generator's own kind",
  );
}
