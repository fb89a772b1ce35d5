import type { Call } from '../batching/call.js';
import type { Context } from '../context.js';
import type { Deadlines } from './deadlines.js';

/** If this process keeps a turn's calls from leaving, Redis is not to blame, so their wait starts when the turn ends. */
export class Departures {
  readonly #context: Context;
  readonly #deadlines: Deadlines<Call>;
  #calls: Call[] = [];
  #since: number = 0;

  constructor(context: Context, deadlines: Deadlines<Call>) {
    this.#context = context;
    this.#deadlines = deadlines;
  }

  /** The call cannot leave before the end of this turn. */
  add(call: Call, now: number): void {
    if (this.#calls.push(call) > 1) return;
    this.#since = now;
    this.#context.runtime.endOfTurn(this.#turnEnded);
  }

  readonly #turnEnded = (): void => {
    const { timeoutMs, runtime } = this.#context;
    const now = runtime.now();
    const calls = this.#calls;
    this.#calls = [];
    for (const call of calls) {
      call.leftAt = now;
      const heldUp = call.queue ? now > call.madeAt : now - this.#since > timeoutMs / 2;
      if (!heldUp || call.sharesDeadline || !this.#deadlines.has(call)) continue;
      this.#deadlines.delete(call);
      call.deadline = now + timeoutMs;
      this.#deadlines.add(call);
    }
  };
}
