import type { Job, Outcome } from '@tallygate/core';
import type { Context } from '../context.js';
import { Overload } from '../failures.js';

/** Under overload, a few decisions that end are worth more than many that each get halfway. */
const MAX_UNDER_WAY: number = 256;
const MAX_WAITING: number = 100_000;

/** First in, first out. An array's `shift` would move a long line each time. */
class Line {
  #front: (() => void)[] = [];
  #back: (() => void)[] = [];

  get length(): number {
    return this.#front.length + this.#back.length;
  }

  push(go: () => void): void {
    this.#back.push(go);
  }

  shift(): (() => void) | undefined {
    if (this.#front.length === 0) [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    return this.#front.pop();
  }
}

/** Lets so many decisions across slots be under way at once. Those of a flood wait behind all others. */
export class Admission {
  readonly #context: Context;
  readonly #overload: Overload = new Overload();
  readonly #ordinary: Line = new Line();
  readonly #flooding: Line = new Line();
  #underWay: number = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  async run(job: Job, flooded: boolean, decide: () => Promise<Outcome>): Promise<Outcome> {
    const { runtime, timeoutMs } = this.#context;
    const waits = this.#underWay >= MAX_UNDER_WAY;
    if (this.#ordinary.length + this.#flooding.length >= MAX_WAITING) throw this.#overload.errorFor(false);
    if (waits) await new Promise<void>((resolve) => (flooded ? this.#flooding : this.#ordinary).push(resolve));
    else this.#underWay++;
    try {
      // Those ahead end by their own deadlines, which are earlier. One that starts too late would only be given back.
      if (waits && (job.deadline ?? 0) - runtime.now() < timeoutMs / 4) throw this.#overload.errorFor(false);
      return await decide();
    } finally {
      const next = this.#ordinary.shift() ?? this.#flooding.shift();
      if (next) next();
      else this.#underWay--;
    }
  }
}
