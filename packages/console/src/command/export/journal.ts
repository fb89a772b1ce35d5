/** Reads a journal from its stream, with the `carried` lines that `limiter.journal` gives. */
import { beside, type JournalVerb, type Split } from '@tallygate/core';
import { SOURCES } from '../../desk/csv.js';
import type { Database } from '../database.js';
import { type Entry, settledIn } from '../entry.js';
import { read } from '../read.js';
import { fieldsOf } from '../server.js';
import { readSpent, spentOfLine } from './spent.js';

const PAGE: number = 100;

export type Page = [id: string, fields: string[]][];
export type Line = { at: string; verb: JournalVerb; amount: number; label?: string; spent: Split };

export function readPage(database: Database, { key }: Entry, after?: string): Promise<Page> {
  const stream = beside(key.cellKey, 'journal');
  return database.send(stream, 'XRANGE', stream, after ? `(${after}` : '-', '+', 'COUNT', String(PAGE));
}

async function readSettled(
  database: Database,
  entry: Entry,
  ofCounter: boolean | undefined,
): Promise<number | undefined> {
  const [reading] = await read(database, [{ ...entry.key, redisKey: entry.key.cellKey, content: 'cell' }]);
  return settledIn(reading?.cell, ofCounter);
}

/** Each line says what the figure came to, so a change with no line shows as a gap. */
export async function* linesOf(
  database: Database,
  entry: Entry,
  ofCounter: boolean | undefined,
  first: Page,
): AsyncGenerator<Line> {
  let [page, total, settled] = [first, 0, settledIn(entry.cell, ofCounter)];
  let [after, at]: (string | undefined)[] = [];
  const lined = spentOfLine(0);
  function lineOf(line: Omit<Line, 'spent'>, paid?: string): Line {
    const spent = spentOfLine(line.amount, paid);
    for (const source of SOURCES) lined[source] += spent[source];
    return { ...line, spent };
  }
  for (let isFresh = false; ; isFresh = true) {
    for (const [id, fields] of page) {
      const line = fieldsOf(fields);
      const [amount, figure] = [Number(line.amount), Number(line.total)];
      const lineAt = new Date(Number.parseInt(id, 10)).toISOString();
      if (figure - amount !== total)
        yield lineOf({ at: at ?? lineAt, verb: 'carried', amount: figure - amount - total });
      yield lineOf({ at: lineAt, verb: line.verb as JournalVerb, amount, label: line.label || undefined }, line.paid);
      [after, at, total] = [id, lineAt, figure];
    }
    if (page.length < PAGE && total === settled) return;
    // A gap at the end is real only if no line has followed the reading of the value.
    if (isFresh && page.length === 0) break;
    settled = await readSettled(database, entry, ofCounter);
    page = await readPage(database, entry, after);
  }
  // A hold that was made since the first reading may leave the figure unknown.
  if (settled === undefined) return;
  const spent = await readSpent(database, entry, settled);
  for (const source of SOURCES) spent[source] -= lined[source];
  yield { at: at ?? new Date(entry.now).toISOString(), verb: 'carried', amount: settled - total, spent };
}
