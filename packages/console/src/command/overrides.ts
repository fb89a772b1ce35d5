/** Overrides, as the commands read and show them. */
import { decodeKey, keyFrom, type OverrideRecord, type OverrideStore, readOverrides } from '@tallygate/core';
import type { Desk } from '../desk/desk.js';
import { whoHasId } from '../desk/keys.js';
import { make } from './changes.js';
import { amount, type Column, instant, label, roughly, table } from './format.js';
import { type Subject, showKey } from './subject.js';

/** The overrides that are in force. A record's `key` is encoded, like the id of a meaning. */
export interface InForce {
  readonly all: OverrideRecord[];
  /** Those of these encoded keys, and the bans of the addresses in them. */
  covering(ids: Iterable<string>): OverrideRecord[];
}

export async function readInForce({ engine }: Desk): Promise<InForce> {
  const store = engine.stores.bare.overrides as OverrideStore;
  const table = await readOverrides(store);
  const all = table.inForce(store.now());
  const covering = (ids: Iterable<string>): OverrideRecord[] => {
    const found = new Set([...ids].flatMap((id) => table.covering(keyFrom(id), id) ?? []));
    return all.filter((each) => found.has(each));
  };
  return { all, covering };
}

/** Those of the subject itself, and the bans that reach it from an address. */
export async function findOverrides(
  desk: Desk,
  { meanings }: Subject,
): Promise<{ own: OverrideRecord[]; wider: OverrideRecord[] }> {
  const ids = meanings.map(({ id }) => id);
  const found = (await readInForce(desk)).covering(ids);
  return { own: found.filter(({ key }) => ids.includes(key)), wider: found.filter(({ key }) => !ids.includes(key)) };
}

/** Whether an override bears on the limit of that name. With no name, any does. */
export function covers(record: OverrideRecord, name: string | undefined): boolean {
  return name === undefined || record.name === undefined || record.name === name;
}

export async function clearOverrides(desk: Desk, records: readonly OverrideRecord[], note?: string): Promise<void> {
  for (const { key, name, limit } of records) {
    await make(desk, { action: limit === 0 ? 'unban' : 'clear-override', key: whoHasId(key).text, name }, note);
  }
}

/** For `--json`, which has no Infinity. */
export function overrideData({ key, name, limit, until, note, isPause }: OverrideRecord): object {
  return {
    key: decodeKey(key),
    name: name ?? null,
    limit: limit === Infinity ? 'Infinity' : limit,
    until: until === Infinity ? null : new Date(until).toISOString(),
    note: note ?? null,
    ...(isPause && { paused: true }),
  };
}

const COLUMNS: readonly Column<OverrideRecord>[] = [
  { title: 'KEY', text: ({ key }) => showKey(decodeKey(key)) },
  { title: 'NAME', text: ({ name }) => (name === undefined ? '(every limit)' : label(name)) },
  {
    title: 'LIMIT',
    right: true,
    text: ({ limit, isPause }) =>
      isPause ? 'paused' : limit === 0 ? 'banned' : limit === Infinity ? 'unlimited' : amount(limit),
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
