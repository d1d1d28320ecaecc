import { batchSize } from "./batch-size";
import { clearTimeout, nowMs, setTimeout } from "./clock";
import { Code, IdmintError } from "./errors";

/** Lets the call in front, which began at about the same time, fail first and tell the cause. */
const GRACE_MS = 50;

/** Does one round trip, and gives the results of up to `count` calls. If it gives none, it is repeated. */
type Step<T> = (count: number) => Promise<T[]>;

interface Call {
  step: Step<unknown>;
  group: string | undefined;
  /** The next call, if one step can serve both. */
  nextInGroup?: Call;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  deadline: number;
  timer?: NodeJS.Timeout;
}

/**
 * Serves waiting calls in order, one round trip at a time, so their IDs rise, and a generator needs one thread at most.
 *
 * A round trip has the whole timeout and can't be cut short. So a timer fails a call that has spent part of its time
 * behind others, and what its round trip brings later is dropped.
 */
export class Queue {
  /** True while a round trip is under way, even one that nobody waits for. */
  isBusy = false;
  readonly #calls = new Set<Call>();
  readonly #timeoutMs: number;
  #last: Call | undefined;
  #mostToCombine = 1;
  #outage: IdmintError | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Each step has a timeout of its own. Neighbours in the same `group` may share one step. */
  join<T>(step: Step<T>, group?: string): Promise<T> {
    return new Promise((resolve, reject) => {
      const call: Call = { step, group, resolve, reject, deadline: nowMs() + this.#timeoutMs };
      if (group !== undefined && this.#last?.group === group) this.#last.nextInGroup = call;
      this.#calls.add((this.#last = call));
      if (!this.isBusy) {
        // The first call's round trip keeps its own time, and knows better why it failed.
        call.deadline = Infinity;
        void this.#serveAll();
        return;
      }
      call.timer = setTimeout(() => {
        this.#fail(call, this.#timedOut());
      }, this.#timeoutMs + GRACE_MS);
    });
  }

  failAll(error: Error): void {
    for (const call of this.#calls) this.#fail(call, error);
  }

  async #serveAll(): Promise<void> {
    this.isBusy = true;
    for (const call of this.#calls) {
      if (nowMs() >= call.deadline) this.#fail(call, this.#timedOut());
      while (this.#calls.has(call)) await this.#step(call);
    }
    this.#outage = this.#last = undefined;
    this.isBusy = false;
  }

  async #step(front: Call): Promise<void> {
    const calls = [front];
    for (let call = front.nextInGroup; call && calls.length < this.#mostToCombine; call = call.nextInGroup) {
      calls.push(call);
    }
    const startedAt = nowMs();
    let results: unknown[] = [];
    try {
      results = await front.step(calls.length);
      this.#outage = undefined;
      clearTimeout(front.timer); // Any further step starts at once, and so keeps its own time.
    } catch (error) {
      if (error instanceof IdmintError && error.transient) this.#outage = error;
      this.#fail(front, error);
    }
    for (const [index, call] of calls.slice(0, results.length).entries()) {
      this.#remove(call);
      call.resolve(results[index]);
    }
    // Under a `max_rate`, more IDs take longer, and a step that outlasted the grace would lose them with its calls.
    this.#mostToCombine = batchSize(results.length, nowMs() - startedAt, GRACE_MS);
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
