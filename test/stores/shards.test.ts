import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

describeStores('a sharded counter', (setUp) => {
  async function stocked(value, options = {}) {
    const { limiter, clock } = setUp();
    const stock = limiter.counter({ name: 'stock', upper: 100, shards: 8, ...options });
    await stock.set('sku', value);
    const buy = (cost = 1, more = undefined) => limiter.consume({ counter: stock, key: 'sku', cost }, more);
    return { limiter, clock, stock, buy };
  }

  test('sells exactly the total to a crowd, and exactly a restock after it', async () => {
    const { stock, buy } = await stocked(100);
    expect(admitted(await times(130, () => buy()))).toBe(100);
    expect(await stock.add('sku', 20)).toEqual({ ok: true, value: 20, applied: 20 });
    expect(admitted(await times(30, () => buy()))).toBe(20);
    expect(await stock.get('sku')).toBe(0);
  });

  test('the widest decision, 32 counters drawn from 64 shards each, is served', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock', shards: 64 });
    await times(32, (key) => stock.set(key, 64));
    const cart = Array.from({ length: 32 }, (_, key) => ({ counter: stock, key, cost: 64 }));
    expect((await limiter.consume(cart)).limits).toMatchObject(cart.map(() => ({ allowed: true, remaining: 0 })));
    expect(await stock.get(31)).toBe(0);
  });

  test('a call under way when the limiter is closed is finished', async () => {
    const { limiter, stock } = await stocked(10);
    const [result] = await Promise.all([stock.add('sku', -1), limiter.close()]);
    expect(result).toEqual({ ok: true, value: 9, applied: -1 });
  });

  test('a quantity that no shard holds is drawn from several, whole or not at all', async () => {
    const { buy } = await stocked(11);
    const decisions = await inTurn(3, (index) => buy([7, 5, 4][index]));
    expect(decisions.map(({ allowed, limits }) => [allowed, limits[0].remaining])).toEqual([
      [true, 4],
      [false, 4],
      [true, 0],
    ]);
    expect(decisions[1]).toMatchObject({ reason: 'exhausted', retryAfterMs: null });
  });

  test('racing restocks fill it to the upper bound and no further', async () => {
    const { stock } = await stocked(0, { upper: 21 });
    const results = await times(40, () => stock.add('sku', 1));
    expect(results.filter(({ ok }) => ok)).toHaveLength(21);
    expect(await stock.get('sku')).toBe(21);
  });

  test('an upper bound below the number of shards holds', async () => {
    const { stock } = await stocked(1, { upper: 3 });
    expect(await stock.add('sku', 3)).toEqual({ ok: false, value: 1, applied: 0, reason: 'exhausted' });
    expect(await stock.add('sku', 2)).toEqual({ ok: true, value: 3, applied: 2 });
  });

  test('a clamp goes as far as the whole bound', async () => {
    const { stock } = await stocked(13, { policy: 'clamp' });
    expect(await stock.add('sku', -50)).toEqual({ ok: true, value: 0, applied: -13 });
    expect(await stock.add('sku', -1)).toEqual({ ok: true, value: 0, applied: 0 });
    expect(await stock.add('sku', 500)).toEqual({ ok: true, value: 100, applied: 100 });
  });

  test('of racing set-ups with ifAbsent one wins, and reset clears every shard', async () => {
    const { stock } = await stocked(40, { mustExist: true });
    await stock.reset('sku');
    expect(await stock.add('sku', -1)).toMatchObject({ ok: false, reason: 'missing' });
    const results = await times(5, (index) => stock.set('sku', 50 + index, { ifAbsent: true }));
    const value = 50 + results.findIndex(({ ok }) => ok);
    expect(results.filter(({ ok }) => ok)).toEqual([{ ok: true, value, applied: value }]);
    expect(await stock.get('sku')).toBe(value);
  });

  test('beside a buyer’s limit, either refusal leaves the other uncharged', async () => {
    const { limiter, stock } = await stocked(5);
    const purchases = { name: 'purchases', limit: 3, window: 'day', key: 'ann' };
    const buy = (key, cost) =>
      limiter.consume([
        { ...purchases, key, cost },
        { counter: stock, key: 'sku', cost },
      ]);
    await buy('ann', 3);
    expect((await buy('ann', 1)).limits).toMatchObject([{ allowed: false }, { allowed: true, remaining: 2 }]);
    expect((await buy('bob', 3)).limits).toMatchObject([
      { allowed: true, used: 0 },
      { allowed: false, remaining: 2 },
    ]);
    expect((await standing(limiter, { ...purchases, key: 'bob' })).used).toBe(0);
    expect(await stock.get('sku')).toBe(2);
  });

  test('peek answers for the whole and takes nothing', async () => {
    const { limiter, stock } = await stocked(9);
    const peeks = await times(2, (index) => limiter.peek({ counter: stock, key: 'sku', cost: 9 + index }));
    expect(peeks.map(({ allowed }) => allowed)).toEqual([true, false]);
    expect(await stock.get('sku')).toBe(9);
  });

  test('a refund goes back once, and whole even past the upper bound', async () => {
    const { stock, buy } = await stocked(100);
    const [first, second] = await inTurn(2, () => buy(20));
    await times(3, () => first.refund());
    expect(await stock.get('sku')).toBe(80);
    await stock.add('sku', 15);
    await second.refund();
    expect(await stock.get('sku')).toBe(115);
  });

  test('after a refund past the upper bound, racing restocks still stop at it', async () => {
    const { stock, buy } = await stocked(100);
    const sale = await buy(40);
    await stock.add('sku', 40);
    await sale.refund();
    await stock.add('sku', -50);
    await times(30, () => stock.add('sku', 1));
    expect(await stock.get('sku')).toBe(100);
  });

  test('a sale from several shards is refunded, though another definition of the counter read them', async () => {
    const { limiter, stock, buy } = await stocked(80);
    await buy(1);
    const twin = limiter.counter({ name: 'stock', upper: 100, shards: 8 });
    const sale = await limiter.consume({ counter: twin, key: 'sku', cost: 30 });
    expect(sale.limits).toMatchObject([{ allowed: true, remaining: 49 }]);
    await sale.refund();
    expect(await stock.get('sku')).toBe(79);
  });

  test('copies with one idempotency key buy once, even the last item', async () => {
    const { stock, buy } = await stocked(1);
    const decisions = await times(20, () => buy(1, { idempotencyKey: 'order-1' }));
    expect(admitted(decisions)).toBe(20);
    expect(decisions.filter(({ replayed }) => !replayed)).toHaveLength(1);
    expect(await buy(1, { idempotencyKey: 'order-1' })).toMatchObject({ allowed: true, replayed: true });
    expect((await buy(1, { idempotencyKey: 'order-2' })).allowed).toBe(false);
    expect(await stock.get('sku')).toBe(0);
  });
});
