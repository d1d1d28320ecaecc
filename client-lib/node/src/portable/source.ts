import { randomUUID } from "node:crypto";

import { nameWithKey } from "../arguments";
import { Code, IdmintError } from "../errors";
import { type Answer, type Conversion, type Request, type Source, wrongKind } from "../source";
import { type Id, PLAIN_UUIDS, type Style, kindOf } from "../style";
import { completeUuid7 } from "../uuid";
import { Address } from "./address";
import { Batches } from "./batches";
import { Link } from "./link";
import { type Kind, MADE_BY_CLIENT, TEXT_ONLY, layoutRequest, nextRequest, readGrant, readStyle } from "./wire";

/** An open socket is never collected. */
const linksToClose = new FinalizationRegistry<Link>((link) => {
  link.close();
});

/** IDs over node:net, for where there is no addon. It borrows nothing, and lets the daemon write texts. */
export class PortableSource implements Source {
  readonly canBlock = false;
  readonly #name: string;
  readonly #link: Link;
  readonly #whyNoAddon: string;
  readonly #batches = new Batches();
  #makesUuid4: boolean;
  #style: Style | undefined;

  constructor(name: string, socket: string | undefined, timeoutMs: number, whyNoAddon: string) {
    this.#name = name;
    this.#link = new Link(new Address(socket), timeoutMs);
    this.#whyNoAddon = whyNoAddon;
    this.#makesUuid4 = name === "uuid4";
    linksToClose.register(this, this.#link);
  }

  tryInteger(key: string | undefined): bigint | undefined {
    return this.#batches.take(nameWithKey(this.#name, key), "integer") as bigint | undefined;
  }

  tryUuid(): string | undefined {
    if (this.#makesUuid4) return randomUUID();
    const number = this.#batches.take(this.#name, "uuid") as bigint | undefined;
    return number === undefined ? undefined : completeUuid7(number);
  }

  tryText(key: string | undefined): string | undefined {
    if (this.#makesUuid4 && key === undefined) return randomUUID();
    return this.#batches.take(nameWithKey(this.#name, key), "text") as string | undefined;
  }

  tryConvert(conversion: Conversion): Id | undefined {
    const style = this.#makesUuid4 ? PLAIN_UUIDS : this.#style;
    return style && this.#convert(style, conversion);
  }

  async fetch(request: Request): Promise<Answer> {
    if (request.op === "integers") return this.#fetchIds("integer", request.key, request.count);
    if (request.op === "text") return this.#fetchIds("text", request.key, 1);
    if (request.op === "uuid") {
      const [value] = await this.#fetchIds("uuid", undefined, 1);
      return [typeof value === "bigint" ? completeUuid7(value) : value];
    }
    const layout = { request: () => layoutRequest(this.#name), read: readStyle, isForIds: false };
    this.#style = await this.#link.exchange(layout);
    return [this.#convert(this.#style, request)];
  }

  fetchSync(): never {
    throw new IdmintError(
      Code.UNSUPPORTED,
      `the Sync calls need idmint's addon, but ${this.#whyNoAddon}. Without it, await next() and the like, or in ` +
        "tests use Generator.inMemory()",
    );
  }

  close(): void {
    this.#link.close();
  }

  async #fetchIds(kind: Kind, key: string | undefined, wanted: number): Promise<Answer> {
    if (this.#makesUuid4 && kind === "integer") throw wrongKind(this.#name, "uuid");
    const name = nameWithKey(this.#name, key);
    try {
      return this.#buffered(name, kind, wanted) ?? (await this.#askForIds(name, kind, wanted));
    } catch (error) {
      const code = error instanceof IdmintError ? error.code : undefined;
      if (code === TEXT_ONLY) throw wrongKind(name, "text");
      if (code !== MADE_BY_CLIENT) throw error;
      this.#makesUuid4 = true;
      if (kind === "integer") throw wrongKind(name, "uuid");
      return [randomUUID()];
    }
  }

  #buffered(name: string, kind: Kind, wanted: number): Answer | undefined {
    const values: Id[] = [];
    while (values.length < wanted) {
      const value = this.#batches.take(name, kind);
      if (value === undefined) break;
      values.push(value);
    }
    return values.length > 0 ? (values as Answer) : undefined;
  }

  async #askForIds(name: string, kind: Kind, wanted: number): Promise<Answer> {
    const count = Math.max(wanted, this.#batches.retire(name));
    let askedAt = 0;
    const grant = await this.#link.exchange({
      request(timeoutMs) {
        askedAt = performance.now();
        return nextRequest(kind, name, count, timeoutMs);
      },
      read: (body) => readGrant(body, kind, count),
      isForIds: true,
    });
    // The caller takes its share whatever the window, so a late reply is never wasted on it. A caller that wanted the
    // other kind leaves them all.
    const share = grant.kind === kind ? grant.values.slice(0, wanted) : [];
    this.#batches.keep(name, { ...grant, askedAt, used: share.length });
    if (grant.kind !== kind) throw wrongKind(name, grant.kind);
    return share as Answer;
  }

  #convert(style: Style, conversion: Conversion): Id {
    if (style.form === "serial") throw wrongKind(this.#name, "text");
    const kind = conversion.op === "toText" ? kindOf(conversion.id) : conversion.kind;
    if (kind !== style.kind) throw wrongKind(this.#name, style.kind);
    return conversion.op === "toText" ? style.write(conversion.id) : style.readOrThrow(this.#name, conversion.text);
  }
}
