/** The figures of a fixed window with rollover, packs or overage. Twin of lua/rules/credit.lua. */
import { MAX } from '../input/values.js';
import type { Split } from '../jobs/decision.js';
import { algorithmOf, settledOf, type Tally } from '../jobs/tally.js';
import { allowance } from './usage.js';

/** A definition without credit may have changed the value, so the allowance has paid for whatever the others have not. */
export function splitSettled(
  settled: number,
  paid: Pick<Tally, 'fromRollover' | 'fromCredits' | 'fromOverage'>,
): Split {
  const rollover = Math.min(paid.fromRollover ?? 0, settled);
  const credits = Math.min(paid.fromCredits ?? 0, settled - rollover);
  const overage = Math.min(paid.fromOverage ?? 0, settled - rollover - credits);
  return splitOf(settled, { rollover, credits, overage });
}

export function spentOf(tally: Tally): Split {
  return splitSettled(Math.max(0, settledOf(tally)), tally);
}

export function leftOf(tally: Tally): Split {
  const spent = spentOf(tally);
  return {
    rollover: (tally.rolledOver ?? 0) - spent.rollover,
    allowance: Math.max(0, allowance(tally) - spent.allowance),
    credits: tally.inPacks ?? 0,
    overage: Math.max(0, (tally.operation.policy.overage ?? 0) - spent.overage),
  };
}

function capped(amount: number): number {
  return amount === Infinity ? amount : Math.min(amount, MAX);
}

export function creditRoom(tally: Tally): number {
  const { rollover, allowance: own, credits, overage } = leftOf(tally);
  return capped(rollover + own + credits - (tally.claimed ?? 0) + overage) - (tally.held ?? 0);
}

export function creditCapacity(tally: Tally): number {
  const { rolledOver = 0, fromCredits = 0, inPacks = 0, operation } = tally;
  return capped(rolledOver + allowance(tally) + fromCredits + inPacks + (operation.policy.overage ?? 0));
}

/** What the percentages of `notifyAt` are of. */
export function markBaseOf(tally: Tally): number {
  return tally.operation.policy.hasCredit
    ? allowance(tally) + (tally.rolledOver ?? 0)
    : algorithmOf(tally).capacity(tally);
}

/** The room that the next period starts with, if nothing more is charged and no pack expires. */
export function nextRoomOf(tally: Tally): number {
  const { limit, policy } = tally.operation;
  const { allowance: unused, credits } = leftOf(tally);
  const rolls = tally.period.end > (policy.window?.anchor ?? Infinity);
  return (rolls ? Math.min(policy.rollover ?? 0, unused) : 0) + limit + credits + (policy.overage ?? 0);
}

/** The time until the holds of other periods have let go of the packs, if the cost then fits. */
export function untilUnclaimed(tally: Tally): number {
  const { fitsAt, now, operation } = tally;
  return fitsAt !== undefined && operation.cost <= creditRoom({ ...tally, claimed: 0 }) ? fitsAt - now : Infinity;
}

/** The allowance has paid for the rest of `amount`. */
export function splitOf(amount: number, paid: Partial<Split> = {}): Split {
  const { rollover = 0, credits = 0, overage = 0 } = paid;
  return { rollover, allowance: amount - rollover - credits - overage, credits, overage };
}
