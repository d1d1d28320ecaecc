import { randomUUID } from "node:crypto";

import { nameWithKey } from "../arguments";
import { nowMs } from "../clock";
import { Code, IdmintError } from "../errors";
import type { Settings } from "../settings";
import { type Answer, type Conversion, type Request, type Source, wrongKind } from "../source";
import { type Id, PLAIN_UUIDS, type Style, kindOf } from "../style";
import { Address } from "./address";
import { Batches } from "./batches";
import { Link } from "./link";
import { type Kind, MADE_BY_CLIENT, TEXT_ONLY, layoutRequest, nextRequest, readGrant, readLayoutStyle } from "./wire";

/** An open socket is never collected. */
const linksToClose = new FinalizationRegistry<Link>((link) => {
  link.close();
});

/** IDs over node:net, for where there is no addon. It borrows nothing. */
export class PortableSource implements Source {
  readonly canBlock = false;
  readonly #name: string;
  readonly #link: Link;
  readonly #whyNoAddon: string;
  readonly #batches = new Batches();
  #makesUuid4: boolean;
  #style: Style | undefined;

  constructor(name: string, settings: Settings, whyNoAddon: string) {
    this.#name = name;
    this.#link = new Link(new Address(settings), settings.timeoutMs);
    this.#whyNoAddon = whyNoAddon;
    this.#makesUuid4 = name === "uuid4";
    linksToClose.register(this, this.#link);
  }

  tryInteger(key: string | undefined): bigint | undefined {
    return this.#batches.take(nameWithKey(this.#name, key), "integer") as bigint | undefined;
  }

  tryUuid(): string | undefined {
    if (this.#makesUuid4) return randomUUID();
    return this.#batches.take(this.#name, "uuid") as string | undefined;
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
    if (request.op === "uuid") return this.#fetchIds("uuid", undefined, 1);
    const layout = { request: () => layoutRequest(this.#name), read: readLayoutStyle, isForIds: false };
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
    if (this.#makesUuid4 && kind === "integer") throw wrongKind(this.#name);
    const name = nameWithKey(this.#name, key);
    try {
      return this.#buffered(name, kind, wanted) ?? (await this.#askForIds(name, kind, wanted));
    } catch (error) {
      const code = error instanceof IdmintError ? error.code : undefined;
      if (code === TEXT_ONLY) throw wrongKind(name);
      if (code !== MADE_BY_CLIENT) throw error;
      this.#makesUuid4 = true;
      if (kind === "integer") throw wrongKind(name);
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
        askedAt = nowMs();
        return nextRequest(kind, name, count, timeoutMs);
      },
      read: (body) => readGrant(body, kind, name, count),
      isForIds: true,
    });
    this.#style = grant.style ?? this.#style; // A reload may have changed it.
    // The caller takes its share whatever the window, so a late reply is never wasted on it. A caller that wanted the
    // other kind leaves them all.
    const used = grant.kind === kind ? Math.min(wanted, grant.count) : 0;
    this.#batches.keep(name, { ...grant, askedAt, used });
    if (used === 0) throw wrongKind(name);
    return Array.from({ length: used }, (_, index) => grant.at(index)) as Answer;
  }

  #convert(style: Style, conversion: Conversion): Id {
    const kind = conversion.op === "toText" ? kindOf(conversion.id) : conversion.kind;
    if (kind !== style.kind || style.form === "serial") throw wrongKind(this.#name);
    return conversion.op === "toText" ? style.write(conversion.id) : style.readOrThrow(this.#name, conversion.text);
  }
}
