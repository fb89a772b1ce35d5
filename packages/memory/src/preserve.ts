import { beside, type Tally } from '@tallygate/core';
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
  const { algorithm, retainMs, journal, marks, blockPath } = tally.operation.policy;
  const lengthen = (path: string, expiresAt: number, entry = tables.get(path, owner, now)): void => {
    if (entry && entry.expiresAt < expiresAt) tables.expireAt(path, entry, expiresAt);
  };
  const ends = algorithm.expiry(tally);
  if (cell && ends !== undefined) lengthen(period.path, ends + retainMs, cell);
  if (period.previousPath) lengthen(period.previousPath, period.end);
  if (journal) lengthen(beside(period.path, 'journal'), (ends ?? lastLineAt(account)) + retainMs);
  if (marks && ends !== undefined) lengthen(beside(period.path, 'marks'), ends + retainMs);
  if (block) lengthen(blockPath, blockExpiry(tally, block.until), block);
}
