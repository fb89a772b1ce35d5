import { emptyTally, type Operation, type Tally } from '@tallygate/core';
import type { Cell } from './account.js';
import type { Tables } from './tables.js';

/**
 * Charges a plain count that is already running and has room, by the same rule as any other job, and with none of the
 * bookkeeping that it does not need. Otherwise it changes nothing and returns nothing.
 */
export function chargeInPlace(tables: Tables, operation: Operation, now: number): Tally | undefined {
  const { policy, cost } = operation;
  const { algorithm } = policy;
  if (!algorithm.isPlainCount || !policy.isPlain || policy.blockFor) return undefined;
  const period = policy.periodAt(now);
  const cell = tables.get<Cell>(period.path, operation.member ? operation.tag + operation.member : operation.tag, now);
  if (!cell || cell.rare || cell.value < 0 || cell.expiresAt < period.end) return undefined;
  const tally = emptyTally(operation, period, now);
  tally.found = true;
  tally.value = cell.value;
  if (cost > algorithm.room(tally)) return undefined;
  tally.applied = algorithm.move(tally, cost);
  cell.value = tally.value;
  return tally;
}
