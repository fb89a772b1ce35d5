import { isValueKey, isWitnessName, keyHead, parseStoredKey, patternFor, type ValueKey } from '@tallygate/core';
import type { Database } from './database.js';
import { type Entry, entriesOf, identityOf } from './entry.js';
import { label } from './format.js';
import { read } from './read.js';
import { sample, scan } from './scan.js';
import { withSets } from './sets.js';
import { isPartOf, type Subject } from './subject.js';
import { type Calendar, readKnowledge } from './windows.js';

export interface Found {
  readonly own: Entry[];
  /** The entries of list keys that have the subject in them, such as `[user, address]`. */
  readonly related: Entry[];
  /** The limiter's own marks of the counts that are leased. */
  readonly witnesses: Entry[];
}

export function valueKeysIn({ head }: Database, redisKeys: readonly string[]): ValueKey[] {
  return redisKeys.map((redisKey) => parseStoredKey(head, redisKey)).filter(isValueKey);
}

/** All that is stored for a subject, in order of key and name. */
export async function findEntries(database: Database, subject: Subject, calendar?: Calendar): Promise<Found> {
  const ids = subject.meanings.map(({ id }) => id);
  const keys = new Map<string, ValueKey>();
  // The scan for `203.0.113.7` also finds `(ip,203.0.113.7)`.
  for (const needle of ids.filter((id) => !ids.some((other) => other !== id && id.includes(other)))) {
    for await (const page of scan(database, patternFor(database.head, needle))) {
      for (const key of valueKeysIn(database, page)) {
        if (ids.includes(key.id) || isPartOf(subject, key.id)) keys.set(key.redisKey, key);
      }
    }
  }
  const entries = entriesOf(await read(database, [...keys.values()]), await readKnowledge(database, calendar));
  entries.sort((a, b) => (identityOf(a.key) < identityOf(b.key) ? -1 : 1));
  const found: Found = { own: [], related: [], witnesses: [] };
  for (const entry of entries) {
    if (isWitnessName(entry.key.place.name)) found.witnesses.push(entry);
    else found[ids.includes(entry.key.id) ? 'own' : 'related'].push(await withSets(database, entry));
  }
  return found;
}

export function listNames(names: readonly string[]): string {
  const sorted = [...new Set(names)].sort().map(label);
  return sorted.slice(0, 20).join(', ') + (sorted.length > 20 ? ' and more' : '');
}

/** Finding nothing often means a wrong prefix, database or name, so this says what there is instead. */
export async function whatIsThere(database: Database): Promise<string> {
  const names = valueKeysIn(database, await sample(database, patternFor(database.head)))
    .map(({ place }) => place.name)
    .filter((name) => !isWitnessName(name));
  const prefix = label(database.target.prefix);
  if (names.length > 0) return `Names seen under the prefix ${prefix}: ${listNames(names)}.`;
  const mark = keyHead('');
  const others = (await sample(database, `*${patternFor(mark)}`))
    .map((redisKey) => redisKey.slice(0, redisKey.indexOf(mark)))
    .filter((other) => other !== database.target.prefix);
  const advice =
    others.length > 0 ? `try --prefix with ${listNames(others)}` : 'check the server, the database and --prefix';
  return `No usage was seen under the prefix ${prefix}: ${advice}.`;
}

/** Why a subject has nothing to show, given the entries that it has under other names. */
export async function explainNothing(
  database: Database,
  subject: Subject,
  name: string | undefined,
  others: readonly Entry[],
): Promise<string[]> {
  const names = others.map(({ key }) => key.place.name);
  return [
    `Nothing is stored for ${label(subject.text)}${name === undefined ? '' : ` under the name ${label(name)}`}.`,
    names.length > 0 ? `It has: ${listNames(names)}.` : await whatIsThere(database),
  ];
}

export function named(entries: readonly Entry[], name: string | undefined): Entry[] {
  return entries.filter(({ key }) => name === undefined || key.place.name === name);
}
