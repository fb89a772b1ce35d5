import { TallygateError } from '../model/errors.js';
import type { Job, Once, Operation } from '../model/job.js';
import { digest } from '../model/key.js';
import { onceFor } from './idempotency.js';
import type { OnStoreError } from './options.js';
import { termsOf } from './reservation.js';

export interface Request {
  readonly mode: 'consume' | 'reserve' | 'peek';
  readonly idempotencyKey?: unknown;
  readonly onStoreError?: OnStoreError;
  /** The caller frees concurrency slots itself, so the reservation leaves them out. */
  readonly freesSlots?: boolean;
}

/** A decision's job, with what it takes to follow the charge up. */
export interface Plan extends Job {
  /** The operations that the reservation id covers. The first decides whether the reservation is open. */
  readonly reserved?: readonly Operation[];
  /** The idempotency record, as `settle`, `cancel` and `keep` treat it. */
  readonly reservedOnce?: Once;
}

export function isSlot({ policy }: Operation): boolean {
  return policy.kind === 'concurrency';
}

export function isReservable(operation: Operation): boolean {
  return operation.policy.holdMs > 0 && !isSlot(operation);
}

function rank(operation: Operation): number {
  if (operation.policy.shadow) return 3;
  return operation.policy.kind === 'counter' ? 0 : isSlot(operation) ? 2 : 1;
}

export function planFor(given: readonly Operation[], request: Request, now: number | undefined, ttlMs: number): Plan {
  const { mode, idempotencyKey } = request;
  if (mode === 'peek') return { verb: 'peek', operations: given, now };
  if (mode === 'consume' && idempotencyKey === undefined && !given.some(isSlot)) {
    return { verb: 'charge', operations: given, now };
  }

  // The holds of one reservation lapse together, at the shortest `hold`, so it is never half open.
  const holdMs = Math.min(
    ...given.filter((each) => mode === 'reserve' && isReservable(each)).map(({ policy }) => policy.holdMs),
  );
  const operations = given.map((each) => (holdMs < Infinity && isReservable(each) ? { ...each, holdMs } : each));
  const reserved = operations
    .filter((each) => each.holdMs > 0 && !(request.freesSlots && isSlot(each)))
    .sort((a, b) => rank(a) - rank(b));
  if (mode === 'reserve' && reserved.length === 0) {
    throw new TallygateError(
      'INVALID_OPTION',
      'hold is missing: reserve needs a limit or counter with one, such as hold: "5m"',
    );
  }

  const once = onceFor(given, idempotencyKey, ttlMs);
  const reservedOnce = mode === 'reserve' ? once : undefined;
  const terms = termsOf(reserved, reservedOnce);
  return {
    verb: 'charge',
    operations,
    now,
    ticket: digest(terms),
    // A reservation that lapses gives its idempotency key back too.
    once: once && { ...once, ttlMs: Math.min(ttlMs, holdMs) },
    memo: reserved.length > 0 ? terms : undefined,
    reserved,
    reservedOnce,
  };
}
