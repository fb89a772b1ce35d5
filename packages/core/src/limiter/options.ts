import { invalid } from '../base/errors.js';
import { NODE_RUNTIME, type Runtime } from '../base/runtime.js';
import { parsePrefix } from '../format/keys.js';
import { DAY, type Duration, HOUR, parseDuration, SECOND } from '../input/duration.js';
import { type Amount, callback, checkFields, flag, oneOf, wholeNumber } from '../input/values.js';

/** What a decision does when the store fails: refuse, let through, or count in this process until Redis is back. */
export type OnStoreError = 'deny' | 'allow' | 'memory';

/** A node-redis, ioredis or iovalkey client: single, Cluster or Sentinel. */
export type RedisClient = { sendCommand(...args: never[]): unknown };

/** The options of `createLimiter`. */
export interface LimiterOptions {
  /** A URL, or your own client. Leave it out to count in memory; `undefined` throws, so an unset variable cannot. */
  redis?: string | RedisClient;
  /** The first part of every key. Default `'tg'`. */
  prefix?: string;
  /** The longest wait for the store. Default `'1s'`. */
  timeout?: Duration;
  /** Default `'deny'`. A decision with a counter in it always denies. */
  onStoreError?: OnStoreError;
  /** Epoch milliseconds to use in place of the store's time, for tests. */
  clock?: () => number;
  /** The most keys kept in memory. Default 1,000,000. */
  maxKeys?: Amount;
  /** How long an `idempotencyKey` is remembered. Default `'24h'`. */
  idempotencyTtl?: Duration;
  /** Refuses the same call again with no round trip, for this long at most and never past its `retryAfterMs`. */
  cacheRefusals?: Duration;
  /**
   * Puts all keys in so many Cluster slots, from 1 to 1,024, so that their decisions share calls. With 1, every decision
   * is atomic on any topology. It is part of every stored key, so it cannot be changed for a `prefix`.
   */
  partitions?: Amount;
  /** Publishes the limits' definitions and the keys refused most, about once a second, for the `tallygate` command. */
  insights?: boolean;
}

export interface Settings {
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly onStoreError: OnStoreError;
  readonly clock: (() => number) | undefined;
  readonly maxKeys: number;
  readonly idempotencyTtlMs: number;
  /** 0 for none. */
  readonly cacheRefusalsMs: number;
  readonly partitions: number | undefined;
  readonly insights: boolean;
  readonly runtime: Runtime;
}

const FIELDS: ReadonlySet<string> = new Set<keyof LimiterOptions>([
  'redis',
  'prefix',
  'timeout',
  'onStoreError',
  'clock',
  'maxKeys',
  'idempotencyTtl',
  'cacheRefusals',
  'partitions',
  'insights',
]);
/** A JavaScript Map holds no more than 2^24 entries. */
const MAX_KEYS: number = 16_000_000;
const MAX_PARTITIONS: number = 1024;
const LATEST_TIME: number = Date.UTC(3000, 0);

export function parseOnStoreError(value: unknown): OnStoreError {
  return oneOf('onStoreError', value, ['deny', 'allow', 'memory']);
}

function checked(clock: () => number): () => number {
  return () => {
    const time: unknown = clock();
    if (typeof time === 'number' && time >= 0 && time < LATEST_TIME) return Math.floor(time);
    throw invalid('clock result', time, 'is not a time: return epoch milliseconds, as Date.now does');
  };
}

export function parseOptions(options: LimiterOptions, runtime: Runtime = NODE_RUNTIME): Settings {
  if (typeof options === 'string') {
    throw invalid('options', typeof options, 'is not valid: write createLimiter({ redis: url })');
  }
  checkFields('createLimiter', options, FIELDS);
  const { prefix = 'tg', timeout = SECOND, onStoreError = 'deny', maxKeys = 1_000_000, idempotencyTtl = DAY } = options;
  const { partitions } = options;
  const clock = callback('clock', options.clock);
  return {
    prefix: parsePrefix(prefix),
    timeoutMs: parseDuration('timeout', timeout, HOUR),
    onStoreError: parseOnStoreError(onStoreError),
    clock: clock && checked(clock),
    maxKeys: wholeNumber('maxKeys', maxKeys, 1, MAX_KEYS),
    idempotencyTtlMs: parseDuration('idempotencyTtl', idempotencyTtl),
    cacheRefusalsMs: options.cacheRefusals === undefined ? 0 : parseDuration('cacheRefusals', options.cacheRefusals),
    partitions: partitions === undefined ? undefined : wholeNumber('partitions', partitions, 1, MAX_PARTITIONS),
    insights: flag('insights', options.insights),
    runtime,
  };
}
