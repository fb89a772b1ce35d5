import { useRedis } from '../support/stores';
import { limitHeaders, statuses } from './support/client';
import { describeFrameworks, describeFrameworksAndStores } from './support/suite';

const api = { name: 'api', limit: 1, window: '1m' };
const TYPES = 'https://iana.org/assignments/http-problem-types';

describeFrameworks('a refusal', ({ serve, serveQuota, makeLimiter, respond }) => {
  test('is a problem that names every limit in the way, and never reaches the handler', async () => {
    const handler = jest.fn();
    const limits = [api, { ...api, name: 'roomy', limit: 9 }, { ...api, name: 'año', window: '1h' }];
    const { client } = await serveQuota({ limits }, handler);
    await client.post().expect(200);
    const response = await client.post().expect(429).expect('retry-after', '3300');
    expect(response.type).toBe('application/problem+json');
    expect(response.body).toEqual({
      type: `${TYPES}#quota-exceeded`,
      title: 'Quota exceeded',
      status: 429,
      'violated-policies': ['api', 'año'],
    });
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test('has no Retry-After when waiting cannot help, and keeps it when headers are off', async () => {
    const { client } = await serveQuota({ ...api, headers: false, cost: (req) => req.query.cost });
    expect(limitHeaders(await client.post('/?cost=2').expect(429))).toEqual({});
    await client.post('/?cost=1').expect(200);
    expect(limitHeaders(await client.post('/?cost=1').expect(429))).toEqual({ 'retry-after': '60' });
  });

  test('is written by onRefused, sync or async, which a quota inherits or replaces', async () => {
    const handler = jest.fn();
    const late = respond(() => ({ own: true }));
    const onRefused = async (...args) => late(...(await Promise.resolve(args)));
    const client = await serve({
      rateLimit: { limiter: makeLimiter().limiter, onRefused: respond(({ reason }) => ({ reason })) },
      routes: {
        'GET /inherits': { quota: { ...api, limit: 0 }, handler },
        'GET /own': { quota: { ...api, limit: 0, onRefused }, handler },
      },
    });
    await client.get('/inherits').expect(429, { reason: 'cost-exceeds-limit' }).expect('ratelimit', '"api";r=0;t=60');
    await client.get('/own').expect(429, { own: true });
    expect(handler).not.toHaveBeenCalled();
  });

  test('goes to the error handler when onRefused throws', async () => {
    const { client } = await serveQuota({ ...api, limit: 0, onRefused: () => Promise.reject(new Error('mine')) });
    await client.post().expect(500, { message: 'mine' });
  });
});

describeFrameworksAndStores('a shadow limit', ({ serveQuota }) => {
  const trial = { ...api, name: 'trial', shadow: true };

  test('counts and reports, but refuses no one and sends no headers', async () => {
    const { client, limiter } = await serveQuota(trial);
    const reported = [];
    limiter.on('decision', ({ limits }) => reported.push(limits[0].allowed));
    await client.post();
    const response = await client.post().expect(200);
    expect(limitHeaders(response)).toEqual({});
    expect(response.body.decision).toMatchObject({
      allowed: true,
      limits: [{ allowed: false, used: 1, shadow: true }],
    });
    expect(reported).toEqual([true, false]);
  });

  test('is left out of the refusal of a limit beside it', async () => {
    const { client } = await serveQuota({
      limits: [
        { ...trial, window: '1h' },
        { ...api, limit: 2 },
      ],
    });
    expect(await statuses(2, () => client.post())).toEqual([200, 200]);
    const response = await client.post().expect(429).expect('retry-after', '60').expect('ratelimit', '"api";r=0;t=60');
    expect(response.body['violated-policies']).toEqual(['api']);
  });

  test('answers no repeated idempotency key with 409 or 422', async () => {
    const { client } = await serveQuota({
      ...trial,
      limit: 9,
      cost: (req) => req.query.cost,
      idempotencyKey: () => 'k',
    });
    expect(await statuses([1, 1, 2], (cost) => client.post(`/?cost=${cost}`))).toEqual([200, 200, 200]);
  });
});

const redis = useRedis();

describeFrameworks('when Redis fails', ({ serve, makeLimiter, respond }) => {
  /** A Redis that is out of memory fails every charge at once, so no test waits for a timeout. */
  const setFull = (full) => redis.server.admin.config('SET', 'maxmemory', full ? 1 : 0);
  afterEach(() => setFull(false));

  async function failingLimiter(options = {}) {
    const { limiter } = makeLimiter({ redis: redis.server.url, ...options });
    await limiter.on('warning', () => undefined).ready();
    await setFull(true);
    return limiter;
  }

  test('the answer is 503 with a problem, which onRefused has no say in', async () => {
    const handler = jest.fn();
    const rateLimit = { ...api, limiter: await failingLimiter(), onRefused: respond(() => ({})) };
    const client = await serve({ rateLimit, routes: { 'GET /': { handler } } });
    const response = await client.get().expect(503);
    expect(response.type).toBe('application/problem+json');
    expect(response.body).toEqual({
      type: `${TYPES}#temporary-reduced-capacity`,
      title: 'Temporarily reduced capacity',
      status: 503,
      'violated-policies': ['api'],
    });
    expect(limitHeaders(response)).toEqual({ 'retry-after': '1' });
    expect(handler).not.toHaveBeenCalled();
  });

  test("a hung Redis gets a 503 too, once the limiter's timeout is up", async () => {
    const { limiter } = makeLimiter({ redis: redis.server.url, timeout: 30 });
    const client = await serve({ rateLimit: { ...api, limiter: limiter.on('warning', () => undefined) } });
    redis.server.signal('SIGSTOP');
    await client
      .get()
      .expect(503)
      .then()
      .finally(() => redis.server.signal('SIGCONT'));
  });

  test("a rateLimit's onStoreError overrides the limiter's, and a quota's overrides both", async () => {
    const limiter = await failingLimiter({ onStoreError: 'memory' });
    const client = await serve({
      rateLimit: { limiter, onStoreError: 'allow' },
      routes: {
        'GET /allow': { quota: api },
        'GET /deny': { quota: { ...api, onStoreError: 'deny' } },
        'GET /memory': { quota: { ...api, onStoreError: 'memory' } },
        'GET /stock': { quota: { counter: limiter.counter({ name: 'stock', lower: -9, upper: 9 }) } },
        'GET /shadow': { quota: { ...api, shadow: true, onStoreError: 'deny' } },
      },
    });
    const paths = ['/allow', '/allow', '/deny', '/memory', '/memory', '/stock', '/shadow'];
    expect(await statuses(paths, client.get)).toEqual([200, 200, 503, 200, 429, 503, 200]);
    const allowed = await client.get('/allow');
    expect(allowed.body.decision).toMatchObject({ allowed: true, degraded: true });
    expect(limitHeaders(allowed)).toEqual({});
  });

  test('a corrupt value is an error for its own key only, never a 429', async () => {
    const { limiter } = makeLimiter({ redis: redis.server.url, prefix: 'corrupt' });
    await redis.server.admin.flushall();
    await redis.server.admin.set('corrupt:1:{ann}:api:1m:20261225T1705', 'abc');
    const client = await serve({ rateLimit: { ...api, limiter, onStoreError: 'allow' } });
    expect(await client.get('/', { 'x-user': 'ann' })).toMatchObject({ status: 500, body: { code: 'CORRUPT_VALUE' } });
    await client.get('/', { 'x-user': 'bob' }).expect(200);
  });
});
