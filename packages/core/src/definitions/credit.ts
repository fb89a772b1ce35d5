import { invalid } from '../base/errors.js';
import { type Amount, bound, flag, isAbsent, MAX, wholeNumber } from '../input/values.js';
import { isCalendar, type Window } from '../input/window.js';
import type { Algorithm } from '../jobs/algorithm.js';
import type { PolicyFields } from '../jobs/policy.js';

/** What a fixed window may spend beside its `limit`. A cost draws on rollover, the limit, credits and overage, in that order. */
export interface CreditOptions {
  /** Up to this much of the allowance that the period before left, for this period only. It needs an `anchor`. */
  rollover?: Amount | null;
  /** Spend the key's packs, which `limiter.credits` adds. */
  credits?: boolean | null;
  /** How far past all the rest the key may go, or `Infinity`. */
  overage?: Amount | null;
}

type Credit = Pick<PolicyFields, keyof CreditOptions>;

export const CREDIT_FIELDS: readonly (keyof CreditOptions)[] = ['rollover', 'credits', 'overage'];

export function takesCredit({ history, isStock }: Algorithm): boolean {
  return history && !isStock;
}

export function parseCredit(input: CreditOptions, algorithm: Algorithm, window: Window | undefined): Credit {
  const credit: Credit = {
    rollover: isAbsent(input.rollover) ? undefined : wholeNumber('rollover', input.rollover, 0, MAX),
    credits: flag('credits', input.credits ?? undefined) || undefined,
    overage: isAbsent(input.overage) ? undefined : bound('overage', input.overage, 0, Infinity),
  };
  const field = CREDIT_FIELDS.find((each) => credit[each] !== undefined);
  if (field && !takesCredit(algorithm)) {
    const fix = `does not apply to ${algorithm.name}: use a fixed window of the clock or the calendar`;
    throw invalid(field, input[field], fix);
  }
  if (credit.rollover && window?.anchor === undefined) {
    const fix = isCalendar(window) ? 'give the start of the subscription' : 'give one, and a window such as "month"';
    throw invalid('rollover', input.rollover, `needs an anchor, before which nothing rolls over: ${fix}`);
  }
  return credit;
}
