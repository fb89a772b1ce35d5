import {
  checkFields,
  type Engine,
  engineOf,
  type Limiter,
  MAX,
  policyOf,
  SECOND,
  type Tally,
  TallygateError,
} from '@tallygate/core';
import { hitOf, parseMs, payerOf } from './input.js';
import { run, unlessBanned } from './run.js';
import { trackersFor } from './trackers.js';

/** The options of `TallygateStorage`. */
export interface TallygateStorageOptions {
  /** Where to count. Apps that share a Redis keep their counts apart by its `prefix`. */
  limiter: Limiter;
}

/** Its times are seconds. It is not an interface, which a user's declarations would have to name. */
type ThrottlerRecord = {
  totalHits: number;
  timeToExpire: number;
  isBlocked: boolean;
  timeToBlockExpire: number;
};

const FIELDS: ReadonlySet<string> = new Set<keyof TallygateStorageOptions>(['limiter']);

function seconds(ms: number): number {
  return Math.ceil(ms / SECOND);
}

/** Until the oldest hit that still counts no longer does. */
function secondsLeft({ now, startedAt = now, operation }: Tally): number {
  return seconds(startedAt + operation.policy.lengthMs - now);
}

function recordOf(log: Tally, window: Tally, limit: number, blockMs: number): ThrottlerRecord {
  const { value, now, blockedUntil, verdict, startedAt, operation } = log;
  const timeToExpire = secondsLeft(window);
  if (verdict === 'fits') return { totalHits: value, timeToExpire, isBlocked: false, timeToBlockExpire: 0 };
  if (blockMs === 0) {
    const timeToBlockExpire = startedAt === undefined ? timeToExpire : secondsLeft(log);
    return { totalHits: value + 1, timeToExpire, isBlocked: true, timeToBlockExpire };
  }
  // The throttler counts the hit that started a block, which our log holds only under a limit of 0.
  const unlogged = limit > 0 && blockedUntil - blockMs + operation.policy.lengthMs > now ? 1 : 0;
  return { totalHits: value + unlogged, timeToExpire, isBlocked: true, timeToBlockExpire: seconds(blockedUntil - now) };
}

/**
 * A storage for `@nestjs/throttler`, which counts as its own does. A fault rejects, whatever `onStoreError` says.
 *
 * @example
 * ThrottlerModule.forRoot({ throttlers: [{ ttl: 60_000, limit: 100 }], storage: new TallygateStorage({ limiter }) });
 */
export class TallygateStorage {
  readonly #engine: Engine;
  readonly #trackerOf: (key: string) => string = trackersFor(this);

  constructor(options: TallygateStorageOptions) {
    checkFields('TallygateStorage', options, FIELDS);
    this.#engine = engineOf(options.limiter);
  }

  /**
   * Counts a hit for `ttl` milliseconds. One past `limit` starts a block, whose end clears the count.
   * A banned tracker is blocked, and not counted.
   * @example
   * const { isBlocked } = await storage.increment(user.id, 60_000, 100, 60_000, 'default');
   */
  async increment(
    key: string,
    ttl: number,
    limit: number,
    blockDuration: number,
    throttlerName: string,
  ): Promise<ThrottlerRecord> {
    if (throttlerName === undefined) {
      throw new TallygateError('INVALID_OPTION', 'the throttler gave no name: use @nestjs/throttler 6 or later');
    }
    const name = `throttler.${throttlerName}`;
    return unlessBanned(
      this.#engine,
      payerOf(name, this.#trackerOf(key)),
      () => this.#count(key, ttl, limit, blockDuration, name),
      (leftMs) => {
        const wait = seconds(leftMs < Infinity ? leftMs : Math.max(ttl, 0));
        return { totalHits: limit + 1, timeToExpire: wait, isBlocked: true, timeToBlockExpire: wait };
      },
    );
  }

  async #count(key: string, ttl: number, limit: number, blockDuration: number, name: string): Promise<ThrottlerRecord> {
    if (ttl <= 0) return { totalHits: 1, timeToExpire: 0, isBlocked: limit <= 0, timeToBlockExpire: 0 };
    const ttlMs = parseMs('ttl', ttl);
    const blockMs = blockDuration <= 0 ? 0 : parseMs('blockDuration', blockDuration);
    const block = blockMs > 0 ? ({ blockFor: blockMs, afterBlock: 'reset' } as const) : undefined;
    // With a block, the throttler refuses once it is past the limit. Without one, it refuses once it has reached it.
    const most = Math.max(0, Math.min(block ? Math.floor(limit) : Math.ceil(limit), MAX));

    // A cost above the whole limit earns no block, so a limit of 0 is a limit of 1 that each request hits twice.
    const hit = hitOf(
      policyOf({ name, window: ttlMs, algorithm: 'sliding-log', ...block }),
      key,
      block ? most || 1 : most,
    );
    // The throttler decides by a log, but reports the reset of a window that any request starts, refused or not.
    const opening = hitOf(policyOf({ name, window: ttlMs, align: 'first-hit' }), key, MAX);
    let [log, window] = (await run(this.#engine, 'charge', [hit, opening])) as [Tally, Tally];
    if (most === 0 && log.verdict === 'fits') [log] = (await run(this.#engine, 'charge', [hit])) as [Tally];
    if (window.startedAt === undefined) [window] = (await run(this.#engine, 'charge', [opening])) as [Tally];
    return recordOf(log, window, most, blockMs);
  }
}
