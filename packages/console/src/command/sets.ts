/** Reads the sorted sets beside a value: its holds, with their labels, and the charges of a sliding log. */

import { beside, noteKey } from '@tallygate/core';
import { labelIn } from '../records/in-redis.js';
import type { Database } from './database.js';
import type { Entry, Hold } from './entry.js';
import { scoresIn } from './scan.js';

const NOTES_AT_ONCE: number = 128;
/** An intent is scored by this much more than the time when it is due. */
const INTENTS_FROM: number = 2 ** 51;

/** Each member is `<stem>:<amount>`, scored by a time. The soonest come first. */
async function membersOf(database: Database, key: string): Promise<{ stem: string; amount: number; at: number }[]> {
  return (await scoresIn(database, key)).map(([member, at]) => ({
    stem: member.replace(/:\d+$/, ''),
    amount: Number(member.split(':').at(-1)),
    at,
  }));
}

async function labelAt(database: Database, key: string): Promise<string | undefined> {
  return labelIn((await database.send<string | null>(key, 'GET', key)) ?? undefined);
}

async function holdsAt(database: Database, { key, now }: Entry, cellKey: string): Promise<Hold[]> {
  const { path } = key.place;
  const owner = cellKey.slice(0, -path.length);
  // A hold whose estimate stands has nothing to give back.
  const open = (await membersOf(database, beside(cellKey, 'holds'))).filter(({ amount, at }) => amount > 0 && at > now);
  const holds: Hold[] = [];
  while (open.length > 0) {
    const round = open.splice(0, NOTES_AT_ONCE).map(async ({ stem, amount, at }): Promise<Hold> => {
      if (stem.startsWith('~')) return { amount, lapsesAt: at % INTENTS_FROM, provisional: true };
      return { amount, lapsesAt: at, label: await labelAt(database, noteKey(owner, path, stem.replace(/@\d+$/, ''))) };
    });
    holds.push(...(await Promise.all(round)));
  }
  return holds;
}

async function withHolds(database: Database, entry: Entry): Promise<Entry> {
  if (entry.cell?.held === undefined) return entry;
  const holds = await Promise.all(entry.cellKeys.map((cellKey) => holdsAt(database, entry, cellKey)));
  return { ...entry, holds: holds.flat().sort((a, b) => a.lapsesAt - b.lapsesAt) };
}

/** A log's stored value includes the charges that have left its window since it was written. This takes them off. */
async function withLog(database: Database, entry: Entry): Promise<Entry> {
  const { cell, key, now } = entry;
  if (!cell?.value || !key.place.layout.hasEntries) return entry;
  const since = now - (key.place.window?.lengthMs ?? 0);
  const log = (await membersOf(database, beside(key.cellKey, 'entries'))).filter(({ at }) => at > since);
  return { ...entry, log, cell: { ...cell, value: log.reduce((sum, { amount }) => sum + amount, 0) } };
}

/** The entry with its open holds and, for a sliding log, the charges that still count. */
export async function withSets(database: Database, entry: Entry): Promise<Entry> {
  return withLog(database, await withHolds(database, entry));
}
