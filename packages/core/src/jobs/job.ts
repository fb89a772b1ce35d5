/** The private contract between the limiter and its stores. Each verb is a file of lua/verbs. */
import type { Eventually } from '../base/eventually.js';
import type { Operation } from './operation.js';
import type { ClosedBy, JournalVerb, Outcome } from './outcome.js';
import type { NewPack } from './pack.js';
import type { InsightStore, OpenHold, OverrideStore, Scripts } from './shared-stores.js';
import type { Tally } from './tally.js';

/** Where and how long a charge is remembered under its idempotency key. */
export interface IdempotencyRecord {
  readonly tag: string;
  readonly id: string;
  /** Differs when the same key is used for another cost. */
  readonly fingerprint: string;
  readonly ttlMs: number;
  /** Its decision has several hash tags, so a store with slots may keep it under a tag of its own. */
  readonly isSpread?: boolean;
}

/** What a job has as one step of a commit across slots. See lua/lib/phases.lua. */
export interface Step {
  readonly phase?: 'ask' | 'prepare' | 'decide' | 'apply';
  /** Names one attempt, in its intents and its verdict. */
  readonly intent: string;
  /** The hash tag of that verdict. */
  readonly decider?: string;
  /** The names, with commas, that only one decision at a time may have an intent for. */
  readonly guards?: string;
  /** How long after it is made an intent is overdue, and when this step's was made. */
  readonly dueInMs?: number;
  readonly asOf?: number;
  /** What the verdict stores for whoever has to apply it. */
  readonly plan?: string;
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
  /** Text that a replay gets back. */
  readonly memo?: string;
  /** For the record, with commas: when each entry of the reservation was charged, and each operation in record order. */
  readonly times?: string;
  readonly parts?: string;
  readonly step?: Step;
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

/** Gives each cost back, and forgets the record. A charge that was `unheard` stays if anyone has come to rely on it. */
export interface RefundJob extends Work {
  readonly verb: 'refund';
  readonly unheard?: boolean;
}

interface ReservationWork extends Work {
  readonly ticket: string;
  /** Across slots, what the other steps have found: a tally's `standing` and `amendedBy`. */
  readonly known?: number;
  readonly amendedBy?: number;
}

/** `settle` and `cancel` end a reservation's holds, and `keep` leaves them open with nothing to give back. */
export interface CloseJob extends ReservationWork {
  readonly verb: 'settle' | 'cancel' | 'keep';
  /** How a `cancel` is to be remembered, if it ends a reservation that was barred. */
  readonly by?: ClosedBy;
}

/** Resizes the holds that have an `actual` cost. With `holdMs`, each lasts for so long from now. */
export interface AmendJob extends ReservationWork {
  readonly verb: 'amend';
  readonly holdMs?: number;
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

/** Lists the periods of one calendar window that were charged, or the packs of one key. */
export interface ListJob extends Work {
  readonly verb: 'periods' | 'packs';
}

/** Adds a pack unless its id is taken, or takes what is left of the one with that id. */
export type PackJob = Work &
  ({ readonly verb: 'add-pack'; readonly pack: NewPack } | { readonly verb: 'revoke-pack'; readonly id: string });

/** What the Redis store sends to keep a decision whole across slots and faults. No other store meets one. */
export interface ProtocolJob extends Work {
  readonly verb: 'drop' | 'forget' | 'verdict' | 'disown' | 'recall';
  /** The receipt of the call to `recall`. */
  readonly receipt?: { readonly key: string; readonly tag: string; readonly serial: string };
}

export type Job =
  SpendJob | RefundJob | ReservationJob | AdjustJob | PlainJob | JournalJob | ListJob | PackJob | ProtocolJob;
export type Verb = Job['verb'];

/** A job before the limiter has read its clock for it. */
export type Untimed<Some extends Job = Job> = Some extends Job ? Omit<Some, 'now'> : never;

/** Waits for the outcome of a job. No method throws. */
export interface Caller {
  /** Its own, though it was folded into an equal job: callers find a tally by its operation. */
  readonly operations: readonly Operation[];
  /** A store may call this in place of `resolve`, for a charge of one operation that went through. The tally is lent. */
  admit?(tally: Tally): void;
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

export interface Store {
  /** Only a store that processes share has these three. */
  readonly overrides?: OverrideStore;
  readonly insights?: InsightStore;
  readonly scripts?: Scripts;
  /** The first holds to lapse, in a store that takes no scripts. */
  holdsOf?(operation: Operation, now: number, most: number): OpenHold[];
  apply(job: Job): Eventually<Outcome>;
  /** The plain path of a store that answers later: it charges one plain operation, with no promise. */
  charge?(operation: Operation, now: number | undefined, caller: Caller): void;
  /** That of one that answers at once. It gives nothing, and changes nothing, unless the charge simply goes through. */
  admit?(operation: Operation, now: number | undefined): Tally | undefined;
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
  release: 'release',
  reset: 'reset',
};

export function journalVerbOf({ as, verb }: Job): JournalVerb {
  return as ?? JOURNAL_VERBS[verb] ?? 'consume';
}

export function onlyReads({ verb }: Job): boolean {
  return verb === 'peek' || verb === 'journal' || verb === 'periods' || verb === 'packs';
}

export function isOnReservation(job: Job): job is ReservationJob {
  return job.verb === 'settle' || job.verb === 'cancel' || job.verb === 'keep' || job.verb === 'amend';
}

/** Whether a charge of this operation leaves a note beside its hold. */
export function isNoted({ holdMs, settleWithinMs }: Operation, { label }: Job): boolean {
  return holdMs > 0 && !!(label || settleWithinMs);
}
