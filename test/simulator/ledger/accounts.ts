import type { Limiter } from '@tallygate/core';

/** More than any run can spend. */
export const PLENTY = 5000;

/** Limits whose usage stands still for the length of a run, one for each algorithm that has a window. */
export const LONG_LIMITS = [
  (limit) => ({ limit, window: 'month' }),
  (limit) => ({ limit, window: 'month', blockFor: '1m' }),
  (limit) => ({ limit, window: '30d', align: 'first-hit' }),
  (limit) => ({ limit, window: '30d', algorithm: 'sliding' }),
  (limit) => ({ limit, window: '30d', algorithm: 'sliding-log' }),
  (burst) => ({ limit: 1, burst, window: '2d', algorithm: 'token-bucket' }),
];

/** One key of a limit or a counter, as a balance that decisions take from. */
export interface Account {
  readonly label: string;
  readonly opening: number;
  /** The balance that it may never pass. */
  readonly upper: number;
  /** A plain limit with a window of an hour or less, which a call that fails or dies may leave charged. */
  readonly isExempt: boolean;
  /** A settlement that is late, or above its estimate, may take it below 0. */
  readonly isLimit: boolean;
  /** An estimate cannot grow on a sliding log, however much room it has. */
  readonly isLog: boolean;
  readonly hasJournal: boolean;
  open(limiter: Limiter): Promise<unknown>;
  /** Its entry in a decision. */
  entry(limiter: Limiter, cost: number): object;
  balance(limiter: Limiter): Promise<number>;
  /** What the lines of its journal add up to. */
  settled(limiter: Limiter): Promise<number>;
  /** Throws unless what it stores beside its balance agrees with that. */
  audit?(limiter: Limiter): Promise<void>;
}

/** How much a decision takes from each account. An addition takes less than 0. */
export type Amounts = ReadonlyMap<Account, number>;

export const NOTHING: Amounts = new Map();

export function show(amounts: Amounts) {
  return [...amounts].map(([{ label }, amount]) => `${label} ${amount}`).join(', ') || 'nothing';
}

/** Whether a refusal of these amounts could ever be right. */
export function mayRunShort(amounts: Amounts) {
  return [...amounts.keys()].some(({ opening, upper }) => opening < PLENTY || upper < Infinity);
}

export class CounterAccount implements Account {
  readonly label: string;
  readonly key: string;
  readonly opening: number;
  readonly upper: number;
  readonly isExempt = false;
  readonly isLimit = false;
  readonly isLog = false;
  readonly hasJournal: boolean;
  readonly #definition;

  constructor(definition, key: string, opening: number) {
    this.label = `${definition.name}/${key}`;
    this.key = key;
    this.opening = opening;
    this.upper = definition.upper ?? Infinity;
    this.hasJournal = definition.journal === true;
    this.#definition = definition;
  }

  counter(limiter: Limiter) {
    return limiter.counter(this.#definition);
  }

  open(limiter: Limiter) {
    return this.counter(limiter).set(this.key, this.opening);
  }

  entry(limiter: Limiter, cost: number) {
    return { counter: this.counter(limiter), key: this.key, cost };
  }

  balance(limiter: Limiter) {
    return this.counter(limiter).get(this.key);
  }

  async settled(limiter: Limiter) {
    const [{ value, held }] = await this.counter(limiter).read([this.key]);
    return value + held;
  }
}

export class LimitAccount implements Account {
  readonly label: string;
  readonly opening: number;
  readonly upper = Infinity;
  readonly isExempt: boolean;
  readonly isLimit = true;
  readonly isLog: boolean;
  readonly hasJournal: boolean;
  readonly #limit;

  constructor(definition, key: string) {
    this.label = `${definition.name}/${key}`;
    this.opening = definition.burst ?? definition.limit;
    this.isExempt = definition.window === '1h';
    this.isLog = definition.algorithm === 'sliding-log';
    this.hasJournal = definition.journal === true;
    this.#limit = { ...definition, key };
  }

  async open(_: Limiter) {}

  entry(_: Limiter, cost: number) {
    return { ...this.#limit, cost };
  }

  async balance(limiter: Limiter) {
    const { degraded, limits } = await limiter.peek(this.#limit);
    return degraded ? NaN : this.opening - limits[0].used;
  }

  async settled(limiter: Limiter) {
    const [{ used, held = 0 }] = (await limiter.peek(this.#limit)).limits;
    return used - held;
  }
}
