import { eventually } from '../support/faults';
import { admitted, inTurn, stored, times, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();
const api = { name: 'api', limit: 1000, window: '1m', key: 'ann' };

/** How often Redis ran each command during `work`, within scripts too. */
async function commandsOf({ limiter, admin }, work) {
  await limiter.ready();
  await admin.config('RESETSTAT');
  await work();
  const counts = [...(await admin.info('commandstats')).matchAll(/cmdstat_([a-z]+)[^:]*:calls=(\d+)/g)];
  return Object.fromEntries(
    counts.filter(([, name]) => name !== 'config').map(([, name, calls]) => [name, Number(calls)]),
  );
}

describe('batching', () => {
  test.each([
    { algorithm: 'fixed' },
    { algorithm: 'fixed', blockFor: '1m' },
    { align: 'first-hit' },
    { algorithm: 'sliding' },
    { algorithm: 'sliding-log' },
    { algorithm: 'token-bucket' },
    { algorithm: 'concurrency', window: undefined, hold: '1m' },
  ])('512 concurrent decisions on %j take at most 16 script calls, and at least 8', async (fields) => {
    const store = setUp();
    const { evalsha } = await commandsOf(store, async () => {
      expect(admitted(await times(512, (key) => store.limiter.consume({ ...api, ...fields, key })))).toBe(512);
    });
    expect(evalsha).toBeLessThanOrEqual(16);
    expect(evalsha).toBeGreaterThanOrEqual(8);
  });

  test.each([
    ['a plain limit', api],
    ['a limit with null for its zone and anchor', { ...api, window: 'month', timeZone: null, anchor: null }],
  ])('512 equal decisions on %s fold into one addition', async (_what, limit) => {
    const store = setUp();
    await store.limiter.consume(limit);
    const commands = await commandsOf(store, () => times(512, () => store.limiter.consume({ ...limit })));
    expect(commands).toMatchObject({ evalsha: 1, incrby: 1 });
    expect(Object.values(await stored(store.admin))).toEqual(['513']);
  });

  test('512 equal takings from a counter fold into one read, beside that of the receipt', async () => {
    const store = setUp();
    const stock = store.limiter.counter({ name: 'stock' });
    await stock.set('sku', 500);
    expect(await commandsOf(store, () => times(512, () => stock.add('sku', -1)))).toMatchObject({ evalsha: 1, get: 2 });
    expect(await stock.get('sku')).toBe(0);
  });

  test('folding keeps the order of other work on the key', async () => {
    const { limiter } = setUp();
    const one = { ...api, limit: 1 };
    const results = await Promise.all([
      limiter.consume(one),
      limiter.reset(one),
      limiter.consume(one),
      limiter.consume(one),
    ]);
    expect(results.map((result) => result?.allowed)).toEqual([true, undefined, true, false]);
  });
});

describe('a plain limit', () => {
  test('costs one key, and one command for each decision beyond the three of its call', async () => {
    const store = setUp();
    const round = () => times(10, (key) => store.limiter.consume({ ...api, key }));
    await round();
    const { evalsha, incrby, ...others } = await commandsOf(store, round);
    expect({ evalsha, incrby }).toEqual({ evalsha: 1, incrby: 10 });
    expect(Object.values(others).reduce((sum, calls) => sum + calls)).toBeLessThanOrEqual(3);
    expect(Object.values(await stored(store.admin))).toEqual(Array(10).fill('2'));
  });

  test('with a hold that is not used costs no key for it', async () => {
    const { limiter, admin } = setUp();
    await limiter.consume({ ...api, hold: '1m', blockFor: '1m' });
    expect(await stored(admin)).toEqual({ 'tg:1:{ann}:api:1m:20261225T1705': '1' });
  });
});

test.each([
  [{ retain: '1d' }, { get: 11, set: 12, pttl: 10 }],
  [
    { retain: '1d', journal: true },
    { get: 11, set: 12, pttl: 20, xadd: 10 },
  ],
  [
    { retain: '1d', credits: true },
    { get: 31, set: 12 },
  ],
])('a call of ten charges with %j costs %j', async (fields, expected) => {
  // An injected clock stands still, so it may find that the expiries have drifted.
  const store = setUp({ clock: undefined });
  const round = () => times(10, (key) => store.limiter.consume({ ...api, window: 'year', ...fields, key }));
  await round();
  await eventually(async () => expect(await store.admin.exists('tg:1:{~}:~definitions')).toBe(1));
  expect(await commandsOf(store, round)).toEqual({ evalsha: 1, time: 1, ...expected });
});

test('peek and get write nothing, not even a receipt', async () => {
  const store = setUp();
  const { limiter } = store;
  const commands = await commandsOf(store, () =>
    Promise.all([limiter.peek({ ...api, limit: 0, blockFor: '1m' }), limiter.counter({ name: 'stock' }).get('sku')]),
  );
  expect(Object.keys(commands).sort()).toEqual(['evalsha', 'get', 'time']);
});

test('no call sweeps more than 96 lapsed holds', async () => {
  const store = setUp();
  const { limiter, clock } = store;
  await times(500, () => limiter.reserve({ ...api, hold: '1s' }));
  await limiter.reserve({ ...api, hold: '5s' });
  clock.advance(1000);
  const commands = await commandsOf(store, async () => {
    expect((await limiter.consume({ ...api, hold: '1s' })).limits[0].used).toBe(2);
  });
  // Each call reads the lapsed holds, and the traces that are a day old.
  expect(commands).toMatchObject({ evalsha: 6, zrangebyscore: 12 });
});

test('a limit with a grant makes no command fail, and in another process only its first', async () => {
  const [one, other] = [setUp(), setUp()];
  const failures = async () => Number(/errorstat_ERR:count=(\d+)/.exec(await one.admin.info('errorstats'))?.[1] ?? 0);
  await one.limiter.grant(api, 5);
  await one.admin.config('RESETSTAT');
  await inTurn(100, () => one.limiter.consume(api));
  expect(await failures()).toBe(0);
  await inTurn(100, () => other.limiter.consume(api));
  expect(await failures()).toBe(1);
});

test.each([
  {},
  { algorithm: 'sliding' },
  { algorithm: 'token-bucket' },
  { algorithm: 'sliding-log' },
  { align: 'first-hit' },
])('refusals by %j leave no receipt', async (fields) => {
  const { limiter, admin } = setUp();
  const limit = { ...api, ...fields, limit: 1 };
  expect(admitted(await inTurn(20, () => limiter.consume(limit)))).toBe(1);
  expect(await admin.keys('*:~call:*')).toHaveLength(1);
});

test('a fixed limit does not shorten the life of a key that a sliding one shares', async () => {
  const { limiter, admin } = setUp();
  await limiter.consume({ ...api, algorithm: 'sliding' });
  await limiter.consume({ ...api, blockFor: '1m' });
  await limiter.reserve({ ...api, hold: '70s' });
  expect(await admin.pttl('tg:1:{ann}:api:1m:20261225T1705')).toBeGreaterThan(160_000);
});

test('a long backlog of lapsed holds is swept in few calls, and keeps no other key waiting', async () => {
  const store = setUp();
  const { limiter, clock } = store;
  const [busy, quiet] = ['ann', 'bob'].map((key) => ({ ...api, limit: 1e6, hold: '1s', key }));
  await times(5000, () => limiter.reserve(busy));
  await limiter.reserve([busy, quiet].map((limit) => ({ ...limit, hold: '5s' })));
  clock.advance(1000);
  const order = [];
  const { evalsha } = await commandsOf(store, () =>
    Promise.all(
      [busy, quiet].map(async (limit) => order.push([limit.key, (await limiter.consume(limit)).limits[0].used])),
    ),
  );
  expect(order).toEqual([
    ['bob', 2],
    ['ann', 2],
  ]);
  expect(evalsha).toBe(14);
});

test('decisions on several limits that come at once are each answered for their own', async () => {
  const { limiter } = setUp();
  const limitOf = (index) => ({ ...api, name: `api${index % 3}`, limit: 1 + (index % 3), cost: 2, key: index });
  const decisions = await times(30, (index) => limiter.consume(limitOf(index)));
  expect(decisions.map(({ allowed, limits: [{ name, remaining }] }) => [name, allowed, remaining])).toEqual(
    Array.from({ length: 30 }, (_, index) => [`api${index % 3}`, index % 3 > 0, [1, 0, 1][index % 3]]),
  );
});

test('a period with credit notes a change from the largest limit to none', async () => {
  const { limiter, admin } = setUp();
  const plan = { ...api, window: 'month', credits: true };
  await limiter.consume({ ...plan, limit: Number.MAX_SAFE_INTEGER });
  await limiter.consume({ ...plan, limit: Infinity });
  expect(Object.values(await stored(admin))).toContainEqual(expect.stringMatching(/^\d+ 1000000000000000000 0 0$/));
});
