/** Chooses what a full memory store forgets: the least spent entries of the share that is filling it. */
import type { Entry, Table, Usage } from './entry.js';

/** Ranking entries means reading them all, so this much of what may be dropped goes at once. No smaller share is a flood. */
const BATCH: number = 0.05;
const MOST_OF_A_SHARE: number = 0.25;
const SAMPLES: number = 1024;
const SPENT: number = 100;

/** From 0 for an untouched allowance. What is held or was paid for comes after all that is merely spent. */
function worthOf(entry: Entry | Usage, now: number): number {
  if (entry.expiresAt <= now) return -1;
  if (!('capacity' in entry)) return SPENT;
  const { value, capacity, rare } = entry;
  if (rare?.holds || rare?.granted) return SPENT + 1;
  return value < capacity ? Math.floor((SPENT * value) / capacity) : SPENT;
}

function sizesOf(tables: readonly Table[]): Map<string, number> {
  const sizes = new Map<string, number>();
  const count = (share: string, more: number): unknown => sizes.set(share, (sizes.get(share) ?? 0) + more);
  for (const table of tables) {
    if (table.isMixed) for (const { share = table.share } of table.entries.values()) count(share, 1);
    else count(table.share, table.entries.size);
  }
  return sizes;
}

/** The entries that may be forgotten: those of one share, or with none, of all. */
export interface Pool {
  readonly tables: readonly Table[];
  readonly share: string | undefined;
  readonly size: number;
  readonly batch: number;
}

/**
 * The pools to take from, in order. Size alone cannot tell a flood from a large limit that was there first, so the
 * filler is the share that has `added` most to a store that was already crowded.
 */
export function poolsOf(tables: readonly Table[], added: ReadonlyMap<string, number>): Pool[] {
  const sizes = [...sizesOf(tables)];
  const total = sizes.reduce((sum, [, size]) => sum + size, 0);
  const batch = Math.floor(total * BATCH);
  const addedBy = (share: string): number => added.get(share) ?? 0;
  const [filler] = sizes
    .filter(([, size]) => size > batch)
    .sort(([one, oneSize], [other, otherSize]) => addedBy(other) - addedBy(one) || otherSize - oneSize);
  const all: Pool = { tables, share: undefined, size: total, batch };
  if (!filler) return [all];
  const [share, size] = filler;
  return [{ tables, share, size, batch: Math.min(batch, Math.floor(size * MOST_OF_A_SHARE)) }, all];
}

function visit({ tables, share }: Pool, each: (entry: Entry, owner: string, table: Table) => void): void {
  for (const table of tables) {
    if (share !== undefined && share !== table.share && !table.isMixed) continue;
    table.entries.forEach((entry, owner) => {
      if (share === undefined || share === (entry.share ?? table.share)) each(entry, owner, table);
    });
  }
}

/** Forgets about `count` entries, the stalest first among equals, and none used after `mark`. Returns how many. */
export function evict(pool: Pool, count: number, now: number, mark: number): number {
  const rankOf = (entry: Entry): number => worthOf(entry, now) * (mark + 1) + entry.usedAt;
  const stride = Math.ceil(pool.size / SAMPLES);
  const samples: number[] = [];
  let seen = 0;
  visit(pool, (entry) => {
    if (entry.usedAt <= mark && seen++ % stride === 0) samples.push(rankOf(entry));
  });
  const highest = samples.sort((a, b) => a - b)[Math.ceil(count / stride) - 1] ?? Infinity;
  let forgotten = 0;
  visit(pool, (entry, owner, { entries }) => {
    if (entry.usedAt <= mark && rankOf(entry) <= highest && entries.delete(owner)) forgotten++;
  });
  return forgotten;
}
