import type { CounterBounds } from '../definitions/counter.js';
import type { Key } from '../input/key.js';
import type { Amount } from '../input/values.js';

/** What `add` or `set` did. */
export interface CounterResult {
  ok: boolean;
  /** What is free afterwards. */
  value: number;
  /** What `add` added, or `set` stored. 0 when not `ok`. */
  applied: number;
  /** `'exhausted'`: it would cross a bound. `'missing'`: see `mustExist`. `'exists'`: see `ifAbsent`. */
  reason?: 'exhausted' | 'missing' | 'exists';
  /** This `idempotencyKey` was used before; the result is the one from then. */
  replayed?: true;
}

/** One key of a counter, as `read` finds it. */
export interface CounterReading {
  /** What is free. */
  value: number;
  /** What is in open reservations. */
  held: number;
  /** False for a key that was never written, has expired or was reset. */
  exists: boolean;
}

/** What `transfer` did. */
export interface TransferResult {
  ok: boolean;
  /** `'exhausted'`: one side would cross a bound. `'missing'`: see `mustExist`. */
  reason?: 'exhausted' | 'missing';
  /** This `idempotencyKey` was used before, and nothing was moved now. */
  replayed?: true;
}

/** What any charge may be given. */
export interface ChargeOptions {
  /** Calls with the same one are charged once. */
  idempotencyKey?: Key;
  /** Text of up to 128 bytes, for the journal and for `tallygate inspect`. */
  label?: string;
}

/** A whole number for each key, kept between two bounds. Its methods throw when the store fails. */
export interface Counter {
  readonly name: string;
  /**
   * Adds `delta`, which may be negative. Only the bound in its direction is checked.
   * @example
   * await stock.add('sku-7', -30); // { ok: true, value: 70, applied: -30 }
   */
  add(key: Key, delta: Amount, options?: CounterBounds & ChargeOptions): Promise<CounterResult>;
  /**
   * Reads what is free. A missing key is 0.
   * @example
   * const left = await stock.get('sku-7');
   */
  get(key: Key): Promise<number>;
  /**
   * Reads up to 1,000 keys. `value` is what is free, and `held` what is in open reservations.
   * @example
   * const [shoes, socks] = await stock.read(['shoes', 'socks']); // { value: 7, held: 2, exists: true }
   */
  read(keys: readonly Key[]): Promise<CounterReading[]>;
  /**
   * Stores what is on the shelf, open holds included, or with `includesHeld: false` what is free. With `ifAbsent`,
   * an existing value stays.
   * @example
   * await stock.set('sku-7', 100, { ifAbsent: true }); // leaves a value that is there
   */
  set(key: Key, value: Amount, options?: { ifAbsent?: boolean; includesHeld?: boolean }): Promise<CounterResult>;
  /**
   * Moves an amount from one key to another: both sides or neither, whatever the counter's `policy`.
   * @example
   * await points.transfer('ann', 'bob', 30, { idempotencyKey: gift.id });
   */
  transfer(from: Key, to: Key, amount: Amount, options?: ChargeOptions): Promise<TransferResult>;
  /**
   * Removes the key and its open holds.
   * @example
   * await stock.reset('sku-7');
   */
  reset(key: Key): Promise<void>;
}

/** A counter in a decision. The whole cost is taken from it, or the decision is refused. */
export interface CounterLimit {
  counter: Counter;
  key: Key;
  /** Default 1. */
  cost?: Amount;
}
