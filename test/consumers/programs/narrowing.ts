import type { Limit, Limiter, Reason } from 'tallygate';

declare const limiter: Limiter;
declare const limit: Limit;

export async function reserved(): Promise<string | Reason> {
  const decision = await limiter.reserve(limit);
  // @ts-expect-error It may have been refused.
  decision.reservationId satisfies string;
  // @ts-expect-error It may have been allowed.
  decision.reason satisfies Reason;
  return decision.allowed ? decision.reservationId : decision.reason;
}

export async function destructured(): Promise<string | Reason> {
  const { allowed, reason, reservationId } = await limiter.reserve(limit, { label: 'cart' });
  return allowed ? reservationId : reason;
}

export async function consumed(): Promise<Reason[]> {
  const decisions = await Promise.all([limiter.consume(limit), limiter.peek(limit)]);
  // @ts-expect-error Only a concurrency limit makes `consume` hold something.
  if (decisions[0].allowed) decisions[0].reservationId satisfies string;
  return decisions.flatMap((decision) => (decision.allowed ? [] : decision.reason));
}

// A user's declarations must be able to name what is inferred.
export const inferred = [() => limiter.consume(limit), () => limiter.reserve(limit)] as const;
