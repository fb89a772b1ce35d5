/**
 * A reset erases what leases have charged ahead, and their processes must then neither spend it nor give it back. So a
 * leased count has a witness beside it: a random number, which the window's first refill stores and a reset removes.
 * It is the count of a shadow limit with room for only one such number, so no store knows of it.
 */
import { SECOND } from '../input/duration.js';
import { digest } from '../input/key.js';
import type { Operation } from '../jobs/operation.js';
import { Policy } from '../jobs/policy.js';

/** A process spends a block for this long after it last asked for the witness, so a reset waits as long. */
export const WITNESSED_FOR_MS: number = SECOND;

const LEAST: number = 2 ** 40;
const NAME_HEAD: string = 'tallygate.lease.';
const policies: WeakMap<Policy, Policy> = new WeakMap();

export function witnessNameOf(name: string): string {
  return NAME_HEAD + digest(name);
}

export function isWitnessName(name: string): boolean {
  return name.startsWith(NAME_HEAD);
}

/** Reads the witness of `operation`. With `chance`, from 0 up to 1, a charge also stores one if there is none. */
export function witnessOf(operation: Operation, chance?: number): Operation {
  const { name, algorithm, window } = operation.policy;
  let policy = policies.get(operation.policy);
  if (!policy) {
    policy = new Policy({ name: witnessNameOf(name), algorithm, window, shadow: true });
    policies.set(operation.policy, policy);
  }
  const cost = chance === undefined ? 0 : LEAST + Math.floor(chance * LEAST);
  return { ...operation, policy, cost, limit: 2 * LEAST - 1, isOverridden: false, successor: undefined };
}
