/** Past periods, the end of a journal, and both as the rows of a statement. */
import { type CounterLimit, decodeKey, HOUR, invalid, type JournalLine, type Limit, type Tally } from '@tallygate/core';
import type { Declared } from './catalog.js';
import { type Row, SOURCES } from './csv.js';
import type { Desk } from './desk.js';
import type { Who } from './keys.js';
import type { Line, Period } from './views.js';

type Entry = Limit | CounterLimit;

export interface Range {
  readonly from?: number | string;
  readonly to?: number | string;
}

const CHARTED_PERIODS: number = 12;
const STATED_PERIODS: number = 400;
const LAST_LINES: number = 25;
/** A stretch of time with more lines than this is halved. */
const LINES_PER_STRETCH: number = 200;
const MAX_STRETCHES: number = 40;

export const PERIOD_COLUMNS: readonly string[] = ['key', 'name', 'start', 'end', 'used', ...SOURCES];
export const LINE_COLUMNS: readonly string[] = ['key', 'name', 'at', 'verb', 'amount', 'label', ...SOURCES];

/** When the oldest of the last `count` windows began. */
function startOfLast(count: number, { operation: { policy }, period, now }: Tally): number {
  if (policy.window?.campaign) return 0;
  let { start } = period;
  for (let seen = 1; seen < count && policy.window && start > now - policy.retainMs; seen++) {
    start = policy.window.spanAt(start - 1).start;
  }
  return Math.max(0, Math.min(start, now));
}

export function hasPeriods({ operation: { policy } }: Tally): boolean {
  return policy.window !== undefined && policy.algorithm.history;
}

export async function lastPeriods(desk: Desk, entry: Entry, tally: Tally): Promise<Period[]> {
  const rows = await desk.limiter.usage(entry, { from: startOfLast(CHARTED_PERIODS, tally) });
  return rows.map(({ start, end, ...rest }) => ({ ...rest, start: start.getTime(), end: end.getTime() }));
}

async function linesUpTo(most: number, lines: AsyncIterable<JournalLine>): Promise<JournalLine[] | undefined> {
  const found: JournalLine[] = [];
  for await (const line of lines) if (found.push(line) > most) return undefined;
  return found;
}

/** Newest first. A journal is read forwards, so this steps back through time in growing stretches. */
export async function lastLines(
  desk: Desk,
  entry: Entry,
  { operation: { policy }, period, now }: Tally,
): Promise<Line[]> {
  const oldest = Math.max(0, policy.window ? period.start : now - policy.retainMs);
  const lines: JournalLine[] = [];
  let [to, spanMs] = [now + 1, HOUR];
  for (let step = 0; step < MAX_STRETCHES && to > oldest && lines.length < LAST_LINES; step++) {
    const from = Math.max(oldest, to - spanMs);
    const most = spanMs > 1 ? LINES_PER_STRETCH : Infinity;
    const found = await linesUpTo(most, desk.limiter.journal(entry, { from, to }));
    if (found) lines.push(...found.slice(-LAST_LINES).reverse());
    [to, spanMs] = found ? [from, spanMs * 6] : [to, Math.ceil((to - from) / 16)];
  }
  return lines.slice(0, LAST_LINES).map(({ at, verb, amount, label }) => ({ at: at.getTime(), verb, amount, label }));
}

/** A row for each period, or with `journal` for each line. With no range, it has the last 400 periods. */
export async function* statement(
  desk: Desk,
  declared: Declared,
  who: Who,
  { journal, ...given }: Range & { readonly journal: boolean },
): AsyncGenerator<Row> {
  const entry = await desk.entryFor(declared, who);
  const tally = await desk.peek(entry);
  const isOpen = given.from === undefined && given.to === undefined && hasPeriods(tally);
  const range = isOpen ? { from: startOfLast(STATED_PERIODS, tally) } : given;
  const owner = { key: decodeKey(who.id), name: declared.name };
  if (journal) {
    for await (const line of desk.limiter.journal(entry, range)) {
      yield {
        ...owner,
        at: line.at.toISOString(),
        verb: line.verb,
        amount: line.amount,
        label: line.label,
        spent: line.spent,
      };
    }
    return;
  }
  if (!hasPeriods(tally)) throw invalid('name', declared.name, 'has no periods of the clock or the calendar to list');
  for (const row of await desk.limiter.usage(entry, range)) {
    yield { ...owner, start: row.start.toISOString(), end: row.end.toISOString(), used: row.used, spent: row.spent };
  }
}
