import type { Limiter } from '@tallygate/core';
import type { Clock } from '../world/clock';
import { type Process, TIMEOUT_MS } from '../world/process';

type Answer = 'allowed' | 'replayed' | 'refused' | 'settled' | 'cancelled' | 'amended' | 'closed' | 'done';

/** What a caller has been told: an answer, that the store `'failed'`, or nothing. */
export type Told = Answer | 'failed' | 'pending' | 'died';

function toldBy(result): Told {
  if (result === undefined) return 'done';
  if (result.status) return result.status;
  if (result.reason === 'store-error') return 'failed';
  if (result.replayed) return 'replayed';
  return (result.allowed ?? result.ok) ? 'allowed' : 'refused';
}

/** One call of the public API, and what its caller was told. */
export class Step {
  readonly what: string;
  readonly process: Process;
  readonly startedAt: number;
  /** No later than this can it be decided. */
  endedAt = Infinity;
  told: Told = 'pending';
  result;
  readonly #clock: Clock;

  constructor(what: string, process: Process, clock: Clock) {
    this.what = what;
    this.process = process;
    this.startedAt = clock.now;
    this.#clock = clock;
  }

  was(...told: Told[]) {
    return told.includes(this.told);
  }

  get isUnheard() {
    return this.was('failed', 'pending', 'died');
  }

  /** It is unheard, and its process has not lived to put things right. */
  get isInDoubt() {
    return this.was('pending', 'died') || (this.was('failed') && this.process.wasKilled);
  }

  toString() {
    const { late, closedBy } = this.result ?? {};
    const told = [this.told, late && 'late', closedBy && `by ${closedBy}`].filter(Boolean).join(' ');
    return `${this.process.name} ${this.what}: ${told}`;
  }

  /** Ends when the caller is told, or dies. */
  async take(call: (limiter: Limiter) => Promise<unknown>) {
    const { process } = this;
    this.#clock.note(String(this));
    try {
      const result = await Promise.race([process.death, call(process.limiter)]);
      if (process.isRunning) Object.assign(this, { result, told: toldBy(result) });
    } catch (error) {
      if (error.code !== 'STORE_UNAVAILABLE' && error.code !== 'REFUSED') throw error;
      this.told = error.decision ? toldBy(error.decision) : 'failed';
    }
    if (!process.isRunning) this.told = 'died';
    // What a process sent before it died may arrive until its deadline.
    this.endedAt = this.#clock.now + (this.was('died') ? TIMEOUT_MS : 0);
    this.#clock.note(String(this));
  }
}
