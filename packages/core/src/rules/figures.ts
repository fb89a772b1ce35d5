/** Turns tallies into what a decision reports. */
import type { LimitStatus, Reason } from '../model/decision.js';
import { emptyTally, type Tally } from '../model/job.js';
import { fits, isMissing, ruleOf } from './index.js';

export function statusOf(tally: Tally): LimitStatus {
  const rule = ruleOf(tally);
  const { policy } = tally.operation;
  const status: LimitStatus = {
    name: policy.name,
    allowed: tally.verdict === 'fits',
    limit: rule.capacity(tally),
    used: rule.used(tally),
    remaining: tally.blockedUntil > tally.now ? 0 : Math.max(0, rule.room(tally)),
    resetAfterMs: rule.resetAfter(tally),
  };
  if (policy.shadow) status.shadow = true;
  return status;
}

function waitForRoom(tally: Tally): number {
  return fits(tally) ? 0 : ruleOf(tally).wait(tally);
}

/** The time until the cost fits and no block is in force, counting the holds that lapse before then. */
function waitOf(tally: Tally): number {
  let wait = waitForRoom(tally);
  if (tally.lapses) {
    const future = { ...tally };
    for (const { at, amount, previous } of tally.lapses.toSorted((a, b) => a.at - b.at)) {
      if (previous) future.previous = Math.max(0, future.previous - amount);
      else ruleOf(tally).move(future, -amount);
      wait = Math.min(wait, Math.max(at - tally.now, waitForRoom(future)));
    }
  }
  return Math.max(wait, tally.blockedUntil - tally.now);
}

/** A grant and a counter's value end with their period, so a wait that reaches past it must do without them. */
function outlast(tallies: readonly Tally[], wait: number): number {
  let longest = wait;
  for (const tally of tallies) {
    const { operation, period, expiresAt, granted, now } = tally;
    if (operation.policy.shadow || now + wait < Math.min(period.end, expiresAt)) continue;
    if (granted > 0) longest = Math.max(longest, waitOf({ ...tally, granted: 0 }));
    else if (operation.policy.kind === 'counter' && !fits(emptyTally(operation, period, now))) longest = Infinity;
  }
  return longest > wait ? outlast(tallies, longest) : wait;
}

function reasonOf(tally: Tally): Reason {
  if (isMissing(tally)) return 'missing';
  if (tally.operation.cost > ruleOf(tally).capacity(tally)) return 'cost-exceeds-limit';
  return tally.verdict === 'blocked' ? 'blocked' : 'exhausted';
}

const GRAVEST_FIRST: readonly Reason[] = ['missing', 'cost-exceeds-limit', 'blocked', 'exhausted'];

export function refuses({ verdict, operation }: Tally): boolean {
  return verdict !== 'fits' && !operation.policy.shadow;
}

/** The gravest reason and the longest wait among the tallies that refuse. */
export function refusalOf(tallies: readonly Tally[]): { reason: Reason; retryAfterMs: number | null } {
  let gravest = GRAVEST_FIRST.length - 1;
  let wait = 0;
  for (const tally of tallies) {
    if (!refuses(tally)) continue;
    gravest = Math.min(gravest, GRAVEST_FIRST.indexOf(reasonOf(tally)));
    wait = Math.max(wait, waitOf(tally));
  }
  wait = outlast(tallies, wait);
  return { reason: GRAVEST_FIRST[gravest] as Reason, retryAfterMs: wait === Infinity ? null : wait };
}
