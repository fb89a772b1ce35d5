// Ways to use a decision that compile against the first release, and so must always compile.
import type { Decision, Limit, Limiter, Reason } from 'tallygate';

declare const limiter: Limiter;
declare const limit: Limit;
declare const stored: Decision;

export interface Audited extends Decision {
  at: Date;
}

export async function reassigned(): Promise<Audited> {
  let decision: Decision = await limiter.peek(limit);
  if (decision.allowed) decision = await limiter.reserve(limit);
  if (decision.degraded) decision = { ...decision, allowed: false };
  return { ...(await limiter.consume(limit)), at: new Date(), degraded: decision.degraded };
}

export async function unnarrowed(): Promise<[Reason | undefined, string | undefined]> {
  const decision = await limiter.reserve(limit);
  if (decision.allowed && decision.reason === 'blocked') decision.retryAfterMs = null;
  if (!decision.allowed && decision.reservationId) await limiter.cancel(decision.reservationId);
  decision.allowed = stored.allowed;
  return [decision.reason, decision.reservationId];
}

export async function dryRun(): Promise<Decision[]> {
  const [one, other] = [await limiter.consume(limit), await limiter.reserve(limit)];
  if (!one.allowed) [one.allowed, one.reason] = [true, undefined];
  if (other.allowed) [other.allowed, other.reservationId] = [false, undefined];
  return [one, other];
}

export async function closed(id: string): Promise<['settled' | 'closed', 'cancelled' | 'closed']> {
  return [(await limiter.settle(id, 5)).status, (await limiter.cancel(id)).status];
}

export const asFunction: (limit: Limit) => Promise<Decision> = limiter.consume;

// What test doubles and wrappers are made of.
export const mocked: Awaited<ReturnType<Limiter['consume']>> = stored;
export const fake: Pick<Limiter, 'consume' | 'peek' | 'reserve'> = {
  consume: async () => stored,
  peek: async (_one: Limit) => stored,
  reserve: async (limits, options): Promise<Decision> => limiter.reserve(limits, options),
};
export const wrapped: Limiter = {
  ...limiter,
  consume: async (...args: Parameters<Limiter['consume']>) => ({ ...stored, ...args[1] }),
};

export const once = (verb: 'consume' | 'reserve') => limiter[verb](limit, { idempotencyKey: 'a' });
export const any = (verb: 'consume' | 'reserve' | 'peek'): Promise<Decision> => limiter[verb](limit);
export const mapped: Promise<Decision>[] = [limit].map(limiter.peek);
