import { emptyTally, fits, type Job, type Operation, type Outcome } from '@tallygate/core';
import type { Cell } from './account.js';
import type { Tables } from './tables.js';

/**
 * Charges a lone plain count that is already running and has room, by the same rule as any other job, and with none of
 * the bookkeeping that it does not need. Otherwise it changes nothing and returns nothing.
 */
export function chargeInPlace(tables: Tables, job: Job, now: number): Outcome | undefined {
  if (job.verb !== 'charge' || job.ticket || job.operations.length !== 1) return undefined;
  const operation = job.operations[0] as Operation;
  const { policy } = operation;
  if (!policy.algorithm.isPlainCount || policy.isPaced || policy.blockFor || policy.keepsBooks || policy.retainMs > 0)
    return undefined;
  const period = policy.periodAt(now);
  const cell = tables.get<Cell>(period.path, operation.member ? operation.tag + operation.member : operation.tag, now);
  if (!cell || cell.rare || cell.value < 0 || cell.expiresAt < period.end) return undefined;
  const tally = emptyTally(operation, period, now);
  tally.found = true;
  tally.value = cell.value;
  if (!fits(tally)) return undefined;
  tally.applied = policy.algorithm.move(tally, operation.cost);
  cell.value = tally.value;
  return { status: 'ok', tallies: [tally] };
}
