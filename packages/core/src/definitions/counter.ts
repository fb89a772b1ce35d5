import { COUNTER } from '../algorithms/counter.js';
import { invalid } from '../base/errors.js';
import { type Duration, parseDuration } from '../input/duration.js';
import { encodeKey, type Key } from '../input/key.js';
import { type Amount, bound, checkFields, flag, isAbsent, MAX, oneOf, wholeNumber } from '../input/values.js';
import { isCampaign, parseWindow } from '../input/window.js';
import { Policy, parseName } from '../jobs/policy.js';
import { type BookOptions, parseBooks } from './books.js';

/** The bounds of a counter, and what happens at them. */
export interface CounterBounds {
  /** Default 0. */
  lower?: Amount;
  /** Default `Infinity`. */
  upper?: Amount;
  /** `'reject'` (the default) changes nothing past a bound. `'clamp'` goes as far as the bound. */
  policy?: 'reject' | 'clamp';
}

/** The options of `limiter.counter`. */
export interface CounterOptions extends CounterBounds, BookOptions {
  /** Counters with the same name, window and key share their value. */
  name: string;
  /** How long a key lasts from when it is made. Later writes leave that time as it is. */
  ttl?: Duration;
  /** Start again from 0 in each window. */
  window?: Duration;
  /** The IANA zone of a calendar window. Default UTC. */
  timeZone?: string;
  /** Refuse changes to a key that was never `set`, or is lost, with reason `'missing'`. */
  mustExist?: boolean;
  /** The Cluster hash tag for all of the counter's keys. */
  partition?: Key;
  /** How long a reservation lasts before its amount comes back. */
  hold?: Duration;
  /** Spread each key over this many Cluster slots. */
  shards?: Amount;
}

export interface Bounds {
  readonly lower: number;
  readonly upper: number;
  readonly clamp: boolean;
}

export interface CounterDefinition extends Bounds {
  readonly policy: Policy;
  readonly partition: Key | undefined;
}

export const MAX_SHARDS: number = 64;
const FIELDS: ReadonlySet<string> = new Set<keyof CounterOptions>([
  'name',
  'lower',
  'upper',
  'policy',
  'ttl',
  'window',
  'timeZone',
  'mustExist',
  'partition',
  'hold',
  'shards',
  'settleWithin',
  'retain',
  'journal',
]);

export function parseBounds(input: CounterBounds, defaults: Bounds): Bounds {
  const lower = input.lower === undefined ? defaults.lower : bound('lower', input.lower, -MAX, -Infinity);
  const upper = input.upper === undefined ? defaults.upper : bound('upper', input.upper, -MAX, Infinity);
  if (lower > upper) throw invalid('lower', lower, `is above upper ${upper}: swap them or widen one`);
  const clamp =
    input.policy === undefined ? defaults.clamp : oneOf('policy', input.policy, ['reject', 'clamp']) === 'clamp';
  return { lower, upper, clamp };
}

/** Throws if `options` has one of `fields`, which a sharded counter could not keep exact. */
export function checkShardable<Options>(options: Options, fields: readonly (keyof Options & string)[]): void {
  for (const field of fields) {
    if (options[field] === undefined) continue;
    throw invalid(field, options[field], 'cannot be kept exact across shards: leave out one of the two');
  }
}

export function parseCounter(options: CounterOptions): CounterDefinition {
  checkFields('a counter', options, FIELDS);
  const { ttl, window, timeZone, hold, partition } = options;
  const name = parseName(options.name);
  const bounds = parseBounds(options, { lower: 0, upper: Infinity, clamp: false });
  const shards = options.shards === undefined ? 1 : wholeNumber('shards', options.shards, 1, MAX_SHARDS);
  if (shards > 1) {
    checkShardable(options, ['ttl', 'window', 'partition', 'hold', 'retain']);
    if (bounds.lower !== 0) throw invalid('lower', bounds.lower, 'cannot be kept exact across shards: use 0');
  }
  if (ttl !== undefined && window !== undefined)
    throw invalid('ttl', ttl, 'conflicts with window: give one of the two');
  if (isCampaign(window)) throw invalid('window', window, 'is a campaign, which only a limit can have: give ttl');
  if (partition !== undefined) encodeKey(partition, 'partition');
  const books = parseBooks(options, COUNTER);
  if (books.retainMs && ttl !== undefined)
    throw invalid('ttl', ttl, 'would end a value with no line in its history: leave out ttl or retain');
  if (books.retainMs && !books.journal && window === undefined) {
    throw invalid(
      'retain',
      options.retain,
      'has nothing to keep on a counter with no window: give window, or journal: true',
    );
  }
  const policy = new Policy({
    ...books,
    name,
    algorithm: COUNTER,
    window: window === undefined && isAbsent(timeZone) ? undefined : parseWindow(options),
    holdMs: hold === undefined ? 0 : parseDuration('hold', hold),
    ttlMs: ttl === undefined ? 0 : parseDuration('ttl', ttl),
    mustExist: flag('mustExist', options.mustExist),
    shards,
  });
  return { ...bounds, policy, partition };
}
