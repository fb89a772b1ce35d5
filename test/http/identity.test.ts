import { createLimiter, ipKey } from 'tallygate';
import { useRedis } from '../support/stores';
import { coded, statuses, warningsOf } from './support/client';
import { describeFrameworks, describeFrameworksAndStores } from './support/suite';

const api = { name: 'api', limit: 1, window: '1m' };

describe('ipKey', () => {
  test.each([
    ['203.0.113.7', '203.0.113.7'],
    [' 203.0.113.7:5001 ', '203.0.113.7'],
    ['::ffff:192.0.2.1', '192.0.2.1'],
    ['::FFFF:c000:0202', '192.0.2.2'],
    ['[::ffff:192.0.2.3]:443', '192.0.2.3'],
    ['2001:DB8:0:12ff:1:2:3:4', '2001:db8:0:1200::/56'],
    ['[2001:db8:0:1300::1]:443', '2001:db8:0:1300::/56'],
    ['fe80::1%en0.100', 'fe80::/56'],
    ['64:ff9b::c000:201', '192.0.2.1'],
    ['64:ff9b::c633:6407', '198.51.100.7'],
    ['::ffff:0:c000:201', '192.0.2.1'],
    ['2002:c000:201:ff00::1', '192.0.2.1'],
    ['2001:0:4136:e378:8000:63bf:3fff:fdd2', '192.0.2.45'],
    ['64:ff9b:1::c000:201', '64:ff9b:1::c000:201/128'],
  ])('%j is the client %s', (address, client) => {
    expect(ipKey(address)).toEqual(['ip', client]);
  });

  test('1,000 addresses of one /64 are one key', () => {
    const keys = Array.from({ length: 1000 }, (_, index) => String(ipKey(`2001:db8:1:2:${index}::${index}`)));
    expect([...new Set(keys)]).toEqual(['ip,2001:db8:1::/56']);
  });

  test.each([
    [1, '8000::/1'],
    ['64', 'ffff:ffff:ffff:ffff::/64'],
    [127, 'ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe/127'],
  ])('a prefix of %j keeps so many bits', (prefix, network) => {
    expect(ipKey(Array(8).fill('ffff').join(':'), prefix)).toEqual(['ip', network]);
  });

  test.each([undefined, null, '', 'unknown', '010.1.1.1', '1.2.3', '1.2.3.4, 5.6.7.8', ':::', '1'.repeat(300)])(
    'what is no address has one key (%#)',
    (address) => {
      expect(ipKey(address)).toEqual(['ip', 'unknown']);
    },
  );

  test('no id can use up the allowance of an address', async () => {
    const limiter = createLimiter();
    for (const key of ['192.0.2.1', 'ip,192.0.2.1', '(ip,192.0.2.1)']) await limiter.consume({ ...api, key });
    expect((await limiter.consume({ ...api, key: ipKey('192.0.2.1') })).allowed).toBe(true);
    await limiter.close();
  });
});

const redis = useRedis();

describeFrameworks('who pays', ({ serve, makeLimiter, testWith }) => {
  async function serveApi(options = {}, trustProxy = undefined) {
    const { limiter } = makeLimiter();
    const warnings = [];
    limiter.on('warning', (warning) => warnings.push(warning));
    const client = await serve({ trustProxy, rateLimit: { ...api, limiter, ...options } });
    const from = (address) => client.get('/', { 'x-forwarded-for': address });
    return { client, from, as: (user) => client.get('/', { 'x-user': user }), limiter, warnings };
  }

  testWith('default key')('by default the user pays, by id or else by sub, and a visitor pays by address', async () => {
    const { client, as, limiter } = await serveApi();
    const users = ['ann', '{"sub":"ann"}', '{"id":"bob","sub":"ann"}', '{"id":0}', '{"id":"0"}', '{"name":"no id"}'];
    expect(await statuses(users, as)).toEqual([200, 429, 200, 200, 429, 200]);
    expect((await client.get()).status).toBe(429);
    expect((await limiter.peek({ ...api, key: ipKey('127.0.0.1') })).limits[0].used).toBe(1);
  });

  testWith('default key')('a user whose id is an object fails, and says where the id came from', async () => {
    const { body } = await (await serveApi()).as('{"id":{"oid":1}}').expect(500);
    expect(body).toEqual({ code: 'INVALID_KEY', message: expect.stringContaining("the signed-in user's id") });
  });

  testWith('default key')(
    'X-Forwarded-For counts for nothing when no proxy is trusted, and gets one warning',
    async () => {
      const { from, warnings } = await serveApi();
      expect(await statuses(['192.0.2.1', '192.0.2.2'], from)).toEqual([200, 429]);
      expect(warnings).toEqual([{ code: 'UNTRUSTED_PROXY', message: expect.stringContaining('X-Forwarded-For') }]);
    },
  );

  testWith('proxy setting')(
    'behind one trusted proxy, a client gains nothing by varying the leftmost address',
    async () => {
      const { from, warnings } = await serveApi({ limit: 2 }, 'loopback');
      expect(await statuses(3, (index) => from(`192.0.2.${index}, 203.0.113.7`))).toEqual([200, 200, 429]);
      expect((await from('203.0.113.8')).status).toBe(200);
      expect(warnings).toEqual([]);
    },
  );

  testWith('proxy setting')('trusting every proxy gets one warning, and only if the address is the key', async () => {
    const { from, as, warnings } = await serveApi({}, true);
    await as('ann');
    expect(warnings).toEqual([]);
    await statuses(['192.0.2.1', '192.0.2.2'], from);
    expect(warnings).toEqual([{ code: 'TRUST_PROXY', message: expect.stringContaining('X-Forwarded-For') }]);
  });

  testWith('proxy setting').each([
    ['ipKey', ({ ip }) => ipKey(ip)],
    ['a list with ipKey in it', ({ ip }) => ['login', ipKey(ip)]],
    ['the bare address', ({ ip }) => ip],
  ])('trusting every proxy gets the warning when key gives %s', async (_what, key) => {
    const { from, warnings } = await serveApi({ key }, true);
    await statuses(['2001:db8::1', '192.0.2.2'], from);
    expect(warnings.map(({ code }) => code)).toEqual(['TRUST_PROXY']);
  });

  testWith('proxy setting')(
    'ports and the rest of an IPv6 network are one client, and mapped addresses are not',
    async () => {
      const { from } = await serveApi({}, 'loopback');
      expect(await statuses(['203.0.113.7:5001', '203.0.113.7:5002'], from)).toEqual([200, 429]);
      expect(await statuses(['2001:db8:0:1::1', '2001:db8:0:ff::2', '2001:db8:0:100::1'], from)).toEqual([
        200, 429, 200,
      ]);
      expect(await statuses(['::ffff:192.0.2.1', '::ffff:192.0.2.2', '192.0.2.2'], from)).toEqual([200, 200, 429]);
    },
  );

  testWith('proxy setting')('ipv6Prefix sets the size of a client, for quotas too', async () => {
    const rateLimit = { limiter: makeLimiter().limiter, ipv6Prefix: '64' };
    const client = await serve({ trustProxy: 'loopback', rateLimit, routes: { 'GET /': { quota: api } } });
    const from = (address) => client.get('/', { 'x-forwarded-for': address });
    expect(await statuses(['2001:db8:0:1::1', '2001:db8:0:2::1', '2001:db8:0:2::2'], from)).toEqual([200, 200, 429]);
  });

  test('an async key is awaited, so users stay apart', async () => {
    const { as } = await serveApi({ key: async (req) => ['team', req.headers['x-user']] });
    expect(await statuses(['ann', 'bob', 'ann'], as)).toEqual([200, 200, 429]);
  });

  test('a key that yields nothing usable is INVALID_KEY, and stores nothing', async () => {
    const { limiter } = makeLimiter({ redis: redis.server.url });
    const keys = [undefined, null, '', NaN, {}, [], Promise.resolve(undefined)];
    const client = await serve({ rateLimit: { ...api, limiter, key: (req) => keys[req.query.index] } });
    for (const index of keys.keys()) {
      expect(await client.get(`/?index=${index}`)).toMatchObject({ status: 500, body: { code: 'INVALID_KEY' } });
    }
    expect(await redis.server.admin.keys('*')).toEqual([]);
  });

  test('the shared key is asked once for a decision, and a limit may have its own', async () => {
    const { limiter } = makeLimiter();
    const key = jest.fn(async (req) => req.headers['x-user']);
    const limits = [api, { ...api, name: 'daily' }, { ...api, name: 'everyone', limit: 2, key: 'all' }];
    const client = await serve({ rateLimit: { limiter, key, limits } });
    const as = (user) => client.get('/', { 'x-user': user });
    expect(await statuses(['ann', 'ann', 'bob', 'cat'], as)).toEqual([200, 429, 200, 429]);
    expect(key).toHaveBeenCalledTimes(4);
  });
});

describeFrameworksAndStores('requests whose proxy names no address', ({ serve, makeLimiter, testWith }) => {
  async function sendThrough(options) {
    const { limiter } = makeLimiter();
    const warnings = warningsOf(limiter);
    const client = await serve({ trustProxy: 'loopback', rateLimit: { ...api, limit: 2, limiter, ...options } });
    const from = (address) => client.get('/', { 'x-forwarded-for': address });
    return [await statuses(['unknown', '_hidden', 'unknown', '192.0.2.1'], from), warnings];
  }
  const limitedAsOne = [[200, 200, 429, 200], [coded('SUSPECT_KEY', 'share one allowance')]];

  testWith('proxy setting')('are served and limited as one, with one warning', async () => {
    expect(await sendThrough({})).toEqual(limitedAsOne);
  });

  test('are so under a key that is made with ipKey too', async () => {
    expect(await sendThrough({ key: ({ headers }) => ['login', ipKey(headers['x-forwarded-for'])] })).toEqual(
      limitedAsOne,
    );
  });
});
