/** Turns readings into what a person thinks of as one thing: a value with its shards and its holds. */

import { decodeKey, type Place, type ValueKey } from '@tallygate/core';
import { iso } from './format.js';
import type { Published } from './published.js';
import type { Cell, Reading } from './read.js';
import { type Timing, timingOf } from './timing.js';
import { definitionOf, type Knowledge } from './windows.js';

export interface Hold {
  readonly amount: number;
  readonly lapsesAt: number;
  readonly label?: string;
  /** It belongs to a decision across slots that is still being made. */
  readonly provisional?: true;
}

export interface Entry extends Timing {
  readonly key: ValueKey;
  /** Where its values are: one key, or one for each shard. */
  readonly cellKeys: readonly string[];
  readonly now: number;
  /** With the value of all shards. Absent if anything is corrupt. */
  readonly cell: Cell | undefined;
  readonly corrupt: Reading['corrupt'];
  /** When the window or block ends, the bucket is full, the last slot lapses or the counter's `ttl` runs out. */
  readonly resetAt: number | undefined;
  readonly definition: Published | undefined;
  /** Whether a journal stands beside it, and is one. */
  readonly journal: 'sound' | 'corrupt' | undefined;
  /** The charges that still count in a sliding log, once `withSets` has read them. */
  readonly log?: readonly { readonly at: number; readonly amount: number }[];
  /** The open holds, soonest first, once `withSets` has read them. */
  readonly holds?: readonly Hold[];
}

/** What the command calls a key. */
export function kindOf({ isBlock, layout }: Place): string {
  return isBlock ? 'block' : layout.kind;
}

/** A counter with no window: stock or a balance, which does not come back by itself. */
export function isBalance({ isBlock, layout }: Place): boolean {
  return !isBlock && layout.window === 'optional';
}

function timesOf(reading: Reading<ValueKey>, knowledge: Knowledge, hasJournal: boolean): Timing {
  const {
    key: { place },
    cell,
    expiresAt,
  } = reading;
  if (place.isBlock) return { resetAt: cell?.blockedUntil };
  if (place.bucket) return timingOf(reading, knowledge, hasJournal);
  return { resetAt: isBalance(place) ? expiresAt : cell && place.layout.endsAt(cell, place.window?.lengthMs ?? 0) };
}

export function hasEnded({ resetAt = Infinity, isOver = false, now }: Entry): boolean {
  return isOver || resetAt <= now;
}

/** The value of all shards. Usage counts as 0 once a lock-out with `afterBlock: 'reset'` has ended. */
function cellOf(group: readonly Reading[], { cell, now }: Reading): Cell {
  if ((cell?.clearsAt ?? Infinity) <= now) return { value: 0, granted: cell?.granted };
  const sum = (field: 'value' | 'held'): number => group.reduce((total, each) => total + (each.cell?.[field] ?? 0), 0);
  const isHeld = group.some((each) => each.cell?.held !== undefined);
  return { ...cell, value: sum('value'), held: isHeld ? sum('held') : undefined };
}

/** Whether it is a counter's, as far as is known. The key of a window looks the same for a limit. */
export function isCounter({ key, cell, definition }: Entry): boolean | undefined {
  if (!key.place.bucket) return isBalance(key.place);
  if (definition) return definition.algorithm === 'counter';
  return (cell?.value ?? 0) < 0 ? true : cell?.granted ? false : undefined;
}

/** The value without its holds, as `limiter.usage` and the journal count it. A hold lowers a counter and raises a limit. */
export function settledIn(cell: Cell | undefined, ofCounter: boolean | undefined): number | undefined {
  const { value = 0, held = 0 } = cell ?? {};
  if (ofCounter === undefined && held > 0) return undefined;
  return ofCounter || value < 0 ? value + held : Math.max(0, value - held);
}

/** The same for all the keys of one entry. */
export function identityOf({ id, partition = '', sharded, place }: ValueKey): string {
  return `${id} ${place.path} ${partition} ${sharded}`;
}

export function entriesOf(readings: Iterable<Reading<ValueKey>>, knowledge: Knowledge): Entry[] {
  const groups = new Map<string, Reading<ValueKey>[]>();
  for (const reading of readings) {
    const identity = identityOf(reading.key);
    groups.set(identity, [...(groups.get(identity) ?? []), reading]);
  }
  return [...groups.values()].flatMap((group): Entry[] => {
    const corrupt = group.find((reading) => reading.corrupt)?.corrupt;
    const first = group.find((reading) => reading.cell ?? reading.corrupt);
    // Holds without their value count for nothing.
    if (!first) return [];
    const { key, now } = first;
    const cell = corrupt ? undefined : cellOf(group, first);
    const cellKeys = [...new Set(group.map((each) => each.key.cellKey))].sort();
    const stream = group.find((each) => each.key.content === 'journal');
    const journal = stream && (stream.corrupt ? 'corrupt' : 'sound');
    const definition = definitionOf(knowledge, key.place);
    return [
      { key, cellKeys, now, cell, corrupt, journal, definition, ...timesOf(first, knowledge, journal === 'sound') },
    ];
  });
}

/** The total of its open holds. */
export function heldIn({ holds = [] }: Entry): number {
  return holds.reduce((sum, { amount }) => sum + amount, 0);
}

/** What lapsed holds will give back when the limiter next touches the key. Until then the stored value includes it. */
export function lapsedOf(entry: Entry): number {
  return Math.max(0, (entry.cell?.held ?? 0) - heldIn(entry));
}

/** An entry as `--json` prints it. Fields that do not apply are left out. */
export function toData(entry: Entry): object {
  const { key, cell, holds, cellKeys } = entry;
  const { name, window, bucket } = key.place;
  return {
    key: decodeKey(key.id),
    partition: key.partition && decodeKey(key.partition),
    name,
    kind: kindOf(key.place),
    window: window?.name,
    bucket,
    value: cell?.value ?? null,
    resetAt: iso(entry.resetAt) ?? null,
    ended: hasEnded(entry) || undefined,
    retained: entry.retained,
    needs: entry.resetAt === undefined && !entry.isOver ? entry.ends?.needs : undefined,
    journal: entry.journal && true,
    granted: cell?.granted,
    asOf: iso(cell?.refilledAt),
    holds: holds?.map((hold) => ({ ...hold, lapsesAt: iso(hold.lapsesAt) })),
    lapsed: lapsedOf(entry) || undefined,
    corrupt: entry.corrupt,
    redisKeys: cellKeys,
  };
}
