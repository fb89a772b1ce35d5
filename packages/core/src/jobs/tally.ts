import type { Algorithm } from './algorithm.js';
import type { Operation } from './operation.js';
import { isClosed, type Period } from './policy.js';

/** An open hold: `amount` comes back at `at`, to this period or the one before. */
export interface Lapse {
  readonly at: number;
  readonly amount: number;
  readonly previous: boolean;
}

/** What was charged in one millisecond. */
export interface LogEntry {
  readonly at: number;
  readonly amount: number;
}

/** What is stored for one operation, as the job left it. Times are epoch milliseconds. */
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
  /** In a sliding window, when the last charge was made, if an even caller needs that. */
  refilledAt: number | undefined;
  /** When the oldest charge that still counts was made, under a rule that books its charges. */
  startedAt: number | undefined;
  /** This job started the key's window. */
  opened: boolean;
  /** A log's entries, oldest first. Only the memory store has them at hand. */
  entries: readonly LogEntry[] | undefined;
  /** When usage is cleared, since a lock-out ends. */
  clearsAt: number | undefined;
  /** The expiry, under a rule that stores it. */
  expiresAt: number | undefined;
  /** When a counter's `ttl` runs out. */
  ttlEndsAt: number | undefined;
  /** See `Algorithm.foresee`. */
  fitsAt: number | undefined;
  blockedUntil: number;
  /** `blocked` when a block from an earlier refusal is in force. */
  verdict: 'fits' | 'short' | 'blocked';
  /** How much of the cost this job charged. */
  applied: number;
  /** The holds that lapse first, given only when the cost would not fit without a grant. */
  lapses: readonly Lapse[] | undefined;
  /** The total of the open holds, which `value` already reflects, and that of the period before. */
  held?: number;
  previousHeld?: number;
  /** The `refilledAt` of the period before. */
  previousRefilledAt?: number;
  /** Additions that have been given room across slots, and not yet made. */
  incoming?: number;
  /** Across slots, how its reservation stood: 1 if it had lapsed, and 2 if it was open. */
  standing?: number;
  /** The part of a real cost that a counter's bound stopped. */
  uncollected?: number;
  /** How the key stands under the terms that follow its override, where these numbers do not tell. */
  later?: Tally;
  /** The shards that a sharded counter's cost was taken from. */
  drawn?: readonly Operation[];
  /** Under a paced policy: what was started in the last window-length of time. `fitsAt` is then when more may be. */
  paced?: number;
  /** The marks that this job passed, as a bit for each. */
  fired?: number;
  /** With credit: what rolled over into this period, and how much of its settled usage each source has paid for. */
  rolledOver?: number;
  fromRollover?: number;
  fromCredits?: number;
  fromOverage?: number;
  /** What is left in packs, and how much of that the holds of other periods count on, until `fitsAt`. */
  inPacks?: number;
  claimed?: number;
  /** In format 1, the id of the last amendment across slots that was made to its reservation. */
  amendedBy?: number;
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
    refilledAt: undefined,
    startedAt: undefined,
    opened: false,
    entries: undefined,
    clearsAt: undefined,
    expiresAt: undefined,
    ttlEndsAt: undefined,
    fitsAt: undefined,
    blockedUntil: 0,
    verdict: 'fits',
    applied: 0,
    lapses: undefined,
  };
}

export function algorithmOf({ operation }: Tally): Algorithm {
  return operation.policy.algorithm;
}

export function isMissing({ operation, found }: Tally): boolean {
  return operation.policy.mustExist && !found;
}

/** How much more its pace allows now. */
export function paceRoomOf(tally: Tally): number {
  return tally.paced === undefined ? Infinity : algorithmOf(tally).capacity(tally) - tally.paced;
}

export function roomOf(tally: Tally): number {
  return isClosed(tally.period) ? 0 : Math.min(algorithmOf(tally).room(tally), paceRoomOf(tally));
}

/** Whether the whole cost has room. A cost of 0 always has. Twin of `judge` in lua/lib/account.lua. */
export function fits(tally: Tally): boolean {
  const { cost } = tally.operation;
  return !isMissing(tally) && !isClosed(tally.period) && (cost === 0 || Math.abs(cost) <= roomOf(tally));
}

export function refuses({ verdict, operation }: Tally): boolean {
  return verdict !== 'fits' && !operation.policy.shadow;
}

/** The operations that undo or close what `tallies` were charged. A shadow limit that would have refused has none. */
export function followUps(tallies: readonly Tally[]): Operation[] {
  return tallies
    .filter(({ verdict }) => verdict === 'fits')
    .map(({ operation, now, drawn }) => ({ ...operation, chargedAt: now, drawn }));
}

/** The value without its open holds. Twin of `settled` in lua/lib/books.lua. */
export function settledOf(tally: Tally): number {
  const { value, held = 0 } = tally;
  return algorithmOf(tally).isStock ? value + held : value - held;
}
