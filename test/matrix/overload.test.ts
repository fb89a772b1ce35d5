import { setTimeout as sleep } from 'node:timers/promises';
import calculateSlot from 'cluster-key-slot';
import { useCluster } from '../support/cluster-rig';
import { LONG, usedOf } from '../support/faults';
import { admitted, createClock, times } from '../support/stores';

const rig = useCluster();
const api = { name: 'api', limit: 1e9, ...LONG };
const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

/** Makes calls at an even pace, and gives each one's decision with when it was made and how long it took. */
async function offer(perSecond, ms, decide) {
  const results = [];
  for (const start = performance.now(); performance.now() - start < ms; await sleep(1)) {
    while (results.length < ((performance.now() - start) * perSecond) / 1000) {
      const at = performance.now();
      results.push(decide(results.length).then((made) => ({ ...made, at: at - start, ms: performance.now() - at })));
    }
  }
  return Promise.all(results);
}

test.each(['a URL', 'ioredis 6'])('at three times capacity, %s keeps 70%% of the steady rate', async (name) => {
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  const limiter = await rig.ready(await rig.client(name, proxy), { timeout: '1s' });
  // The proxy is the bottleneck, at a rate that any machine can triple.
  proxy.bytesPerMs = 150;
  let made = 0;
  const decide = () => limiter.consume({ ...api, key: made++ });
  const start = performance.now();
  await times(256, async () => {
    while (performance.now() - start < 2000) await decide();
  });
  const steady = (made * 1000) / (performance.now() - start);
  const before = made;

  const all = await offer(3 * steady, 5000, decide);
  const settled = all.filter(({ at }) => at >= 2000);
  expect(admitted(settled) / 3).toBeGreaterThan(0.7 * steady);
  expect(median(settled.filter(({ degraded }) => degraded).map(({ ms }) => ms))).toBeLessThan(100);
  await usedOf(limiter, { ...api, key: 0 });
  const charged = (await server.admin.keys('*:api:*')).length - before;
  expect(charged - admitted(all)).toBeLessThan(all.length / 100);
});

/** Offers load to a key whose slot is held mid-migration after `first` has charged it, and to a key beside it. */
async function offerWhileMoving(limiter, first) {
  const [moving, other] = ['moving', 'other'].map((stem) => ({ ...api, key: rig.cluster.keyOn(0, stem) }));
  const [from, to] = rig.cluster.servers.map(({ admin }) => admin);
  const slot = calculateSlot(moving.key);
  await first.consume(moving);
  await to.cluster('SETSLOT', slot, 'IMPORTING', await from.cluster('MYID'));
  await from.cluster('SETSLOT', slot, 'MIGRATING', await to.cluster('MYID'));
  const [stuck, others] = await Promise.all([
    offer(2000, 3000, () => limiter.consume(moving)),
    offer(100, 3000, () => limiter.consume(other)),
  ]).finally(() => Promise.all([from, to].map((admin) => admin.cluster('SETSLOT', slot, 'STABLE'))));
  expect(admitted(others)).toBe(others.length);
  expect(median(others.map(({ ms }) => ms))).toBeLessThan(50);
  expect((await limiter.consume(moving)).limits[0].used).toBe(2 + admitted(stuck));
  return admitted(stuck);
}

describe.each(['redis 6', 'ioredis 6'])('a busy slot that is held mid-migration, with %s', (name) => {
  const connect = () => rig.connect(name, { timeout: '1s', prefix: 'moving' });
  beforeEach(() => rig.onEach(({ admin }) => admin.flushall()));

  test('delays no other', async () => {
    const limiter = await connect();
    expect(await offerWhileMoving(limiter, await connect())).toBe(0);
    expect(limiter.warnings).toHaveLength(1);
  });

  test('counts exactly the calls that find their receipt there already', async () => {
    const limiter = await connect();
    expect(await offerWhileMoving(limiter, limiter)).toBeGreaterThan(0);
  });
});

test('20,000 lapsed holds on one key, 5 ms from Redis, fail no call', async () => {
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  const clock = createClock();
  const held = { name: 'held', limit: 1e9, window: '1d', hold: '1s', key: 'hot' };
  const filler = rig.limiter(server.url, { prefix: 'shared', clock });
  await times(20_000, () => filler.reserve(held));
  await filler.reserve({ ...held, hold: '1h' });
  const limiter = await rig.ready(proxy.url, { prefix: 'shared', clock, timeout: '1s' });
  clock.advance(2000);
  proxy.roundTripMs = 5;
  const decisions = await offer(500, 1000, (index) => limiter.reserve({ ...held, key: index % 2 ? index : 'hot' }));
  expect([admitted(decisions), limiter.errors]).toEqual([decisions.length, []]);
  expect(decisions[0].limits[0].used).toBeLessThan(1000);
});
