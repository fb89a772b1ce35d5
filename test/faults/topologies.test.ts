import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { parseUrl } from '@tallygate/redis';
import { createLimiter } from 'tallygate';
import { Script } from '../../packages/redis/src/script';
import { commandFor } from '../cli/run';
import { RedisCluster } from '../support/cluster';
import { eventually, LONG, scriptCalls, usedOf, useRig } from '../support/faults';
import { hashingLastBraces } from '../support/last-braces';
import { admitted, inTurn, times } from '../support/stores';
import { limiterWith, ManualTimers } from '../support/timers';

const rig = useRig();
const api = { name: 'api', limit: 10, key: 'ann', ...LONG };

describe('one endpoint that enforces slots', () => {
  let endpoint: RedisCluster;
  beforeAll(async () => {
    endpoint = await RedisCluster.start(1);
  });
  afterAll(() => endpoint.stop());

  test.each(['a URL', 'redis 6', 'ioredis 6'])('serves many users from the first turn on, through %s', async (name) => {
    const limiter = rig.limiter(await rig.client(name, endpoint.servers[0]));
    const team = [
      { ...api, name: 'own', limit: 99 },
      { ...api, key: 'team', limit: 4 },
    ];
    for (const expected of [
      [500, 4],
      [0, 0],
    ]) {
      const all = [times(1500, (n) => limiter.consume({ ...api, key: n % 50 })), times(9, () => limiter.consume(team))];
      expect((await Promise.all(all)).map(admitted)).toEqual(expected);
    }
    expect([await usedOf(limiter, team[0]), limiter.errors, limiter.warnings]).toEqual([4, [], []]);
  });

  test('is learned later too, when it takes the place of a single server', async () => {
    const proxy = await rig.proxy(await rig.server());
    const limiter = await rig.ready(proxy.url);
    proxy.target = endpoint.servers[0].port;
    proxy.cut();
    await limiter.ready();
    expect(admitted(await times(20, (key) => limiter.consume({ ...api, key })))).toBe(20);
    expect(await times(20, (key) => usedOf(limiter, { ...api, key }))).toEqual(Array(20).fill(1));
  });
});

describe.each([1, 4])('partitions: %d, where the last pair of braces is the hash tag,', (partitions) => {
  const shop = (url) => rig.limiter(url, { prefix: 'tg', partitions });

  test('serves decisions on one key and on several', async () => {
    const limiter = shop((await rig.own(hashingLastBraces(await rig.server()))).url);
    expect(admitted(await times(60, (key) => limiter.consume({ ...api, key })))).toBe(60);
    const stock = limiter.counter({ name: 'stock', shards: 4 });
    await stock.set('sku', 3);
    const buy = (key) =>
      limiter.consume(
        [
          { ...api, key },
          { counter: stock, key: 'sku' },
        ],
        { idempotencyKey: `o${key}` },
      );
    expect(admitted(await inTurn(5, buy))).toBe(3);
    expect([await stock.get('sku'), limiter.errors, limiter.warnings]).toEqual([0, [], []]);
  });

  test('keeps the keys that the prefix has, for the command too', async () => {
    const server = await rig.server();
    await shop(server.url).counter({ name: 'wallet' }).set('ann', 500);
    const { url } = await rig.own(hashingLastBraces(server));
    expect(await shop(url).counter({ name: 'wallet' }).add('ann', -1)).toMatchObject({ value: 499 });
    expect(await server.admin.keys('*:wallet')).toEqual([expect.stringMatching(/^tg:1:\{~\w+\}\{ann\}:wallet$/)]);
    expect((await commandFor(url).json('inspect', 'ann')).entries).toMatchObject([{ value: 499 }]);
  });
});

test('the survey of one server is made once, and leaves only its record behind', async () => {
  const server = await rig.server();
  await server.admin.config('RESETSTAT');
  const limiter = rig.limiter(server.url);
  await limiter.ready();
  expect(await server.admin.keys('*')).toEqual([expect.stringMatching(/:~partitions$/)]);
  expect(await server.admin.info('errorstats')).not.toContain('errorstat_');
  const before = await scriptCalls(server);
  await times(20, (key) => limiter.consume({ ...api, key }));
  expect(await scriptCalls(server)).toBe(before + 1);
});

test('one server is not taken for a proxy when each call of its survey arrives twice', async () => {
  const server = await rig.server();
  const client = await rig.client('ioredis 6', server);
  const run = Script.prototype.run;
  const twice = jest.spyOn(Script.prototype, 'run').mockImplementation(function (...call) {
    if (call[2][0]?.startsWith('["count"')) run.apply(this, call).catch(() => undefined);
    return run.apply(this, call);
  });
  const limiter = rig.limiter(client);
  await limiter.ready().finally(() => twice.mockRestore());
  const before = await scriptCalls(server);
  expect(admitted(await times(20, (key) => limiter.consume({ ...api, key })))).toBe(20);
  expect(await scriptCalls(server)).toBe(before + 1);
});

test('a busy limiter surveys one server again each minute, and restores its record', async () => {
  const [server, timers] = [await rig.server(), new ManualTimers()];
  const limiter = limiterWith(timers, await rig.client('ioredis 6', server), { timeout: '1h' });
  await timers.during(limiter.ready());
  await server.admin.flushall();
  const before = await scriptCalls(server);
  timers.advance(60_000);
  await timers.during(limiter.consume(api));
  await eventually(async () => expect(await scriptCalls(server)).toBeGreaterThan(before + 32));
  expect(await server.admin.get('tg:1:{~}:~partitions')).toBe('');
});

test('a server that refuses writes from the start is read, and written to as soon as it is mended', async () => {
  const server = await rig.server(['--maxmemory', '1']);
  const limiter = rig.limiter(server.url);
  const [peeked, consumed] = await Promise.all([limiter.peek([api, { ...api, key: 'bob' }]), limiter.consume(api)]);
  expect([peeked.degraded, consumed.reason]).toEqual([false, 'store-error']);
  expect(limiter.warnings).toEqual([{ code: 'STORE_OUTAGE', message: expect.stringContaining('OOM') }]);
  await server.admin.config('SET', 'maxmemory', 0);
  expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false });
});

describe('where a hold could not be ended', () => {
  const refusal = { code: 'UNSUPPORTED_SERVER', message: expect.stringContaining('lacks or forbids ZMSCORE') };

  test('no hold is made, and all else works', async () => {
    const limiter = rig.limiter((await rig.server(['--rename-command', 'ZMSCORE', ''])).url, { onStoreError: 'allow' });
    const stock = limiter.counter({ name: 'stock', hold: '1m' });
    const slot = { name: 'jobs', algorithm: 'concurrency', limit: 1, hold: '1m', key: 'ann' };
    const [, ...results] = await Promise.allSettled([
      stock.set('sku', 2),
      limiter.reserve({ counter: stock, key: 'sku' }),
      limiter.consume(slot),
      limiter.consume(api),
    ]);
    expect(results).toMatchObject([{ reason: refusal }, { reason: refusal }, { value: { degraded: false } }]);
    expect(await stock.get('sku')).toBe(2);
  });

  test('a permission that is added needs no restart', async () => {
    const server = await rig.server();
    await server.admin.acl('SETUSER', 'default', '-zmscore');
    const limiter = rig.limiter(server.url);
    const reserve = () => limiter.reserve({ ...api, hold: '1m' });
    await expect(reserve()).rejects.toMatchObject(refusal);
    await server.admin.acl('SETUSER', 'default', '+zmscore');
    expect(await limiter.settle((await eventually(reserve)).reservationId)).toMatchObject({ status: 'settled' });
  });
});

describe('the URLs that hosts hand out', () => {
  const counts = async (url) => expect(await rig.limiter(url).consume(api)).toMatchObject({ degraded: false });
  const hasIpv6 = Object.values(networkInterfaces()).some((all) => all.some(({ address }) => address === '::1'));

  test('connect to a server without HELLO or CLIENT', async () => {
    const server = await rig.server(['--rename-command', 'HELLO', '', '--rename-command', 'CLIENT', '']);
    await counts(`redis://localhost:${server.port}?family=0`);
    await counts(`valkey://127.0.0.1:${server.port}/?db=2&protocol=3`);
    expect(await server.admin.info('keyspace')).toMatch(/db0.*db2/s);
  });

  (hasIpv6 ? test : test.skip)('connect to an IPv6 address', async () => {
    const { port } = await rig.server();
    const relay = createServer((socket) => socket.pipe(connect(port, '127.0.0.1')).pipe(socket));
    await once(relay.listen(0, '::1'), 'listening');
    await rig.own({ stop: () => void relay.close() });
    await counts(`redis://[::1]:${relay.address().port}`);
  });

  test.each([
    ['rediss://:p%3D@db.example:6380', { password: 'p=', socket: { tls: true, servername: 'db.example', port: 6380 } }],
    ['VALKEYS://u:p@[::1]', { username: 'u', socket: { tls: true, host: '::1', servername: undefined, port: 6379 } }],
    ['redis://db.example?SSL=True&password=p&family=6', { password: 'p', socket: { tls: true, family: 6 } }],
    ['rediss://db.example/3?tls=false', { database: 3, socket: { tls: true } }],
  ])('%s is read as written', (url, options) => {
    expect(parseUrl(url)).toMatchObject(options);
    expect(parseUrl(url).socket).not.toHaveProperty('rejectUnauthorized');
  });

  test.each(['family=5', 'hunter2=1', 'db=hunter2'])('?%s is refused, with what is allowed', (query) => {
    expect(() => createLimiter({ redis: `redis://127.0.0.1?${query}` })).toThrow(/^(?!.*hunter2).*family=0\|4\|6/);
  });
});

test('a silent connection is replaced within two timeouts', async () => {
  const timers = new ManualTimers();
  const proxy = await rig.proxy(await rig.server());
  const limiter = limiterWith(timers, proxy.url, { timeout: '10s' }).on('warning', () => undefined);
  await rig.own({ stop: () => timers.during(limiter.close(), 1) });
  await timers.during(limiter.ready());
  proxy.silence();
  const lost = limiter.consume(api);
  timers.advance(10_000);
  expect(await lost).toMatchObject({ reason: 'store-error' });
  timers.advance(3000);
  expect(await timers.during(limiter.consume(api), 1)).toMatchObject({ degraded: false, limits: [{ used: 1 }] });
});

test('the first call to a server that has never seen the script takes two round trips', async () => {
  const proxy = await rig.proxy(await rig.server());
  proxy.roundTripMs = 300;
  const limiter = rig.limiter(proxy.url);
  expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false });
  expect(proxy.roundTrips).toBe(2);
});
