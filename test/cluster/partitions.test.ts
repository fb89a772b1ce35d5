import calculateSlot from 'cluster-key-slot';
import { createLimiter } from 'tallygate';
import { Partitions } from '../../packages/redis/src/topology/partitions';
import { commandFor } from '../cli/run';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG } from '../support/faults';
import { admitted, times } from '../support/stores';
import { limiterWith, ManualTimers } from '../support/timers';

const rig = useCluster();
const api = { name: 'api', limit: 5, ...LONG };
const mismatch = (text) => ({ code: 'PARTITIONS_MISMATCH', message: expect.stringContaining(text) });

test.each([1, 2, 12, 1000, 1024])('%d partitions have a slot in each equal range', (count) => {
  const partitions = new Partitions(count, 'tg:1:{');
  const slots = [...new Set(Array.from({ length: 30_000 }, (_, key) => partitions.slotOf(`user${key}`)))];
  expect(new Set(slots.map((slot) => Math.floor((slot * count) / 16_384))).size).toBe(count);
  expect(slots).toHaveLength(count);
  expect(slots.map((slot) => calculateSlot(`${partitions.headOf(slot)}ann}:api`))).toEqual(slots);
});

test('the stored keys never change', async () => {
  const limiter = rig.limiter(await rig.clusterClient('redis 6'), { prefix: 'tg', partitions: '12' });
  for (const key of ['ann', 'bob']) await limiter.counter({ name: 'points' }).set(key, 1);
  const keys = (await rig.onEach(({ admin }) => admin.keys('*'))).flat().filter((key) => !key.includes('~call'));
  expect(keys.sort()).toEqual(['tg:1:{~d}{ann}:points', 'tg:1:{~w}{bob}:points', 'tg:1:{~}:~partitions']);
});

test('with 1, a decision on any keys is one call', async () => {
  const limiter = await rig.connect('ioredis 6', { partitions: 1 });
  const limits = [0, 1, 2].map((shard) => ({ ...api, key: rig.cluster.keyOn(shard) }));
  const calls = await rig.callsDuring(async () =>
    expect(admitted(await times(9, () => limiter.consume(limits)))).toBe(5),
  );
  expect(calls.sort()).toEqual([0, 0, 1]);
});

test('with 12, the decisions of one turn take four calls on each of three shards', async () => {
  const limiter = await rig.connect('redis 6', { partitions: 12 });
  const decide = async () => expect(admitted(await times(240, (key) => limiter.consume({ ...api, key })))).toBe(240);
  expect(await rig.callsDuring(decide)).toEqual([4, 4, 4]);
});

test.each([
  [undefined, 'the limiter has none: give it partitions: 4'],
  [8, 'the limiter has 8: give it partitions: 4'],
])('after 4, a limiter with %s fails whatever onStoreError says, until the record goes', async (partitions, text) => {
  const client = await rig.clusterClient('ioredis 6');
  await rig.limiter(client, { prefix: 'shop', partitions: 4 }).counter({ name: 'stock' }).set('sku', 9);
  const other = rig.limiter(client, { prefix: 'shop', partitions, onStoreError: 'allow' });
  await expect(other.counter({ name: 'stock' }).get('sku')).rejects.toMatchObject(mismatch(text));
  await expect(other.consume({ ...api, key: 'ann' })).rejects.toMatchObject(mismatch(text));
  await expect(other.ready()).rejects.toMatchObject(mismatch(text));
  await client.del('shop:1:{~}:~partitions');
  await eventually(() => other.ready());
});

describe.each([
  ['one Redis', async () => (await rig.server()).url],
  ['a Cluster', () => rig.clusterClient('ioredis 6')],
  ['the URL of a Cluster', () => rig.clusterClient('a URL')],
])('on %s', (_, open) => {
  const wallets = (redis, options = {}) =>
    rig.limiter(redis, { prefix: 'sh*p', ...options }).counter({ name: 'wallet' });
  const refusal = mismatch(
    'stored without partitions, and the limiter has 4: leave the option out, or give it another prefix',
  );
  async function withoutRecord(redis) {
    const isCluster = redis === rig.cluster.servers[0].url || typeof redis !== 'string';
    const admin = isCluster ? await rig.clusterClient('ioredis 6') : await rig.client('ioredis 6', new URL(redis));
    expect(await admin.del('sh*p:1:{~}:~partitions')).toBe(1);
  }

  test('a wallet of 500 outlasts a start with partitions: 4, and can be copied to another prefix', async () => {
    const redis = await open();
    await wallets(redis).set('ann', 500);
    await expect(wallets(redis, { partitions: 4 }).add('ann', 1)).rejects.toMatchObject(refusal);
    const moved = wallets(redis, { partitions: 4, prefix: 'shop-4' });
    await moved.set('ann', await wallets(redis).get('ann'));
    expect(await moved.get('ann')).toBe(500);
  });

  test.each([0, 1, 2])('so does one with no record, on shard %d', async (shard) => {
    const [redis, key] = [await open(), rig.cluster.keyOn(shard)];
    await wallets(redis).set(key, 500);
    await withoutRecord(redis);
    await expect(wallets(redis, { partitions: 4 }).get(key)).rejects.toMatchObject(refusal);
    expect(await wallets(redis).get(key)).toBe(500);
  });

  test("neither another prefix's keys nor the command keep partitions from starting", async () => {
    const redis = await open();
    await wallets(redis, { prefix: 'shop' }).set('ann', 500);
    await commandFor(typeof redis === 'string' ? redis : rig.cluster.servers[0].url, 'sh*p').text('doctor');
    expect(await wallets(redis, { partitions: 4 }).add('ann', 1)).toMatchObject({ value: 1 });
  });
});

test('without SCAN, the record alone keeps a wallet, and a new prefix still starts', async () => {
  const server = await rig.server();
  await server.admin.acl('SETUSER', 'default', '-scan');
  await rig.limiter(server.url, { prefix: 'shop' }).ready();
  await expect(rig.limiter(server.url, { prefix: 'shop', partitions: 4 }).ready()).rejects.toMatchObject(
    mismatch('without'),
  );
  await rig.limiter(server.url, { partitions: 4 }).ready();
});

test('one wallet with no record is found among 50,000 other keys, under a key prefix', async () => {
  const server = await rig.server();
  await server.admin.eval("for n = 1, 50000 do redis.call('SET', 'other:' .. n, n) end", 0);
  await server.admin.set('a[p]p:tg:1:{ann}:wallet', 500);
  const client = await rig.client('ioredis 6', server, { keyPrefix: 'a[p]p:' });
  await expect(rig.limiter(client, { prefix: 'tg', partitions: 4 }).ready()).rejects.toMatchObject(mismatch('without'));
});

test('of limiters that start together with different numbers, one wins', async () => {
  const client = await rig.clusterClient('ioredis 6');
  const starts = [2, 3, 4].map((partitions) => rig.limiter(client, { prefix: 'shop', partitions }).ready());
  expect((await Promise.allSettled(starts)).map(({ status }) => status).sort()).toEqual([
    'fulfilled',
    'rejected',
    'rejected',
  ]);
});

test('a record that is lost is written again', async () => {
  const [server, timers] = [await rig.server(), new ManualTimers()];
  const limiter = limiterWith(timers, await rig.client('ioredis 6', server), { partitions: 3, timeout: '1h' });
  await timers.during(limiter.ready());
  await server.admin.flushall();
  timers.advance(10_000);
  await timers.during(limiter.consume({ ...api, key: 'ann' }));
  await eventually(async () => expect(await server.admin.get('tg:1:{~}:~partitions')).toBe('3'));
});

test('a limiter that cannot read the record reads no count as 0', async () => {
  const client = await rig.clusterClient('redis 6');
  const shard = Math.floor((calculateSlot('~') * 3) / 16_384);
  const key = rig.cluster.keyOn((shard + 1) % 3);
  await rig.limiter(client, { prefix: 'shop', partitions: 4 }).counter({ name: 'wallet' }).set(key, 500);
  const wallet = rig.limiter(client, { prefix: 'shop', timeout: 300 }).counter({ name: 'wallet' });
  await rig.whilePaused(shard, () => expect(wallet.get(key)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' }));
});

test('doctor tries the one shard that has the only partition', async () => {
  await rig.connect('redis 6', { prefix: 'tg', partitions: 1 });
  const { topology, checks } = await commandFor(rig.cluster.servers[0].url).json('doctor');
  const trials = checks.filter(({ check }) => check === 'script').map(({ detail }) => detail.split(/[,:]/)[0]);
  expect([topology, ...trials.sort()]).toEqual(['cluster', 'charged', 'not checked', 'not checked']);
});

test.each([0, 1025, 1.5, 'many', null])('partitions: %j is refused', (partitions) => {
  expect(() => createLimiter({ partitions })).toThrow(/^partitions .* 1 to 1,?024/);
});
