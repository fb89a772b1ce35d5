// Where a response ends in another way than on HTTP/1.1.
import { once } from 'node:events';
import { ServerResponse } from 'node:http';
import { connect, constants, createServer as createHttp2Server } from 'node:http2';
import { connect as connectTcp } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import fastifyWebsocket from '@fastify/websocket';
import { createAdaptorServer } from '@hono/node-server';
import { createNodeWebSocket } from '@hono/node-ws';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import * as forExpress from 'tallygate/express';
import * as forFastify from 'tallygate/fastify';
import { withRateLimit } from 'tallygate/fetch';
import * as forHono from 'tallygate/hono';
import * as forKoa from 'tallygate/koa';
import { WebSocket, WebSocketServer } from 'ws';
import { createClock, describeStores, standing, useLimiters } from '../support/stores';
import { heldHandler, listen, until, useClients } from './support/client';
import { serveFetch } from './support/web-frameworks';

const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const taken = (limiter) => async () => (await standing(limiter, slots)).used;
const upgrade = (req) =>
  new WebSocketServer({ noServer: true }).handleUpgrade(req, req.socket, Buffer.alloc(0), () => undefined);

async function fastifyWith(options, settings = {}) {
  const app = Fastify(settings);
  await app.register(fastifyWebsocket);
  await app.register(forFastify.rateLimit, options);
  return { app };
}

/** `limited` makes the server's handler, from an app with a WebSocket route and the middleware before that. */
async function honoWith(middleware, limited = (app) => app.fetch) {
  const app = new Hono();
  const request = (url, init, env) => limited(app)(new Request(url, init), env);
  const { upgradeWebSocket, injectWebSocket } = createNodeWebSocket({ app: { request } });
  app.get(
    '/',
    ...middleware,
    upgradeWebSocket(() => ({})),
  );
  const server = await serveFetch(app.fetch);
  injectWebSocket(server);
  return server;
}

const WEBSOCKET_APPS = {
  Hono: (options) => honoWith([forHono.rateLimit(options)]),
  'a fetch handler': (options) => honoWith([], (app) => withRateLimit(options, app.fetch)),
  async '@fastify/websocket'(options) {
    const { app } = await fastifyWith(options);
    await app.get('/', { websocket: true }, () => undefined).ready();
    return listen(app.server);
  },
  'an Express handler that takes the socket': (options) =>
    listen(express().use(forExpress.rateLimit(options), upgrade)),
  async "Koa, run from the server's upgrade event"(options) {
    const app = new Koa()
      .use(forKoa.rateLimit(options))
      .use((ctx) => upgrade(Object.assign(ctx, { respond: false }).req));
    return (await listen(app)).on('upgrade', (req, socket) => {
      const res = new ServerResponse(req);
      res.assignSocket(socket);
      app.callback()(
        req,
        res.on('finish', () => socket.destroy()),
      );
    });
  },
};

describeStores('a WebSocket', (makeLimiter) => {
  test.each(Object.keys(WEBSOCKET_APPS))(
    'on %s keeps its slot, past its hold, until it closes or breaks',
    async (name) => {
      const [{ limiter, clock }, seen] = [makeLimiter(), []];
      const brief = { ...slots, hold: 30 };
      const server = await WEBSOCKET_APPS[name]({ ...brief, limiter, refundIf: (status) => void seen.push(status) });
      clientOf(server);
      async function open() {
        const socket = new WebSocket(`ws://127.0.0.1:${server.address().port}`);
        await once(socket, 'open');
        return socket;
      }
      for (const end of ['close', 'terminate']) {
        const socket = await open();
        for (let step = 0; step < 2; step++) {
          clock.advance(29);
          await until(async () => (await limiter.peek(brief)).retryAfterMs, 30);
        }
        await expect(open()).rejects.toThrow('429');
        socket[end]();
        await until(taken(limiter), 0);
      }
      expect(seen).toEqual([101, 101]);
    },
  );
});

test('an Upgrade header on an ordinary request frees no slot for work that goes on', async () => {
  const limiter = limiters();
  const { handler, reached } = heldHandler();
  const server = await listen(
    express().use(forExpress.rateLimit({ ...slots, limiter }), (_req, res) => handler({ raw: res })),
  );
  clientOf(server);
  const socket = connectTcp(server.address().port, '127.0.0.1');
  socket.write('GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
  const { raw } = await reached(1);
  socket.destroy();
  await until(() => raw.destroyed, true);
  expect(await taken(limiter)()).toBe(1);
  raw.end();
  expect(await taken(limiter)()).toBe(0);
});

const HTTP2_APPS = {
  async Fastify(options, handler) {
    const { app } = await fastifyWith(options, { http2: true });
    await app.get('/', (_request, reply) => handler({ raw: reply.raw })).ready();
    return app.server;
  },
  Koa(options, handler) {
    const app = Object.assign(new Koa(), { silent: true }).use(forKoa.rateLimit(options));
    return createHttp2Server(
      app.use(async (ctx) => Object.assign(ctx, { body: await handler({ raw: ctx.res }) })).callback(),
    );
  },
  Hono(options, handler) {
    const app = new Hono().use(forHono.rateLimit(options));
    app.get('/', async (c) => new Response(await handler({ raw: c.env.outgoing })));
    return createAdaptorServer({ fetch: app.fetch, createServer: createHttp2Server, overrideGlobalObjects: false });
  },
};

describe.each(Object.keys(HTTP2_APPS))('%s on HTTP/2', (name) => {
  const endless = () => new PassThrough().on('error', () => undefined);
  const closers = [];
  afterEach(() => {
    for (const close of closers.splice(0)) close();
  });

  async function begin() {
    const limiter = limiters();
    const { handler, reached } = heldHandler();
    const server = await listen(await HTTP2_APPS[name]({ ...slots, limiter }, handler));
    const session = connect(`http://127.0.0.1:${server.address().port}`);
    closers.push(
      () => session.destroy(),
      () => server.close(),
    );
    const stream = session.request().on('error', () => undefined);
    return { used: taken(limiter), reached, stream, cancel: () => stream.close(constants.NGHTTP2_CANCEL) };
  }

  test.each([
    ['text', () => 'done'],
    ['a Node stream', endless],
    ['a web stream', () => Readable.toWeb(endless())],
  ])('keeps the slot of a client that cancels until the handler answers with %s', async (_what, body) => {
    const { used, reached, cancel } = await begin();
    const { raw, answer } = await reached(1);
    cancel();
    await until(() => raw.stream.destroyed, true);
    expect(await used()).toBe(1);
    answer(body());
    await until(used, 0);
  });

  test('keeps the slot of a stream until its client cancels', async () => {
    const { used, reached, stream, cancel } = await begin();
    const body = endless();
    body.write('first');
    (await reached(1)).answer(body);
    await once(stream, 'data');
    expect(await used()).toBe(1);
    cancel();
    await until(used, 0);
  });
});
