import type { Runtime } from '@tallygate/core';
import type { Call } from '../batching/call.js';
import type { Reply } from '../wire/decode.js';

const LONGEST_LINE: number = 4;
/** With this much load, a call that Redis had all to itself is worth two. */
const WORTH_SPLITTING: number = 16;

/**
 * Keeps Node and Redis from taking turns. node-redis writes at the end of a turn of the event loop, so full batches
 * would leave together and come back together, and each side would wait while the other works.
 */
export class Stagger {
  readonly #runtime: Runtime;
  readonly #waiting: (() => void)[] = [];
  #busy: boolean = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** `isLast`: Redis now has nothing to do. Half the callers then hear a turn later, so that their next calls alternate. */
  answer(call: Call, reply: Reply, isLast: boolean): void {
    if (isLast && call.load >= WORTH_SPLITTING && this.#waiting.length === 0) {
      this.#run(() => call.succeed(reply, 0, call.size >> 1));
      this.#run(() => call.succeed(reply, call.size >> 1));
    } else if (call.full) this.#run(() => call.succeed(reply));
    else call.succeed(reply);
  }

  /** Runs each task once the client has written what the one before led to. */
  #run(task: () => void): void {
    this.#waiting.push(task);
    if (!this.#busy) this.#next();
  }

  readonly #next = (): void => {
    // A long line means that Redis has enough to do, and each task in it would wait for a turn of its own.
    const tasks = this.#waiting.splice(0, Math.ceil(this.#waiting.length / LONGEST_LINE));
    this.#busy = tasks.length > 0;
    if (this.#busy) this.#runtime.endOfTurn(this.#nextTurn);
    for (const task of tasks) task();
  };

  readonly #nextTurn = (): void => this.#runtime.endOfTurn(this.#next);
}
