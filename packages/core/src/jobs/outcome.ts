import type { Span } from '../input/window.js';
import type { Split } from './decision.js';
import type { PackRefusal, StoredPack } from './pack.js';
import type { Tally } from './tally.js';

/** What an idempotency record remembers. `value` and `applied` are those of the first operation. */
export interface Replay {
  readonly ticket: string | undefined;
  readonly memo: string;
  readonly chargedAt: number;
  /** Across slots: the job's `times` and `parts`. Format 1 also has `steps`, the holds that were still to be made final. */
  readonly times?: readonly number[];
  readonly parts?: readonly number[];
  readonly steps?: string;
  readonly value: number;
  readonly applied: number;
}

/** What a line of a journal records. As a plain union it would keep its name, which users' declarations cannot import. */
export type JournalVerb = [
  'consume',
  'settle',
  'cancel',
  'lapse',
  'refund',
  'release',
  'add',
  'set',
  'transfer',
  'reset',
  'carried',
][number];

/** One final change of a limit's usage or a counter's value. */
export interface JournalLine {
  at: Date;
  /** `'carried'` stands for changes that have no line, or none any more. */
  verb: JournalVerb;
  /** Signed: what it added to the usage or the value. */
  amount: number;
  label?: string;
  /** On a limit with credit: what each source paid of `amount`, or got back. */
  spent?: Split;
}

export interface StoredLine extends Omit<JournalLine, 'at' | 'spent'> {
  /** The allowance paid the rest. */
  readonly spent?: Omit<Split, 'allowance'>;
  readonly id: string;
  readonly atMs: number;
  /** The settled figure afterwards. */
  readonly total: number;
}

/** How a reservation ended. It is no plain union, for the same reason as `JournalVerb`. */
export type ClosedBy = ['settle', 'cancel', 'lapse'][number];

/**
 * `closed`: the reservation is not open. `late`: it was settled or cancelled after its lapse. `barred`: it cannot be paid,
 * for the reason in `ending`, and is to be cancelled. `busy`: a step across slots has met another decision's.
 */
export type Status = 'ok' | 'refused' | 'replayed' | 'mismatch' | 'closed' | 'late' | 'barred' | 'busy';

export interface Outcome {
  readonly status: Status;
  /** One for each operation, but none for a `reset` or a reservation that is closed. */
  readonly tallies: readonly Tally[];
  readonly replay?: Replay;
  /** How a closed reservation ended, where that is remembered. Format 1 may have its costs as a `memo`. */
  readonly ending?: { readonly by: ClosedBy; readonly memo?: string; readonly amendedBy?: number };
  readonly page?: { readonly lines: readonly StoredLine[]; readonly more: boolean };
  /** The periods that were charged. */
  readonly spans?: readonly Span[];
  /** Every pack for `packs`, and otherwise the one that the job names, as it found or made it. */
  readonly packs?: readonly StoredPack[];
  readonly packRefusal?: PackRefusal;
  /** For the steps of the Redis store's own: when it ran, and the verdict or the receipt that it read. */
  readonly at?: number;
  readonly text?: string;
}
