import type { Algorithm } from '../jobs/algorithm.js';
import type { Tally } from '../jobs/tally.js';
import { allowance, moveUsage, mulDiv, nothing, usageRoom, windowLength } from './usage.js';

/** With room for this many calls, the estimate is too high by less than 4% of the limit. */
const MANY: number = 50;

export function hasRoomForFew(limit: number, cost: number): boolean {
  return cost <= limit && limit < MANY * cost;
}

/** The part of the previous window that still overlaps the last window-length of time, rounded up. */
function carried({ previous, period, now }: Tally): number {
  if (previous === 0) return 0;
  const [whole, remainder] = mulDiv(previous, Math.max(0, period.end - now), period.end - period.start);
  return remainder > 0 ? whole + 1 : whole;
}

function estimatedRoom(tally: Tally): number {
  return usageRoom(tally) - carried(tally);
}

/** Known only if the estimate would refuse an equal charge at the limit's pace. */
function lastChargedAt({ value, refilledAt, previousRefilledAt }: Tally): number | undefined {
  return value === 0 ? (previousRefilledAt ?? refilledAt) : refilledAt;
}

/** When the cost's share of a window has passed since `last`. Never for a cost that the estimate serves well enough. */
function pacedAt(tally: Tally, last: number | undefined): number {
  const { cost, limit } = tally.operation;
  if (last === undefined || !hasRoomForFew(limit, cost)) return Infinity;
  return last + Math.ceil(windowLength(tally) / Math.floor(limit / cost));
}

function room(tally: Tally): number {
  const { cost, chargedAt } = tally.operation;
  const estimate = estimatedRoom(tally);
  const isInDoubt = estimate >= 0 && estimate < cost && usageRoom(tally) >= cost && chargedAt === undefined;
  return isInDoubt && pacedAt(tally, lastChargedAt(tally)) <= tally.now ? cost : estimate;
}

/** How long before a window's end the usage carried into it has faded to `spare`. */
function fadedBy(usage: number, spare: number, lengthMs: number): number {
  return usage <= spare ? lengthMs : mulDiv(spare, lengthMs, usage)[0];
}

/**
 * When the window's own count has room for the cost, and the estimate for `wanted`. In this window that is no sooner
 * than `from`, and in the next than `nextFrom`.
 */
function roomAt(tally: Tally, wanted: number, from: number, nextFrom: number): number {
  const { operation, period, previous, value } = tally;
  const lengthMs = windowLength(tally);
  if (usageRoom(tally) >= operation.cost) {
    const at = Math.max(from, period.end - fadedBy(previous, usageRoom(tally) - wanted, lengthMs));
    if (at < period.end) return at;
  }
  if (operation.cost > operation.limit) return Infinity;
  return Math.max(nextFrom, period.end + lengthMs - fadedBy(value, operation.limit - wanted, lengthMs));
}

/**
 * This window's count, plus the previous one's weighted by its overlap. That estimate can be one call too high, so a
 * call that keeps to the limit's pace is let off its cost: see lua/rules/sliding.lua.
 */
export const SLIDING: Algorithm = {
  name: 'sliding',
  chosenBy: { algorithm: 'sliding', align: 'clock' },
  keys: {
    kind: 'window',
    suffix: undefined,
    window: 'each',
    readsPrevious: true,
    hasEntries: false,
    endsAt: nothing,
  },

  calendars: false,
  burst: false,
  grants: true,
  leases: false,
  releases: true,
  marks: false,
  history: false,
  maxLimit: Infinity,
  isStock: false,
  isSlot: false,
  isPlainCount: false,
  weight: 1,

  refresh: nothing,
  room,
  book: undefined,
  move: moveUsage,
  charged(tally) {
    const nextAt = pacedAt(tally, tally.now);
    const isNoted = nextAt < Infinity && nextAt < roomAt(tally, tally.operation.cost, -Infinity, -Infinity);
    tally.refilledAt = isNoted ? tally.now : undefined;
  },
  foresee: undefined,
  expiry: ({ period }) => 2 * period.end - period.start,
  expiryIs: 'shared',

  capacity: allowance,
  used(tally) {
    const weight = carried(tally);
    if (lastChargedAt(tally) === undefined) return tally.value + weight;
    // What a call is let off does not count.
    return tally.value + Math.max(0, Math.min(weight, usageRoom(tally) - Math.max(0, room(tally))));
  },
  resetAfterMs: ({ period, now }) => period.end - now,
  waitMs(tally) {
    const { operation, now, refilledAt } = tally;
    const byEstimate = roomAt(tally, operation.cost, -Infinity, -Infinity);
    const byPace = roomAt(tally, 0, pacedAt(tally, lastChargedAt(tally)), pacedAt(tally, refilledAt));
    return Math.min(byEstimate, byPace) - now;
  },
  quotaWindowMs: windowLength,
  quotaUnit: undefined,
};
