import { LONGEST } from '../model/duration.js';
import { MAX } from '../model/input.js';
import type { Tally } from '../model/job.js';
import { moveUsage, mulDiv, type Rule } from './rule.js';

const lengthOf = ({ operation }: Tally): number => operation.policy.window?.lengthMs as number;
const rateOf = ({ operation }: Tally): number => Math.min(operation.limit, MAX);

function burstOf({ operation: { limit, policy } }: Tally): number {
  return limit === 0 || limit === Infinity ? limit : (policy.burst ?? limit);
}

/** The key expires when the rate of its last charge would have filled the bucket, which a slower plan does not put off. */
function timeToRefill(tally: Tally, tokens: number): number {
  const rate = rateOf(tally);
  const untilExpiry = tally.expiresAt - tally.now;
  if (rate === 0) return untilExpiry;
  const [whole, remainder] = mulDiv(tokens, lengthOf(tally), rate);
  return Math.min(tally.refilledAt - tally.now + whole + Math.ceil((remainder - tally.part) / rate), untilExpiry);
}

/** `limit` tokens come back in each window, evenly. The tally's value is the tokens that are out. */
export const tokenBucket: Rule = {
  refill(tally) {
    const lengthMs = lengthOf(tally);
    const [whole, remainder] = mulDiv(Math.max(0, tally.now - tally.refilledAt), rateOf(tally), lengthMs);
    const part = tally.part + remainder;
    tally.part = part % lengthMs;
    tally.refilledAt = Math.max(tally.refilledAt, tally.now);
    tokenBucket.move(tally, -whole - Math.floor(part / lengthMs));
  },
  room: (tally) => burstOf(tally) - tally.value,
  move(tally, cost) {
    const moved = moveUsage(tally, cost);
    if (tally.value === 0) tally.part = 0;
    return moved;
  },
  expiry: (tally) =>
    tally.refilledAt + Math.min(Math.ceil((tally.value * lengthOf(tally)) / Math.max(rateOf(tally), 1)), LONGEST),
  capacity: burstOf,
  used: ({ value }) => value,
  resetAfter: (tally) => (tally.value === 0 ? 0 : timeToRefill(tally, tally.value)),
  wait(tally) {
    const spare = burstOf(tally) - tally.operation.cost;
    return spare < 0 ? Infinity : timeToRefill(tally, tally.value - spare);
  },
};
