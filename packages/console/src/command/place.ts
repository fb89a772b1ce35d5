import { definitionFor, type Limit, TallygateError } from '@tallygate/core';
import type { Desk } from '../desk/desk.js';
import { whoHasId } from '../desk/keys.js';
import type { Database } from './database.js';
import type { Entry } from './entry.js';
import { timingOf } from './timing.js';

/** The app's database is asked for so many accounts at a time. */
const ACCOUNTS_AT_ONCE: number = 16;

async function ownLimits(desk: Desk, { key: { id, place } }: Entry): Promise<Limit[]> {
  const who = whoHasId(id);
  const known = who.key === undefined ? [] : desk.catalog.limits.filter(({ name }) => name === place.name);
  return desk.limitsFor(known, who).catch((error: unknown) => {
    if (error instanceof TallygateError && error.code === 'UNKNOWN_PLAN') return [];
    throw error;
  });
}

async function place(desk: Desk, entry: Entry): Promise<Entry> {
  const limits = entry.ends?.needs ? await ownLimits(desk, entry) : [];
  if (limits.length === 0) return entry;
  const definitions = limits.map((limit) => ({ ...definitionFor(desk.operationOf(limit)), seenAt: entry.now }));
  const timing = timingOf({ ...entry, expiresAt: undefined }, { definitions }, entry.journal === 'sound');
  return { ...entry, ...timing };
}

/** With a config, each key's account says when its calendar window ends. It is asked only for those `inDoubt`. */
export async function placed(
  { declared }: Database,
  entries: Entry[],
  inDoubt: (entry: Entry) => boolean,
): Promise<Entry[]> {
  if (!declared) return entries;
  const [found, doubtful] = [entries.filter((entry) => !inDoubt(entry)), entries.filter(inDoubt)];
  while (doubtful.length > 0) {
    found.push(...(await Promise.all(doubtful.splice(0, ACCOUNTS_AT_ONCE).map((entry) => place(declared, entry)))));
  }
  return found;
}
