import type { Algorithm } from '../jobs/algorithm.js';
import { isClosed } from '../jobs/policy.js';
import type { Tally } from '../jobs/tally.js';
import { creditCapacity, creditRoom, nextRoomOf, untilUnclaimed } from './credit.js';
import { allowance, moveUsage, nothing, periodLength, storedValue, usageRoom } from './usage.js';

function untilNextPeriod(tally: Tally): number {
  const { operation, period, now } = tally;
  const { cost, limit, policy } = operation;
  if (period.phase === 'before') return cost > FIXED.room(tally) ? Infinity : period.end - now;
  return period.phase || cost > (policy.hasCredit ? nextRoomOf(tally) : limit) ? Infinity : period.end - now;
}

/** One count for each window of the clock or the calendar, or one for a campaign. */
export const FIXED: Algorithm = {
  name: 'fixed',
  chosenBy: { algorithm: 'fixed', align: 'clock' },
  keys: {
    kind: 'window',
    suffix: undefined,
    window: 'each',
    readsPrevious: false,
    hasEntries: false,
    endsAt: nothing,
  },

  calendars: true,
  burst: false,
  grants: true,
  leases: true,
  releases: true,
  marks: true,
  history: true,
  maxLimit: Infinity,
  isStock: false,
  isSlot: false,
  isPlainCount: true,
  weight: 1,

  refresh: nothing,
  room: (tally) => (tally.operation.policy.hasCredit ? creditRoom(tally) : usageRoom(tally)),
  book: undefined,
  move: moveUsage,
  charged: undefined,
  foresee: undefined,
  // Outside a campaign, its key is only read.
  expiry: ({ period }) => (isClosed(period) ? 0 : period.end),
  expiryIs: 'shared',

  capacity: (tally) => (tally.operation.policy.hasCredit ? creditCapacity(tally) : allowance(tally)),
  used: storedValue,
  resetAfterMs: ({ period, now }) => (period.end === Infinity ? null : period.end - now),
  waitMs: (tally) => (tally.claimed ? Math.min(untilUnclaimed(tally), untilNextPeriod(tally)) : untilNextPeriod(tally)),
  quotaWindowMs: (tally) => (isClosed(tally.period) ? undefined : periodLength(tally)),
  quotaUnit: undefined,
};
