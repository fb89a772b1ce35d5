import { commandFor } from '../cli/run';
import { admitted, describeStores, stored, times, useOpenRedis } from '../support/stores';

const mismatch = (own, given) => ({
  code: 'SHARDS_MISMATCH',
  message: `this key of "stock" is stored with shards: ${own}, and the counter has ${given}: give it shards: ${own}, or get and reset the key with that, and then set it with ${given}`,
});

describeStores('another number of shards', (setUp) => {
  describe.each([
    [1, 8],
    [8, 4],
    [4, 8],
    [8, 1],
  ])('than %d, namely %d,', (from, to) => {
    async function stocked() {
      const { limiter } = setUp({ onStoreError: 'allow' });
      const [old, next] = [from, to].map((shards) => limiter.counter({ name: 'stock', shards }));
      await old.set('sku', 800);
      return { limiter, old, next };
    }

    test('fails every call, changes nothing, and leaves the old number working', async () => {
      const { limiter, old, next } = await stocked();
      const buys = { name: 'buys', limit: 5, window: 'day', key: 'ann' };
      const calls = [
        () => next.get('sku'),
        () => next.read(['sku']),
        () => next.add('sku', 5),
        () => next.add('sku', -5, { policy: 'clamp' }),
        () => next.set('sku', 5),
        () => next.set('sku', 5, { ifAbsent: true }),
        () => next.reset('sku'),
        () => limiter.peek({ counter: next, key: 'sku' }),
        () => limiter.consume({ counter: next, key: 'sku' }),
        () => limiter.consume([buys, { counter: next, key: 'sku' }]),
        () => limiter.consume([buys, { counter: next, key: 'sku' }], { idempotencyKey: 'order' }),
      ];
      for (const call of calls) await expect(call()).rejects.toMatchObject(mismatch(from, to));
      expect((await limiter.peek(buys)).limits[0].used).toBe(0);
      expect(await old.add('sku', -1)).toEqual({ ok: true, value: 799, applied: -1 });
    });

    test('fails a whole crowd, beside one that the old number serves', async () => {
      const { limiter, old, next } = await stocked();
      const buy = (counter) => limiter.consume({ counter, key: 'sku' }).catch(({ code }) => ({ code }));
      const decisions = await times(60, (index) => buy(index % 2 ? old : next));
      expect(decisions.filter(({ code }) => code === 'SHARDS_MISMATCH')).toHaveLength(30);
      expect([admitted(decisions), await old.get('sku')]).toEqual([30, 770]);
    });

    test('works once the key is moved as the message says', async () => {
      const { old, next } = await stocked();
      const value = await old.get('sku');
      await old.reset('sku');
      await next.set('sku', value);
      expect(await next.add('sku', -800)).toEqual({ ok: true, value: 0, applied: -800 });
      await expect(old.get('sku')).rejects.toMatchObject(mismatch(to, from));
    });

    test('may be given for another key of the name', async () => {
      const { old, next } = await stocked();
      expect([await old.get('other'), await next.add('other', 3)]).toEqual([0, { ok: true, value: 3, applied: 3 }]);
    });
  });

  test('of the numbers that race to make a key, one wins', async () => {
    const { limiter } = setUp();
    const counters = [8, 4, 1].map((shards) => limiter.counter({ name: 'stock', shards }));
    const results = await Promise.allSettled(counters.map((counter) => counter.add('sku', 100)));
    const winners = counters.filter((_, index) => results[index].status === 'fulfilled');
    expect(await Promise.all(winners.map((counter) => counter.get('sku')))).toEqual([100]);
  });

  test('a counter with a hold or a journal meets the same error', async () => {
    const { limiter } = setUp();
    await limiter.counter({ name: 'stock', shards: 8 }).set('sku', 800);
    const counter = limiter.counter({ name: 'stock', hold: '1m', retain: '1d', journal: true });
    await counter.set('own', 5);
    await expect(limiter.reserve({ counter, key: 'sku' })).rejects.toMatchObject(mismatch(8, 1));
    await expect(counter.transfer('own', 'sku', 1)).rejects.toMatchObject(mismatch(8, 1));
    await expect(counter.reset('sku')).rejects.toMatchObject(mismatch(8, 1));
    expect(await counter.get('own')).toBe(5);
  });
});

describe('in Redis', () => {
  const setUp = useOpenRedis();

  test('the record is in the place of the plain value, and the command counts it with the shards', async () => {
    const { limiter, admin, url } = setUp();
    await limiter.counter({ name: 'stock', shards: 2 }).set('sku', 9);
    expect(await stored(admin)).toEqual({
      'tg:1:{sku}:stock': '0 part=2',
      'tg:1:{sku~0}:stock': '5',
      'tg:1:{sku~1}:stock': '4',
    });
    const { json, text } = commandFor(url);
    expect((await json('inspect', 'sku')).entries).toMatchObject([{ value: 9 }]);
    expect((await text('top', '--name', 'stock')).stdout.match(/sku.*/g)).toEqual([
      expect.stringContaining('2 shards'),
    ]);
    await text('reset', 'sku', '--name', 'stock');
    expect(Object.keys(await stored(admin)).filter((key) => !key.includes(':~audit'))).toEqual([]);
  });

  test('shards with no record fail a whole crowd of keys that have none in their definition', async () => {
    const { limiter, admin } = setUp();
    await times(100, (key) => admin.mset(`tg:1:{${key}~0}:stock`, 4, `tg:1:{${key}~1}:stock`, 4));
    const stock = limiter.counter({ name: 'stock' });
    const results = await Promise.allSettled(Array.from({ length: 100 }, (_, key) => stock.add(key, 1)));
    expect(results).toMatchObject(Array(100).fill({ reason: mismatch(2, 1) }));
  });

  test('a plain counter looks for them on its first keys only, and keeps the order of its calls meanwhile', async () => {
    const { limiter } = setUp();
    await limiter.ready();
    let requests = 0;
    limiter.on('call', ({ size }) => {
      requests += size;
    });
    const stock = limiter.counter({ name: 'stock' });
    const inOrder = await Promise.all([stock.add('a', 1), stock.set('a', 5), stock.add('a', 1), stock.get('a')]);
    await times(100, (key) => stock.add(key, 1));
    expect([inOrder.at(-1), requests]).toEqual([6, 104 + 1 + 16]);
    await times(100, (key) => stock.add(`more${key}`, 1));
    expect(requests).toBe(204 + 1 + 16);
  });

  test('a full server still serves reads of shards that have no record', async () => {
    const { limiter, admin } = setUp();
    await limiter.on('warning', () => undefined).ready();
    await admin.mset('tg:1:{sku~0}:stock', 4, 'tg:1:{sku~1}:stock', 4);
    await admin.config('SET', 'maxmemory', 1);
    const value = limiter.counter({ name: 'stock', shards: 2 }).get('sku');
    expect(await value.finally(() => admin.config('SET', 'maxmemory', 0))).toBe(8);
  });
});
