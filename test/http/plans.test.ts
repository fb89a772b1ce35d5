import { createLimiter, definePlans, responseFor } from 'tallygate';
import { freePort } from '../support/redis';
import { START, useLimiters } from '../support/stores';
import { describeFrameworks } from './support/suite';

const ACCOUNTS = { ann: { plan: 'free' }, bob: { plan: 'pro', anchor: '2026-12-01' } };

function define() {
  const account = jest.fn(async (key) => ACCOUNTS[key]);
  const limits = definePlans({
    limits: { api: { window: '1m' }, tokens: { window: 'month', credits: true } },
    plans: { free: { api: 1, tokens: 10 }, pro: { api: 9, tokens: { limit: 100, hold: '1m', cost: 40 } } },
    account,
  });
  return { ...limits, account };
}

async function withoutRedis(use) {
  const limiter = createLimiter({ redis: `redis://127.0.0.1:${await freePort()}`, timeout: 50, onStoreError: 'deny' });
  limiter.on('warning', () => undefined);
  await use(limiter).finally(() => limiter.close());
}

describeFrameworks('middleware', ({ serve, serveQuota, makeLimiter, respond }) => {
  test('takes limits from plans, and asks for an account once in a request', async () => {
    const { api, tokens, account } = define();
    const { limiter } = makeLimiter();
    const client = await serve({ rateLimit: { limiter, ...api }, routes: { 'POST /': { quota: { ...tokens } } } });
    const { body } = await client
      .post()
      .set('x-user', 'bob')
      .expect('ratelimit', /^"api";r=8;t=60, "tokens";r=60;/);
    expect(body.decision.limits).toMatchObject([{ plan: 'pro', held: 40 }]);
    expect(account.mock.calls).toEqual([['bob', expect.any(Object)]]);
    await client
      .post()
      .set('x-user', 'ann')
      .expect('ratelimit', /^"api";r=0;t=60, "tokens";r=9;/);
    await client.post().set('x-user', 'ann').expect(429);
    await limiter.flush();
    expect((await limiter.peek({ ...tokens, key: 'bob' })).limits).toMatchObject([
      { held: 0, spent: { allowance: 40 } },
    ]);
    expect((await client.post().set('x-user', 'eve').expect(500)).body.code).toBe('UNKNOWN_PLAN');
  });

  test('takes a key and a cost of the request beside a plan, and spends its packs', async () => {
    const { api, tokens } = define();
    const { client, limiter } = await serveQuota({
      limits: [
        { ...api, key: 'bob' },
        { ...tokens, key: async () => 'ann', cost: (req) => req.query.cost },
      ],
    });
    await client.post('/?cost=15').expect(429);
    await limiter.credits({ ...tokens, key: 'ann' }).add({ id: 1, amount: 5 });
    await client
      .post('/?cost=15')
      .expect(200)
      .expect('ratelimit', /"tokens";r=0;/);
    expect((await client.post().expect(500)).body.code).toBe('INVALID_AMOUNT');
  });

  test('takes a burst of the request', async () => {
    const bucket = { name: 'api', algorithm: 'token-bucket', limit: 2, window: '1m' };
    const { client } = await serveQuota({ ...bucket, burst: async (req) => req.query.burst });
    await client
      .post('/?burst=20')
      .set('x-user', 'ann')
      .expect('ratelimit', /^"api";r=19;/);
    await client
      .post()
      .set('x-user', 'bob')
      .expect('ratelimit', /^"api";r=1;/);
  });

  test('says when a campaign opens', async () => {
    const { client } = await serveQuota({
      name: 'sale',
      limit: 2,
      window: { from: START + 90_000, until: '2027-01-01' },
    });
    const { body } = await client.post().expect(429).expect('retry-after', '90');
    expect(body).toMatchObject({ detail: 'This is not open now.', 'violated-policies': ['sale'] });
  });

  test('has onUnavailable write the 503, and onRefused never', () =>
    withoutRedis(async (limiter) => {
      const [onRefused, onUnavailable] = ['refused', 'unavailable'].map((by) =>
        respond(({ reason }) => ({ by, reason })),
      );
      const quota = { name: 'api', limit: 1, window: '1m' };
      const client = await serve({ rateLimit: { limiter, onRefused, onUnavailable }, routes: { 'GET /': { quota } } });
      await client.get().expect(503, { by: 'unavailable', reason: 'store-error' }).expect('retry-after', '1');
    }));
});

describe('responseFor', () => {
  const make = useLimiters();
  const api = { name: 'api', key: 'ann', limit: 1, window: '1m' };
  const policy = { 'RateLimit-Policy': '"api";q=1;w=60', RateLimit: '"api";r=0;t=60' };

  test('gives what middleware would send', async () => {
    const limiter = make({ clock: () => START });
    expect(responseFor(await limiter.consume(api))).toEqual({ status: 200, headers: policy, body: null });
    const refused = await limiter.consume(api);
    const { status, headers, body } = responseFor(refused);
    expect([status, headers]).toEqual([
      429,
      { ...policy, 'Retry-After': '60', 'Content-Type': 'application/problem+json' },
    ]);
    expect(JSON.parse(body)).toMatchObject({ title: 'Quota exceeded', 'violated-policies': ['api'] });
    expect(responseFor(refused, { headers: 'legacy' }).headers['X-RateLimit-Limit']).toBe('1');
    expect(() => responseFor({ ...refused })).toThrow('not a copy');
  });

  test('gives 503 for a store that failed', () =>
    withoutRedis(async (limiter) => {
      expect(responseFor(await limiter.consume(api))).toMatchObject({ status: 503, headers: { 'Retry-After': '1' } });
    }));
});
