import { admitted, describeStores, times } from '../support/stores';

const MAX = Number.MAX_SAFE_INTEGER;
const succeeded = (results) => results.filter(({ ok }) => ok).length;

describeStores('a bounded counter', (setUp) => {
  const counter = (options = {}) => setUp().limiter.counter({ name: 'points', lower: 0, upper: 100, ...options });

  test('a missing key is 0', async () => {
    const points = counter();
    expect(await points.get('ann')).toBe(0);
    expect(await points.add('ann', 30)).toEqual({ ok: true, value: 30, applied: 30 });
    expect(await points.add('ann', -12)).toEqual({ ok: true, value: 18, applied: -12 });
    expect(await points.add('ann', 0)).toEqual({ ok: true, value: 18, applied: 0 });
    expect(await points.get('bob')).toBe(0);
  });

  test('reject reaches each bound and changes nothing past it', async () => {
    const points = counter({ lower: -10 });
    expect(await points.add('ann', 101)).toEqual({ ok: false, value: 0, applied: 0, reason: 'exhausted' });
    expect(await points.add('ann', 100)).toEqual({ ok: true, value: 100, applied: 100 });
    expect(await points.add('ann', -111)).toEqual({ ok: false, value: 100, applied: 0, reason: 'exhausted' });
    expect(await points.add('ann', -110)).toEqual({ ok: true, value: -10, applied: -110 });
  });

  test('clamp goes as far as the bound and says how far', async () => {
    const points = counter({ policy: 'clamp' });
    await points.set('ann', 30);
    expect(await points.add('ann', -50)).toEqual({ ok: true, value: 0, applied: -30 });
    expect(await points.add('ann', -1)).toEqual({ ok: true, value: 0, applied: 0 });
    expect(await points.add('ann', 150)).toEqual({ ok: true, value: 100, applied: 100 });
  });

  test('one call can bring its own policy and bounds', async () => {
    const points = counter();
    expect(await points.add('ann', 500, { policy: 'clamp', upper: 200 })).toEqual({
      ok: true,
      value: 200,
      applied: 200,
    });
    expect(await points.add('ann', -205, { lower: -5 })).toEqual({ ok: true, value: -5, applied: -205 });
    expect((await points.add('ann', 106)).ok).toBe(false);
  });

  test('a value stranded past a bound can come back, and a clamp never moves against the delta', async () => {
    const points = counter();
    await points.set('ann', 80);
    expect(await points.add('ann', 1, { upper: 50, policy: 'clamp' })).toEqual({ ok: true, value: 80, applied: 0 });
    expect(await points.add('ann', -1, { upper: 50 })).toEqual({ ok: true, value: 79, applied: -1 });
    expect(await points.add('ann', -1, { lower: 90, policy: 'clamp' })).toEqual({ ok: true, value: 79, applied: 0 });
    expect(await points.add('ann', 1, { lower: 90 })).toEqual({ ok: true, value: 80, applied: 1 });
  });

  test('with no bounds it is exact over all safe integers, and stops there', async () => {
    const points = counter({ lower: -Infinity, upper: Infinity });
    expect((await points.add('ann', MAX - 1)).value).toBe(MAX - 1);
    expect(await points.add('ann', 2)).toMatchObject({ ok: false, value: MAX - 1 });
    await points.add('bob', -MAX);
    expect(await points.add('bob', -1)).toMatchObject({ ok: false, value: -MAX });
    expect(await points.add('bob', MAX)).toEqual({ ok: true, value: 0, applied: MAX });
  });

  test('stock of 100 sells 100 to 130 buyers, and after a restock of 20, 20 to 30 more', async () => {
    const stock = counter();
    await stock.set('sku', 100);
    const sales = await times(130, () => stock.add('sku', -1));
    expect(succeeded(sales)).toBe(100);
    expect(sales.map(({ value }) => value)).toEqual(sales.map((_, index) => Math.max(0, 99 - index)));
    await stock.add('sku', 20);
    expect(succeeded(await times(30, () => stock.add('sku', -1)))).toBe(20);
    expect(await stock.get('sku')).toBe(0);
  });

  test('setting up again with ifAbsent keeps what is left, even when that is 0', async () => {
    const stock = counter();
    expect(await stock.set('sku', 100, { ifAbsent: true })).toEqual({ ok: true, value: 100, applied: 100 });
    await stock.add('sku', -30);
    expect(await stock.set('sku', 100, { ifAbsent: true })).toEqual({
      ok: false,
      value: 70,
      applied: 0,
      reason: 'exists',
    });
    await stock.add('sku', -70);
    expect(await stock.set('sku', 100, { ifAbsent: true })).toMatchObject({ ok: false, value: 0 });
  });

  test('a clamp that moves nothing makes no key, so the set-up that follows it works', async () => {
    const points = counter({ policy: 'clamp' });
    await points.add('ann', -5);
    expect(await points.set('ann', 50, { ifAbsent: true })).toEqual({ ok: true, value: 50, applied: 50 });
  });

  test('with mustExist, lost stock is missing and not sold out', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock', mustExist: true });
    await stock.set('sku', 0);
    expect((await stock.add('sku', -1)).reason).toBe('exhausted');
    await stock.reset('sku');
    const missing = { ok: false, value: 0, applied: 0, reason: 'missing' };
    expect(await stock.add('sku', -1)).toEqual(missing);
    expect(await stock.add('sku', 5, { policy: 'clamp' })).toEqual(missing);
    expect(await limiter.consume({ counter: stock, key: 'sku' })).toMatchObject({
      reason: 'missing',
      retryAfterMs: null,
    });
  });

  test('with a window it starts again from 0 at midnight in its zone', async () => {
    const { limiter, clock } = setUp();
    const earned = limiter.counter({ name: 'earned', upper: 50, window: 'day', timeZone: 'Asia/Shanghai' });
    await earned.add('ann', 50);
    clock.now = Date.parse('2026-12-26T15:59:59.999Z');
    expect(await earned.add('ann', 1)).toMatchObject({ ok: false, value: 50 });
    clock.advance(1);
    expect(await earned.add('ann', 1)).toEqual({ ok: true, value: 1, applied: 1 });
  });

  test('without a window or ttl it keeps its value for good', async () => {
    const { limiter, clock } = setUp();
    const points = limiter.counter({ name: 'points' });
    await points.add('ann', 7);
    clock.advance(50 * 365 * 86_400_000);
    expect(await points.get('ann')).toBe(7);
  });

  test('in a decision it gives the whole cost or refuses, whatever its policy', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock', upper: 10, policy: 'clamp' });
    await stock.set('sku', 5);
    expect((await limiter.consume({ counter: stock, key: 'sku', cost: 3 })).limits).toEqual([
      { name: 'stock', allowed: true, limit: 10, used: 8, remaining: 2, resetAfterMs: null },
    ]);
    expect(await limiter.consume({ counter: stock, key: 'sku', cost: 3 })).toMatchObject({
      allowed: false,
      reason: 'exhausted',
      retryAfterMs: null,
    });
    expect(await stock.get('sku')).toBe(2);
  });

  test('a flash sale keeps to the stock and to each buyer’s limit', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock' });
    await stock.set('sku', 25);
    const purchases = (buyer) => ({ name: 'purchases', limit: 3, window: 'day', key: buyer, cost: 2 });
    const buy = (buyer) => limiter.consume([purchases(buyer), { counter: stock, key: 'sku', cost: 2 }]);
    expect(admitted(await times(15, (index) => buy(index % 5)))).toBe(5);
    expect(admitted(await times(20, (index) => buy(index)))).toBe(7);
    expect(await stock.get('sku')).toBe(1);
    expect(admitted(await times(20, (index) => limiter.peek(purchases(index))))).toBe(8);
  });
});
