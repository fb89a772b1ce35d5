import { type Job, valueIdOf } from '@tallygate/core';
import type { Context } from '../context.js';
import type { Finisher } from '../endings/finisher.js';
import { unavailable } from '../failures.js';

/**
 * The charges whose callers have heard the verdict while a slot has yet to apply it. What an intent holds cannot be given
 * back, and a charge with no ticket has no guard in Redis, so its refund waits here.
 */
export class Lagging {
  readonly #context: Context;
  readonly #finisher: Finisher;
  /** The values that each is still to reach. */
  readonly #charges: Map<Promise<unknown>, readonly string[]> = new Map();

  constructor(context: Context, finisher: Finisher) {
    this.#context = context;
    this.#finisher = finisher;
  }

  add({ verb, ticket, operations }: Job, applied: Promise<unknown>): void {
    if (verb !== 'charge' || ticket) return;
    const forget = (): boolean => this.#charges.delete(applied);
    this.#charges.set(applied, operations.map(valueIdOf));
    applied.then(forget, forget);
  }

  /** What the job has to wait for, if anything. */
  before({ verb, operations }: Job): Promise<void> | undefined {
    if (verb !== 'refund' || this.#charges.size === 0) return undefined;
    const ids = operations.map(valueIdOf);
    const ahead = [...this.#charges].filter(([, values]) => ids.every((id) => values.includes(id)));
    return ahead.length > 0 ? this.#wait(ahead.map(([applied]) => applied)) : undefined;
  }

  async #wait(ahead: readonly Promise<unknown>[]): Promise<void> {
    const { runtime, timeoutMs } = this.#context;
    if (await this.#finisher.until(Promise.allSettled(ahead), runtime.now() + timeoutMs)) return;
    throw unavailable('the charge to give back had not reached every slot at the timeout');
  }
}
