/** Where the idempotency record of a decision across slots is kept. */
import { Cache, DAY, type IdempotencyRecord } from '@tallygate/core';
import type { Context } from '../context.js';

/** A process leaves so many records a day under one hash tag. */
const RECORDS_PER_TAG: number = 64;

/**
 * A record is with its first counter, which is where every release of format 1 looks for it, or else under a hash tag of
 * its own. Each attempt looks in both places, and locks the second.
 */
export function placesOf(record: IdempotencyRecord): IdempotencyRecord[] {
  const usual = { ...record, isSpread: false };
  return record.isSpread ? [usual, { ...usual, tag: `~${record.id.slice(0, 4)}` }] : [usual];
}

/** Keeps records from piling up in the slot of a best-seller. */
export class Piles {
  readonly #context: Context;
  readonly #piles: Cache<{ size: number; readonly since: number }> = new Cache(10_000);

  constructor(context: Context) {
    this.#context = context;
  }

  /** Counts one more record, and says whether its usual place has room for it. */
  admits({ tag }: IdempotencyRecord): boolean {
    const now = this.#context.runtime.now();
    const known = this.#piles.get(tag);
    const pile = known && now - known.since < DAY ? known : this.#piles.keep(tag, { size: 0, since: now });
    return ++pile.size <= RECORDS_PER_TAG;
  }
}
