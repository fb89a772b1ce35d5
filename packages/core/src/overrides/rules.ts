/** What an override makes of an operation, and of the job that carries it. */

import { refusalOf } from '../algorithms/figures.js';
import { after, type Eventually, isPending, mapAll } from '../base/eventually.js';
import type { Job } from '../jobs/job.js';
import { type Operation, succeed, type Terms } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { type Policy, variantsBy } from '../jobs/policy.js';
import type { OverrideRecord } from '../jobs/shared-stores.js';
import type { Tally } from '../jobs/tally.js';
import { isOverridable } from './payer.js';

type Apply = (job: Job) => Eventually<Outcome>;

const withoutLockOut: (policy: Policy) => Policy = variantsBy({ blockFor: undefined, resetsAfterBlock: false });
const asShadow: (policy: Policy) => Policy = variantsBy({ shadow: true });

/** When the last ban of the limit with that name ends, if one is in force. */
export function bannedUntilOf(records: readonly OverrideRecord[], name: string, now: number): number | undefined {
  let last = now;
  for (const record of records)
    if (record.limit === 0 && (record.name ?? name) === name) last = Math.max(last, record.until);
  return last > now ? last : undefined;
}

/** What governs `operation` from `at` on: the first of `ranked` that is still in force, or else its own limit. */
function termsAt(
  operation: Operation,
  ranked: readonly OverrideRecord[],
  at: number,
  onCapped: (policy: Policy) => void,
): Terms {
  const { policy } = operation;
  const record = ranked.find(({ until }) => until > at);
  if (!record) return { policy, limit: operation.limit, successor: undefined };
  const { limit, until } = record;
  const { maxLimit } = policy.algorithm;
  if (limit > maxLimit && limit < Infinity) onCapped(policy);
  return {
    policy: limit === Infinity && policy.blockFor ? withoutLockOut(policy) : policy,
    limit: limit === Infinity ? limit : Math.min(limit, maxLimit),
    successor: until < Infinity ? { at: until, terms: termsAt(operation, ranked, until, onCapped) } : undefined,
  };
}

/** `records` are those that cover the operation's key. `onCapped` hears of a limit that its algorithm cannot count to. */
export function overridden(
  operation: Operation,
  records: readonly OverrideRecord[],
  now: number,
  onCapped: (policy: Policy) => void,
): Operation {
  const { policy } = operation;
  if (!isOverridable(operation)) return operation;
  const bannedUntil = bannedUntilOf(records, policy.name, now);
  if (bannedUntil !== undefined && policy.shadow) return { ...operation, limit: 0, isOverridden: true };

  const ranked = [policy.name, undefined].flatMap((wanted) =>
    records.filter(({ name, limit, until }) => name === wanted && limit > 0 && until > now),
  );
  if (ranked.length === 0 && bannedUntil === undefined) return operation;
  // A ban lies on top of the limit that follows it, which has its own say in how long the wait is.
  return { ...operation, ...termsAt(operation, ranked, bannedUntil ?? now, onCapped), isOverridden: true, bannedUntil };
}

export function isBanned({ bannedUntil }: Operation): boolean {
  return bannedUntil !== undefined;
}

/** An allow-list on an algorithm that counts only so far. */
function isPastCounting({ limit, policy }: Operation): boolean {
  return limit > policy.algorithm.maxLimit;
}

/**
 * Whether the wait under the next terms rests on more than a tally shows: on a log's entries, on a bucket's refill
 * since its last charge, on holds that it does not list, or on a lock-out that an allow-list does not read.
 */
function hasUnseenFuture({ policy, successor }: Terms): boolean {
  if (!successor) return false;
  const { algorithm, holdMs } = policy;
  const { terms } = successor;
  return (
    !!algorithm.foresee ||
    policy.isPaced ||
    algorithm.burst ||
    holdMs > 0 ||
    terms.policy !== policy ||
    hasUnseenFuture(terms)
  );
}

/** A store cannot take it as it is, or does not tell all that a refusal needs. */
export function needsRuling(operation: Operation): boolean {
  return (
    operation.isOverridden === true && (isBanned(operation) || isPastCounting(operation) || hasUnseenFuture(operation))
  );
}

/** It is counted up to the algorithm's most, as a shadow is, so that it refuses nothing and its storage stays bounded. */
function countable(operation: Operation): Operation {
  if (!isPastCounting(operation)) return operation;
  return { ...operation, policy: asShadow(operation.policy), limit: operation.policy.algorithm.maxLimit };
}

function ruledOn(tally: Tally, operation: Operation): Tally {
  const { bannedUntil } = operation;
  if (bannedUntil === undefined) return isPastCounting(operation) ? { ...tally, operation, verdict: 'fits' } : tally;
  // The store's clock may be just past the end of a ban that this process still saw.
  const blockedUntil = Math.max(tally.blockedUntil, bannedUntil, tally.now + 1);
  return { ...tally, operation, verdict: 'blocked', blockedUntil };
}

/** Adds how the key stands under each of the terms that follow. If the store fails, the wait is worked out without. */
function withFuture(tally: Tally, job: Job, apply: Apply): Eventually<Tally> {
  if (!hasUnseenFuture(tally.operation)) return tally;
  const operation = succeed(tally.operation);
  const seen = apply({ verb: 'peek', operations: [countable(operation)], now: job.now, deadline: job.deadline });
  const later = after(seen, ({ tallies }) => withFuture(ruledOn(tallies[0] as Tally, operation), job, apply));
  const whole = after(later, (found) => ({ ...tally, later: found }));
  return isPending(whole) ? whole.then(undefined, () => tally) : whole;
}

/** Whether a refusal may still stand when an override ends, after which its tallies do not tell the wait. */
function outlastsTerms(tallies: readonly Tally[]): boolean {
  if (!tallies.some(({ operation }) => hasUnseenFuture(operation))) return false;
  const present = tallies.map((tally) => ({ ...tally, operation: { ...tally.operation, successor: undefined } }));
  const waitMs = refusalOf(present).retryAfterMs ?? Infinity;
  return tallies.some(({ operation: { successor }, now }) => successor && successor.at <= now + waitMs);
}

/** Under a ban the store is asked for the figures alone, and for whether the call is a replay of one from before it. */
export function applyRuled(job: Job, apply: Apply): Eventually<Outcome> {
  if (job.verb !== 'charge' && job.verb !== 'peek' && job.verb !== 'refuse') return apply(job);
  const operations = job.operations.map(countable);
  const hasBan = job.operations.some(isBanned);
  const { now, deadline } = job;
  const sent: Job = !hasBan
    ? { ...job, operations }
    : job.record
      ? { ...job, verb: 'refuse', operations }
      : { verb: 'peek', operations, now, deadline };
  return after(apply(sent), (outcome) => {
    const isJudged = outcome.status === 'ok' || outcome.status === 'refused';
    const tallies = outcome.tallies.map((tally, at) => ruledOn(tally, job.operations[at] as Operation));
    const status = hasBan && isJudged ? 'refused' : outcome.status;
    if (status !== 'refused' || !outlastsTerms(tallies)) return { ...outcome, status, tallies };
    const foreseen = mapAll(tallies, (tally) => withFuture(tally, job, apply));
    return after(foreseen, (all) => ({ ...outcome, status, tallies: all }));
  });
}
