import { invalid } from '../base/errors.js';
import { memberOf } from '../format/keys.js';
import { encodeKey, type Key } from '../input/key.js';
import { MAX, wholeNumber } from '../input/values.js';
import type { Policy } from './policy.js';

/** What an override may set, and what takes its place when it ends. */
export interface Terms {
  readonly policy: Policy;
  readonly limit: number;
  readonly successor?: { readonly at: number; readonly terms: Terms };
}

/** One limit or counter, applied to one key. */
export interface Operation {
  readonly policy: Policy;
  /** As the caller gave it, or as a reservation id has it. */
  readonly key: Key;
  /** The Cluster hash tag: the partition if there is one, otherwise the key. */
  readonly tag: string;
  /** `/` and the key when the tag is a partition, otherwise empty. */
  readonly member: string;
  /** What to add to a limit's usage, or take from a counter. Only a counter's may be negative. */
  readonly cost: number;
  /** A limit's allowance, or a counter's upper bound. */
  readonly limit: number;
  readonly lower: number;
  /** Above 0, the charge is a hold, which comes back after so long. */
  readonly holdMs: number;
  /** When the charge that this operation follows up was made, which names its period. */
  readonly chargedAt: number | undefined;
  /** For how long after its hold the reservation can still be settled. */
  readonly settleWithinMs?: number;
  /** The real cost for `settle`, or the new one for `amend`. Without it the estimate stands. */
  readonly actual?: number;
  /** For a `refund` that undoes a charge which should not have been made: it started the key's window, which goes too. */
  readonly opened?: boolean;
  /** A `refund` is made only if this operation's value is so much. Only leases ask that, and only of Redis. */
  readonly expects?: number;
  /** For the `refund` of a sharded counter: the shards that it goes back to. */
  readonly drawn?: readonly Operation[];
  /** `limit` is an override's, or is what follows a ban. */
  readonly isOverridden?: boolean;
  /** An override refuses it until then, which may be Infinity. */
  readonly bannedUntil?: number;
  readonly successor?: Terms['successor'];
}

const MAX_LIMITS: number = 32;

/** A class, since V8 would make every later object of a literal in its old space once a burst of them had waited. */
class NewOperation implements Operation {
  readonly chargedAt = undefined;
  // Those that an override sets are here too, so that its copy has the same shape, and is quick to make and to read.
  readonly isOverridden = false;
  readonly bannedUntil = undefined;
  readonly successor = undefined;

  constructor(
    readonly policy: Policy,
    readonly key: Key,
    readonly tag: string,
    readonly member: string,
    readonly cost: number,
    readonly limit: number,
    readonly lower: number,
    readonly holdMs: number,
  ) {}
}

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
  const { isSlot, maxLimit, name } = policy.algorithm;
  if (limit > maxLimit)
    throw invalid('limit', limit, `is too high for ${name}: give up to ${maxLimit}, or use "sliding"`);
  return new NewOperation(policy, key as Key, tag, memberOf(tag, id), cost, limit, lower, isSlot ? policy.holdMs : 0);
}

/** The operation as it will be once its override has ended, and so any ban before that. */
export function succeed(operation: Operation): Operation {
  return { ...operation, ...operation.successor?.terms, bannedUntil: undefined };
}

/** The encoded key, whatever the partition. */
export function keyOf({ tag, member }: Pick<Operation, 'tag' | 'member'>): string {
  return member === '' ? tag : member.slice(1);
}

/** Whether two operations count in the same stored value. */
export function sharesUsage(a: Operation, b: Operation): boolean {
  return a.policy.path === b.policy.path && a.tag === b.tag && a.member === b.member;
}

/** The same for two operations that share usage. Stored idempotency records and turns are named after it. */
export function valueIdOf({ tag, member, policy }: Operation): string {
  return `${tag}${member}${policy.path}`;
}

/** The cost that a job puts in the place of an operation's estimate, if any. A slot leaves nothing behind. */
export function newCostOf({ policy, actual }: Operation, verb: string): number | undefined {
  return policy.algorithm.isSlot && verb !== 'amend' ? 0 : actual;
}

export function parseCost(value: unknown, field: string = 'cost'): number {
  return wholeNumber(field, value, 0, MAX, 'INVALID_AMOUNT');
}

export function checkLimitCount(limits: unknown): void {
  if (Array.isArray(limits) && limits.length >= 1 && limits.length <= MAX_LIMITS) return;
  throw invalid('limits', limits, `is not valid: give a list of 1 to ${MAX_LIMITS} limits`);
}

function sharesPacks(a: Operation, b: Operation): boolean {
  const { credits, name } = a.policy;
  return credits && b.policy.credits && name === b.policy.name && a.tag === b.tag && a.member === b.member;
}

/** Two operations on one stored value would each be checked as if the other were not there. */
export function checkDistinct(operations: readonly Operation[]): void {
  for (let later = 1; later < operations.length; later++) {
    const operation = operations[later] as Operation;
    const { policy } = operation;
    for (let earlier = 0; earlier < later; earlier++) {
      const other = operations[earlier] as Operation;
      if (!sharesUsage(other, operation)) {
        if (!sharesPacks(other, operation)) continue;
        throw invalid('name', policy.name, 'has credits twice with one key, which share their packs: rename one');
      }
      const stock = policy.algorithm.isStock && other.policy.algorithm.isStock;
      throw stock
        ? invalid('counter', policy.name, 'is given twice with one key: give it once, with the sum of the costs')
        : invalid('name', policy.name, 'is used twice with one window and key: rename one, or add their costs up');
    }
  }
}
