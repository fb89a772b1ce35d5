import type { Key } from '../input/key.js';
import { keyOf, type Operation } from '../jobs/operation.js';

/** One key under one limit, as overrides are looked up. */
export interface Payer {
  /** As the caller gave it, since the digest of a long list does not show the addresses in it. */
  readonly key: Key;
  /** The encoded key. */
  readonly id: string;
  readonly name: string;
}

/** No override covers a counter. */
export function isOverridable({ policy }: Operation): boolean {
  return !policy.algorithm.isStock;
}

export function payerOf(operation: Operation): Payer {
  return { key: operation.key, id: keyOf(operation), name: operation.policy.name };
}
