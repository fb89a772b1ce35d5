/** Jobs at full size, and through the faults that take seconds. */
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'tallygate';
import { callsInPauses, runWorkers, servedBy, startVendor } from '../examples/vendor-server';
import { clientNamed } from '../support/clients';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, useRig } from '../support/faults';
import { countAttempts } from '../support/local';
import { startSentinel } from '../support/sentinel';
import { times } from '../support/stores';

jest.setTimeout(180_000);

const rig = useRig();
/** The two seconds in which a pause spreads, and the time for a call that began within them to arrive. */
const SPREAD_MS = 2250;

test.each([
  ['in the middle of a pause, with its data', ['--appendonly', 'yes'], 2501],
  ['at full speed, with none', [], 1800],
])('four workers finish 5,000 jobs though Redis restarts %s', async (_, args, restartAt) => {
  const server = await rig.server(args);
  const pauses = new Map([
    [1000, 4],
    [2500, 8],
    [4000, 4],
  ]);
  const vendor = await rig.own(startVendor({ perSecond: 200, retryAfterFor: (count) => pauses.get(count) }));
  async function restart() {
    await eventually(() => expect(vendor.calls.length).toBeGreaterThanOrEqual(restartAt), 60_000);
    await sleep(200);
    await server.kill();
    await sleep(3000);
    await server.boot();
  }
  const [runs] = await Promise.all([runWorkers(4, 1250, server.url, vendor, 150_000), restart()]);

  expect(runs.map(({ stdout }) => stdout)).toEqual(Array(4).fill('The vendor answered 1250 calls.\n'));
  expect([servedBy(vendor).length, new Set(servedBy(vendor)).size]).toEqual([5000, 5000]);
  expect([vendor.overLimit, vendor.pauses.length, callsInPauses(vendor, SPREAD_MS)]).toEqual([0, 3, []]);
  expect(vendor.mostOpen).toBeLessThanOrEqual(8);
});

/** Runs 300 jobs on two keys, with `harm` a third of the way through, and expects each to have run once. */
async function runThrough(limiter, [rateKey, slotKey], harm) {
  const limits = [
    { name: 'rate', key: rateKey, limit: 20, window: 200 },
    { name: 'slots', key: slotKey, algorithm: 'concurrency', limit: 4, hold: '2s' },
  ];
  const ran = [];
  const jobs = times(300, (job) => limiter.run(limits, () => sleep(5, ran.push(job))));
  await eventually(() => expect(ran.length).toBeGreaterThan(100));
  await harm();
  await jobs;
  expect(limiter.errors).not.toEqual([]);
  expect(ran.toSorted((a, b) => a - b)).toEqual([...Array(300).keys()]);
}

test('no job is lost or run twice when Sentinel replaces the primary', async () => {
  const { primary, sentinel } = await startSentinel(rig);
  const { client } = await rig.own(clientNamed('redis 6').sentinel(sentinel.port, {}));
  await runThrough(await rig.ready(client, { timeout: 500 }), ['all', 'all'], () => primary.kill());
});

describe('on a Cluster', () => {
  const cluster = useCluster();

  test('60 jobs outlast a restart of their shard for 3 s', async () => {
    const limiter = await cluster.connect('redis 6', { timeout: '1s' });
    const limit = { name: 'few', key: cluster.cluster.keyOn(2), limit: 20, window: '1s' };
    const jobs = times(60, (job) => limiter.run(limit, () => job));
    await sleep(100);
    await cluster.cluster.servers[2].kill();
    await sleep(3000);
    await cluster.cluster.servers[2].boot();
    expect(await jobs).toEqual([...Array(60).keys()]);
    expect(limiter.errors).not.toEqual([]);
  });

  test('3,000 waiters on as many keys ask under 2,000 times a second, and all run', async () => {
    const [holder, limiter] = await times(2, () => cluster.connect('redis 6', { prefix: 'crowd', timeout: '10s' }));
    const slots = (key) => ({ name: 'slots', key, algorithm: 'concurrency', limit: 1, hold: '1h' });
    const held = await times(3000, (key) => holder.consume(slots(key)));
    const attempts = countAttempts(limiter);
    const jobs = times(3000, (key) => limiter.run(slots(key), () => key));
    await eventually(() => expect(attempts.count).toBeGreaterThan(4000), 30_000);
    const [before, start] = [attempts.count, performance.now()];
    await sleep(2000);
    expect((attempts.count - before) / (performance.now() - start)).toBeLessThan(2);
    await Promise.all(held.map(({ refund }) => refund()));
    expect(await jobs).toEqual([...Array(3000).keys()]);
  });

  test('no job across slots is lost or run twice when a replica takes over', async () => {
    const replica = await cluster.cluster.addReplica(1);
    const limiter = await cluster.connect('redis 6', { timeout: 500 });
    await runThrough(limiter, [cluster.cluster.keyOn(0), cluster.cluster.keyOn(1)], async () => {
      await cluster.cluster.servers[1].kill();
      await sleep(1500);
      await replica.admin.cluster('FAILOVER', 'TAKEOVER');
    });
  });
});

test('no job is lost or run twice while a flood of other calls is shed', async () => {
  const limiter = await rig.ready((await rig.server()).url, { timeout: 100 });
  await runThrough(limiter, ['all', 'all'], async () => {
    for (let wave = 0; wave < 3; wave++)
      await times(50_000, (key) => limiter.consume({ name: 'flood', key, limit: 9, ...LONG, hold: '1s' }));
  });
});

test('60 jobs outlast a restart of 3 s, and 12,000 that come at once all run', async () => {
  const server = await rig.server();
  const limiter = await rig.ready(server.url, { timeout: '1s' });
  const few = times(60, (job) => limiter.run({ name: 'few', key: 'all', limit: 20, window: '1s' }, () => job));
  await sleep(100);
  await server.kill();
  await sleep(3000);
  await server.boot();
  expect(await few).toEqual([...Array(60).keys()]);
  const many = { name: 'many', key: 'all', limit: 3000, window: '1s' };
  expect(await times(12_000, (job) => limiter.run(many, () => job))).toEqual([...Array(12_000).keys()]);
});

test('a limiter holds 1,000,000 waiters, and one more throws QUEUE_FULL until one has left', async () => {
  const limiter = await rig.own(createLimiter());
  const slots = (job) => ({ name: 'slots', key: job % 1000, algorithm: 'concurrency', limit: 1, hold: '1h' });
  await times(1000, (job) => limiter.consume(slots(job)));
  const controller = new AbortController();
  const ends = { AbortError: 0, LIMITER_CLOSED: 0 };
  const count = (error) => ends[error.name === 'AbortError' ? error.name : error.code]++;
  const work = () => undefined;
  limiter.run(slots(0), work, { signal: controller.signal }).catch(count);
  for (let job = 1; job < 1_000_000; job++) limiter.run(slots(job), work).catch(count);
  await expect(limiter.run(slots(0), work)).rejects.toMatchObject({ code: 'QUEUE_FULL' });
  await expect(limiter.consume(slots(0), { maxWait: '1m' })).rejects.toMatchObject({ code: 'QUEUE_FULL' });
  expect((await limiter.consume(slots(0))).reason).toBe('exhausted');
  expect(limiter.backlog()).toEqual([{ name: 'slots', waiting: 1_000_000, running: 0 }]);

  controller.abort();
  limiter.run(slots(0), work).catch(count);
  await limiter.close();
  await sleep(0);
  expect(ends).toEqual({ AbortError: 1, LIMITER_CLOSED: 1_000_000 });
});
