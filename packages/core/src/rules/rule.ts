import { MAX } from '../model/input.js';
import type { Tally } from '../model/job.js';

/**
 * How one kind of limit counts. `refill`, `room`, `move` and `expiry` are twins of those in lua/rules.
 * The rest only read a tally, so they serve both stores.
 */
export interface Rule {
  /** Brings a stored tally up to `now`. */
  refill?(tally: Tally): void;
  /** How much cost fits now. Negative when usage is past the limit. */
  room(tally: Tally): number;
  /** Charges `cost`, or gives it back when negative, and returns how much it moved. */
  move(tally: Tally, cost: number): number;
  /** When the stored value stops mattering. */
  expiry(tally: Tally): number;
  /** The limit as reported. */
  capacity(tally: Tally): number;
  used(tally: Tally): number;
  resetAfter(tally: Tally): number | null;
  /** How long until a cost that does not fit now will, if nothing else happens. Infinity for never. */
  wait(tally: Tally): number;
}

/** A limit's allowance in this period, with any grant. */
export function allowance({ operation, granted }: Tally): number {
  return operation.limit === Infinity ? Infinity : Math.min(operation.limit + granted, MAX);
}

/** Usage may pass the limit, when a reservation is settled high, but it never falls below zero. */
export function moveUsage(tally: Tally, cost: number): number {
  const before = tally.value;
  tally.value = Math.max(0, Math.min(before + cost, MAX));
  return tally.value - before;
}

/** The quotient and remainder of `a * b / c`, exact even when the product is past 2^53. */
export function mulDiv(a: number, b: number, c: number): [quotient: number, remainder: number] {
  const product = a * b;
  if (product <= MAX) return [Math.floor(product / c), product % c];
  const exact = BigInt(a) * BigInt(b);
  return [Number(exact / BigInt(c)), Number(exact % BigInt(c))];
}
