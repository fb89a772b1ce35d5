/** Entries as people read them. */

import { decodeKey, quote } from '@tallygate/core';
import { type Entry, type Hold, hasEnded, heldIn, isBalance, isCounter, kindOf, lapsedOf } from './entry.js';
import { amount, type Column, instant, label, plural, roughly, table } from './format.js';
import type { Reading } from './read.js';
import { showKey } from './subject.js';
import { wallStartOf } from './windows.js';

const MAX_ROWS: number = 100;

export function describeCorrupt({ text }: NonNullable<Reading['corrupt']>): string {
  return text === null ? 'is of the wrong Redis type' : `holds ${quote(text)}`;
}

function when(at: number, now: number): string {
  return `${instant(at)} (${at > now ? `in ${roughly(at - now)}` : 'ended'})`;
}

function describeValue(entry: Entry): string {
  const { cell, key } = entry;
  if (!cell) return 'corrupt';
  if (key.place.isBlock) return plural(cell.value, 'strike');
  return isCounter(entry) ? amount(cell.value) : `${amount(cell.value)} used`;
}

function describeReset({ resetAt, isOver, now, key, cell }: Entry): string {
  if (!cell) return '';
  if (resetAt !== undefined) return when(resetAt, now);
  if (isOver) return 'ended';
  return isBalance(key.place) ? 'never' : 'unknown';
}

function notesOn(entry: Entry): string {
  const { key, cell, now, corrupt } = entry;
  const { isBlock, bucket } = key.place;
  const held = heldIn(entry);
  const lapsed = lapsedOf(entry);
  return [
    corrupt && describeCorrupt(corrupt),
    isBlock && cell && !hasEnded(entry) && 'BLOCKED',
    isBlock && cell?.expiresAt && `strikes lapse in ${roughly(cell.expiresAt - now)}`,
    bucket &&
      entry.retained &&
      `${entry.retained === true ? '' : 'perhaps over, and '}retained from ${wallStartOf(bucket)}`,
    key.place.end !== undefined && !entry.retained && hasEnded(entry) && 'counts only in a sliding window',
    cell?.clearsAt && `starts from 0 in ${roughly(cell.clearsAt - now)}`,
    entry.definition?.lease && !isBlock && 'with any unspent leases',
    entry.journal && 'journal',
    cell?.refilledAt && `as of ${roughly(now - cell.refilledAt)} ago`,
    cell?.granted && `${amount(cell.granted)} granted`,
    held > 0 && `${amount(held)} held`,
    lapsed > 0 && `${amount(lapsed)} lapsed, back at the next use`,
    key.sharded && plural(entry.cellKeys.filter((each) => /~\d+\}:/.test(each)).length, 'shard'),
    key.partition && `partition ${showKey(decodeKey(key.partition))}`,
  ]
    .filter(Boolean)
    .join('; ');
}

export const COLUMNS = {
  key: { title: 'KEY', text: ({ key }) => showKey(decodeKey(key.id)) },
  name: { title: 'NAME', text: ({ key }) => label(key.place.name) },
  kind: { title: 'KIND', text: ({ key }) => kindOf(key.place) },
  window: { title: 'WINDOW', text: ({ key }) => key.place.window?.name ?? '' },
  value: { title: 'VALUE', right: true, text: describeValue },
  resets: { title: 'RESETS', text: describeReset },
  notes: { title: 'NOTES', text: notesOn },
} satisfies Record<string, Column<Entry>>;

function capped<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string[] {
  const more = rows.length > MAX_ROWS ? [`and ${amount(rows.length - MAX_ROWS)} more, which --json lists`] : [];
  return [...table(columns, rows.slice(0, MAX_ROWS)), ...more];
}

export function entryTable(entries: readonly Entry[]): string[] {
  return capped(Object.values(COLUMNS), entries);
}

/** No lines if there are no open holds. */
export function holdTable(entries: readonly Entry[]): string[] {
  const rows = entries.flatMap((entry) => (entry.holds ?? []).map((hold) => ({ entry, ...hold })));
  const columns: Column<Hold & { entry: Entry }>[] = [
    { title: 'KEY', text: ({ entry }) => COLUMNS.key.text(entry) },
    { title: 'HOLD ON', text: ({ entry }) => COLUMNS.name.text(entry) },
    { title: 'AMOUNT', right: true, text: (hold) => amount(hold.amount) },
    { title: 'LAPSES', text: ({ entry, lapsesAt }) => when(lapsesAt, entry.now) },
    { title: 'LABEL', text: (hold) => (hold.provisional ? '(being decided)' : hold.label ? label(hold.label) : '') },
  ];
  return rows.length > 0 ? capped(columns, rows) : [];
}
