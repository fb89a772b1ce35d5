import type { Algorithm } from '../jobs/algorithm.js';
import { allowance, moveUsage, storedValue, untilOldestEnds, usageRoom, windowLength } from './usage.js';

/** One count, for a window that starts with the key's first charge. */
export const FIRST_HIT: Algorithm = {
  name: 'first-hit',
  chosenBy: { algorithm: 'fixed', align: 'first-hit' },
  keys: {
    kind: 'first-hit',
    suffix: 'first',
    window: 'one',
    readsPrevious: false,
    hasEntries: false,
    endsAt: ({ startedAt = 0 }, lengthMs) => startedAt + lengthMs,
  },

  calendars: false,
  burst: false,
  grants: true,
  leases: true,
  releases: true,
  marks: true,
  history: false,
  maxLimit: Infinity,
  isStock: false,
  isSlot: false,
  isPlainCount: false,
  weight: 1,

  refresh(tally) {
    if ((untilOldestEnds(tally) ?? 0) > 0) return;
    tally.value = 0;
    tally.granted = 0;
    tally.startedAt = undefined;
    tally.clearsAt = undefined;
  },
  room: usageRoom,
  book(tally, cost, chargedAt) {
    // What was charged to an earlier window is no business of this one.
    if (chargedAt !== undefined) return chargedAt >= (tally.startedAt ?? Infinity) ? cost : 0;
    tally.opened = tally.startedAt === undefined;
    tally.startedAt ??= tally.now;
    return cost;
  },
  move: moveUsage,
  charged: undefined,
  foresee: undefined,
  expiry: (tally) => tally.now + (untilOldestEnds(tally) ?? 0),
  expiryIs: 'own',

  capacity: allowance,
  used: storedValue,
  resetAfterMs: untilOldestEnds,
  waitMs: (tally) => (tally.operation.cost > tally.operation.limit ? Infinity : (untilOldestEnds(tally) ?? 0)),
  quotaWindowMs: windowLength,
  quotaUnit: undefined,
};
