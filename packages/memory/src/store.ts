// Not the global ones, which a test may fake: running all of its timers would never end.
import { clearInterval, setInterval } from 'node:timers';
import {
  announceMarks,
  type Events,
  type Job,
  type OpenHold,
  type Operation,
  type Outcome,
  type Store,
  type Tally,
} from '@tallygate/core';
import { openAccount } from './account.js';
import { chargeInPlace } from './plain.js';
import { Tables } from './tables.js';
import { runJob } from './verbs.js';

export interface MemoryOptions {
  readonly maxKeys: number;
  readonly clock: (() => number) | undefined;
  readonly events: Events;
}

const SWEEP_EVERY_MS: number = 1000;

/** Counts in this process, by the same rules as the script. */
export class MemoryStore implements Store {
  readonly #tables: Tables;
  readonly #events: Events;
  readonly #clock: () => number;
  readonly #timer: NodeJS.Timeout;
  #sweptAt: number = 0;

  constructor({ maxKeys, clock, events }: MemoryOptions) {
    this.#events = events;
    const message = `the memory store reached ${maxKeys} keys and forgets the least used of the limit that fills it: raise maxKeys or use Redis`;
    this.#tables = new Tables(maxKeys, () => events.warnOnce({ code: 'MAX_KEYS', message }));
    // `Date` is looked up each time, or a test that mocks it later would have its counts swept by the real time.
    this.#clock = clock ?? (() => Date.now());
    this.#timer = MemoryStore.#sweepWhileIdle(new WeakRef(this));
  }

  /** The timer holds the store weakly, so a limiter that is dropped without `close()` is still freed. */
  static #sweepWhileIdle(reference: WeakRef<MemoryStore>): NodeJS.Timeout {
    const timer = setInterval(() => {
      const store = reference.deref();
      try {
        if (store) store.#sweep(store.#clock());
        else clearInterval(timer);
      } catch {
        // A clock that throws is reported by the next call, which has a caller to tell.
      }
    }, SWEEP_EVERY_MS);
    return timer.unref();
  }

  apply(job: Job): Outcome {
    const now = this.#timeOf(job.now);
    const isLone = job.verb === 'charge' && !job.ticket && job.operations.length === 1;
    const tally = isLone && chargeInPlace(this.#tables, job.operations[0] as Operation, now);
    return tally ? { status: 'ok', tallies: [tally] } : announceMarks(this.#events, runJob(this.#tables, job, now));
  }

  admit(operation: Operation, now: number | undefined): Tally | undefined {
    return chargeInPlace(this.#tables, operation, this.#timeOf(now));
  }

  holdsOf(operation: Operation, now: number, most: number): OpenHold[] {
    const { holds } = openAccount(this.#tables, { verb: 'peek', operations: [operation], now }, operation, now, false);
    return (holds?.open(now, most) ?? []).map(({ at, ...hold }) => ({ ...hold, lapsesAt: at }));
  }

  close(): void {
    clearInterval(this.#timer);
    this.#tables.sweep(Infinity);
  }

  /** Sweeps, if that is due by then. */
  #timeOf(given: number | undefined): number {
    const now = given ?? Date.now();
    if (now - this.#sweptAt >= SWEEP_EVERY_MS) this.#sweep(now);
    return now;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    this.#tables.sweep(now);
  }
}
