/** Overrides, as the commands read and show them. */
import { decodeKey, type OverrideRecord, type OverrideStore, readOverrides } from '@tallygate/core';
import { overridesOn } from '@tallygate/redis';
import type { Database } from './database.js';
import { amount, type Column, instant, label, roughly, table } from './format.js';
import { type Subject, showKey } from './subject.js';

export function overrideStoreOf({ client, target }: Database): OverrideStore {
  return overridesOn(client, target.prefix, target.timeoutMs);
}

/** Those in force: of one subject, or of everyone. A record's `key` is encoded, like the id of a meaning. */
export async function findOverrides(database: Database, subject?: Subject): Promise<OverrideRecord[]> {
  const store = overrideStoreOf(database);
  const all = (await readOverrides(store)).inForce(store.now());
  return subject ? all.filter(({ key }) => subject.meanings.some(({ id }) => id === key)) : all;
}

/** Whether an override bears on the limit of that name. With no name, any does. */
export function covers(record: OverrideRecord, name: string | undefined): boolean {
  return name === undefined || record.name === undefined || record.name === name;
}

export async function clearOverrides(database: Database, records: readonly OverrideRecord[]): Promise<void> {
  const store = overrideStoreOf(database);
  await Promise.all(records.map(({ key, name }) => store.write({ key, name }, undefined)));
}

/** For `--json`, which has no Infinity. */
export function overrideData({ key, name, limit, until, note }: OverrideRecord): object {
  return {
    key: decodeKey(key),
    name: name ?? null,
    limit: limit === Infinity ? 'Infinity' : limit,
    until: until === Infinity ? null : new Date(until).toISOString(),
    note: note ?? null,
  };
}

const COLUMNS: readonly Column<OverrideRecord>[] = [
  { title: 'KEY', text: ({ key }) => showKey(decodeKey(key)) },
  { title: 'NAME', text: ({ name }) => (name === undefined ? '(every limit)' : label(name)) },
  {
    title: 'LIMIT',
    right: true,
    text: ({ limit }) => (limit === 0 ? 'banned' : limit === Infinity ? 'unlimited' : amount(limit)),
  },
  {
    title: 'UNTIL',
    text: ({ until }) => (until === Infinity ? 'no end' : `${instant(until)} (in ${roughly(until - Date.now())})`),
  },
  { title: 'NOTE', text: ({ note }) => (note === undefined ? '' : label(note)) },
];

export function overrideTable(records: readonly OverrideRecord[]): string[] {
  return table(COLUMNS, records);
}
