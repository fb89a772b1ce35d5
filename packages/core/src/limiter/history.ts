/** Reads what `retain` and `journal` have kept. */

import { invalid, TallygateError } from '../base/errors.js';
import { parseInstant } from '../input/calendar.js';
import { checkFields } from '../input/values.js';
import { parseZone } from '../input/zone.js';
import type { Operation } from '../jobs/operation.js';
import type { JournalLine } from '../jobs/outcome.js';
import type { Policy } from '../jobs/policy.js';
import { settledOf, type Tally } from '../jobs/tally.js';
import type { Stores } from './stores.js';

/** From `from` up to, but not including, `to`. Each is a `Date`, epoch milliseconds or ISO text, and may be left out. */
export interface TimeRange {
  from?: Date | number | string;
  to?: Date | number | string;
}

/** The settled usage of one window. */
export interface WindowUsage {
  start: Date;
  end: Date;
  used: number;
}

interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

const RANGE_FIELDS: ReadonlySet<string> = new Set<keyof TimeRange>(['from', 'to']);
const MAX_WINDOWS: number = 10_000;
const WINDOWS_PER_JOB: number = 32;

function parseRange(what: string, range: TimeRange, { window }: Policy): Span {
  checkFields(what, range, RANGE_FIELDS);
  const zone = parseZone(window?.timeZone);
  const [fromMs = 0, toMs = Infinity] = [parseInstant('from', range.from, zone), parseInstant('to', range.to, zone)];
  if (fromMs <= toMs) return { fromMs, toMs };
  throw invalid('from', range.from, 'is later than to: swap them');
}

/** An operation on each window that is still kept and overlaps the span, oldest first. */
async function windowsIn(stores: Stores, operation: Operation, { fromMs, toMs }: Span): Promise<Operation[]> {
  const { window, retainMs } = operation.policy;
  const { now } = (await stores.run({ verb: 'peek', operations: [operation] })).tallies[0] as Tally;
  if (!window) return [{ ...operation, chargedAt: now }];
  const windows: Operation[] = [];
  for (let at = Math.max(fromMs, now - retainMs); at <= now && fromMs < toMs; ) {
    const { start, end } = window.spanAt(at);
    if (start >= toMs) break;
    if (windows.push({ ...operation, chargedAt: start }) > MAX_WINDOWS) {
      throw new TallygateError(
        'INVALID_OPTION',
        `from and to span over ${MAX_WINDOWS} windows: ask for a shorter time`,
      );
    }
    at = end;
  }
  return windows;
}

export async function usage(stores: Stores, given: Operation, range: TimeRange = {}): Promise<WindowUsage[]> {
  const { algorithm, window, name } = given.policy;
  if (!algorithm.history || !window)
    throw invalid('usage of', name, 'needs windows of the clock or the calendar: use peek for its present figures');
  const windows = await windowsIn(stores, { ...given, cost: 0 }, parseRange('usage', range, given.policy));
  const found: WindowUsage[] = [];
  while (windows.length > 0) {
    const { tallies } = await stores.run({ verb: 'peek', operations: windows.splice(0, WINDOWS_PER_JOB) });
    for (const tally of tallies) {
      const used = algorithm.isStock ? settledOf(tally) : Math.max(0, settledOf(tally));
      found.push({ start: new Date(tally.period.start), end: new Date(tally.period.end), used });
    }
  }
  return found;
}

/** Each line says what the figure came to, so a change with no line, or none any more, shows as a gap. */
async function* linesOf(stores: Stores, operation: Operation, { fromMs, toMs }: Span): AsyncGenerator<JournalLine> {
  const { window, retainMs } = operation.policy;
  const madeAt = operation.chargedAt as number;
  const start = window ? madeAt : Math.max(0, madeAt - retainMs);
  const keptFrom = Math.max(fromMs, start);
  // What was there before the span is no part of it.
  let total = fromMs <= (window ? start : 0) ? 0 : undefined;
  let atMs = keptFrom;
  // A window that was charged in another zone has lines beyond its edges in this one.
  const range = {
    fromMs: window && fromMs <= start ? 0 : keptFrom,
    toMs: window && toMs >= window.spanAt(start).end ? Infinity : toMs,
  };
  for (let after: string | undefined, more = true; more; ) {
    const { page, tallies } = await stores.run({
      verb: 'journal',
      operations: [operation],
      ...range,
      after,
    });
    for (const { id, atMs: lineAtMs, total: figure, ...line } of page?.lines ?? []) {
      const gap = total === undefined ? 0 : figure - line.amount - total;
      if (gap !== 0) yield { at: new Date(atMs), verb: 'carried', amount: gap };
      yield { at: new Date(lineAtMs), ...line };
      [after, atMs, total] = [id, lineAtMs, figure];
    }
    more = page?.more === true;
    const tally = tallies[0] as Tally;
    const reachesEnd = !more && toMs > Math.min(tally.now, tally.period.end - 1);
    const gap = reachesEnd && total !== undefined ? settledOf(tally) - total : 0;
    if (gap !== 0) yield { at: new Date(atMs), verb: 'carried', amount: gap };
  }
}

export async function* journal(
  stores: Stores,
  parse: () => Operation,
  range: TimeRange = {},
): AsyncGenerator<JournalLine> {
  const given = parse();
  if (!given.policy.journal)
    throw invalid('the journal of', given.policy.name, 'is not kept: give it journal: true and retain');
  const span = parseRange('journal', range, given.policy);
  for (const operation of await windowsIn(stores, { ...given, cost: 0 }, span)) yield* linesOf(stores, operation, span);
}
