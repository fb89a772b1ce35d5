// What the compiler catches in a limit or a plan, and what it must let through.
import { type Counter, definePlans, type Limit, type Limiter, type LimitStatusJson } from 'tallygate';
import * as express from 'tallygate/express';
import * as fastify from 'tallygate/fastify';
import { withQuota } from 'tallygate/fetch';
import * as hono from 'tallygate/hono';
import * as koa from 'tallygate/koa';
import * as nestjs from 'tallygate/nestjs';

declare const limiter: Limiter;
declare const counter: Counter;
declare const text: string;
declare const typed: Limit;
declare const count: number;
declare const branded: string & { brand: 'window' };
declare const either: { limit: '5'; window: 'day' } | { limit: number; window: '1h' | 60 };
enum Unit {
  Month = 'month',
}
const who = { name: 'api', key: 'ann' };

limiter.consume({ ...who, limit: text, window: text });
limiter.consume({ ...who, limit: `${count}`, window: `${count}s` });
limiter.consume({ ...who, limit: JSON.parse(text), window: JSON.parse(text) });
limiter.consume({ ...who, ...either });
limiter.consume([
  { ...who, limit: 1, window: branded },
  { ...who, limit: '2', window: Unit.Month },
  { ...who, limit: '3', window: count ? '1m' : 5000 },
]);
limiter.consume(count ? { ...who, limit: '1', window: 'day' } : [{ ...who, limit: '2', window: '1m' }]);
limiter.consume([{ ...who, limit: 1, window: '1m' }, ...[text].map((window) => ({ ...who, limit: 1, window }))]);
express.quota({ limit: process.env.LIMIT ?? '100', window: process.env.WINDOW ?? '1m' });
limiter.consume({ ...who, limit: ' 100', window: ' Month ' });
limiter.consume([typed, { counter, key: 'sku' }, { ...who, limit: 'Infinity', window: '1 minute' }]);
limiter.consume({ ...who, limit: 5, window: { from: '2026-11-27', until: new Date() } });
// @ts-expect-error
limiter.consume({ ...who, limit: 5, window: 'montly' });
// @ts-expect-error
limiter.peek({ ...who, limit: 'lots', window: 'month' });
// @ts-expect-error
limiter.reserve([{ ...who, limit: 5, window: 'montly' }]);
// @ts-expect-error
limiter.run({ ...who, limit: 5, window: 'montly' }, () => 1);
// @ts-expect-error
limiter.consume({ ...who, limit: 5, windw: '1m' });
// @ts-expect-error
limiter.consume([{ ...who, limit: 5, windw: '1m' }]);

express.quota({ ...who, limit: (req) => req.get('x-limit'), window: 'day' });
express.quota({ limits: [{ counter }, { ...who, limit: (req) => req.get('x-limit'), window: text }] });
// @ts-expect-error
express.rateLimit({ limit: 5, window: 'montly' });
// @ts-expect-error
express.quota({ limits: [{ ...who, limit: 'lots', window: '1m' }] });
// @ts-expect-error
express.quota({ limits: [{ ...who, limit: 5, windw: '1m' }] });
// @ts-expect-error
koa.quota({ ...who, limit: 5, window: 'montly' });
// @ts-expect-error
fastify.quota({ ...who, limit: 5, window: 'montly' });
// @ts-expect-error
hono.quota({ ...who, limit: 5, window: 'montly' });
// @ts-expect-error
nestjs.Quota({ ...who, limit: 5, window: 'montly' });
// @ts-expect-error
withQuota({ ...who, limit: 5, window: 'montly' }, async () => new Response('ok'));

const limits = { api: { window: '1m' }, tokens: { window: 'month' } };
const plans = { free: { api: 60, tokens: text }, pro: { api: 600, tokens: { limit: 100, rollover: 50 } } };
const account = () => null;

export const { api, tokens } = definePlans({ limits, plans, account: async (key) => ({ plan: key.trim() }) });
definePlans({
  limits,
  plans,
  account: async (key) => (key ? { plan: 'pro', anchor: '2026-01-31' } : { plan: 'free' }),
});
definePlans({
  limits: { api: { window: '1m', limit: '5' }, tokens: { window: 'month' } },
  plans: { free: { api: '60', tokens: text }, pro: { api: { limit: '600', window: '1s' }, tokens: { window: text } } },
  account,
});
definePlans({ limits: { api: { window: '1m' } }, plans: { pro: { api: { limit: 1, window: '1s' } } }, account });
definePlans({ limits, plans, account: (key: number, request?: Request) => ({ plan: request?.url ?? key.toFixed() }) });
// @ts-expect-error
definePlans({ limits, plans, account: async () => ({ plan: 'por' }) });
// @ts-expect-error
definePlans({ limits, plans, account: (key) => ({ plan: key ? 'pro' : 'fre' }) });
// @ts-expect-error
definePlans({ limits, plans: { free: { api: 60 } }, account });
// @ts-expect-error
definePlans({ limits, plans: { free: { api: 60, tokens: 1, tokns: 1 } }, account });
// @ts-expect-error
definePlans({ limits, plans: { free: { api: 60, tokens: { limit: 1, rolover: 1 } } }, account });
// @ts-expect-error
definePlans({ limits, plans: { free: { api: 60, tokens: 'lots' } }, account });
// @ts-expect-error
definePlans({ limits: { api: { window: 'montly' } }, plans: { free: { api: 60 } }, account });
// @ts-expect-error
definePlans({ limits, plans, account }).tokns;

// @ts-expect-error
limiter.consume(api);
limiter.peek([
  { ...api, key: 'acme' },
  { ...tokens, key: 'acme', cost: 5 },
]);
limiter.credits({ ...tokens, key: 'acme' });
express.rateLimit({ limiter, ...api });
express.quota({ limits: [api, { ...tokens, cost: (req) => req.get('x-cost') }] });
express.Quota(tokens);
koa.quota({ ...tokens, key: (ctx) => ctx.ip });
fastify.quota({ ...tokens, cost: 4000 });
hono.quota(tokens);
nestjs.Quota(tokens);
withQuota({ ...tokens, limiter }, async () => new Response('ok'));

// @ts-expect-error No bound is null in JSON.
export const size = ({ limit }: LimitStatusJson): number => limit;
