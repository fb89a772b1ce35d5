/** The parts of the peers that come without types. */

declare module '@fastify/rate-limit/store/RedisStore.js' {
  export default class RedisStore {
    constructor(continueExceeding: boolean, exponentialBackoff: boolean, redis: unknown, prefix: string);
    incr(key: string, done: (error: Error | null, result: unknown) => void, windowMs: number, max: number): void;
  }
}

declare module 'koa-ratelimit/limiter/redis.js' {
  export default class Limiter {
    constructor(options: { db: unknown; max: number; duration: number; namespace: string });
    get(options: { id: string }): Promise<unknown>;
  }
}

declare module 'koa-ratelimit' {
  import type { Context, Middleware } from 'koa';

  export default function ratelimit(options: {
    db: unknown;
    max: number;
    duration: number;
    id(ctx: Context): string;
  }): Middleware;
}
