import { type Split, splitOf, splitPathsOf, splitSettled } from '@tallygate/core';
import { paidOf } from '@tallygate/redis';
import type { Database } from '../database.js';
import type { Entry } from '../entry.js';
import { read } from '../read.js';

/** What each source of credit has paid of an entry's `settled` usage. */
export async function readSpent(database: Database, { key }: Entry, settled: number): Promise<Split> {
  const [redisKey] = splitPathsOf(key.cellKey);
  const [reading] = await read(database, [{ redisKey, tag: key.tag, content: 'split' }]);
  const { rollover, credits, overage }: Partial<Split> = Object(reading?.cell);
  return splitSettled(settled, { fromRollover: rollover, fromCredits: credits, fromOverage: overage });
}

/** A line of the journal stores what all but the allowance paid. */
export function spentOfLine(amount: number, paid: string = ''): Split {
  return splitOf(amount, paidOf(paid));
}
