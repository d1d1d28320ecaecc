import { type NetConnectOpts, type Socket, connect } from "node:net";

import { clearTimeout, nowMs, setImmediate, setTimeout } from "../clock";
import { type Reply, readReply } from "./wire";

function systemError(code: string): NodeJS.ErrnoException {
  return Object.assign(new Error(code), { code });
}

/** One socket, with one request in flight at most. Only that request keeps the process alive. */
export class Connection {
  readonly #socket: Socket;
  #received = Buffer.alloc(0);
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(options: NetConnectOpts) {
    this.#socket = connect(options);
    this.#socket.on("connect", () => {
      if (this.#isConnectedToItself()) {
        this.#socket.resetAndDestroy(); // An orderly close would keep the port from a starting daemon for a minute.
        this.close(systemError("ECONNREFUSED"));
      }
      this.#wake?.();
    });
    this.#socket.on("data", (bytes) => {
      this.#received = Buffer.concat([this.#received, bytes]);
      this.#wake?.();
    });
    this.#socket.on("error", (error) => {
      this.close(error);
    });
    this.#socket.on("end", () => {
      this.close();
    });
  }

  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  close(why: Error = systemError("ECONNRESET")): void {
    this.#failure ??= why;
    if (!this.#socket.destroyed) this.#socket.destroy();
    this.#wake?.();
  }

  /** The request is made only when it can be sent. */
  async roundTrip(request: () => Buffer, deadline: number): Promise<Reply> {
    // Node runs timers before it reads, so after a stall of the event loop, a reply that has come gets its turn first.
    const timer = setTimeout(() => setImmediate(expire), Math.max(deadline - nowMs(), 0)).unref();
    let isOver = false;
    const expire = () => {
      if (!isOver) this.close(systemError("ETIMEDOUT"));
    };
    this.#socket.ref();
    try {
      while (this.#socket.connecting && !this.isClosed) await this.#change();
      if (!this.isClosed) this.#socket.write(request());
      return await this.#reply();
    } finally {
      isOver = true;
      clearTimeout(timer);
      this.#socket.unref();
    }
  }

  async #reply(): Promise<Reply> {
    for (;;) {
      // A daemon that turns a connection away says why and hangs up, so a closed connection may still have a reply.
      const reply = readReply(this.#received);
      if (reply) {
        this.#received = Buffer.alloc(0);
        return reply;
      }
      if (this.#failure) throw this.#failure;
      await this.#change();
    }
  }

  #change(): Promise<void> {
    return new Promise((wake) => (this.#wake = wake));
  }

  /** If nothing listens on a port of this host, the kernel may pick that very port as the source. */
  #isConnectedToItself(): boolean {
    const { localAddress, localPort, remoteAddress, remotePort } = this.#socket;
    return localPort !== undefined && localPort === remotePort && localAddress === remoteAddress;
  }
}
