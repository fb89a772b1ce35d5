import { parseDictionary, parseList } from 'structured-headers';
import { START } from '../support/stores';
import { limitHeaders } from './support/client';
import { describeFrameworks, describeFrameworksAndStores } from './support/suite';

const burst = { name: 'burst', limit: 100, window: '1m' };
const daily = { name: 'daily', limit: 10, window: 'day' };
const TO_MIDNIGHT = 24_900;

const itemsOf = (field) => parseList(field).map(([name, parameters]) => [name, Object.fromEntries(parameters)]);

const DRAFT_10 = {
  'ratelimit-policy': '"burst";q=100;w=60, "daily";q=10;w=86400',
  ratelimit: `"burst";r=99;t=60, "daily";r=9;t=${TO_MIDNIGHT}`,
};
const OLDER_POLICY = { 'ratelimit-policy': '100;w=60, 10;w=86400' };
const DRAFT_6 = { 'ratelimit-limit': '10', 'ratelimit-remaining': '9', 'ratelimit-reset': `${TO_MIDNIGHT}` };
const LEGACY = {
  'x-ratelimit-limit': '10',
  'x-ratelimit-remaining': '9',
  'x-ratelimit-reset': `${START / 1000 + TO_MIDNIGHT}`,
};

describeFrameworks('headers', ({ serve, serveQuota, makeLimiter }) => {
  const headersOf = async (quota) => limitHeaders(await (await serveQuota(quota)).client.post());

  test.each([
    [undefined, DRAFT_10],
    ['draft-7', { ...OLDER_POLICY, ratelimit: `limit=10, remaining=9, reset=${TO_MIDNIGHT}` }],
    [' Draft-6 ', { ...OLDER_POLICY, ...DRAFT_6 }],
    ['legacy', LEGACY],
    [['draft-10', 'legacy', 'draft-6'], { ...DRAFT_10, ...DRAFT_6, ...LEGACY }],
    [false, {}],
  ])('headers: %j says the same of two limits, in one decision or stacked', async (headers, expected) => {
    const { limiter } = makeLimiter();
    expect(await headersOf({ headers, limits: [burst, daily] })).toEqual(expected);
    const stacked = await serve({ rateLimit: { ...burst, limiter, headers }, routes: { 'GET /': { quota: daily } } });
    expect(limitHeaders(await stacked.get())).toEqual(expected);
  });

  test('a single-valued header keeps to the tightest limit when a looser one comes later', async () => {
    const rateLimit = { ...daily, limiter: makeLimiter().limiter, headers: 'legacy' };
    const client = await serve({ rateLimit, routes: { 'GET /': { quota: burst } } });
    expect(limitHeaders(await client.get())).toEqual(LEGACY);
  });

  test('the limit that refuses is the tightest, even with more remaining', async () => {
    const limits = [
      { ...daily, limit: 1 },
      { ...burst, cost: 101 },
    ];
    expect(await headersOf({ headers: 'legacy', limits })).toMatchObject({ 'x-ratelimit-limit': '100' });
  });

  test('a quota with headers: false adds nothing to those of the app', async () => {
    const rateLimit = { ...burst, limiter: makeLimiter().limiter };
    const client = await serve({ rateLimit, routes: { 'GET /': { quota: { ...daily, headers: false } } } });
    expect((await client.get()).headers.ratelimit).toBe('"burst";r=99;t=60');
  });

  test('an awkward name stays one string of the structured field', async () => {
    const labels = {
      'say "hi"; q=1, \\': 'say "hi"; q=1, \\',
      'a\r\nSet-Cookie: b': 'a%0D%0ASet-Cookie: b',
      'end\n': 'end%0A',
      '券 100%': '%E5%88%B8 100%25',
      '\ud800\x7f': '%EF%BF%BD%7F',
    };
    const headers = await headersOf({ limits: Object.keys(labels).map((name) => ({ ...burst, name })) });
    expect(itemsOf(headers['ratelimit-policy'])).toEqual(
      Object.values(labels).map((name) => [name, { q: 100, w: 60 }]),
    );
    expect(itemsOf(headers.ratelimit)).toEqual(Object.values(labels).map((name) => [name, { r: 99, t: 60 }]));
  });

  test('a huge limit is cut to the 15 digits that a structured field may hold', async () => {
    const huge = { ...burst, limit: Number.MAX_SAFE_INTEGER };
    const most = 999_999_999_999_999;
    const newest = await headersOf(huge);
    expect(itemsOf(newest['ratelimit-policy'])).toEqual([['burst', { q: most, w: 60 }]]);
    expect(itemsOf(newest.ratelimit)).toEqual([['burst', { r: most, t: 60 }]]);
    const older = await headersOf({ ...huge, headers: ['draft-7', 'legacy'] });
    expect(itemsOf(older['ratelimit-policy'])).toEqual([[most, { w: 60 }]]);
    expect([...parseDictionary(older.ratelimit).values()].map(([value]) => value)).toEqual([most, most, 60]);
    expect(older['x-ratelimit-remaining']).toBe('9007199254740990');
  });

  test.each(['draft-7', 'draft-6'])('%s lists a quota once, for the tightest limit that has it', async (headers) => {
    const limits = [burst, { ...daily, limit: 100 }, { ...burst, name: 'wide', limit: 500 }];
    expect((await headersOf({ headers, limits }))['ratelimit-policy']).toBe('100;w=86400, 500;w=60');
  });

  test('draft-7 has no policy without a window', async () => {
    const headers = 'draft-7';
    const slots = { name: 'slots', limit: 2, algorithm: 'concurrency', hold: '30s' };
    expect(await headersOf({ headers, ...slots })).toEqual({ ratelimit: 'limit=2, remaining=1, reset=30' });
    expect(await headersOf({ headers, limits: [burst, slots] })).toEqual({
      'ratelimit-policy': '100;w=60',
      ratelimit: 'limit=2, remaining=1, reset=30',
    });
  });

  test('a counter is in no format, whether it allows or refuses', async () => {
    for (const headers of [['draft-10', 'legacy'], 'draft-7', 'draft-6']) {
      const { limiter } = makeLimiter();
      const counter = limiter.counter({ name: 'stock', lower: -1, upper: 0 });
      const client = await serve({ rateLimit: { limiter, headers, counter } });
      for (const status of [200, 429]) expect(limitHeaders(await client.get().expect(status))).toEqual({});
    }
  });

  test.each([
    ['a token bucket', { algorithm: 'token-bucket' }, { wait: 15, t: 15 }],
    ['a sliding window', { algorithm: 'sliding' }, { wait: 45, t: 45 }],
    ['a block', { blockFor: '1h' }, { wait: 3600, t: 45 }],
  ])("for %s, Retry-After is draft 7's reset and no sooner than draft 10's", async (_, fields, { wait, t }) => {
    const fieldOf = {
      'draft-7': `limit=2, remaining=0, reset=${wait}`,
      'draft-10': `"burst";r=0;t=${t}, "daily";r=8;t=${TO_MIDNIGHT - 15}`,
    };
    for (const [headers, ratelimit] of Object.entries(fieldOf)) {
      const { client, clock } = await serveQuota({ headers, limits: [{ ...burst, limit: 2, ...fields }, daily] });
      await Promise.all([client.post(), client.post()]);
      clock.advance(15_000);
      expect(limitHeaders(await client.post())).toMatchObject({ ratelimit, 'retry-after': `${wait}` });
    }
  });

  test("the policy follows each request's limit and window", async () => {
    const { client, clock } = await serveQuota({ name: 'plan', window: 'month', limit: (req) => req.query.limit });
    await client.post('/?limit=5').expect('ratelimit-policy', `"plan";q=5;w=${31 * 86_400}`);
    await client.post('/?limit=7').expect('ratelimit-policy', `"plan";q=7;w=${31 * 86_400}`);
    clock.now = Date.parse('2027-02-02');
    await client.post('/?limit=7').expect('ratelimit-policy', `"plan";q=7;w=${28 * 86_400}`);
  });

  test('no limit at all has no headers', async () => {
    expect(await headersOf({ ...burst, limit: Infinity })).toEqual({});
  });
});

describeFrameworksAndStores('headers', ({ serve, serveQuota, makeLimiter }) => {
  test('each kind of limit has its own policy', async () => {
    const { limiter } = makeLimiter();
    const stock = limiter.counter({ name: 'stock', lower: 0, upper: 50 });
    await stock.set('hat', 20);
    const limits = [
      { name: 'quick', limit: 5, window: '250ms' },
      { name: 'month', limit: 5, window: 'month' },
      { name: 'sliding', limit: 5, window: '1m', algorithm: 'sliding' },
      { name: 'tokens', limit: 10, window: '1m', algorithm: 'token-bucket', burst: 20 },
      { name: 'slots', limit: 5, algorithm: 'concurrency', hold: '1m' },
      { counter: stock, key: 'hat' },
    ];
    const { headers } = await (await serve({ rateLimit: { limiter, limits } })).get();
    expect(itemsOf(headers['ratelimit-policy'])).toEqual([
      ['quick', { q: 5, w: 1 }],
      ['month', { q: 5, w: 31 * 86_400 }],
      ['sliding', { q: 5, w: 60 }],
      ['tokens', { q: 20, w: 120 }],
      ['slots', { q: 5, qu: 'concurrent-requests' }],
    ]);
    expect(itemsOf(headers.ratelimit)).toEqual([
      ['quick', { r: 4, t: 1 }],
      ['month', { r: 4, t: 6 * 86_400 + TO_MIDNIGHT }],
      ['sliding', { r: 4, t: 60 }],
      ['tokens', { r: 19, t: 6 }],
      ['slots', { r: 4 }],
    ]);
  });

  test('with 4.2 s left Retry-After is 5, and a retry then passes', async () => {
    const { client, clock } = await serveQuota({ ...burst, limit: 1 });
    await client.post();
    clock.advance(55_800);
    expect(limitHeaders(await client.post().expect(429))).toEqual({
      'ratelimit-policy': '"burst";q=1;w=60',
      ratelimit: '"burst";r=0;t=5',
      'retry-after': '5',
    });
    clock.advance(5000);
    await client.post().expect(200);
  });
});

describeFrameworks('a reset time', ({ serve, makeLimiter }) => {
  test('of an earlier limit goes when a tighter one has none', async () => {
    const { limiter } = makeLimiter();
    const rateLimit = { limiter, name: 'api', limit: 9, window: '1m', headers: ['draft-6', 'legacy'] };
    const quota = { name: 'slots', limit: 5, algorithm: 'concurrency', hold: '1m', cost: 5 };
    const client = await serve({ rateLimit, routes: { 'GET /': { quota } } });
    expect(limitHeaders(await client.get().expect(200))).toEqual({
      'ratelimit-policy': '9;w=60, 5',
      'ratelimit-limit': '5',
      'ratelimit-remaining': '0',
      'x-ratelimit-limit': '5',
      'x-ratelimit-remaining': '0',
    });
  });
});
