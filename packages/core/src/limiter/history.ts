/** Reads what `retain` and `journal` have kept. */

import { spentOf, splitOf } from '../algorithms/credit.js';
import { invalid } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import { CREDIT_FIELDS } from '../definitions/credit.js';
import { parseInstant } from '../input/calendar.js';
import { checkFields } from '../input/values.js';
import { parseZone } from '../input/zone.js';
import type { Split } from '../jobs/decision.js';
import type { Operation } from '../jobs/operation.js';
import type { JournalLine } from '../jobs/outcome.js';
import type { Policy } from '../jobs/policy.js';
import { settledOf, type Tally } from '../jobs/tally.js';
import { periodsIn, type Times } from './periods.js';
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
  /** On a limit with credit: what each source paid of `used`. */
  spent?: Split;
}

const RANGE_FIELDS: ReadonlySet<string> = new Set<keyof TimeRange>(['from', 'to']);
const WINDOWS_PER_JOB: number = 32;

function parseRange(what: string, range: TimeRange, { window }: Policy): Times {
  checkFields(what, range, RANGE_FIELDS);
  const zone = parseZone(window?.timeZone);
  const [fromMs = 0, toMs = Infinity] = [parseInstant('from', range.from, zone), parseInstant('to', range.to, zone)];
  if (fromMs <= toMs) return { fromMs, toMs };
  throw invalid('from', range.from, 'is later than to: swap them');
}

export async function usage(stores: Stores, given: Operation, range: TimeRange = {}): Promise<WindowUsage[]> {
  const { algorithm, window, name, hasCredit } = given.policy;
  if (!algorithm.history || !window)
    throw invalid('usage of', name, 'needs windows of the clock or the calendar: use peek for its present figures');
  const windows = await periodsIn(stores, { ...given, cost: 0 }, parseRange('usage', range, given.policy));
  const found: WindowUsage[] = [];
  while (windows.length > 0) {
    const asked = windows.splice(0, WINDOWS_PER_JOB);
    const { tallies } = await stores.run({ verb: 'peek', operations: asked.map(({ operation }) => operation) });
    for (const [index, tally] of tallies.entries()) {
      if (asked[index]?.isDoubtful && !tally.found) continue;
      const used = algorithm.isStock ? settledOf(tally) : Math.max(0, settledOf(tally));
      const { start, end } = tally.period;
      found.push({ start: new Date(start), end: new Date(end), used, ...(hasCredit && { spent: spentOf(tally) }) });
    }
  }
  return found;
}

/** Each line says what the figure came to, so a change with no line, or none any more, shows as a gap. */
async function* linesOf(stores: Stores, operation: Operation, { fromMs, toMs }: Times): AsyncGenerator<JournalLine> {
  const { window, retainMs, hasCredit } = operation.policy;
  const madeAt = operation.chargedAt as number;
  const start = window ? madeAt : Math.max(0, madeAt - retainMs);
  const keptFrom = Math.max(fromMs, start);
  // What was there before the span is no part of it.
  const isWhole = fromMs <= (window ? start : 0);
  let total = isWhole ? 0 : undefined;
  let atMs = keptFrom;
  // A window that was charged in another zone has lines beyond its edges in this one.
  const range = {
    fromMs: window && fromMs <= start ? 0 : keptFrom,
    toMs: window && toMs >= window.spanAt(start).end ? Infinity : toMs,
  };
  const lined = splitOf(0);
  const withSplit = (line: JournalLine, paid?: Partial<Split>): JournalLine =>
    hasCredit ? { ...line, spent: splitOf(line.amount, paid) } : line;
  for (let after: string | undefined, more = true; more; ) {
    const { page, tallies } = await stores.run({ verb: 'journal', operations: [operation], ...range, after });
    for (const { id, atMs: lineAtMs, total: figure, spent, ...line } of page?.lines ?? []) {
      const gap = total === undefined ? 0 : figure - line.amount - total;
      if (gap !== 0) yield withSplit({ at: new Date(atMs), verb: 'carried', amount: gap });
      yield withSplit({ at: new Date(lineAtMs), ...line }, spent);
      for (const source of CREDIT_FIELDS) lined[source] += spent?.[source] ?? 0;
      [after, atMs, total] = [id, lineAtMs, figure];
    }
    more = page?.more === true;
    const tally = tallies[0] as Tally;
    if (more || total === undefined || toMs <= Math.min(tally.now, tally.period.end - 1)) continue;
    // A gap counts as the allowance's, so the last line makes up for what the other sources paid of any.
    const all = hasCredit && isWhole ? spentOf(tally) : lined;
    const unlined = Object.fromEntries(CREDIT_FIELDS.map((source) => [source, all[source] - lined[source]]));
    const gap = settledOf(tally) - total;
    if (gap !== 0 || Object.values(unlined).some(Boolean))
      yield withSplit({ at: new Date(atMs), verb: 'carried', amount: gap }, unlined);
  }
}

export async function* journal(
  stores: Stores,
  resolve: () => Eventually<Operation>,
  range: TimeRange = {},
): AsyncGenerator<JournalLine> {
  const given = await resolve();
  if (!given.policy.journal)
    throw invalid('the journal of', given.policy.name, 'is not kept: give it journal: true and retain');
  const times = parseRange('journal', range, given.policy);
  const periods = (await periodsIn(stores, { ...given, cost: 0 }, times)).map(({ operation }) => operation);
  // The periods of two anchors overlap, and a statement for one must not have the lines of the other.
  const exact = periods.filter(({ policy, chargedAt = 0 }) => {
    const { start, end } = policy.periodAt(chargedAt);
    return start === times.fromMs && end === times.toMs;
  });
  for (const operation of exact.length > 0 ? exact : periods) yield* linesOf(stores, operation, times);
}
