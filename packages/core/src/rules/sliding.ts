import type { Tally } from '../model/job.js';
import { fixed } from './fixed.js';
import { allowance, mulDiv, type Rule } from './rule.js';

/** The part of the previous window that still overlaps the last window-length of time, rounded up. */
function carried({ previous, period, now }: Tally): number {
  const [whole, remainder] = mulDiv(previous, Math.max(0, period.end - now), period.end - period.start);
  return remainder > 0 ? whole + 1 : whole;
}

/** How long before a window's end the usage carried into it has faded to `spare`. */
function fadedBy(usage: number, spare: number, lengthMs: number): number {
  return usage <= spare ? lengthMs : mulDiv(spare, lengthMs, usage)[0];
}

/** This window's count, plus the previous one's weighted by its overlap. */
export const sliding: Rule = {
  ...fixed,
  room: (tally) => allowance(tally) - tally.value - carried(tally),
  expiry: ({ period }) => 2 * period.end - period.start,
  used: (tally) => tally.value + carried(tally),
  wait(tally) {
    const { operation, period, now, value } = tally;
    const lengthMs = period.end - period.start;
    const spare = allowance(tally) - value - operation.cost;
    const early = spare < 0 ? 0 : fadedBy(tally.previous, spare, lengthMs);
    if (early > 0) return period.end - early - now;
    if (operation.cost > operation.limit) return Infinity;
    return period.end + lengthMs - fadedBy(value, operation.limit - operation.cost, lengthMs) - now;
  },
};
