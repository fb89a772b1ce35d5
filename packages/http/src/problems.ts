/** The RFC 9457 bodies of the responses that Tallygate sends itself. */
import type { Decision, Tally } from '@tallygate/core';

export interface Problem {
  readonly type: string;
  readonly title: string;
  readonly status: number;
  readonly detail?: string;
  readonly 'violated-policies'?: string[];
}

export const PROBLEM_TYPE: string = 'application/problem+json';

const TYPES: string = 'https://iana.org/assignments/http-problem-types';

export const REPLAYED: Problem = {
  type: 'about:blank',
  title: 'Conflict',
  status: 409,
  detail: 'A request with this idempotency key was already accepted.',
};

export const MISMATCHED: Problem = {
  type: 'about:blank',
  title: 'Unprocessable Content',
  status: 422,
  detail: 'This idempotency key was already used for a different request.',
};

/** Nobody is left to read it. The status is the one that proxies log for this. */
export const HUNG_UP: Problem = { type: 'about:blank', title: 'Client Closed Request', status: 499 };

const NO_CAPACITY: Problem = {
  type: `${TYPES}#temporary-reduced-capacity`,
  title: 'Temporarily reduced capacity',
  status: 503,
};

const QUOTA_EXCEEDED: Problem = { type: `${TYPES}#quota-exceeded`, title: 'Quota exceeded', status: 429 };

/** Only counters refused, so the client has exceeded nothing. */
const NOT_ENOUGH: Problem = {
  type: 'about:blank',
  title: 'Too Many Requests',
  status: 429,
  detail: 'There is not enough left for this request.',
};

const NOT_OPEN: Problem = { ...NOT_ENOUGH, detail: 'This is not open now.' };

/** A decision with what the store reported for it. */
export interface Ruling {
  readonly decision: Decision;
  readonly tallies: readonly Tally[];
}

export function problemOf({ decision: { reason, limits }, tallies }: Ruling): Problem {
  const refusing = limits.filter(({ allowed, shadow }) => !allowed && !shadow);
  const byCounters = refusing.every((status) => tallies[limits.indexOf(status)]?.operation.policy.algorithm.isStock);
  const problem =
    reason === 'store-error'
      ? NO_CAPACITY
      : reason === 'not-open'
        ? NOT_OPEN
        : byCounters
          ? NOT_ENOUGH
          : QUOTA_EXCEEDED;
  return { ...problem, 'violated-policies': refusing.map(({ name }) => name) };
}
