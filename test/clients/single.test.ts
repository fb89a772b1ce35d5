import { Redis } from 'ioredis';
import { createClient, createClientPool } from 'redis';
import { createLimiter } from 'tallygate';
import { CLIENTS, SETTINGS } from '../support/clients';
import { eventually, LONG, usedOf, useRig } from '../support/faults';
import { admitted, inTurn, times, useRedis } from '../support/stores';

const redis = useRedis();
const rig = useRig();
const api = { name: 'api', limit: 3, key: 'ann', ...LONG };
beforeEach(() => Promise.all([redis.server.admin.flushall(), redis.server.admin.script('FLUSH')]));

async function expectToCount(client, keyPrefix = '') {
  const limiter = rig.limiter(client, { prefix: 'tg' });
  expect(admitted(await times(5, () => limiter.consume(api)))).toBe(3);
  const points = limiter.counter({ name: 'points' });
  await points.set('ann', Number.MAX_SAFE_INTEGER - 2);
  expect(await points.add('ann', 1)).toEqual({ ok: true, value: Number.MAX_SAFE_INTEGER - 1, applied: 1 });
  expect(await redis.server.admin.get(`${keyPrefix}tg:1:{ann}:points`)).toBe('9007199254740990');
  const others = (await redis.server.admin.keys('*')).filter((key) => !key.startsWith(`${keyPrefix}tg:1:{ann}:`));
  expect(others).toEqual([`${keyPrefix}tg:1:{~}:~partitions`]);
}

describe.each(CLIENTS.map(({ name }) => name))('%s', (name) => {
  test('counts exactly, and stays open after close()', async () => {
    const client = await rig.client(name, redis.server);
    await expectToCount(client);
    await rig.limiter(client).close();
    expect(await client.ping()).toBe('PONG');
  });

  test('balance 100, spend 10, and the reply is lost: 90', async () => {
    const proxy = await rig.proxy(redis.server);
    const balance = rig.limiter(await rig.client(name, proxy)).counter({ name: 'balance' });
    await balance.set('ann', 100);
    proxy.loseReply();
    expect(await balance.add('ann', -10)).toEqual({ ok: true, value: 90, applied: -10 });
    expect([proxy.faults, await balance.get('ann')]).toEqual([1, 90]);
  });
});

test.each([
  ...SETTINGS,
  ['redis 4', 'legacy mode', { legacyMode: true }],
  ['ioredis 6', 'numbers as strings', { stringNumbers: true }],
])('%s works with %s', async (name, _, options) => {
  await expectToCount(await rig.client(name, redis.server, options), options.keyPrefix);
});

describe.each(['redis 4', 'redis 5', 'redis 6'])('%s with commandsQueueMaxLength', (name) => {
  test.each([5, 10])('of %d serves a crowd from the first turn on', async (commandsQueueMaxLength) => {
    const limiter = rig.limiter(await rig.client(name, redis.server, { commandsQueueMaxLength }));
    const decisions = await times(4000, (n) => limiter.consume({ ...api, key: n % 1000 }));
    expect([admitted(decisions), limiter.errors]).toEqual([3000, []]);
  });

  test("leaves room for the app's own commands", async () => {
    const client = await rig.client(name, redis.server, { commandsQueueMaxLength: 10 });
    const limiter = await rig.ready(client);
    const crowd = times(4000, (key) => limiter.consume({ ...api, key }));
    expect(await inTurn(20, () => client.ping())).toEqual(Array(20).fill('PONG'));
    expect(admitted(await crowd)).toBe(4000);
  });
});

test('a node-redis pool works, with its key prefix', async () => {
  const pool = await rig.own(createClientPool({ url: redis.server.url, keyPrefix: 'app:' }));
  await pool.connect();
  await expectToCount(pool, 'app:');
});

test("a client's own timeout, which leaves the command running, charges once", async () => {
  const client = await rig.client('ioredis 6', redis.server);
  const limiter = await rig.ready(client);
  client.options.commandTimeout = 20;
  let attempts = 0;
  limiter.on('call', () => attempts++);
  redis.server.signal('SIGSTOP');
  const pending = limiter.consume(api);
  await eventually(() => expect(attempts).toBeGreaterThan(2)).finally(() => redis.server.signal('SIGCONT'));
  expect(await pending).toMatchObject({ allowed: true, degraded: false });
  expect(await usedOf(limiter, api)).toBe(1);
});

test('a node-redis client that was never connected is named as the cause, and works once it is', async () => {
  const client = createClient({ url: redis.server.url });
  const limiter = rig.limiter(client, { timeout: 200 });
  await expect(limiter.ready()).rejects.toThrow('call its connect()');
  await rig.own(client.connect());
  expect(await usedOf(limiter, api)).toBe(0);
});

test.each([
  ['connection options', () => ({ host: 'redis.example', password: 'hunter2' })],
  ['a promise of a client', () => Promise.resolve(createClient())],
  ['a pipeline', () => new Redis({ lazyConnect: true }).pipeline()],
  ['the client class', () => Redis],
  ['null', () => null],
  ['undefined', () => undefined],
])('%s in place of a client fails at construction', (_, make) => {
  expect(() => createLimiter({ redis: make() })).toThrow(
    expect.objectContaining({
      code: 'INVALID_OPTION',
      message: expect.stringMatching(/^(?!.*hunter2).*give a redis:\/\/ URL or a node-redis/),
    }),
  );
});
