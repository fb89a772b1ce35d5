import type { KeyLayout } from '../format/keys.js';
import type { Tally } from './tally.js';

/**
 * All that is particular to one way of counting. No other code asks which algorithm it has, so every trait is required.
 * The members under "The rule" are twins of lua/rules/<name>.lua. The figures only read a tally, and serve both stores.
 */
export interface Algorithm {
  /** Names its Lua rule, and stands in reservation ids. */
  readonly name: string;
  /** The `algorithm` and `align` of a limit that choose it. */
  readonly chosenBy: { readonly algorithm: string; readonly align: string } | undefined;
  readonly keys: KeyLayout;

  // What it may be combined with.
  readonly calendars: boolean;
  readonly burst: boolean;
  readonly grants: boolean;
  readonly leases: boolean;
  readonly releases: boolean;
  /** `notifyAt`, which needs windows that end. */
  readonly marks: boolean;
  /** `retain` and `journal`, which need a key that no later window uses again. */
  readonly history: boolean;
  readonly maxLimit: number;

  // What it counts.
  /** Stock goes both ways, is never dropped to make room, and cannot be guessed at in an outage. */
  readonly isStock: boolean;
  /** Every charge is a hold, which leaves nothing behind however it ends. */
  readonly isSlot: boolean;
  /** The stored value is the whole usage and a charge only adds to it, so the script may add before it asks. */
  readonly isPlainCount: boolean;
  /** Roughly how long the script takes over one operation, where a fixed window takes 1. */
  readonly weight: number;

  // The rule.
  /** Brings a stored tally up to its `now`. */
  refresh(tally: Tally): void;
  /** How much cost fits now. Negative when usage is past the limit. */
  room(tally: Tally): number;
  /** For a rule that minds when each charge was made: notes `cost` under that time, and returns how much of it counts. */
  readonly book: ((tally: Tally, cost: number, chargedAt: number | undefined) => number) | undefined;
  /** Charges `cost`, or gives it back when negative, and returns how much it moved. */
  move(tally: Tally, cost: number): number;
  /** Follows the move of a new charge, as opposed to a follow-up. */
  readonly charged: ((tally: Tally) => void) | undefined;
  /** Sets `fitsAt`, for a rule whose wait cannot be told from its other numbers. */
  readonly foresee: ((tally: Tally, wanted: number) => void) | undefined;
  /** When the stored value stops mattering. Undefined for never. */
  expiry(tally: Tally): number | undefined;
  /** `'stored'`: the expiry is part of the value. `'shared'`: other definitions give the key other lives, and the longest stands. */
  readonly expiryIs: 'own' | 'stored' | 'shared';

  // Figures.
  /** The limit as reported. */
  capacity(tally: Tally): number;
  used(tally: Tally): number;
  resetAfterMs(tally: Tally): number | null;
  /** How long until a cost that does not fit now will, if nothing else happens. Infinity for never. */
  waitMs(tally: Tally): number;

  // Headers.
  /** The time in which the reported limit is allowed. */
  quotaWindowMs(tally: Tally): number | undefined;
  /** The IETF quota unit, unless it is requests. */
  readonly quotaUnit: string | undefined;
}
