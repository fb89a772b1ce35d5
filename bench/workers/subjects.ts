/** Each limiter at its lowest public or store level, so that no peer pays for its HTTP layer. */
import FastifyStore from '@fastify/rate-limit/store/RedisStore.js';
import { MemoryStore, type Options } from 'express-rate-limit';
import KoaLimiter from 'koa-ratelimit/limiter/redis.js';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';
import { createLimiter, type Limiter } from 'tallygate';
import type { Client } from './clients.js';

/** Nothing is refused, and no window ends during a round. */
export const LIMIT: number = 1_000_000_000;
/** Tallygate aligns windows to the epoch, so a week could end at any moment. */
export const WINDOW: string = '36500d';
export const WINDOW_MS: number = 7 * 24 * 3600 * 1000;

export type Decide = (key: string) => Promise<unknown>;

export interface Subject {
  readonly one: Decide;
  readonly three: Decide;
  /** A memory store's usage can be read only through the store. */
  used?(key: string): Promise<number | undefined>;
}

function tallygate(limiter: Limiter): Subject {
  return {
    one: (key) => limiter.consume({ name: 'a', limit: LIMIT, window: WINDOW, key }),
    three: (key) =>
      limiter.consume([
        { name: 'a', limit: LIMIT, window: WINDOW, key },
        { name: 'b', limit: LIMIT, window: WINDOW, key },
        { name: 'c', limit: LIMIT, window: WINDOW, key },
      ]),
    used: async (key) => (await limiter.peek({ name: 'a', limit: LIMIT, window: WINDOW, key })).limits[0]?.used,
  };
}

/** A peer checks three limits by three calls, made at once. */
async function peer(make: (prefix: string) => Decide | Promise<Decide>): Promise<Subject> {
  const [a, b, c] = [await make('a:'), await make('b:'), await make('c:')];
  return { one: a, three: (key) => Promise.all([a(key), b(key), c(key)]) };
}

export function rateLimitRedisStore(client: Client, prefix?: string): RedisStore {
  return client.isCluster
    ? new RedisStore({ prefix, sendCommandCluster: ({ key, command }) => client.send(command, key) })
    : new RedisStore({ prefix, sendCommand: (...args: string[]) => client.send(args) });
}

export type RedisSubjectName =
  'Tallygate' | 'rate-limit-redis' | 'rate-limiter-flexible' | '@fastify/rate-limit' | 'koa-ratelimit' | 'bare INCR';

export const ON_REDIS: Readonly<Record<RedisSubjectName, (client: Client) => Subject | Promise<Subject>>> = {
  Tallygate: ({ raw }) => tallygate(createLimiter({ redis: raw })),

  'rate-limit-redis': (client) =>
    peer(async (prefix) => {
      const store = rateLimitRedisStore(client, prefix);
      await store.init({ windowMs: WINDOW_MS } as Options);
      return (key) => store.increment(key);
    }),

  'rate-limiter-flexible': ({ name, raw }) =>
    peer((keyPrefix) => {
      const options = { keyPrefix, points: LIMIT, duration: WINDOW_MS / 1000 };
      const limiter = new RateLimiterRedis({ ...options, storeClient: raw, useRedisPackage: name === 'node-redis' });
      return (key) => limiter.consume(key);
    }),

  '@fastify/rate-limit': ({ raw }) =>
    peer((prefix) => {
      const store = new FastifyStore(false, false, raw, prefix);
      return (key) =>
        new Promise((resolve, reject) => {
          store.incr(key, (error, result) => (error ? reject(error) : resolve(result)), WINDOW_MS, LIMIT);
        });
    }),

  'koa-ratelimit': ({ raw }) =>
    peer((namespace) => {
      const limiter = new KoaLimiter({ db: raw, max: LIMIT, duration: WINDOW_MS, namespace });
      return (id) => limiter.get({ id });
    }),

  'bare INCR': ({ send }) => peer((prefix) => (key) => send(['INCR', prefix + key], prefix + key)),
};

export type MemorySubjectName = 'Tallygate' | 'express-rate-limit' | 'rate-limiter-flexible';

export const IN_MEMORY: Readonly<Record<MemorySubjectName, () => Omit<Subject, 'three'>>> = {
  Tallygate: () => tallygate(createLimiter()),

  'express-rate-limit'() {
    const store = new MemoryStore();
    store.init({ windowMs: WINDOW_MS } as Options);
    return { one: (key) => store.increment(key), used: async (key) => (await store.get(key))?.totalHits };
  },

  'rate-limiter-flexible'() {
    const limiter = new RateLimiterMemory({ points: LIMIT, duration: WINDOW_MS / 1000 });
    return { one: (key) => limiter.consume(key), used: async (key) => (await limiter.get(key))?.consumedPoints };
  },
};
