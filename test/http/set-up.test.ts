// A limit that never runs, runs twice or counts the wrong party is mended or warned of. A correct set-up is left in peace.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import { ipKey } from 'tallygate';
import * as forExpress from 'tallygate/express';
import * as forFastify from 'tallygate/fastify';
import * as forFetch from 'tallygate/fetch';
import * as forHono from 'tallygate/hono';
import * as forKoa from 'tallygate/koa';
import { createClock, useLimiters, useRedis } from '../support/stores';
import { coded, listen, statuses, useClients, warningsOf } from './support/client';
import { describeFrameworks } from './support/suite';
import { serveFetch } from './support/web-frameworks';

const api = { name: 'api', limit: 4, window: '1m' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const ok = (_req, res) => res.end();

/** Each serves an app whose middleware is `list(entry)`, and answers 200 behind it. */
const STACKS = {
  Express: (list) => listen(express().use(...list(forExpress), ok)),
  Koa: (list) =>
    listen(
      [...list(forKoa), (ctx) => Object.assign(ctx, { body: '' })].reduce((app, each) => app.use(each), new Koa()),
    ),
  Hono: (list) => serveFetch(new Hono().use(...list(forHono)).get('/', (c) => c.text('')).fetch),
  async Fastify(list) {
    const app = Fastify().get('/', { preHandler: list(forFastify) }, async () => '');
    await app.listen({ port: 0, host: '127.0.0.1' });
    return app.server;
  },
};

describe.each(Object.keys(STACKS))('on %s', (framework) => {
  const serve = async (list) => clientOf(await STACKS[framework](list));
  const twice = (options) =>
    serve((entry) => Array(2).fill((framework === 'Fastify' ? entry.quota : entry.rateLimit)(options)));

  test('one middleware that is mounted twice charges a request once', async () => {
    const limiter = limiters();
    const warnings = warningsOf(limiter);
    const client = await twice({ ...api, limiter });
    await client.get().expect('ratelimit', '"api";r=3;t=60');
    expect(await statuses(4, () => client.get())).toEqual([200, 200, 200, 429]);
    expect(warnings).toEqual([]);
  });

  test('it takes one slot, and uses an idempotency key once', async () => {
    const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m' };
    const client = await twice({ ...slots, limiter: limiters(), idempotencyKey: () => 'k' });
    expect(await statuses(2, () => client.get())).toEqual([200, 409]);
  });

  test('its second pass charges another payer, as after signing in', async () => {
    const keys = ['visitor', 'ann'];
    const client = await twice({ ...api, limiter: limiters(), key: () => keys.shift() });
    await client.get().expect('ratelimit', '"api";r=3;t=60, "api";r=3;t=60');
  });

  describe('a limiter that is made during a request', () => {
    const redis = useRedis();
    const onDemand = (make) => serve((entry) => [(...args) => make(entry)(...args)]);
    const limit = () => ({ name: expect.getState().currentTestName.slice(0, 100), limit: 2, window: 'year' });
    let warnings = [];
    const watched = (options) => limiters(options).on('warning', (warning) => warnings.push(warning));
    beforeEach(() => {
      warnings = [];
    });

    test('for each one gets one warning', async () => {
      const client = await onDemand(({ quota }) => quota({ ...limit(), limiter: watched() }));
      expect(await statuses(8, () => client.get())).toEqual(Array(8).fill(200));
      expect(warnings).toEqual([coded('LIMITER_PER_REQUEST', 'once, outside the handler')]);
    });

    test('and kept, as for each tenant, gets none', async () => {
      const [tenants, kept] = [[...'aabcdea'], {}];
      const client = await onDemand(
        ({ quota }) => (kept[tenants.shift()] ??= quota({ ...limit(), limiter: watched() })),
      );
      expect(await statuses(7, () => client.get())).toEqual([200, 200, 200, 200, 200, 200, 429]);
      expect(warnings).toEqual([]);
    });

    test('on a store that lasts gets none', async () => {
      const shared = watched();
      for (const limiter of [() => shared, () => watched({ redis: redis.server.url, prefix: 'tg' })]) {
        const client = await onDemand(({ quota }) => quota({ ...limit(), limiter: limiter() }));
        expect(await statuses(4, () => client.get())).toEqual([200, 200, 429, 429]);
      }
      expect(warnings).toEqual([]);
    });
  });
});

test.each([
  [
    'Express',
    '1d',
    (options) => listen(express().use((req, res, next) => forExpress.rateLimit(options)(req, res, next), ok)),
  ],
  [
    'fetch',
    '2d',
    (options) =>
      serveFetch((request) =>
        forFetch.withRateLimit({ ...options, key: async () => 'k' }, () => new Response())(request),
      ),
  ],
])('rateLimit with no limiter, called for each request on %s, warns the process once', async (_name, window, start) => {
  const emitted = jest.spyOn(process, 'emitWarning').mockImplementation();
  const client = clientOf(await start({ limit: 2, window }));
  await statuses(8, () => client.get());
  const calls = [...emitted.mock.calls];
  emitted.mockRestore();
  expect(calls).toEqual([
    [expect.stringContaining('never refuses'), { type: 'TallygateWarning', code: 'LIMITER_PER_REQUEST' }],
  ]);
});

test('rateLimit with no name, called for each request behind a limiter, gets one warning', async () => {
  const limiter = limiters();
  const warnings = warningsOf(limiter);
  const anew = (req, res, next) => forExpress.rateLimit({ limit: 2, window: '3d' })(req, res, next);
  const client = clientOf(await listen(express().use(forExpress.rateLimit({ limiter }), anew, ok)));
  await statuses(8, () => client.get());
  expect(warnings).toEqual([coded('LIMITER_PER_REQUEST', 'once, outside the handler')]);
});

test('a quota counts in one memory, whether or not a route has a rateLimit of its own before it', async () => {
  const [roomy, once] = [{ limit: 9, window: 'year' }, forExpress.quota({ name: 'once', limit: 1, window: 'year' })];
  const app = express().use(forExpress.rateLimit(roomy)).use('/b', forExpress.rateLimit(roomy)).use(once, ok);
  expect(await statuses(['/a', '/b'], clientOf(await listen(app)).get)).toEqual([200, 429]);
});

describeFrameworks('a set-up', ({ serve, makeLimiter, testWith }) => {
  /** The warnings after three requests. */
  async function warningsFor({ rateLimit = {}, quota = undefined, trustProxy = undefined }, headers = {}) {
    const { limiter } = makeLimiter();
    const warnings = warningsOf(limiter);
    const client = await serve({ trustProxy, rateLimit: { ...rateLimit, limiter }, routes: { 'GET /': { quota } } });
    await statuses(3, () => client.get('/', headers));
    return warnings;
  }
  const forwarded = { 'x-forwarded-for': '203.0.113.7' };

  testWith('default key').each([
    ['{"userId":7}', '.user.userId'],
    ['{"_id":"a1"}', '.user._id'],
    ['{"email":"ann@example.com"}', '.user.email'],
  ])('whose user is %s is told to give key', async (user, place) => {
    expect(await warningsFor({ rateLimit: api }, { 'x-user': user })).toEqual([
      coded('SUSPECT_KEY', `${place}: give key`),
    ]);
  });

  testWith('default key')('whose visitors are anonymous, or whose key is the address on purpose, is fine', async () => {
    for (const user of ['{}', '{"userId":null}', '{"role":"guest"}', '{"id":1,"userId":2}']) {
      expect(await warningsFor({ rateLimit: api }, { 'x-user': user })).toEqual([]);
    }
    const byAddress = { ...api, key: () => ipKey('127.0.0.1') };
    expect(await warningsFor({ rateLimit: byAddress }, { 'x-user': '{"userId":7}' })).toEqual([]);
  });

  testWith('default key')(
    "that counts by its proxy's address is warned, whichever header names the client",
    async () => {
      const warning = [coded('UNTRUSTED_PROXY', 'if the proxy is yours, write')];
      expect(await warningsFor({ quota: { ...api, key: () => ['login', ipKey('127.0.0.1')] } }, forwarded)).toEqual(
        warning,
      );
      expect(await warningsFor({ rateLimit: api, trustProxy: 'loopback' }, { 'x-real-ip': '203.0.113.7' })).toEqual(
        warning,
      );
      expect(await warningsFor({ rateLimit: api }, { forwarded: 'for=203.0.113.7' })).toEqual(warning);
    },
  );

  testWith('default key')(
    'behind a proxy is fine if users pay, the key reads the header, or the visitor is local',
    async () => {
      expect(await warningsFor({ rateLimit: api }, { ...forwarded, 'x-user': 'ann' })).toEqual([]);
      const key = ({ headers }) => ipKey(headers['x-forwarded-for']);
      expect(await warningsFor({ rateLimit: { ...api, key } }, forwarded)).toEqual([]);
      expect(await warningsFor({ rateLimit: api, trustProxy: 'loopback' }, { 'x-forwarded-for': '127.0.0.1' })).toEqual(
        [],
      );
    },
  );

  test('with ipv6Prefix where a key function takes its place gets one warning', async () => {
    const [key, ipv6Prefix] = [() => ipKey('2001:db8::1'), 64];
    for (const app of [
      { rateLimit: { ...api, key, ipv6Prefix } },
      { rateLimit: { key, ipv6Prefix }, quota: api },
      { rateLimit: { key }, quota: { ...api, ipv6Prefix } },
    ]) {
      expect(await warningsFor(app)).toEqual([coded('IGNORED_OPTION', 'ipKey(address, ')]);
    }
  });

  testWith('default key')(
    "whose ipv6Prefix does not reach a quota's key is warned, unless the key has it too",
    async () => {
      const app = (prefix) => ({
        rateLimit: { ipv6Prefix: 64 },
        quota: { ...api, key: () => ipKey('2001:db8::1', prefix) },
      });
      expect(await warningsFor(app(undefined))).toEqual([coded('IGNORED_OPTION', 'ipKey(address, prefix)')]);
      expect(await warningsFor(app(64))).toEqual([]);
    },
  );

  test.each([
    ['user:undefined', 'SUSPECT_KEY'],
    [['login', '[object Object]'], 'SUSPECT_KEY'],
    ['2a00:1450::1', 'SUSPECT_KEY'],
    ['undefinedbehavior', undefined],
    ['::ffff:8.8.8.8', undefined],
  ])('with the key %j gets the warning %s', async (key, code) => {
    const warnings = await warningsFor({ rateLimit: { ...api, key: () => key } });
    expect(warnings.map((each) => each.code)).toEqual(code ? [code] : []);
  });

  test('with a percentage of a limit that is always Infinity is warned', async () => {
    const soft = { ...api, limit: Infinity, notifyAt: [5000, '80 %'] };
    for (const quota of [soft, { limits: [{ ...soft, limit: 'Infinity' }] }]) {
      expect(await warningsFor({ quota })).toEqual([coded('IGNORED_OPTION', '"80%": give notifyAt an amount')]);
    }
    for (const fine of [{ notifyAt: [5000] }, { limit: 10 }, { limit: () => Infinity }]) {
      expect(await warningsFor({ quota: { ...soft, ...fine } })).toEqual([]);
    }
  });

  test('with a percentage of a limit that an override makes Infinity is not warned', async () => {
    const { limiter } = makeLimiter();
    const warnings = warningsOf(limiter);
    await limiter.override({ key: 'ada' }, { limit: Infinity });
    const client = await serve({ rateLimit: { ...api, limiter, limit: 1, key: 'ada', notifyAt: ['80%'] } });
    expect(await statuses(2, () => client.get())).toEqual([200, 200]);
    expect(warnings).toEqual([]);
  });

  test('with one plan for a quota and for usage counts in one place', async () => {
    const { limiter } = makeLimiter();
    const plan = { name: 'plan', limit: 9, window: 'month', timeZone: null, anchor: null, retain: '1d', key: 'ada' };
    const client = await serve({ routes: { 'GET /': { quota: { ...plan, limiter } } } });
    expect(await statuses(2, () => client.get())).toEqual([200, 200]);
    expect((await limiter.usage(plan)).at(-1).used).toBe(2);
  });

  test('with onReplay and no idempotencyKey is warned', async () => {
    expect(await warningsFor({ quota: { ...api, onReplay: 'pass' } })).toEqual([
      coded('IGNORED_OPTION', 'idempotencyKey'),
    ]);
  });

  test('in which two middlewares charge one allowance is warned, unless the later is a surcharge or another limit', async () => {
    expect(await warningsFor({ rateLimit: api, quota: api })).toEqual([coded('COUNTED_TWICE', '"api"')]);
    for (const other of [{ cost: 2 }, { name: 'route' }, { window: '1h' }, { key: 'all' }]) {
      expect(await warningsFor({ rateLimit: api, quota: { ...api, ...other } })).toEqual([]);
    }
  });

  test('with a surcharge reports the allowance once, as it stands after both', async () => {
    const rateLimit = { ...api, limiter: makeLimiter().limiter };
    const client = await serve({ rateLimit, routes: { 'GET /': { quota: { ...api, cost: 2 } } } });
    await client.get().expect('ratelimit', '"api";r=1;t=60');
  });
});

test('a user id beside the user, or one that first shows after many requests, is found', async () => {
  const limiter = limiters();
  const warnings = warningsOf(limiter);
  let seen = 0;
  const signIn = (req, _res, next) => next(void Object.assign(req, ++seen > 110 && { userId: 7 }));
  const client = clientOf(await listen(express().use(signIn, forExpress.rateLimit({ ...api, limiter }), ok)));
  await statuses(220, () => client.get());
  expect(warnings).toEqual([coded('SUSPECT_KEY', 'req.userId')]);
});

describe.each([
  [
    'Express',
    "app.set('trust proxy', 1)",
    (limit, trust) =>
      express()
        .set('trust proxy', trust && 1)
        .use(forExpress.rateLimit(limit), ok),
  ],
  [
    'Koa',
    'proxy: true, maxIpsCount: 1',
    (limit, proxy) =>
      new Koa({ proxy, maxIpsCount: 1 }).use(forKoa.rateLimit(limit)).use((ctx) => Object.assign(ctx, { body: '' })),
  ],
  [
    'Fastify',
    'trustProxy: (_address, hop) => hop < 1',
    async (limit, trust) => {
      const app = Fastify({ trustProxy: trust && ((_address, hop) => hop < 1) });
      await app
        .register(forFastify.rateLimit, limit)
        .get('/', async () => '')
        .ready();
      return app.server;
    },
  ],
])('%s on a Unix socket', (_name, advice, build) => {
  async function answersTo(trust, addresses) {
    const limiter = limiters();
    const warnings = warningsOf(limiter);
    const folder = mkdtempSync(join(tmpdir(), 'tallygate-'));
    const socketPath = join(folder, 'app.sock');
    const server = (await build({ ...api, limit: 1, limiter }, trust)).listen(socketPath);
    const answers = [];
    for (const address of addresses) {
      const [response] = await once(
        httpRequest({ socketPath, agent: false, headers: { 'x-forwarded-for': address } }).end(),
        'response',
      );
      answers.push(response.resume().statusCode);
    }
    server.close();
    rmSync(folder, { recursive: true });
    return { statuses: answers, warnings };
  }

  test('counts all visitors as one and gives advice, and with that advice counts each', async () => {
    const visitors = ['192.0.2.1', '192.0.2.2', '198.51.100.9, 192.0.2.1'];
    expect(await answersTo(false, visitors)).toEqual({
      statuses: [200, 429, 429],
      warnings: [coded('SUSPECT_KEY', advice)],
    });
    expect(await answersTo(true, visitors)).toEqual({ statuses: [200, 200, 429], warnings: [] });
  });
});
