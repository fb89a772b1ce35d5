/** Turns tallies into what a decision reports. */
import type { LimitStatus, Reason } from '../jobs/decision.js';
import { succeed } from '../jobs/operation.js';
import { isClosed } from '../jobs/policy.js';
import { algorithmOf, emptyTally, fits, isMissing, paceRoomOf, refuses, roomOf, type Tally } from '../jobs/tally.js';
import { leftOf, spentOf } from './credit.js';

function resetAfterMsOf(tally: Tally): number | null {
  const own = algorithmOf(tally).resetAfterMs(tally);
  return tally.clearsAt === undefined ? own : Math.min(own ?? Infinity, tally.clearsAt - tally.now);
}

/** The part of `used` that is still an estimate. */
function heldOf(tally: Tally, used: number): number {
  const { held = 0, previousHeld = 0, value, previous } = tally;
  const algorithm = algorithmOf(tally);
  if (algorithm.isStock) return held;
  const settled = { ...tally, value: Math.max(0, value - held), previous: Math.max(0, previous - previousHeld) };
  return Math.max(0, used - algorithm.used(settled));
}

export function statusOf(tally: Tally): LimitStatus {
  const { name, algorithm, shadow, holdMs, plan, hasCredit } = tally.operation.policy;
  const status: LimitStatus = {
    name,
    allowed: tally.verdict === 'fits',
    limit: tally.operation.bannedUntil === undefined ? algorithm.capacity(tally) : 0,
    used: algorithm.used(tally),
    remaining: tally.blockedUntil > tally.now ? 0 : Math.max(0, roomOf(tally)),
    resetAfterMs: resetAfterMsOf(tally),
  };
  if (holdMs > 0 && !algorithm.isSlot) status.held = heldOf(tally, status.used);
  if (shadow) status.shadow = true;
  if (plan !== undefined) status.plan = plan;
  if (hasCredit) Object.assign(status, { spent: spentOf(tally), left: leftOf(tally) });
  return status;
}

/** A key with no usage, as a new period or the end of a lock-out leaves it. */
function fitsAfresh({ operation, period, now }: Tally, granted: number): boolean {
  const fresh = { ...emptyTally(operation, period, now), granted };
  operation.policy.algorithm.refresh(fresh);
  return fits(fresh);
}

/** The store says when enough will have aged, under the limit that it was asked about. */
function waitForPace(tally: Tally): number {
  const { operation, fitsAt, now } = tally;
  if (operation.cost <= paceRoomOf(tally)) return 0;
  return fitsAt === undefined ? operation.policy.lengthMs : fitsAt - now;
}

function waitForRoom(tally: Tally): number {
  if (fits(tally)) return 0;
  if (tally.paced !== undefined) return Math.max(waitForPace(tally), waitForRoom({ ...tally, paced: undefined }));
  const { clearsAt, granted, now } = tally;
  const waitMs = algorithmOf(tally).waitMs(tally);
  return clearsAt !== undefined && fitsAfresh(tally, granted) ? Math.min(waitMs, clearsAt - now) : waitMs;
}

/** The time until the cost fits and no block is in force, counting the holds that lapse before then. */
function waitOf(tally: Tally): number {
  let wait = waitForRoom(tally);
  if (tally.lapses) {
    const future = { ...tally };
    for (const { at, amount, previous } of tally.lapses.toSorted((a, b) => a.at - b.at)) {
      if (previous) future.previous = Math.max(0, future.previous - amount);
      else algorithmOf(tally).move(future, -amount);
      if (!previous && future.operation.policy.hasCredit) future.held = (future.held ?? 0) - amount;
      wait = Math.min(wait, Math.max(at - tally.now, waitForRoom(future)));
    }
  }
  return Math.max(wait, tally.blockedUntil - tally.now);
}

/** A grant and a counter's value end with their period, so a wait that reaches past it must do without them. */
function outlast(tally: Tally, wait: number): number {
  const { algorithm } = tally.operation.policy;
  if ((tally.granted === 0 && !algorithm.isStock) || tally.period.phase) return wait;
  if (wait < (algorithm.resetAfterMs(tally) ?? Infinity)) return wait;
  if (tally.granted > 0) return Math.max(wait, waitOf({ ...tally, granted: 0 }));
  return fitsAfresh(tally, 0) ? wait : Infinity;
}

/** How the key stands under the terms that follow its override. */
function laterOf(tally: Tally): Tally {
  if (tally.later) return tally.later;
  const later = { ...tally, operation: succeed(tally.operation) };
  return { ...later, verdict: fits(later) && later.blockedUntil <= later.now ? 'fits' : 'short' };
}

/** The shortest wait, of at least `least`, after which the cost fits under the terms that are then in force. */
function waitFrom(tally: Tally, least: number): number {
  const { now, operation, verdict } = tally;
  const wait = outlast(tally, verdict === 'fits' ? least : Math.max(least, waitOf(tally)));
  if (!operation.successor || now + wait < operation.successor.at) return wait;
  const later = laterOf(tally);
  const lagMs = later.now - now;
  return lagMs + waitFrom(later, Math.max(least, operation.successor.at - now) - lagMs);
}

/** One limit's wait may reach past the end of another's grant or override, so they are asked until all agree. */
function waitForAll(tallies: readonly Tally[], least: number): number {
  let wait = least;
  for (const tally of tallies) if (!tally.operation.policy.shadow) wait = waitFrom(tally, wait);
  return wait > least && tallies.length > 1 ? waitForAll(tallies, wait) : wait;
}

/** A wait that reaches past the end of a campaign cannot help. */
function withinCampaigns(tallies: readonly Tally[], wait: number): number {
  const hasEnded = ({ operation: { policy }, now }: Tally): boolean =>
    !policy.shadow && now + wait >= (policy.window?.campaign?.until ?? Infinity);
  return tallies.some(hasEnded) ? Infinity : wait;
}

/** Whether the cost is more than the limit allows, now and once any override has ended. */
export function exceedsLimit(tally: Tally): boolean {
  const { cost, successor } = tally.operation;
  return cost > algorithmOf(tally).capacity(tally) && (!successor || exceedsLimit(laterOf(tally)));
}

function reasonOf(tally: Tally): Reason {
  if (isMissing(tally)) return 'missing';
  if (tally.operation.bannedUntil !== undefined) return 'blocked';
  if (isClosed(tally.period)) return 'not-open';
  if (exceedsLimit(tally)) return 'cost-exceeds-limit';
  return tally.verdict === 'blocked' ? 'blocked' : 'exhausted';
}

const GRAVEST_FIRST: readonly Reason[] = ['missing', 'not-open', 'cost-exceeds-limit', 'blocked', 'exhausted'];

/** The gravest reason and the longest wait among the tallies that refuse. */
export function refusalOf(tallies: readonly Tally[]): { reason: Reason; retryAfterMs: number | null } {
  let gravest = GRAVEST_FIRST.length - 1;
  for (const tally of tallies) if (refuses(tally)) gravest = Math.min(gravest, GRAVEST_FIRST.indexOf(reasonOf(tally)));
  const wait = withinCampaigns(tallies, waitForAll(tallies, 0));
  return { reason: GRAVEST_FIRST[gravest] as Reason, retryAfterMs: wait === Infinity ? null : wait };
}
