/** Turns a decision into what the server should do about it. */
import { type Decision, type Engine, type LimitStatus, sharesUsage, type Tally } from '@tallygate/core';
import type { FollowUp } from './follow-up.js';
import { type AdvertisedLimit, type HeaderField, type HeaderFormat, headersFor, seconds } from './headers.js';
import { type Problem, problemOf, REPLAYED, type Ruling } from './problems.js';

/** What a guard says about a request. */
export interface Verdict {
  /** For the handler to see. A request that was skipped has none. */
  readonly decision: Decision | undefined;
  /** For the response, whoever sends it. They replace those of earlier verdicts. */
  readonly headers: readonly HeaderField[];
  /** The response. Without one, the request goes on. */
  readonly problem: Problem | undefined;
  /** The user's `onRefused` or `onUnavailable`, if it is to respond in place of the problem. Its arguments depend on the framework. */
  readonly onRefused: unknown;
  /** To be told when the response ends, if a refund, a hold or a slot depends on that. */
  readonly followUp: FollowUp | undefined;
}

/** What the headers need of a check. */
interface Told {
  readonly advertised: boolean;
  readonly charge: Ruling;
  readonly engine?: Engine;
}

export const PASS: Verdict = {
  decision: undefined,
  headers: [],
  problem: undefined,
  onRefused: undefined,
  followUp: undefined,
};

/**
 * The limits of every check so far, without the counters, whose values are no client's business.
 * Where two count in the same stored value, the later figures stand.
 */
function advertisedLimits(checks: readonly Told[]): AdvertisedLimit[] {
  const limits: AdvertisedLimit[] = [];
  for (const { advertised, charge, engine } of checks) {
    const { tallies, decision } = charge;
    for (let index = 0; advertised && index < tallies.length; index++) {
      const status = decision.limits[index] as LimitStatus;
      const tally = tallies[index] as Tally;
      if (status.shadow || status.limit === Infinity || tally.operation.policy.algorithm.isStock) continue;
      let place = 0;
      for (const earlier of limits) {
        if (earlier.engine === engine && sharesUsage(earlier.tally.operation, tally.operation)) break;
        place++;
      }
      limits[place] = { status, tally, engine, retryAfterMs: status.allowed ? null : decision.retryAfterMs };
    }
  }
  return limits;
}

/** The headers that tell of `checks`, the last of which made `decision`. */
export function headersOf(
  formats: readonly HeaderFormat[],
  checks: readonly Told[],
  decision: Decision,
): HeaderField[] {
  const fields = formats.length > 0 ? headersFor(formats, advertisedLimits(checks)) : [];
  const { allowed, retryAfterMs } = decision;
  if (!allowed && retryAfterMs !== null) fields.push(['Retry-After', String(seconds(retryAfterMs))]);
  return fields;
}

/** The response to a decision, unless the request may go on. */
export function problemFor(charge: Ruling, passReplays: boolean): Problem | undefined {
  const { decision } = charge;
  if (!decision.replayed) return decision.allowed ? undefined : problemOf(charge);
  return passReplays || decision.limits.every(({ shadow }) => shadow) ? undefined : REPLAYED;
}
