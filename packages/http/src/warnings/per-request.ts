/**
 * Finds a limiter that is made anew for each request, and so forgets each one. Making one on demand is fine if it is
 * kept, as for each tenant, so the sign is that one client keeps getting a new limiter and that none is used again.
 */
import { Cache, type Engine, quote, valueIdOf } from '@tallygate/core';
import type { Check } from '../request-state.js';
import type { MountedLimit } from '../route-limit.js';

type FirstLimit = Pick<MountedLimit<never>, 'sample' | 'hasName'>;

const FRESH_STARTS_TO_WARN: number = 3;

const usedEngines: WeakSet<Engine> = new WeakSet();
/** How many new limiters have started each limit and key from nothing. */
const freshStarts: Cache<number> = new Cache(1000);
/** The limits that were warned of, or whose limiters turned out to be kept. */
const closedCases: Cache<true> = new Cache(1000);

/** A guard that was made during a request has decided that request. `first` is its first limit. */
export function noteFirstUse({ engine, operations: [operation], charge }: Check, first: FirstLimit): void {
  // A limit with no name starts from nothing even on a limiter that is kept.
  const reused = first.hasName && usedEngines.has(engine);
  usedEngines.add(engine);
  const { policy } = first.sample;
  if (!operation || reused || closedCases.has(policy.path)) return;
  // A new limiter on Redis finds the usage that the last one left.
  if (charge.decision.limits[0]?.used !== operation.cost) return;
  const client = valueIdOf({ ...operation, policy });
  const count = (freshStarts.get(client) ?? 0) + 1;
  freshStarts.keep(client, count);
  if (count < FRESH_STARTS_TO_WARN) return;
  closedCases.keep(policy.path, true);
  engine.events.warn({
    code: 'LIMITER_PER_REQUEST',
    message: `the limit ${quote(policy.name)} gets a new limiter for each request, so it counts from 0 each time and never refuses: call rateLimit() or createLimiter() once, outside the handler, and give limit a function if it depends on the request`,
  });
}

/** Such a guard has decided a second request. */
export function noteReuse({ sample }: FirstLimit): void {
  closedCases.keep(sample.policy.path, true);
}
