import { TallygateError } from '../base/errors.js';
import { digest, encodeKey } from '../input/key.js';
import type { IdempotencyRecord } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';

/** Tells an entry from the others of its decision, whatever its cost. Stock sorts first. */
export function identityOf(operation: Operation): string {
  return `${operation.policy.algorithm.isStock ? 0 : 1}${valueIdOf(operation)}`;
}

/**
 * Scopes an idempotency key to the whole set of limits and keys, in any order. Were it scoped to each, two buyers who
 * chose the same key would look like one to the stock counter that they share.
 */
export function recordFor(
  operations: readonly Operation[],
  idempotencyKey: unknown,
  ttlMs: number,
  scope: string = '',
): IdempotencyRecord | undefined {
  if (idempotencyKey === undefined) return undefined;
  const scoped = operations
    // The record goes with a counter if there is one: across slots its step comes last, after the limits have passed.
    .map((each) => ({ tag: each.tag, cost: each.cost, id: identityOf(each) }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  return {
    tag: scoped[0]?.tag as string,
    id: digest(scope + [encodeKey(idempotencyKey, 'idempotencyKey'), ...scoped.map(({ id }) => id)].join(' ')),
    fingerprint: scoped.map(({ cost }) => cost).join(),
    ttlMs,
  };
}

export function mismatch(): TallygateError {
  return new TallygateError(
    'IDEMPOTENCY_MISMATCH',
    'this idempotencyKey was used before with another cost: repeat the first request exactly, or use a new key',
  );
}
