import { Code, IdmintError } from "./errors";

/** Lets the call in front, which began at about the same time, fail first and tell the cause. */
const GRACE_MS = 50;

interface Call {
  /** Does one round trip, and says whether that has settled the call. */
  step(): Promise<boolean>;
  reject(error: unknown): void;
  timer: NodeJS.Timeout;
  deadline: number;
}

/**
 * Serves waiting calls one at a time and in order, so their IDs rise, and a generator needs one thread at most.
 *
 * A round trip has the whole timeout and can't be cut short. So a timer fails a call that has spent part of its time
 * behind others, and what its round trip brings later is dropped. The timers also keep the process alive.
 */
export class Queue {
  /** True while a round trip is under way, even one that nobody waits for. */
  isBusy = false;
  readonly #calls = new Set<Call>();
  readonly #timeoutMs: number;
  #outage: IdmintError | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** In its turn, repeats `step` until that gives a value. Each step has a timeout of its own. */
  join<T>(step: () => Promise<T | undefined>): Promise<T> {
    return new Promise((resolve, reject) => {
      // The first call's round trip keeps its own time, and knows better why it failed.
      const isFirst = !this.isBusy;
      const call: Call = {
        async step() {
          const value = await step();
          if (value !== undefined) resolve(value);
          return value !== undefined;
        },
        reject,
        deadline: isFirst ? Infinity : performance.now() + this.#timeoutMs,
        timer: setTimeout(() => {
          if (isFirst) call.timer.refresh();
          else this.#fail(call, this.#timedOut());
        }, this.#timeoutMs + GRACE_MS),
      };
      this.#calls.add(call);
      if (isFirst) void this.#serveAll();
    });
  }

  failAll(error: Error): void {
    for (const call of this.#calls) this.#fail(call, error);
  }

  async #serveAll(): Promise<void> {
    this.isBusy = true;
    for (const call of this.#calls) {
      if (performance.now() >= call.deadline) this.#fail(call, this.#timedOut());
      else await this.#serve(call);
    }
    this.#outage = undefined;
    this.isBusy = false;
  }

  async #serve(call: Call): Promise<void> {
    try {
      while (!(await call.step()) && this.#calls.has(call)) call.timer.refresh();
      this.#outage = undefined;
      this.#remove(call);
    } catch (error) {
      if (error instanceof IdmintError && error.transient) this.#outage = error;
      this.#fail(call, error);
    }
  }

  #fail(call: Call, error: unknown): void {
    this.#remove(call);
    call.reject(error);
  }

  #remove(call: Call): void {
    this.#calls.delete(call);
    clearTimeout(call.timer);
  }

  #timedOut(): IdmintError {
    const waited = `this call waited ${this.#timeoutMs} ms behind others`;
    return this.#outage
      ? new IdmintError(this.#outage.code, `${waited}, of which one failed: ${this.#outage.message}`)
      : new IdmintError(Code.TIMEOUT, `${waited}; see \`idmint status\`, or raise timeoutMs`);
  }
}
