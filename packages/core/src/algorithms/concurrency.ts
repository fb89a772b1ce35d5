import type { Algorithm } from '../jobs/algorithm.js';
import { allowance, moveUsage, nothing, storedValue, usageRoom } from './usage.js';

/** A count with no window. Every charge is a hold, so only holds keep it stored and only their lapse is worth a wait. */
export const CONCURRENCY: Algorithm = {
  name: 'concurrency',
  chosenBy: { algorithm: 'concurrency', align: 'clock' },
  keys: {
    kind: 'concurrency',
    suffix: 'slots',
    window: 'none',
    readsPrevious: false,
    hasEntries: false,
    endsAt: ({ heldUntil }) => heldUntil,
  },

  calendars: false,
  burst: false,
  grants: false,
  leases: false,
  releases: false,
  marks: false,
  history: false,
  maxLimit: Infinity,
  isStock: false,
  isSlot: true,
  isPlainCount: false,
  weight: 1,

  refresh: nothing,
  room: usageRoom,
  book: undefined,
  move: moveUsage,
  charged: undefined,
  foresee: undefined,
  expiry: ({ now }) => now,
  expiryIs: 'own',

  capacity: allowance,
  used: storedValue,
  resetAfterMs: () => null,
  waitMs: () => Infinity,
  quotaWindowMs: nothing,
  quotaUnit: 'concurrent-requests',
};
