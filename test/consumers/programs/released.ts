// Doubles, wrappers, listeners and typed options that compile against the first release, and so must always compile.
import { EventEmitter } from 'node:events';
import { mock } from 'node:test';
import {
  type Amount,
  type Counter,
  type CounterEvent,
  type CounterResult,
  createLimiter,
  type Decision,
  type Key,
  type Limit,
  type Limiter,
  type LimiterEvents,
  type LimiterOptions,
  type Limits,
  type OnStoreError,
  type Reason,
  type RouteLimit,
  TallygateError,
} from 'tallygate';
import * as express from 'tallygate/express';
import * as fastify from 'tallygate/fastify';
import * as koa from 'tallygate/koa';
import * as nestjs from 'tallygate/nestjs';

declare const limiter: Limiter;
declare const limit: Limit;
declare const stock: Counter;

const allowed: Decision = {
  allowed: true,
  retryAfterMs: null,
  degraded: false,
  replayed: false,
  limits: [{ name: 'api', allowed: true, limit: 1, used: 0, remaining: 1, resetAfterMs: null }],
  refund: async () => {},
};

export class Traced implements Pick<Limiter, 'consume' | 'settle' | 'grant'> {
  consume(limits: Limits, options?: { idempotencyKey?: Key }): Promise<Decision> {
    return limiter.consume(limits, options);
  }
  settle(id: string | undefined, actualCost?: Amount) {
    return limiter.settle(id, actualCost);
  }
  grant(one: Limit, amount: Amount) {
    return limiter.grant(one, amount);
  }
}

export const clamped: Counter = { ...stock, add: (key, delta, more) => stock.add(key, delta, { ...more, upper: 9 }) };
export const stub = { consume: async (_: Limits) => allowed } as Limiter;
mock.method(limiter, 'consume', async () => allowed).mock.mockImplementation(async () => allowed);
limiter.peek = mock.fn<Limiter['peek']>(async () => allowed);

// A user's declarations must be able to name what is inferred.
export const { consume, peek, reserve, settle, cancel } = limiter;
export const peeks = Promise.all([limit].map(limiter.peek));
export const lenient = limiter.consume(limit).catch(() => allowed);
export const ended = async (verb: 'settle' | 'cancel') => ({ ...(await limiter[verb]('id')) });

// A switch over any of these may be exhaustive.
export const reasons: Record<Reason, 1> = {
  exhausted: 1,
  'cost-exceeds-limit': 1,
  blocked: 1,
  missing: 1,
  'store-error': 1,
};
export const modes: Record<OnStoreError, 1> = { deny: 1, allow: 1, memory: 1 };
export const counterReasons: Record<NonNullable<CounterResult['reason']>, 1> = { exhausted: 1, missing: 1, exists: 1 };
export const statuses: Record<CounterEvent['status'], 1> = {
  ok: 1,
  clamped: 1,
  replayed: 1,
  exhausted: 1,
  missing: 1,
  exists: 1,
  error: 1,
};

const emitter = new EventEmitter<LimiterEvents>();
const log = (decision: Decision) => console.log(decision.allowed);
limiter.on('decision', log).off('decision', log);
limiter.on('decision', (...args) => emitter.emit('decision', ...args));
for (const name of ['decision', 'warning', 'storeError'] as const) limiter.on(name, console.log);
export function listen<Name extends keyof LimiterEvents>(name: Name, listener: (...args: LimiterEvents[Name]) => void) {
  limiter.on(name, listener);
}

export class Outage extends TallygateError {
  constructor(cause: unknown) {
    super('STORE_UNAVAILABLE', 'down', { cause });
  }
}

const options: LimiterOptions = { timeout: '2s', onStoreError: 'memory' };
const once: { idempotencyKey?: Key } = {};
createLimiter({ ...options, prefix: 'shop' }).consume(limit, once);
stock.add('sku', 1, once);

const byAddress: RouteLimit<{ ip?: string }> = { name: 'api', limit: async () => 5, window: '1m', key: ({ ip }) => ip };
const forExpress: express.RateLimitOptions = { limiter, onRefused: (_req, res, decision) => res.json(decision) };
const forFastify: fastify.RateLimitOptions = { limiter, ...byAddress, hook: 'preHandler' };
const forKoa: koa.RateLimitOptions = { limiter, limits: [byAddress], headers: ['draft-7', 'legacy'] };
const forNest: nestjs.RateLimitOptions = { limiter, ...byAddress };
express.quota({ ...forExpress, limits: [byAddress, { counter: stock }] });
fastify.quota(forFastify);
koa.rateLimit(forKoa);
nestjs.TallygateModule.forRoot(forNest);
export const Quota = <Req, Res>(given: nestjs.RateLimitOptions<Req, Res>) => nestjs.Quota(given);
