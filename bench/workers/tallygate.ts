/** Each use of Tallygate that is measured. A limit is written out in each call, as in an app. */
import { createLimiter, type Limit, type Limiter } from 'tallygate';
import { TallygateStore } from 'tallygate/express-rate-limit';
import { LEASE, LIMIT, LOG_LIMIT, type OpenSubject, REFILL_MS, type Subject, WINDOW, WINDOW_MS } from './subject.js';

const HOUR_MS: number = 3600 * 1000;

export function fixed(limiter: Limiter): Subject {
  return { decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW, key }) };
}

function sliding(limiter: Limiter): Subject {
  return { decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: '1h', algorithm: 'sliding', key }) };
}

function withDefaults(use: (limiter: Limiter) => Subject): OpenSubject {
  return ({ raw }) => use(createLimiter({ redis: raw }));
}

/** Each key is stocked before its first sale of a round, and has used what is gone from it. */
function stock(shards: number): OpenSubject {
  return withDefaults((limiter) => {
    const counter = limiter.counter({ name: 'a', upper: LIMIT, shards });
    return {
      seed: (key) => counter.set(key, LIMIT - 1),
      decide: (key) => counter.add(key, -1),
      used: async (key) => LIMIT - (await counter.get(key)),
    };
  });
}

export const TALLYGATE = {
  fixed: withDefaults(fixed),

  'one-partition': ({ raw }) => fixed(createLimiter({ redis: raw, prefix: 'p1', partitions: 1 })),
  'twelve-partitions': ({ raw }) => fixed(createLimiter({ redis: raw, prefix: 'p12', partitions: 12 })),

  // A second limiter, an hour behind, gives each key a count in the previous window.
  sliding: ({ raw }) => ({
    ...sliding(createLimiter({ redis: raw })),
    seed: sliding(createLimiter({ redis: raw, clock: () => Date.now() - HOUR_MS })).decide,
  }),

  // Closing gives back what is left of a lease, so the stored count must be exact.
  lease({ raw }) {
    let limiter = createLimiter({ redis: raw });
    return {
      decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW, lease: LEASE, key }),
      async finish() {
        await limiter.close();
        limiter = createLimiter({ redis: raw });
      },
    };
  },

  counter: withDefaults((limiter) => {
    const counter = limiter.counter({ name: 'a', lower: 0, upper: LIMIT });
    return { decide: (key) => counter.add(key, 1) };
  }),

  stock: stock(1),
  'sharded-stock': stock(8),

  block: withDefaults((limiter) => ({
    decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW, blockFor: '1m', key }),
  })),

  'first-hit': withDefaults((limiter) => ({
    decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW_MS, align: 'first-hit', key }),
  })),

  'token-bucket': withDefaults((limiter) => ({
    decide: (key) =>
      limiter.consume({ name: 'a', limit: 1, window: REFILL_MS, burst: LIMIT, algorithm: 'token-bucket', key }),
  })),

  'sliding-log': withDefaults((limiter) => {
    const log = (key: string): Limit => ({
      name: 'a',
      limit: LOG_LIMIT,
      window: WINDOW_MS,
      algorithm: 'sliding-log',
      key,
    });
    return {
      decide: (key) => limiter.consume(log(key)),
      mostPerKey: LOG_LIMIT,
      used: async (key) => (await limiter.peek(log(key))).limits[0]?.used,
    };
  }),

  journal: withDefaults((limiter) => ({
    decide: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW, retain: '1d', journal: true, key }),
  })),

  'express-rate-limit': withDefaults((limiter) => {
    const store = new TallygateStore({ limiter, name: 'a' });
    store.init({ windowMs: WINDOW_MS });
    return { decide: (key) => store.increment(key) };
  }),

  'three-limits': withDefaults((limiter) => ({
    decide: (key) =>
      limiter.consume([
        { name: 'a', limit: LIMIT, window: WINDOW, key },
        { name: 'b', limit: LIMIT, window: WINDOW, key },
        { name: 'c', limit: LIMIT, window: WINDOW, key },
      ]),
    charges: 3,
  })),

  // The estimate is not the real cost, so the count is right only if both calls were applied.
  reserve: withDefaults((limiter) => ({
    async decide(key) {
      const { reservationId = '' } = await limiter.reserve({
        name: 'a',
        limit: LIMIT,
        window: WINDOW,
        hold: '1m',
        cost: 2,
        key,
      });
      return limiter.settle(reservationId, 1);
    },
  })),
} satisfies Record<string, OpenSubject>;
