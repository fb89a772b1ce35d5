import { TallygateError } from '../base/errors.js';
import { digest, encodeKey } from '../input/key.js';
import type { IdempotencyRecord } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import { isSharded } from '../shards/shares.js';

/** Tells an entry from the others of its decision, whatever its cost. Stock sorts first. */
function identityOf(operation: Operation): string {
  return `${operation.policy.algorithm.isStock ? 0 : 1}${valueIdOf(operation)}`;
}

/** The same for a retry in any order. */
export function inRecordOrder(operations: readonly Operation[]): Operation[] {
  return operations.toSorted((a, b) => (identityOf(a) < identityOf(b) ? -1 : 1));
}

function costsOf(sorted: readonly Operation[]): string {
  return sorted.map(({ cost }) => cost).join();
}

export function fingerprintOf(operations: readonly Operation[]): string {
  return costsOf(inRecordOrder(operations));
}

export function isSpread(operations: readonly Operation[], tag: string): boolean {
  return operations.some((each) => each.tag !== tag || isSharded(each));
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
  const sorted = inRecordOrder(operations);
  // The record goes with a counter if there is one: across slots its step decides, after the limits have passed.
  const { tag } = sorted[0] as Operation;
  return {
    tag,
    id: digest(scope + [encodeKey(idempotencyKey, 'idempotencyKey'), ...sorted.map(identityOf)].join(' ')),
    fingerprint: costsOf(sorted),
    ttlMs,
    isSpread: isSpread(sorted, tag),
  };
}

export function mismatch(): TallygateError {
  return new TallygateError(
    'IDEMPOTENCY_MISMATCH',
    'this idempotencyKey was used before with another cost: repeat the first request exactly, or use a new key',
  );
}
