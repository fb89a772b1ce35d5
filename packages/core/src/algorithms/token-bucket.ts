import { LONGEST } from '../input/duration.js';
import { MAX } from '../input/values.js';
import type { Algorithm } from '../jobs/algorithm.js';
import type { Tally } from '../jobs/tally.js';
import { moveUsage, mulDiv, storedValue, windowLength } from './usage.js';

const rateOf = ({ operation }: Tally): number => Math.min(operation.limit, MAX);

function burstOf({ operation: { limit, policy } }: Tally): number {
  return limit === 0 || limit === Infinity ? limit : (policy.burst ?? limit);
}

function moveTokens(tally: Tally, cost: number): number {
  const moved = moveUsage(tally, cost);
  if (tally.value === 0) tally.part = 0;
  return moved;
}

function timeToRefill(tally: Tally, tokens: number): number {
  const { now, refilledAt = now } = tally;
  const rate = rateOf(tally);
  const [whole, remainder] = mulDiv(tokens, windowLength(tally), rate);
  return refilledAt - now + Math.min(whole + Math.ceil((remainder - tally.part) / rate), LONGEST);
}

/** `limit` tokens come back in each window, evenly. The tally's value is the tokens that are out. */
export const TOKEN_BUCKET: Algorithm = {
  name: 'token-bucket',
  chosenBy: { algorithm: 'token-bucket', align: 'clock' },
  keys: {
    kind: 'token-bucket',
    suffix: 'tokens',
    window: 'one',
    readsPrevious: false,
    hasEntries: false,
    endsAt: ({ expiresAt }) => expiresAt,
  },

  calendars: false,
  burst: true,
  grants: false,
  leases: false,
  releases: true,
  marks: false,
  history: false,
  maxLimit: Infinity,
  isStock: false,
  isSlot: false,
  isPlainCount: false,
  weight: 1,

  refresh(tally) {
    const { now, refilledAt = now } = tally;
    const lengthMs = windowLength(tally);
    const [whole, remainder] = mulDiv(Math.max(0, now - refilledAt), rateOf(tally), lengthMs);
    const part = tally.part + remainder;
    tally.part = part % lengthMs;
    tally.refilledAt = Math.max(refilledAt, now);
    moveTokens(tally, -whole - Math.floor(part / lengthMs));
  },
  room: (tally) => burstOf(tally) - tally.value,
  book: undefined,
  move: moveTokens,
  charged: undefined,
  foresee: undefined,
  expiry(tally) {
    const untilFullMs = Math.ceil((tally.value * windowLength(tally)) / Math.max(rateOf(tally), 1));
    return (tally.refilledAt ?? tally.now) + Math.min(untilFullMs, LONGEST);
  },
  expiryIs: 'stored',

  capacity: burstOf,
  used: storedValue,
  resetAfterMs: (tally) => (tally.value === 0 ? 0 : rateOf(tally) === 0 ? null : timeToRefill(tally, tally.value)),
  waitMs(tally) {
    const spare = burstOf(tally) - tally.operation.cost;
    return spare < 0 ? Infinity : timeToRefill(tally, tally.value - spare);
  },
  quotaWindowMs: (tally) => windowLength(tally) * (burstOf(tally) / tally.operation.limit || 1),
  quotaUnit: undefined,
};
