import {
  checkFields,
  type Engine,
  engineOf,
  invalid,
  type Limiter,
  MAX,
  type Policy,
  parseName,
  parsePolicy,
  type Tally,
  TallygateError,
} from '@tallygate/core';
import { Generation } from './generation.js';
import { hitOf, parseMs, payerOf } from './input.js';
import { run, unlessBanned, type Verb } from './run.js';

/** The options of `TallygateStore`. */
export interface TallygateStoreOptions {
  /** Where to count. */
  limiter: Limiter;
  /** Stores with the same name and `windowMs` share their counts, so give each `rateLimit` its own. */
  name: string;
}

/** Not an interface, which a user's declarations would have to name. */
type Hits = {
  totalHits: number;
  resetTime: Date;
};

const FIELDS: ReadonlySet<string> = new Set<keyof TallygateStoreOptions>(['limiter', 'name']);
/** Leaves room for a generation in the 128 bytes of a limit's name. */
const LONGEST_NAME_BYTES: number = 100;

/** express-rate-limit compares `resetTime` with this process's clock, which may differ from the store's. */
function hitsOf({ value, now, startedAt = now, operation }: Tally): Hits {
  return { totalHits: value, resetTime: new Date(Date.now() + startedAt + operation.policy.lengthMs - now) };
}

/**
 * A store for express-rate-limit, which counts as its own store does. A fault rejects, whatever `onStoreError` says.
 *
 * @example
 * app.use(rateLimit({ windowMs: 60_000, limit: 100, store: new TallygateStore({ limiter, name: 'api' }) }));
 */
export class TallygateStore {
  /** Tells express-rate-limit which stores share their counts, for its check against counting a request twice. */
  readonly prefix: string;
  readonly #engine: Engine;
  readonly #name: string;
  readonly #generation: Generation;
  #options: { windowMs: number } | undefined;
  #known: { generation: number; policy: Policy } | undefined;

  constructor(options: TallygateStoreOptions) {
    checkFields('TallygateStore', options, FIELDS);
    this.#engine = engineOf(options.limiter);
    this.#name = parseName(options.name);
    if (Buffer.byteLength(this.#name) > LONGEST_NAME_BYTES) {
      throw invalid('name', this.#name, `is too long for a store: give up to ${LONGEST_NAME_BYTES} bytes`);
    }
    this.#generation = new Generation(options.limiter, this.#engine, this.#name);
    this.prefix = `${this.#engine.settings.prefix}:${this.#name}:`;
  }

  /**
   * Called by `rateLimit`, which only logs what this throws, so a bad `windowMs` fails each request too.
   * @example
   * store.init({ windowMs: 60_000 }); // only for a store that no rateLimit has been given
   */
  init({ windowMs }: { windowMs: number }): void {
    this.#options = { windowMs };
    this.#known = undefined;
    this.#policy();
  }

  /**
   * Counts a hit, refused or not, in a window that starts with the key's first. A banned key is over any limit.
   * @example
   * const { totalHits, resetTime } = await store.increment('203.0.113.7');
   */
  async increment(key: string): Promise<Hits> {
    const { lengthMs } = this.#policy();
    return unlessBanned(
      this.#engine,
      payerOf(this.#name, key),
      () => this.#run('charge', key).then(([tally]) => hitsOf(tally as Tally)),
      (leftMs) => ({ totalHits: MAX, resetTime: new Date(Date.now() + (leftMs < Infinity ? leftMs : lengthMs)) }),
    );
  }

  /**
   * The key's hits, or undefined if it has no open window.
   * @example
   * const hits = (await store.get('203.0.113.7'))?.totalHits ?? 0;
   */
  async get(key: string): Promise<Hits | undefined> {
    const [tally] = (await this.#run('peek', key)) as [Tally];
    return tally.startedAt === undefined ? undefined : hitsOf(tally);
  }

  /**
   * Takes a hit back from the key's open window, not below 0. It follows a response, so `limiter.flush` waits for it.
   * @example
   * await store.decrement('203.0.113.7');
   */
  async decrement(key: string): Promise<void> {
    // A refusal for a ban counted nothing, and `skipFailedRequests` would take an earlier hit back for it.
    if (this.#engine.stores.overrides.bannedForMs(payerOf(this.#name, key)) > 0) return;
    const work = this.#run('refund', key);
    this.#engine.track(work);
    await work;
  }

  /**
   * Forgets the key's hits and its window.
   * @example
   * await store.resetKey(user.id); // after a correct password
   */
  async resetKey(key: string): Promise<void> {
    await this.#run('reset', key);
  }

  /**
   * Forgets every key under this name: at once for this store, and in about 2 seconds at most for any other.
   * @example
   * await store.resetAll();
   */
  resetAll(): Promise<void> {
    return this.#generation.advance();
  }

  /**
   * Waits for the decrements under way. The limiter stays open, and the counts stay.
   * @example
   * server.close(() => store.shutdown());
   */
  shutdown(): Promise<void> {
    return this.#engine.stores.flush();
  }

  #policy(): Policy {
    const generation = this.#generation.value;
    if (this.#known?.generation === generation) return this.#known.policy;
    if (!this.#options) {
      throw new TallygateError('INVALID_OPTION', 'the store has no window yet: pass it to rateLimit({ store }) first');
    }
    const name = generation === 0 ? this.#name : `${this.#name}#${generation}`;
    const policy = parsePolicy({ name, window: parseMs('windowMs', this.#options.windowMs), align: 'first-hit' });
    this.#known = { generation, policy };
    return policy;
  }

  /** A generation in doubt is read beside the job, not before it, so a quiet app waits for one round trip too. */
  #run(verb: Verb, key: string): Promise<readonly Tally[]> {
    const assumed = this.#generation.value;
    const doubt = this.#generation.check();
    const outcome = this.#send(verb, key);
    if (!doubt) return outcome;
    return Promise.all([outcome, doubt]).then(([first]) =>
      this.#generation.value === assumed ? first : this.#send(verb, key),
    );
  }

  #send(verb: Verb, key: string): Promise<readonly Tally[]> {
    // The peer applies the limit. Unlike Infinity, a number lets equal hits share one operation in the script.
    const hit = hitOf(this.#policy(), key, MAX);
    // A charge made at the end of time belongs to whichever window is open, by any clock.
    return run(this.#engine, verb, [verb === 'refund' ? { ...hit, chargedAt: MAX } : hit]);
  }
}
