import type { Job, Outcome } from '@tallygate/core';
import type { Context } from '../context.js';
import { Overload } from '../failures.js';
import { Queue, type Waiting } from '../flow/queue.js';

/** Under overload, a few decisions that end are worth more than many that each get halfway. */
const MAX_UNDER_WAY: number = 256;
const MAX_WAITING: number = 100_000;

interface Turn extends Waiting {
  readonly go: () => void;
}

/** Lets so many decisions across slots be under way at once. Those of a flood wait behind all others. */
export class Admission {
  readonly #context: Context;
  readonly #overload: Overload = new Overload();
  readonly #ordinary: Queue<Turn> = new Queue();
  readonly #flooding: Queue<Turn> = new Queue();
  #underWay: number = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  async run(job: Job, flooded: boolean, decide: () => Promise<Outcome>): Promise<Outcome> {
    const { runtime, timeoutMs } = this.#context;
    const waits = this.#underWay >= MAX_UNDER_WAY;
    if (this.#ordinary.load + this.#flooding.load >= MAX_WAITING) throw this.#overload.errorFor(false);
    const queue = flooded ? this.#flooding : this.#ordinary;
    if (waits) await new Promise<void>((go) => queue.push({ go, load: 1, queue: undefined }));
    else this.#underWay++;
    try {
      // Those ahead end by their own deadlines, which are earlier. One that starts too late would only be given back.
      if (waits && (job.deadline ?? 0) - runtime.now() < timeoutMs / 4) throw this.#overload.errorFor(false);
      return await decide();
    } finally {
      const next = this.#ordinary.first ?? this.#flooding.first;
      next?.queue?.delete(next);
      if (next) next.go();
      else this.#underWay--;
    }
  }
}
