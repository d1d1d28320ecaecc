import { nowMs, sleep } from "../clock";
import { Code, IdmintError } from "../errors";
import { printable } from "../printable";
import { type Address, mayComeBack } from "./address";
import { Connection } from "./connection";
import { readPassword } from "./password";
import { Malformed, OK, type Reply, logInRequest } from "./wire";

const LONGEST_PAUSE_MS = 20;
/** Each try may ask a name server. */
const LONGEST_TCP_PAUSE_MS = 100;
/** A starting daemon sets its socket's group a moment after it makes the socket. */
const PERMISSION_GRACE_MS = 50;

export interface Exchange<T> {
  /** Makes each try's request, from the time that the daemon may take. */
  request(timeoutMs: number): Buffer;
  read(body: Buffer): T;
  isForIds: boolean;
}

class DevelopmentDaemon extends Error {}

/** Gets a reply from the daemon, reconnecting until the timeout. */
export class Link {
  readonly #address: Address;
  readonly #timeoutMs: number;
  #connection: Connection | undefined;
  #hasHadRealIds = false;
  #isClosed = false;

  constructor(address: Address, timeoutMs: number) {
    this.#address = address;
    this.#timeoutMs = timeoutMs;
  }

  close(): void {
    this.#isClosed = true;
    this.#connection?.close();
  }

  async exchange<T>(exchange: Exchange<T>): Promise<T> {
    const deadline = nowMs() + this.#timeoutMs;
    const longestPauseMs = this.#address.isTcp ? LONGEST_TCP_PAUSE_MS : LONGEST_PAUSE_MS;
    let deniedForMs = 0;
    let cause: NodeJS.ErrnoException | undefined;
    for (let pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
      try {
        return await this.#tryOnce(exchange, deadline);
      } catch (caught) {
        if (caught instanceof IdmintError) throw caught;
        this.#connection?.close(); // or a late reply would be taken for the next one
        if (caught instanceof Malformed) throw this.#address.badReply();
        const error = caught as NodeJS.ErrnoException;
        // The last try has little time, and its running out must not hide the cause.
        if (!cause || error.code !== "ETIMEDOUT") cause = error;
      }
      deniedForMs = cause.code === "EACCES" ? deniedForMs + pauseMs : 0;
      const isDevelopment = cause instanceof DevelopmentDaemon;
      const mayPass = deniedForMs > 0 ? deniedForMs < PERMISSION_GRACE_MS : isDevelopment || mayComeBack(cause);
      if (mayPass) await sleep(Math.min(pauseMs, deadline - nowMs()));
      if (!mayPass || this.#isClosed || nowMs() >= deadline) {
        throw isDevelopment ? this.#address.developmentDaemon() : this.#address.explain(cause);
      }
    }
  }

  async #tryOnce<T>(exchange: Exchange<T>, deadline: number): Promise<T> {
    const connection = this.#connection?.isClosed === false ? this.#connection : await this.#connect(deadline);
    const reply = await connection.roundTrip(() => {
      // The daemon gives up a little sooner, so that its reason arrives in time.
      const leftMs = deadline - nowMs();
      return exchange.request(Math.floor(leftMs - Math.min(leftMs / 5, 100)));
    }, deadline);

    if (!reply.isFromDevelopmentDaemon) this.#hasHadRealIds ||= exchange.isForIds && reply.code === OK;
    else if (this.#hasHadRealIds) throw new DevelopmentDaemon();
    if (reply.code === OK) return exchange.read(reply.body);
    if (reply.code === Code.BUSY || reply.code === Code.UNAUTHORIZED) connection.close();
    throw refusal(reply);
  }

  async #connect(deadline: number): Promise<Connection> {
    const connection = (this.#connection = new Connection(this.#address.connectOptions()));
    if (!this.#address.passwordFile) return connection;
    try {
      const password = await readPassword(this.#address.passwordFile);
      const reply = await connection.roundTrip(() => logInRequest(password), deadline);
      // A daemon with no password says so. Going on lets a fleet give its clients the password first.
      if (reply.code !== OK && reply.code !== Code.UNSUPPORTED) throw refusal(reply);
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }
}

function refusal(reply: Reply): IdmintError {
  return new IdmintError(reply.code, printable(reply.body.toString()));
}
