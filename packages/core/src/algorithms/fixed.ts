import type { Algorithm } from '../jobs/algorithm.js';
import { allowance, moveUsage, nothing, periodLength, storedValue, usageRoom } from './usage.js';

/** One count for each window of the clock or the calendar. */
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
  room: usageRoom,
  book: undefined,
  move: moveUsage,
  charged: undefined,
  foresee: undefined,
  expiry: ({ period }) => period.end,
  expiryIs: 'shared',

  capacity: allowance,
  used: storedValue,
  resetAfterMs: ({ period, now }) => period.end - now,
  waitMs: ({ operation, period, now }) => (operation.cost > operation.limit ? Infinity : period.end - now),
  quotaWindowMs: periodLength,
  quotaUnit: undefined,
};
