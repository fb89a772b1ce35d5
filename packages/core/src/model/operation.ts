import { invalid } from './errors.js';
import { MAX, wholeNumber } from './input.js';
import type { Operation } from './job.js';
import { encodeKey } from './key.js';
import type { Policy } from './policy.js';

const MAX_LIMITS: number = 32;

export function createOperation(
  policy: Policy,
  key: unknown,
  partition: unknown,
  cost: number,
  limit: number,
  lower: number,
): Operation {
  const id = encodeKey(key);
  const tag = partition === undefined ? id : encodeKey(partition, 'partition');
  const holdMs = policy.kind === 'concurrency' ? policy.holdMs : 0;
  return { policy, tag, member: tag === id ? '' : `/${id}`, cost, limit, lower, holdMs, chargedAt: undefined };
}

export function parseCost(value: unknown, field: string = 'cost'): number {
  return wholeNumber(field, value, 0, MAX, 'INVALID_AMOUNT');
}

export function checkLimitCount(limits: unknown): void {
  if (Array.isArray(limits) && limits.length >= 1 && limits.length <= MAX_LIMITS) return;
  throw invalid('limits', limits, `is not valid: give a list of 1 to ${MAX_LIMITS} limits`);
}

/** Two operations on one stored value would each be checked as if the other were not there. */
export function checkDistinct(operations: readonly Operation[]): void {
  for (let later = 1; later < operations.length; later++) {
    const { policy, tag, member } = operations[later] as Operation;
    for (let earlier = 0; earlier < later; earlier++) {
      const other = operations[earlier] as Operation;
      if (other.policy.path !== policy.path || other.tag !== tag || other.member !== member) continue;
      throw invalid('name', policy.name, 'is used twice with one window and key: rename one, or add their costs up');
    }
  }
}
