/** One web app with one route, bare or behind a limiter that sends its default headers. */
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import fastifyRateLimit from '@fastify/rate-limit';
import express, { type Request } from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import fastify, { type FastifyRequest } from 'fastify';
import Koa, { type Context } from 'koa';
import koaRateLimit from 'koa-ratelimit';
import { createLimiter, type Limiter } from 'tallygate';
import * as onExpress from 'tallygate/express';
import * as onFastify from 'tallygate/fastify';
import * as onKoa from 'tallygate/koa';
import { serve } from '../remote.js';
import { type Client, type ClientName, openClient } from './clients.js';
import { rateLimitRedisStore } from './peers.js';
import { LIMIT, WINDOW, WINDOW_MS } from './subject.js';

export type Framework = 'Express' | 'Koa' | 'Fastify';
export type Guarded = 'bare' | 'Tallygate' | 'peer';

export interface AppWorker {
  port(): Promise<number>;
  /** Resolves when the requests that wrk left open have been counted too. */
  idle(): Promise<void>;
}

const [framework, guarded, clientName, url] = process.argv.slice(2) as [Framework, Guarded, ClientName, string];
const client: Client = await openClient(clientName, url);
const limiter: Limiter = createLimiter({ redis: client.raw });
const limit = { limiter, name: 'a', limit: LIMIT, window: WINDOW } as const;
const key = ({ headers }: Request | Context | FastifyRequest): string => headers['x-user'] as string;

const ours = guarded === 'Tallygate' && { ...limit, key };

const APPS: Readonly<Record<Framework, () => Server | Promise<Server>>> = {
  Express() {
    const app = express();
    if (ours) app.use(onExpress.rateLimit(ours));
    if (guarded === 'peer') {
      const store = rateLimitRedisStore(client);
      app.use(expressRateLimit({ store, limit: LIMIT, windowMs: WINDOW_MS, keyGenerator: key, validate: false }));
    }
    return app.get('/', (_req, res) => res.json({ ok: true })).listen(0, '127.0.0.1');
  },

  Koa() {
    const app = new Koa();
    if (ours) app.use(onKoa.rateLimit(ours));
    if (guarded === 'peer') app.use(koaRateLimit({ db: client.raw, max: LIMIT, duration: WINDOW_MS, id: key }));
    // wrk hangs up on its open requests when its time is over.
    app.silent = true;
    app.use((ctx) => {
      ctx.body = { ok: true };
    });
    return app.listen(0, '127.0.0.1');
  },

  async Fastify() {
    const app = fastify();
    if (ours) await app.register(onFastify.rateLimit, ours);
    if (guarded === 'peer') {
      await app.register(fastifyRateLimit, { redis: client.raw, max: LIMIT, timeWindow: WINDOW_MS, keyGenerator: key });
    }
    await app.get('/', (_request, reply) => reply.send({ ok: true })).listen({ port: 0, host: '127.0.0.1' });
    return app.server;
  },
};

const server: Server = await APPS[framework]();
if (!server.listening) await once(server, 'listening');
serve<AppWorker>({
  port: async () => (server.address() as AddressInfo).port,
  async idle() {
    do await sleep(20);
    while ((await promisify(server.getConnections).call(server)) > 0);
    await client.send(['PING']);
  },
});
