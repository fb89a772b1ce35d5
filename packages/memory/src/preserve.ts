import { beside, isClosed, periodsPathOf, splitPathsOf, type Tally } from '@tallygate/core';
import type { Account } from './account.js';
import { lastLineAt } from './books.js';

/** The strikes are remembered for a quiet spell after the block. */
export function blockExpiry({ operation, period }: Tally, until: number): number {
  const { blockFor = [], lengthMs } = operation.policy;
  return until + Math.max(...blockFor, period.end === Infinity ? lengthMs : period.end - period.start);
}

/**
 * Lengthens the life of each key of an account that another definition made too short for this one, whatever the verb
 * and its outcome. It takes the tally as it was read, before any refresh. Twin of lua/lib/preserve.lua.
 */
export function preserve(account: Account): void {
  const { tables, owner, tally, cell, block } = account;
  const { period, now } = tally;
  const { algorithm, keptMs, journal, marks, blockPath, path, listsPeriods, hasCredit } = tally.operation.policy;
  const lengthen = (at: string, expiresAt: number, entry = tables.get(at, owner, now)): void => {
    if (entry && entry.expiresAt < expiresAt) tables.expireAt(at, entry, expiresAt);
  };
  const ends = algorithm.expiry(tally);
  if (cell && ends !== undefined) lengthen(period.path, ends + keptMs, cell);
  if (cell && listsPeriods) lengthen(periodsPathOf(path), period.end + keptMs);
  if (hasCredit) lengthen(splitPathsOf(period.path)[0], (ends ?? 0) + keptMs);
  if (period.previousPath) lengthen(period.previousPath, period.end);
  if (journal) lengthen(beside(period.path, 'journal'), (ends ?? lastLineAt(account)) + keptMs);
  if (marks && ends !== undefined) lengthen(beside(period.path, 'marks'), ends + keptMs);
  if (block && !isClosed(period)) lengthen(blockPath, blockExpiry(tally, block.until), block);
}
