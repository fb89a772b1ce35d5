import type { Runtime } from '@tallygate/core';

const LONGEST_LINE: number = 4;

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

  /** Runs each task once the client has written what the one before led to. */
  run(task: () => void): void {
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
