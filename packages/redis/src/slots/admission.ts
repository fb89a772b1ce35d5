import { Cache, type Job, type Outcome, type TallygateError } from '@tallygate/core';
import { JOBS_PER_KEY, ownersOf } from '../batching/parcel.js';
import { isFinal, isUnavailable, isUnheard, Overload } from '../failures.js';
import type { Slots } from './steps.js';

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

/** Lets so many decisions across slots be under way at once. Those of a flooded key wait behind all others. */
export class Admission {
  readonly #slots: Slots;
  readonly #overload: Overload = new Overload();
  readonly #ordinary: Line = new Line();
  readonly #flooding: Line = new Line();
  /** How many decisions wait, by their owners. */
  readonly #waiting: Map<string, number> = new Map();
  /** Who has flooded since nothing was under way. The first calls of a flood came before it was one. */
  readonly #floods: Cache<true> = new Cache(1000);
  #underWay: number = 0;

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  async run(job: Job, decide: () => Promise<Outcome>): Promise<Outcome> {
    const { timers, timeoutMs } = this.#slots.context;
    const waits = this.#underWay >= MAX_UNDER_WAY;
    const flooded = waits && (await this.#wait(job));
    if (!waits) this.#underWay++;
    try {
      // Those ahead end by their own deadlines, which are earlier. One that starts too late would only be given back.
      if (waits && (job.deadline ?? 0) - timers.now() < timeoutMs / 4) throw this.#shed(job, flooded);
      return await decide().catch((error: unknown) => {
        const crowdedOut = isUnavailable(error) && !isFinal(error) && this.#isFlood(job, flooded);
        throw crowdedOut ? this.#shed(job, true, isUnheard(error)) : error;
      });
    } finally {
      const next = this.#ordinary.shift() ?? this.#flooding.shift();
      if (next) next();
      else if (--this.#underWay === 0 && this.#floods.size > 0) this.#floods.clear();
    }
  }

  /** A flood is refused whatever `onStoreError` says, unless one of its servers has stopped answering. */
  #isFlood(job: Job, flooded: boolean): boolean {
    return (flooded || this.#floods.has(ownersOf(job))) && !this.#slots.healthOf(job).some(({ silent }) => silent);
  }

  #shed(job: Job, flooded: boolean, wasSent: boolean = false): TallygateError {
    const error = this.#overload.errorFor(this.#isFlood(job, flooded), wasSent);
    this.#slots.healthOf(job)[0]?.warnOfOverload(error, this.#slots.context.timers.now());
    return error;
  }

  /** Resolves when it is the job's turn, to whether it waited as part of a flood. */
  async #wait(job: Job): Promise<boolean> {
    const owners = ownersOf(job);
    const ahead = this.#waiting.get(owners) ?? 0;
    const flooded = ahead >= JOBS_PER_KEY;
    if (flooded && !this.#floods.has(owners)) this.#floods.keep(owners, true);
    if (this.#ordinary.length + this.#flooding.length >= MAX_WAITING) throw this.#shed(job, flooded);
    this.#waiting.set(owners, ahead + 1);
    await new Promise<void>((resolve) => (flooded ? this.#flooding : this.#ordinary).push(resolve));
    const left = (this.#waiting.get(owners) as number) - 1;
    if (left > 0) this.#waiting.set(owners, left);
    else this.#waiting.delete(owners);
    return flooded;
  }
}
