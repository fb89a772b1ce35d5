/** The private contract between the limiter and its stores. Each verb is a file of lua/verbs. */
import type { Eventually } from '../base/eventually.js';
import type { Operation } from './operation.js';
import type { JournalVerb, Outcome } from './outcome.js';
import type { InsightStore, OverrideStore } from './shared-stores.js';

/** Where and how long a charge is remembered under its idempotency key. */
export interface IdempotencyRecord {
  readonly tag: string;
  readonly id: string;
  /** Differs when the same key is used for another cost. */
  readonly fingerprint: string;
  readonly ttlMs: number;
}

interface Work {
  /** A store applies them as one. */
  readonly operations: readonly Operation[];
  /** The injected clock's time. Without it the store reads its own. */
  readonly now: number | undefined;
  /** When to give up, by `Runtime.now`, for a job that is one step of several. */
  readonly deadline?: number;
  /** It completes or undoes an earlier job, so it goes ahead of new work and is never shed. It can still time out. */
  readonly finishing?: boolean;
  /** What the journal calls the change, if not by the verb. */
  readonly as?: JournalVerb;
  /** The caller's text, for the journal and the notes of holds. */
  readonly label?: string;
  /** Names a charge in its holds, its notes and its record. */
  readonly ticket?: string;
  readonly record?: IdempotencyRecord;
  /** Text that a replay gets back, or that a leading step leaves for whoever comes to finish the others. */
  readonly memo?: string;
}

/**
 * `charge` applies every cost or none, and `clamp` as much as fits. `refuse` is a step of a charge that another step
 * has refused: it is judged, and may earn a block, but takes nothing.
 */
export interface SpendJob extends Work {
  readonly verb: 'charge' | 'clamp' | 'refuse';
  /** The operations that the reservation id covers, in the order given. */
  readonly reserved?: readonly Operation[];
  /** The sharded counters that its operations were drawn from. A copy with the same record may draw on other shards. */
  readonly wholes?: readonly Operation[];
}

/** Gives each cost back, and forgets the record. With `noteTicket`, it does so once however often it is sent. */
export interface RefundJob extends Work {
  readonly verb: 'refund';
  readonly noteTicket?: string;
}

interface ReservationWork extends Work {
  readonly ticket: string;
  /** Across slots, the leader rules on the reservation, and each follower does as it has ruled. */
  readonly role?: 'leader' | 'follower';
  /** The id of the last amendment that the leader has committed. */
  readonly amendedBy?: number;
}

/** `settle` and `cancel` end a reservation's holds, and `keep` leaves them open with nothing to give back. */
export interface CloseJob extends ReservationWork {
  readonly verb: 'settle' | 'cancel' | 'keep';
  /** A step of a late settlement across slots, and the ticket of the holds that keep room for it. */
  readonly late?: 'ask' | 'take' | 'refuse';
  readonly cover?: string;
  readonly revival?: Revival;
}

/** What a late settlement needs to write its reservation's record again: the terms and times of its id. */
export interface Revival {
  readonly memo: string;
  readonly times: readonly number[];
}

/** Resizes the holds that have an `actual` cost. With `extends`, each lasts for `holdMs`, or its own, from now. */
export interface AmendJob extends ReservationWork {
  readonly verb: 'amend';
  readonly extends: boolean;
  readonly holdMs?: number;
  /** A step across slots, and the id of its amendment. See lua/lib/proposal.lua. */
  readonly phase?: 'ask' | 'propose' | 'commit' | 'conclude' | 'renew';
  readonly amendment?: number;
}

export type ReservationJob = CloseJob | AmendJob;

/** `grant` adds each cost to the allowance, and `release` takes it off usage. `create` is a `set` of what is missing. */
export interface AdjustJob extends Work {
  readonly verb: 'grant' | 'release' | 'set' | 'create';
  readonly includesHeld?: boolean;
}

/** `peek` says whether a charge would go through, `reset` removes everything, and `unblock` only a lock-out. */
export interface PlainJob extends Work {
  readonly verb: 'peek' | 'reset' | 'unblock';
}

/** Reads a page of one journal: the lines from `fromMs` up to `toMs`, after the one with the id `after`. */
export interface JournalJob extends Work {
  readonly verb: 'journal';
  readonly fromMs: number;
  readonly toMs: number;
  readonly after: string | undefined;
}

/** What the Redis store sends to keep a decision whole across slots and faults. No other store meets one. */
export interface ProtocolJob extends Work {
  readonly verb: 'begin' | 'commit' | 'confirm' | 'void';
  readonly facts?: Readonly<Record<string, string | number>>;
}

export type Job = SpendJob | RefundJob | ReservationJob | AdjustJob | PlainJob | JournalJob | ProtocolJob;
export type Verb = Job['verb'];

/** A job before the limiter has read its clock for it. */
export type Untimed<Some extends Job = Job> = Some extends Job ? Omit<Some, 'now'> : never;

export interface Store {
  /** Only a store that processes share has these two. */
  readonly overrides?: OverrideStore;
  readonly insights?: InsightStore;
  apply(job: Job): Eventually<Outcome>;
  /** Whether it failed a job with this error unsent, to keep up with the rest. */
  wasShed?(error: unknown): boolean;
  close(): Eventually<void>;
}

const JOURNAL_VERBS: Partial<Record<Verb, JournalVerb>> = {
  settle: 'settle',
  keep: 'settle',
  amend: 'settle',
  cancel: 'cancel',
  refund: 'refund',
  void: 'refund',
  release: 'release',
  reset: 'reset',
};

export function journalVerbOf({ as, verb }: Job): JournalVerb {
  return as ?? JOURNAL_VERBS[verb] ?? 'consume';
}

export function isOnReservation(job: Job): job is ReservationJob {
  return job.verb === 'settle' || job.verb === 'cancel' || job.verb === 'keep' || job.verb === 'amend';
}

/** Whether a charge of this operation leaves a note beside its hold. */
export function isNoted({ holdMs, settleWithinMs }: Operation, { label, ticket }: Job): boolean {
  return holdMs > 0 && !!(label || settleWithinMs) && !ticket?.startsWith(PROVISIONAL);
}

/** What the ticket of a provisional hold starts with. */
export const PROVISIONAL: string = '~';
