import { otherShards } from '../base/errors.js';
import { MAX } from '../input/values.js';
import type { Algorithm } from '../jobs/algorithm.js';
import type { Tally } from '../jobs/tally.js';
import { nothing, periodLength } from './usage.js';

function aboveLower({ operation, value }: Tally): number {
  return value - Math.max(operation.lower, -MAX);
}

function resetAfterMs({ period, ttlEndsAt = Infinity, now }: Tally): number | null {
  const at = Math.min(period.end, ttlEndsAt);
  return at === Infinity ? null : at - now;
}

/** A value between two bounds. A cost is taken from it, so a negative cost adds. */
export const COUNTER: Algorithm = {
  name: 'counter',
  chosenBy: undefined,
  keys: {
    kind: 'counter',
    suffix: undefined,
    window: 'optional',
    readsPrevious: false,
    hasEntries: false,
    endsAt: nothing,
  },

  calendars: true,
  burst: false,
  grants: false,
  leases: false,
  releases: false,
  marks: false,
  history: true,
  maxLimit: Infinity,
  isStock: true,
  isSlot: false,
  isPlainCount: false,
  weight: 1,

  refresh({ part, operation }) {
    if (part > 0) throw otherShards(operation.policy.name, part, 1);
  },
  // Only the bound ahead counts, so a value stranded past a moved bound can still come back.
  room(tally) {
    const { operation, value, held = 0, incoming = 0 } = tally;
    // An addition leaves room for what is held or on its way, so that it still fits when it comes.
    return operation.cost < 0 ? Math.min(operation.limit, MAX) - value - held - incoming : aboveLower(tally);
  },
  book: undefined,
  // Takes as far as `lower`. `upper` is for `room` alone, so that what was taken comes back whole.
  move(tally, cost) {
    const room = cost < 0 ? MAX - tally.value : aboveLower(tally);
    const moved = Math.sign(cost) * Math.max(0, Math.min(Math.abs(cost), room)) + 0;
    tally.value -= moved;
    return moved;
  },
  charged: undefined,
  foresee: undefined,
  expiry: ({ operation, period }) => operation.policy.window && period.end,
  expiryIs: 'shared',

  capacity: ({ operation }) => operation.limit - operation.lower,
  used: ({ operation, value }) => (operation.limit === Infinity ? 0 : Math.max(0, operation.limit - value)),
  resetAfterMs,
  waitMs(tally) {
    const { cost, lower, policy } = tally.operation;
    const fitsAfresh = !policy.mustExist && -cost >= lower;
    return (fitsAfresh ? resetAfterMs(tally) : null) ?? Infinity;
  },
  quotaWindowMs: (tally) => tally.operation.policy.window && periodLength(tally),
  quotaUnit: undefined,
};

/** What a sharded counter keeps in the place of its plain value: a 0 whose `part` is the number of shards, its `limit`. */
export const SHARD_COUNT: Algorithm = {
  ...COUNTER,
  name: 'shard-count',
  refresh(tally) {
    if (!tally.found) tally.part = tally.operation.limit;
  },
};
