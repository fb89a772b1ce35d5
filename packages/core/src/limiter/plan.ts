import { invalid, TallygateError } from '../base/errors.js';
import { digest } from '../input/key.js';
import type { IdempotencyRecord, PlainJob, SpendJob } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import { isSharded } from '../shards/shares.js';
import type { Wait } from '../waiting/wait.js';
import { recordFor } from './idempotency.js';
import type { OnStoreError, Settings } from './options.js';
import { termsOf } from './reservation.js';

export interface Request {
  readonly mode: 'consume' | 'reserve' | 'peek';
  readonly idempotencyKey?: unknown;
  readonly label?: string;
  readonly onStoreError?: OnStoreError;
  /** The caller frees concurrency slots itself, so the reservation leaves them out. */
  readonly freesSlots?: boolean;
  readonly wait?: Wait;
  /** One of a waiter's questions, which gives no event of its own. */
  readonly isAttempt?: boolean;
  /** It is a call of `run`. */
  readonly runsWork?: boolean;
  /** It is not to be answered from the cached refusals. */
  readonly fresh?: boolean;
}

/** A decision's job, with what it takes to follow the charge up. */
export type Plan = (SpendJob | (PlainJob & { readonly verb: 'peek'; readonly reserved?: never })) & {
  /** The idempotency record, as the verbs on a reservation treat it. */
  readonly reservedRecord?: IdempotencyRecord;
};

export function isSlot({ policy }: Operation): boolean {
  return policy.algorithm.isSlot;
}

export function isReservable(operation: Operation): boolean {
  return operation.policy.holdMs > 0 && !isSlot(operation);
}

/** The holds of one reservation lapse together, so it is never half open. A shadow limit cannot cut it short. */
function shortestHold(operations: readonly Operation[]): number {
  const reservable = operations.filter(isReservable);
  const enforced = reservable.filter(({ policy }) => !policy.shadow);
  return Math.min(...(enforced.length > 0 ? enforced : reservable).map(({ policy }) => policy.holdMs));
}

/** The entries of a reservation are settled together, so one time serves them all. */
function shortestSettleWithin(operations: readonly Operation[]): number | undefined {
  const times = operations.flatMap(({ policy }) => policy.settleWithinMs || []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** Its buyer would take a cart for held whole, and `cancel` would give back only a part. */
function checkNoShards(operations: readonly Operation[]): void {
  const sharded = operations.find(isSharded);
  if (!sharded || !operations.some(({ policy, holdMs }) => policy.algorithm.isStock && holdMs > 0)) return;
  throw invalid(
    'counter',
    sharded.policy.name,
    'has shards, so it cannot be held with the other stock: drop its shards, or consume it apart',
  );
}

export function planFor(
  given: readonly Operation[],
  request: Request,
  now: number | undefined,
  { idempotencyTtlMs: ttlMs, runtime }: Settings,
): Plan {
  const { mode, idempotencyKey, label } = request;
  if (mode === 'peek') return { verb: 'peek', operations: given, now };
  if (mode === 'consume' && idempotencyKey === undefined && !given.some(isSlot)) {
    return { verb: 'charge', operations: given, now, label };
  }

  const holdMs = mode === 'reserve' ? shortestHold(given) : Infinity;
  const settleWithinMs = shortestSettleWithin(given);
  const operations = given.map((each) =>
    holdMs < Infinity && isReservable(each) ? { ...each, holdMs, settleWithinMs } : each,
  );
  const reserved = operations.filter((each) => each.holdMs > 0 && !(request.freesSlots && isSlot(each)));
  if (mode === 'reserve' && reserved.length === 0) {
    throw new TallygateError(
      'INVALID_OPTION',
      'hold is missing: reserve needs a limit or counter with one, such as hold: "5m"',
    );
  }

  checkNoShards(operations);

  const record = recordFor(given, idempotencyKey, ttlMs);
  const reservedRecord = mode === 'reserve' ? record : undefined;
  const terms = termsOf(reserved, reservedRecord, label, runtime);
  return {
    verb: 'charge',
    operations,
    now,
    label,
    ticket: digest(terms),
    // A reservation that lapses gives its idempotency key back too.
    record: record && { ...record, ttlMs: Math.min(ttlMs, holdMs) },
    memo: reserved.length > 0 ? terms : undefined,
    reserved,
    reservedRecord,
  };
}
