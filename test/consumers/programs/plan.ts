// One plan serves a middleware and the limiter's own methods.
import type { CounterBounds, CounterLimit, Limit, Limiter } from 'tallygate';
import * as express from 'tallygate/express';
import * as fastify from 'tallygate/fastify';
import { withQuota } from 'tallygate/fetch';
import * as hono from 'tallygate/hono';
import * as koa from 'tallygate/koa';
import * as nestjs from 'tallygate/nestjs';

declare const limiter: Limiter;
declare const plan: Limit;
declare const shared: Omit<Limit, 'key'>;
declare const stock: CounterLimit;
declare const bounds: CounterBounds;

express.quota({ ...plan, limiter });
express.quota({ ...shared, key: (req) => req.get('x-api-key') });
express.rateLimit({ limiter, limits: [plan, shared, stock] });
koa.quota({ ...plan, key: (ctx) => ctx.ip });
fastify.quota({ ...plan, key: (request) => request.ip });
hono.quota({ ...plan, key: (c) => c.req.header('x-api-key') });
nestjs.Quota(plan);
withQuota({ ...plan, limiter }, async () => new Response('ok'));

limiter.usage({ ...shared, key: 'acme' });
stock.counter.add(stock.key, 1, bounds);
