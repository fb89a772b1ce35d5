import type { Tally } from './tally.js';

/** What an idempotency record remembers. `value` and `applied` are those of the first operation. */
export interface Replay {
  readonly ticket: string | undefined;
  readonly memo: string;
  readonly chargedAt: number;
  /** Across slots: when each entry of the reservation was charged, the holds that were to be confirmed, and how long ago. */
  readonly times?: readonly number[];
  readonly steps?: string;
  readonly ageMs?: number;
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
}

export interface StoredLine extends Omit<JournalLine, 'at'> {
  readonly id: string;
  readonly atMs: number;
  /** The settled figure afterwards. */
  readonly total: number;
}

/** How a reservation ended. It is no plain union, for the same reason as `JournalVerb`. */
export type ClosedBy = ['settle', 'cancel', 'lapse'][number];

/**
 * `closed`: the reservation is not open. `late`: it was settled after its lapse. The last three are met only across
 * slots, and lua/wire.json says what they mean.
 */
export type Status = 'ok' | 'refused' | 'replayed' | 'mismatch' | 'closed' | 'late' | 'lapsed' | 'absent' | 'busy';

export interface Outcome {
  readonly status: Status;
  /** One for each operation, but none for a `reset` or a reservation that is closed. */
  readonly tallies: readonly Tally[];
  readonly replay?: Replay;
  /** How a closed reservation ended, where that is remembered. */
  readonly ending?: {
    readonly by: ClosedBy;
    readonly memo?: string;
    readonly uncollected?: string;
    readonly amendedBy?: number;
  };
  /** For a leading step that finds the reservation lapsed or absent: the last amendment that it knows of. */
  readonly amendedBy?: number;
  readonly page?: { readonly lines: readonly StoredLine[]; readonly more: boolean };
  /** For `begin`: the server's time, or that and the ticket of the attempt that was replaced. */
  readonly earlier?: { readonly at: number; readonly ticket?: string };
}
