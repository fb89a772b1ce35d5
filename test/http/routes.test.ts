import express from 'express';
import { rateLimit } from 'tallygate/express';
import { freePort } from '../support/redis';
import { describeRedis, inTurn, times, useRedis } from '../support/stores';
import { limitHeaders, listen, statuses, tally, useClients } from './support/client';
import { describeFrameworks, describeFrameworksAndStores } from './support/suite';

const api = { name: 'api', limit: 2, window: '1m' };
const coupons = { name: 'coupons', limit: 3, window: 'day', timeZone: 'Asia/Shanghai' };

describeFrameworksAndStores('limits on routes', ({ serve, serveQuota, makeLimiter }) => {
  test('three coupons a day for each user, until midnight in the time zone', async () => {
    const { client, clock } = await serveQuota(coupons);
    const claim = (user) => client.post('/', { 'x-user': user });
    expect(await statuses(['ann', 'ann', 'ann', 'ann', 'bob'], claim)).toEqual([200, 200, 200, 429, 200]);
    clock.now = Date.parse('2026-12-26T15:59:59.999Z');
    expect((await claim('ann')).status).toBe(429);
    clock.advance(1);
    expect((await claim('ann')).status).toBe(200);
  });

  test('requests at once pass up to the tighter limit, and the refused cost the other nothing', async () => {
    const minute = { name: 'minute', limit: 100, window: '1m' };
    const { client, limiter } = await serveQuota({
      key: 'k',
      limits: [{ name: 'second', limit: 10, window: '1s' }, minute],
    });
    expect(tally(await times(20, () => client.post()))).toEqual({ 200: 10, 429: 10 });
    expect((await limiter.peek({ ...minute, key: 'k' })).limits[0].remaining).toBe(90);
  });

  test('a purchase takes from the stock and from the buyer, or from neither', async () => {
    const { limiter } = makeLimiter();
    const stock = limiter.counter({ name: 'stock', lower: 0, upper: 100 });
    await stock.set('hat', 3);
    const limits = [
      { name: 'purchases', limit: 2, window: 'day' },
      { counter: stock, key: (req) => req.params.sku, cost: 1 },
    ];
    const client = await serve({ rateLimit: { limiter }, routes: { 'POST /buy/:sku': { quota: { limits } } } });
    const buy = (user) => client.post('/buy/hat', { 'x-user': user });
    expect(await statuses(['ann', 'ann', 'ann', 'bob'], buy)).toEqual([200, 200, 429, 200]);

    const soldOut = await buy('bob');
    expect(soldOut.body).toEqual({
      type: 'about:blank',
      title: 'Too Many Requests',
      status: 429,
      detail: 'There is not enough left for this request.',
      'violated-policies': ['stock'],
    });
    expect(limitHeaders(soldOut)).toEqual({
      'ratelimit-policy': '"purchases";q=2;w=86400',
      ratelimit: '"purchases";r=1;t=24900',
    });
    expect((await buy('ann')).body).toMatchObject({
      title: 'Quota exceeded',
      'violated-policies': ['purchases', 'stock'],
    });
    await stock.add('hat', 5);
    expect(await statuses(['bob', 'bob'], buy)).toEqual([200, 429]);
    expect(await stock.get('hat')).toBe(4);
  });

  describe('a rateLimit with no limiter, behind one that has', () => {
    const bare = { limit: 2, window: '1m' };
    const only = (path, options) => ({ ...options, skip: (request) => !(request.path ?? request.url).endsWith(path) });
    const routes = { 'GET /a': {}, 'GET /b': {} };

    test('counts there, under its own name', async () => {
      const { limiter } = makeLimiter();
      const stock = limiter.counter({ name: 'stock', lower: -5 });
      const inner = { key: 'k', limits: [api, { counter: stock }] };
      const client = await serve({ rateLimit: [{ limiter }, inner] });
      expect(await statuses(3, () => client.get())).toEqual([200, 200, 429]);
      expect([(await limiter.peek({ ...api, key: 'k' })).limits[0].used, await stock.get('k')]).toEqual([2, -2]);
    });

    test('and with no name shares its count with no other', async () => {
      const { limiter } = makeLimiter();
      const app = { ...bare, limit: 100, name: 'default', limiter };
      const client = await serve({ rateLimit: [app, only('/a', bare), only('/b', bare)], routes });
      expect(await statuses(['/a', '/a', '/a', '/b', '/b', '/b'], client.get)).toEqual([200, 200, 429, 200, 200, 429]);
      const { headers } = await client.get('/b');
      expect(headers.ratelimit).toMatch(/^"default";r=93;t=60, "default\.2\.-?\d";r=0;t=60$/);
    });
  });
});

describeFrameworks('limits on routes', ({ serve, serveQuota, makeLimiter }) => {
  const redis = useRedis();

  test('a rateLimit with no limiter counts in memory of its own, under the name "default"', async () => {
    const app = { rateLimit: { limit: 1, window: 'year' } };
    const [first, second] = [await serve(app), await serve(app)];
    expect(await statuses([first, first, second], (client) => client.get())).toEqual([200, 429, 200]);
    expect((await first.get()).body['violated-policies']).toEqual(['default']);
  });

  test('a rateLimit that takes the limiter before it takes its onStoreError too', async () => {
    const { limiter } = makeLimiter({
      redis: `redis://127.0.0.1:${await freePort()}`,
      timeout: 50,
      onStoreError: 'deny',
    });
    limiter.on('warning', () => undefined);
    const client = await serve({ rateLimit: [{ limiter, onStoreError: 'allow' }, api] });
    expect((await client.get().expect(200)).body.decision.degraded).toBe(true);
  });

  test('limit 0 refuses at once, limit 1 the second time, and digit strings are numbers', async () => {
    const run = async (fields) =>
      statuses(
        3,
        (
          (client) => () =>
            client.post()
        )((await serveQuota({ ...api, ...fields })).client),
      );
    expect(await run({ limit: 0 })).toEqual([429, 429, 429]);
    expect(await run({ limit: 1 })).toEqual([200, 429, 429]);
    expect(await run({ limit: '2', window: '60000' })).toEqual([200, 200, 429]);
  });

  test('a quota counts the route, whatever its parameters', async () => {
    const quota = { ...api, limit: 1, limiter: makeLimiter().limiter };
    const client = await serve({ routes: { 'GET /users/:id': { quota } } });
    expect(await statuses(['/users/1', '/users/2'], client.get)).toEqual([200, 429]);
  });

  test.each(['rateLimit', 'quota'])('%s counts GET and HEAD once each, together', async (role) => {
    const { limiter } = makeLimiter();
    const limit = { ...api, limit: 10, limiter };
    const client = await serve(
      role === 'quota' ? { rateLimit: { limiter }, routes: { 'GET /': { quota: limit } } } : { rateLimit: limit },
    );
    expect((await client.get()).headers.ratelimit).toBe('"api";r=9;t=60');
    expect((await client.head()).headers.ratelimit).toBe('"api";r=8;t=60');
  });

  test('the app-wide limit counts unknown paths', async () => {
    const client = await serve({ rateLimit: { ...api, limiter: makeLimiter().limiter } });
    expect(await statuses(3, () => client.get('/nowhere'))).toEqual([404, 404, 429]);
  });

  test('a route of 15 under an app of 150 refuses request 16, and leaves other routes open', async () => {
    const client = await serve({
      rateLimit: { ...api, limit: 150, limiter: makeLimiter().limiter },
      routes: { 'GET /': {}, 'POST /': { quota: { name: 'route', limit: 15, window: '1m' } } },
    });
    expect(await statuses(16, () => client.post())).toEqual([...Array(15).fill(200), 429]);
    expect((await client.get()).headers.ratelimit).toBe('"api";r=133;t=60');
  });

  test('a request that the app-wide limit refuses costs the quota nothing', async () => {
    const { limiter } = makeLimiter();
    const client = await serve({ rateLimit: { ...api, limiter, key: 'k' }, routes: { 'POST /': { quota: coupons } } });
    expect(await statuses(3, () => client.post())).toEqual([200, 200, 429]);
    expect((await limiter.peek({ ...coupons, key: 'k' })).limits[0].used).toBe(2);
  });

  test('a 1 s and a 30 s limit on one key keep separate usage', async () => {
    const { limiter, clock } = makeLimiter();
    const client = await serve({ rateLimit: ['1s', '30s'].map((window) => ({ ...api, limit: 5, window, limiter })) });
    await client.get();
    clock.advance(1000);
    expect((await client.get()).headers.ratelimit).toBe('"api";r=4;t=1, "api";r=3;t=29');
  });

  test('an exempt route makes no call to Redis, and gets no headers', async () => {
    const { limiter } = makeLimiter({ redis: redis.server.url });
    const client = await serve({
      rateLimit: { ...api, limiter },
      routes: { 'GET /': {}, 'GET /health': { exempt: true } },
    });
    const scriptCalls = async () => (await redis.server.admin.info('commandstats')).match(/eval\w*:calls=\d+/g);
    await client.get();
    const before = await scriptCalls();
    const responses = await times(20, () => client.get('/health'));
    expect(tally(responses)).toEqual({ 200: 20 });
    expect(limitHeaders(responses[0])).toEqual({});
    expect(await scriptCalls()).toEqual(before);
    await client.get();
    expect(await scriptCalls()).not.toEqual(before);
  });

  test('behind CORS, preflights are free and a refusal keeps its CORS headers', async () => {
    const client = await serve({
      cors: true,
      rateLimit: { ...api, limiter: makeLimiter().limiter },
      routes: { 'POST /': {} },
    });
    const origin = 'https://app.example';
    for (const status of [200, 200, 429]) {
      await client.options('/', { origin, 'access-control-request-method': 'POST' }).expect(204);
      await client.post('/', { origin }).expect(status).expect('access-control-allow-origin', '*');
    }
  });

  test('the handler sees the latest decision', async () => {
    const client = await serve({
      rateLimit: { ...api, limiter: makeLimiter().limiter },
      routes: { 'GET /': {}, 'POST /': { quota: coupons } },
    });
    expect((await client.get()).body.decision).toEqual({
      allowed: true,
      retryAfterMs: null,
      degraded: false,
      replayed: false,
      limits: [{ name: 'api', allowed: true, limit: 2, used: 1, remaining: 1, resetAfterMs: 60_000 }],
    });
    expect((await client.post()).body.decision.limits).toMatchObject([{ name: 'coupons', remaining: 2 }]);
  });
});

describeRedis('two processes with a rateLimit on Redis for the app', (makeLimiter) => {
  const clientOf = useClients();

  test('admit 2 between them on each route that has a rateLimit of 2 with no limiter', async () => {
    const ok = (_req, res) => res.end();
    const clients = await inTurn(2, async () => {
      const early = express.Router().get('/', rateLimit({ limit: 2, window: '1m' }), ok);
      const { limiter } = makeLimiter({ prefix: 'twins' });
      const app = express().use(rateLimit({ ...api, limit: 100, limiter }));
      return clientOf(await listen(app.use('/a', early).get('/b', rateLimit({ limit: 2, window: '1m' }), ok)));
    });
    // Each meets the routes in another order.
    const steps = [
      [0, '/a'],
      [1, '/b'],
      [1, '/a'],
      [0, '/b'],
      [0, '/a'],
      [1, '/a'],
      [0, '/b'],
      [1, '/b'],
    ];
    expect(await statuses(steps, ([at, path]) => clients[at].get(path))).toEqual([
      200, 200, 200, 200, 429, 429, 429, 429,
    ]);
  });
});
