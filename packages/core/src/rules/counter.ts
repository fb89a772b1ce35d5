import { MAX } from '../model/input.js';
import type { Tally } from '../model/job.js';
import type { Rule } from './rule.js';

/** Only the bound ahead counts, so a value stranded past a moved bound can still come back. */
function roomFor({ operation, value }: Tally, cost: number): number {
  return cost < 0 ? Math.min(operation.limit, MAX) - value : value - Math.max(operation.lower, -MAX);
}

function resetAfter({ period, expiresAt, now }: Tally): number | null {
  const at = Math.min(period.end, expiresAt);
  return at === Infinity ? null : at - now;
}

/** A value between two bounds. A cost is taken from it, so a negative cost adds. */
export const counter: Rule = {
  room: (tally) => roomFor(tally, tally.operation.cost),
  move(tally, cost) {
    const moved = Math.sign(cost) * Math.max(0, Math.min(Math.abs(cost), roomFor(tally, cost))) + 0;
    tally.value -= moved;
    return moved;
  },
  expiry({ operation: { policy }, period, found, expiresAt, now }) {
    if (policy.window) return period.end;
    return !found && policy.ttlMs > 0 ? now + policy.ttlMs : expiresAt;
  },
  capacity: ({ operation }) => operation.limit - operation.lower,
  used: ({ operation, value }) => (operation.limit === Infinity ? 0 : Math.max(0, operation.limit - value)),
  resetAfter,
  wait(tally) {
    const { cost, lower, policy } = tally.operation;
    const fitsAfresh = !policy.mustExist && -cost >= lower;
    return (fitsAfresh ? resetAfter(tally) : null) ?? Infinity;
  },
};
