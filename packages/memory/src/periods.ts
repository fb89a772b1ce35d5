/** The periods of a retained calendar window that were charged. Twin of lua/lib/periods.lua. */
import { periodsPathOf, type Span, type Tally } from '@tallygate/core';
import type { Usage } from './entry.js';
import type { Tables } from './tables.js';

/** Nothing is given away if it is forgotten, so it ranks as unspent. */
interface Periods extends Usage {
  readonly spans: readonly Span[];
}

function read(tables: Tables, owner: string, { operation, now }: Tally): Periods | undefined {
  return tables.get<Periods>(periodsPathOf(operation.policy.path), owner, now);
}

export function listPeriods(tables: Tables, owner: string, tally: Tally): readonly Span[] {
  return read(tables, owner, tally)?.spans ?? [];
}

/** Called as the period's value is made. */
export function addPeriod(tables: Tables, owner: string, tally: Tally, endsAt: number): void {
  const { path, keptMs } = tally.operation.policy;
  const { start, end } = tally.period;
  const bucket = tally.period.path.slice(path.length + 1);
  const { spans = [], expiresAt = 0 } = read(tables, owner, tally) ?? {};
  // Those that have gone are taken off, unless a longer `retain` has given the list its life.
  const kept = spans.filter((span) => span.bucket !== bucket && (expiresAt > endsAt || span.end > tally.now - keptMs));
  const periods: Periods = {
    expiresAt: Math.max(expiresAt, endsAt),
    usedAt: 0,
    value: 0,
    capacity: 1,
    spans: [...kept, { start, end, bucket }],
  };
  tables.set(periodsPathOf(path), owner, periods, false);
}
