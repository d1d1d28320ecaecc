import type { Addon, Failure, Handle } from "./addon";
import { Code, IdmintError } from "./errors";
import type { Settings } from "./settings";
import { type Answer, type Conversion, type Request, type Shortcut, type Source, wrongKind } from "./source";
import type { Id } from "./style";

/** IDs from libidmint, which borrows them in shared memory when it can. */
export class NativeSource implements Source {
  readonly canBlock = true;
  readonly shortcut: Shortcut;
  readonly #addon: Addon;
  readonly #name: string;
  readonly #handle: Handle;
  /** Once it does, libidmint converts without the daemon. */
  #knowsStyle = false;

  constructor(addon: Addon, name: string, { socket, passwordFile, timeoutMs }: Settings) {
    this.#addon = addon;
    this.#name = name;
    this.#handle = addon.open(name, socket, passwordFile, timeoutMs);
    this.shortcut = { take: addon.plainTakerOf(this.#handle), word: addon.word };
  }

  tryInteger(key: string | undefined): bigint | undefined {
    const { take, word } = this.shortcut;
    const miss = key === undefined ? take() : this.#addon.tryIntegerFor(this.#handle, key);
    return miss === undefined ? word[0] : undefined;
  }

  tryUuid(): string | undefined {
    return this.#addon.tryUuid(this.#handle);
  }

  tryText(key: string | undefined): string | undefined {
    return this.#addon.tryText(this.#handle, key);
  }

  tryConvert(conversion: Conversion): Id | undefined {
    return this.#knowsStyle ? this.fetchSync(conversion)[0] : undefined;
  }

  async fetch(request: Request): Promise<Answer> {
    const outcome = await new Promise<Answer | Failure>((done) => {
      this.#addon.fetch(this.#handle, request, done);
    });
    return this.#answer(request, outcome);
  }

  fetchSync(request: Request): Answer {
    return this.#answer(request, this.#addon.fetchSync(this.#handle, request));
  }

  close(): void {
    this.#addon.close(this.#handle);
  }

  #answer(request: Request, outcome: Answer | Failure): Answer {
    if (!Array.isArray(outcome)) throw this.#error(outcome);
    this.#knowsStyle ||= request.op === "toText" || request.op === "fromText";
    return outcome;
  }

  /** For the wrong kind of ID, libidmint's remedy names its own functions. */
  #error({ code, message }: Failure): IdmintError {
    return code === Code.WRONG_KIND ? wrongKind(this.#name) : new IdmintError(code, message);
  }
}
