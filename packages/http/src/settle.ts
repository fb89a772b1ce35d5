import { type Costs, invalid, quote, type SettleResult, withCosts } from '@tallygate/core';
import type { FollowUp } from './follow-up.js';
import { stateOf } from './request-state.js';
import type { RequestSettlement } from './settlement.js';

/** A name may be that of a limit that skipped the request, so it is no error. It is a slip if a held limit goes without. */
function heldOnly(costs: object, names: readonly string[], { events }: FollowUp): object {
  const stranger = Object.keys(costs).find((name) => !names.includes(name));
  const unnamed = names.find((name) => !Object.hasOwn(costs, name));
  if (stranger !== undefined && unnamed !== undefined) {
    const message = `settle was given a cost for ${quote(stranger)}, which the request does not hold, and none for ${quote(unnamed)}, whose estimate stands: check the name`;
    events.warnOnce({ code: 'IGNORED_OPTION', message });
  }
  return Object.fromEntries(Object.entries(costs).filter(([name]) => names.includes(name)));
}

/** `results` has a gap for each reservation that was left open. */
function combine(followUps: readonly FollowUp[], results: readonly (SettleResult | undefined)[]): RequestSettlement {
  // A shadow limit that had no room holds nothing, which says nothing of the limits that are enforced.
  const enforced = results.filter(
    (result, at) => result && followUps[at]?.reserved.some(({ policy }) => !policy.shadow),
  );
  const missed = (enforced.length > 0 ? enforced : results).some((result) => result?.status === 'closed');
  const settlement: RequestSettlement = { status: missed ? 'closed' : 'settled' };
  if (results.some((result) => result?.late)) settlement.late = true;
  if (results.some((result) => result?.uncollected)) {
    settlement.uncollected = followUps.flatMap(({ reserved }, at) => results[at]?.uncollected ?? reserved.map(() => 0));
  }
  return settlement;
}

/** Settles these as if they were one reservation. Every cost is checked before any is stored. */
export async function settleAll(followUps: readonly FollowUp[], costs: Costs | undefined): Promise<RequestSettlement> {
  const held = followUps.flatMap(({ reserved }) => reserved);
  const [first] = followUps;
  if (!first || held.length === 0) return { status: 'closed' };
  const byName = typeof costs === 'object' && costs !== null && !Array.isArray(costs) && Object.keys(costs).length > 0;
  const given = byName
    ? heldOnly(
        costs,
        held.map(({ policy }) => policy.name),
        first,
      )
    : costs;
  if (byName && Object.keys(given as object).length === 0) return { status: 'closed' };
  const priced = [...withCosts(held, given)];
  const results = await Promise.all(
    followUps.map((followUp) => {
      const own = priced.splice(0, followUp.reserved.length);
      // A reservation that is not named stays open, for a later call.
      if (own.length === 0 || (byName && own.every(({ actual }) => actual === undefined))) return undefined;
      return followUp.settle(own.map(({ actual, cost }) => actual ?? cost));
    }),
  );
  return combine(followUps, results);
}

/** Settles every reservation that a request made. */
export function settleRequest(request: object, costs: Costs | undefined): Promise<RequestSettlement> {
  if (typeof request !== 'object' || request === null) {
    return Promise.reject(
      invalid('request', request, 'is not valid: give the request, or give an id to limiter.settle'),
    );
  }
  return settleAll(
    stateOf(request).checks.flatMap(({ followUp }) => followUp ?? []),
    costs,
  );
}
