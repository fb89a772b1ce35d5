/** The private contract between the limiter and its stores. */
import type { Eventually } from './eventually.js';
import type { Period, Policy } from './policy.js';

/** One limit or counter, applied to one key. */
export interface Operation {
  readonly policy: Policy;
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
}

/**
 * - `charge` applies every cost or none, `peek` says whether it would, and `clamp` applies as much as fits.
 * - `refund` gives each cost back. `settle`, `cancel` and `keep` act only if the first operation's hold is open;
 *   `keep` leaves it open, but with nothing to give back when it lapses.
 * - `grant` adds `amount` to the allowance, `set` stores it, and `create` stores it if nothing is there.
 */
export type Verb =
  'charge' | 'peek' | 'clamp' | 'refund' | 'settle' | 'cancel' | 'keep' | 'grant' | 'set' | 'create' | 'reset';

/** Where and how long a charge is remembered under its idempotency key. */
export interface Once {
  readonly tag: string;
  readonly id: string;
  /** Differs when the same key is used for another cost. */
  readonly fingerprint: string;
  readonly ttlMs: number;
}

/** Operations that a store applies as one. For `grant`, `set` and `create`, an operation's cost is the amount. */
export interface Job {
  readonly verb: Verb;
  readonly operations: readonly Operation[];
  /** The injected clock's time. Without it the store reads its own. */
  readonly now: number | undefined;
  /** Names this charge in its holds and its idempotency record. */
  readonly ticket?: string;
  readonly once?: Once;
  /** Text that a replay of this charge gets back. */
  readonly memo?: string;
  /** The real cost, for `settle`. Without it the estimate stands. */
  readonly actual?: number;
  /** An earlier step has ruled already: it refused the charge, or it found the reservation open. */
  readonly decided?: boolean;
  /** When to give up, by `performance.now()`, for a job that is one step of several. */
  readonly deadline?: number;
}

/** An open hold: `amount` comes back at `at`, to this period or the one before. */
export interface Lapse {
  readonly at: number;
  readonly amount: number;
  readonly previous: boolean;
}

/** What is stored for one operation, as the job left it. */
export interface Tally {
  readonly operation: Operation;
  readonly period: Period;
  readonly now: number;
  found: boolean;
  /** A limit's usage, or a counter's value. */
  value: number;
  granted: number;
  /** Usage of the period before, for a sliding window. */
  previous: number;
  /** A token bucket's progress towards its next token, in units of 1 / window length, as of `refilledAt`. */
  part: number;
  refilledAt: number;
  /** When a counter's `ttl` runs out, or a token bucket's key does; otherwise Infinity. */
  expiresAt: number;
  blockedUntil: number;
  /** `blocked` when a block from an earlier refusal is in force. */
  verdict: 'fits' | 'short' | 'blocked';
  /** How much of the cost this job charged. */
  applied: number;
  /** The holds that lapse first, given only when the cost would not fit without a grant. */
  lapses: readonly Lapse[] | undefined;
}

/** What an idempotency record remembers. `value` and `applied` are those of the first operation. */
export interface Replay {
  readonly memo: string;
  readonly chargedAt: number;
  readonly value: number;
  readonly applied: number;
}

export interface Outcome {
  readonly status: 'ok' | 'refused' | 'replayed' | 'mismatch';
  /** One for each operation. Only `charge`, `peek`, `clamp`, `refund`, `set` and `create` promise them. */
  readonly tallies: readonly Tally[];
  readonly replay?: Replay;
}

export interface Store {
  apply(job: Job): Eventually<Outcome>;
  close(): Eventually<void>;
}

/** A refusal lists at most this many open holds of one key, which bounds its work. */
export const MAX_LAPSES: number = 32;

export function emptyTally(operation: Operation, period: Period, now: number): Tally {
  return {
    operation,
    period,
    now,
    found: false,
    value: 0,
    granted: 0,
    previous: 0,
    part: 0,
    refilledAt: now,
    expiresAt: Infinity,
    blockedUntil: 0,
    verdict: 'fits',
    applied: 0,
    lapses: undefined,
  };
}

/** The operations that undo or close what `tallies` were charged. A shadow limit that would have refused has none. */
export function followUps(tallies: readonly Tally[]): Operation[] {
  return tallies
    .filter(({ verdict }) => verdict === 'fits')
    .map(({ operation, now }) => ({ ...operation, chargedAt: now }));
}
