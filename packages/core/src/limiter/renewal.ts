import type { Runtime, Timer } from '../base/runtime.js';

/** One renewal can then fail, and the next is still in time. */
const RENEWALS_PER_HOLD: number = 3;
/** A timer with a longer delay fires at once. */
const MAX_DELAY_MS: number = 2 ** 31 - 1;

export function renewEveryMs(holdMs: number): number {
  return Math.min(holdMs / RENEWALS_PER_HOLD, MAX_DELAY_MS);
}

/** Renews a charge's holds on a timer, one renewal at a time. */
export class Renewals {
  /** The renewal under way. Wait for it before closing the charge, or it would make a hold of what was closed. */
  pending: Promise<void> | undefined;
  readonly #runtime: Runtime;
  readonly #holdMs: number;
  readonly #renew: () => Promise<unknown>;
  #timer: Timer | undefined;

  constructor(runtime: Runtime, holdMs: number, renew: () => Promise<unknown>) {
    this.#runtime = runtime;
    this.#holdMs = holdMs;
    this.#renew = renew;
  }

  start(): void {
    const done = (): void => {
      this.pending = undefined;
    };
    this.#timer ??= this.#runtime
      .every(renewEveryMs(this.#holdMs), () => {
        // The limiter reports a failure as a store error, and the next renewal may be in time.
        this.pending ??= this.#renew().then(done, done);
      })
      .unref();
  }

  stop(): void {
    this.#timer?.close();
    this.#timer = undefined;
  }
}
