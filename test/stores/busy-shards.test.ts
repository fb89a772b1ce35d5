import { engineOf } from '@tallygate/core';
import { admitted, createClock, describeRedis, inTurn, times, useOpenRedis } from '../support/stores';

beforeEach(() => {
  // A view also ages by this clock, which a loaded machine would run ahead.
  const now = performance.now();
  jest.spyOn(performance, 'now').mockReturnValue(now);
});
afterEach(() => jest.restoreAllMocks());

/** Two processes, of which `here` has just made four sales, and so takes the key for busy. */
async function busyPair(setUp, prefix, value) {
  const clock = createClock();
  const [{ limiter, admin }, other] = [setUp({ clock, prefix }), setUp({ clock, prefix })];
  const [here, there] = [limiter, other.limiter].map((each) => each.counter({ name: 'stock', shards: 4 }));
  await there.set('sku', value + 4);
  await inTurn(4, () => here.add('sku', -1));
  return { clock, here, there, limiter, admin };
}

async function scriptCallsOf(admin, work) {
  await admin.config('RESETSTAT');
  await work();
  return Number(/cmdstat_evalsha:calls=(\d+)/.exec(await admin.info('commandstats'))?.[1]);
}

const shardValues = async (admin) =>
  (await admin.mget([0, 1, 2, 3].map((index) => `tg:1:{sku~${index}}:stock`))).map(Number);

describe('what a busy sharded counter sends and stores', () => {
  const setUp = useOpenRedis();

  test('a sale on a busy key is one call, and the shards take turns', async () => {
    const { here, admin } = await busyPair(setUp, 'tg', 396);
    expect(await scriptCallsOf(admin, () => inTurn(40, () => here.add('sku', -1)))).toBe(40);
    expect(await shardValues(admin)).toEqual([89, 89, 89, 89]);
  });

  test('the sales of one turn go to one shard, and each reports its own value', async () => {
    const { here, admin } = await busyPair(setUp, 'tg', 396);
    const results = await times(50, () => here.add('sku', -1));
    expect(results.map(({ value }) => value)).toEqual(results.map((_, index) => 395 - index));
    expect((await shardValues(admin)).sort()).toEqual([49, 99, 99, 99]);
  });
});

describeRedis('a busy sharded counter', (setUp) => {
  let made = 0;
  const busy = (value) => busyPair(setUp, `busy${made++}`, value);

  test('a sale is one request, and each of one turn reports its own value', async () => {
    const { here, limiter } = await busy(396);
    let requests = 0;
    limiter.on('call', ({ size }) => {
      requests += size;
    });
    await inTurn(40, () => here.add('sku', -1));
    const results = await times(50, () => here.add('sku', -1));
    expect(results.map(({ value }) => value)).toEqual(results.map((_, index) => 355 - index));
    expect(requests).toBe(90);
  });

  test('a value misses another process’s change for 100 ms at most, and not after another call on the key', async () => {
    const { clock, here, there } = await busy(396);
    await there.add('sku', 400);
    expect((await here.add('sku', -1)).value).toBe(495);
    clock.advance(100);
    expect((await here.add('sku', -1)).value).toBe(794);
    await there.add('sku', 400);
    await here.get('sku');
    expect((await here.add('sku', -1)).value).toBe(1193);
  });

  test('a sale is not refused while another shard has stock, nor once another process has restocked', async () => {
    const { here, there } = await busy(396);
    await there.set('sku', 1);
    expect(await inTurn(2, () => here.add('sku', -1))).toMatchObject([
      { ok: true, applied: -1 },
      { ok: false, value: 0 },
    ]);
    await there.add('sku', 1);
    expect(await here.add('sku', -1)).toEqual({ ok: true, value: 0, applied: -1 });
  });

  test('two busy processes sell exactly the total, in mixed quantities', async () => {
    const { here, there } = await busy(1000);
    let sold = 0;
    await times(64, async (buyer) => {
      const cost = 1 + (buyer % 3);
      while ((await [here, there][buyer % 2].add('sku', -cost)).ok) sold += cost;
    });
    expect([sold, await here.get('sku')]).toEqual([1000, 0]);
  });

  test('a buyer’s limit refuses beside a busy key, which is left whole and reported afresh', async () => {
    const { here, there, limiter } = await busy(396);
    const buy = () =>
      limiter.consume([
        { name: 'buys', limit: 3, window: 'day', key: 'ann' },
        { counter: here, key: 'sku' },
      ]);
    expect(admitted(await times(5, buy))).toBe(3);
    await there.add('sku', 400);
    expect((await buy()).limits).toMatchObject([{ allowed: false }, { allowed: true, remaining: 793 }]);
  });

  test('a job that is only to be judged takes nothing from the shards', async () => {
    const { here, limiter } = await busy(396);
    const { stores } = engineOf(limiter);
    const apply = jest.spyOn(stores, 'apply');
    await here.add('sku', -1);
    const { status, tallies } = await stores.apply({ ...apply.mock.calls[0][0], verb: 'refuse' });
    expect([status, tallies[0].applied, await here.get('sku')]).toEqual(['refused', 0, 395]);
  });

  test('a sale that finds its shard empty while the limiter closes is finished', async () => {
    const { here, there, limiter } = await busy(396);
    await there.set('sku', 0);
    const [result] = await Promise.all([here.add('sku', -1), limiter.close()]);
    expect(result).toEqual({ ok: false, value: 0, applied: 0, reason: 'exhausted' });
  });
});
