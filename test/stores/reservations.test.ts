import { admitted, describeStores, standing, times, useOpenRedis } from '../support/stores';

const budget = { name: 'tokens', limit: 1000, window: 'day', key: 'acme', hold: '5m' };
const HOLD = 300_000;
const CLOSED = { status: 'closed', closedBy: 'unknown' };

describeStores('a reservation', (setUp) => {
  async function reserved(cost, fields = {}) {
    const { limiter, clock } = setUp();
    const limit = { ...budget, ...fields };
    const decision = await limiter.reserve({ ...limit, cost });
    const used = async () => (await standing(limiter, limit)).used;
    return { limiter, clock, decision, id: decision.reservationId, used };
  }

  async function cart(cost) {
    const { limiter, clock } = setUp();
    const stock = limiter.counter({ name: 'stock', upper: 10, hold: '5m' });
    await stock.set('sku', 10);
    const { reservationId } = await limiter.reserve({ counter: stock, key: 'sku', cost });
    return { limiter, clock, stock, id: reservationId };
  }

  test('counts at once, and a refused one has no id', async () => {
    const { limiter, decision } = await reserved(600);
    expect(decision).toMatchObject({ allowed: true, limits: [{ used: 600 }] });
    const refused = await limiter.reserve({ ...budget, cost: 600 });
    expect(refused).toMatchObject({ allowed: false, retryAfterMs: HOLD });
    expect(refused).not.toHaveProperty('reservationId');
  });

  test.each([
    [250, 250],
    [0, 0],
    [undefined, 600],
    [1500, 1500],
  ])('of 600, settled at %s, leaves %i used for good', async (actual, expected) => {
    const { limiter, clock, id, used } = await reserved(600);
    expect(await limiter.settle(id, actual)).toEqual({ status: 'settled' });
    clock.advance(HOLD);
    expect(await used()).toBe(expected);
  });

  test.each(['sliding', 'token-bucket'])('is settled on a %s limit too', async (algorithm) => {
    const { limiter, id, used } = await reserved(600, { algorithm, window: '1h' });
    await limiter.settle(id, 1200);
    expect(await used()).toBe(1200);
  });

  test('is settled on a day that an anchor in 1970 starts at 04:00', async () => {
    const { limiter, id, used } = await reserved(600, { anchor: '1970-01-01T04:00:00Z' });
    await limiter.settle(id, 5);
    expect(await used()).toBe(5);
  });

  test('of nothing can be settled for something', async () => {
    const { limiter, id, used } = await reserved(0);
    await limiter.settle(id, 40);
    expect(await used()).toBe(40);
  });

  test('is closed once, whoever races for it', async () => {
    const { limiter, id, used } = await reserved(600);
    const results = await times(10, (index) => (index % 2 ? limiter.cancel(id) : limiter.settle(id, 100 + index)));
    expect(results).toEqual([{ status: 'settled' }, ...Array(9).fill(CLOSED)]);
    expect(await used()).toBe(100);
  });

  test('that is cancelled comes back, and cannot be settled or refunded after', async () => {
    const { limiter, decision, id, used } = await reserved(600);
    await limiter.consume({ ...budget, cost: 50 });
    expect(await limiter.cancel(id)).toEqual({ status: 'cancelled' });
    expect(await limiter.settle(id, 10)).toEqual(CLOSED);
    await decision.refund();
    expect(await used()).toBe(50);
  });

  test('that is refunded is cancelled', async () => {
    const { limiter, decision, id, used } = await reserved(600);
    await decision.refund();
    expect(await limiter.settle(id, 10)).toEqual(CLOSED);
    expect(await used()).toBe(0);
  });

  test('that is left comes back exactly at the end of its hold', async () => {
    const { limiter, clock, id, used } = await reserved(600);
    await limiter.consume({ ...budget, cost: 50 });
    clock.advance(HOLD - 1);
    expect(await used()).toBe(650);
    clock.advance(1);
    expect(await used()).toBe(50);
    expect(await limiter.cancel(id)).toEqual({ status: 'closed', closedBy: 'lapse' });
    expect(await used()).toBe(50);
  });

  test('comes back for a caller who names the limit without its hold', async () => {
    const { limiter, clock } = await reserved(600);
    clock.advance(1000);
    await limiter.reserve({ ...budget, cost: 400 });
    clock.advance(HOLD - 1000);
    const plain = { ...budget, hold: undefined, cost: 100 };
    expect(admitted(await times(10, () => limiter.consume(plain)))).toBe(6);
  });

  test('is settled in the window that it was made in', async () => {
    const { limiter, clock, id, used } = await reserved(600, { window: '1m' });
    clock.advance(60_000);
    expect(await limiter.settle(id, 900)).toEqual({ status: 'settled' });
    expect(await used()).toBe(0);
  });

  test('covers the limits with a hold, for the shortest of them, and charges the others for good', async () => {
    const { limiter, clock } = setUp();
    const all = [{ ...budget, name: 'calls', hold: undefined }, budget, { ...budget, key: 'ann', hold: '1m' }];
    const usage = async () => (await limiter.peek(all)).limits.map(({ used }) => used);
    const [first] = await times(2, () => limiter.reserve(all));
    await limiter.settle(first.reservationId, 30);
    expect(await usage()).toEqual([2, 31, 31]);
    clock.advance(60_000);
    expect(await usage()).toEqual([2, 30, 30]);
  });

  test('of stock comes back to the counter unless it is settled', async () => {
    const { limiter, clock, stock, id } = await cart(4);
    await limiter.reserve({ counter: stock, key: 'sku', cost: 6 });
    expect((await limiter.consume({ counter: stock, key: 'sku' })).retryAfterMs).toBe(HOLD);
    await limiter.settle(id, 3);
    expect(await stock.get('sku')).toBe(1);
    clock.advance(HOLD);
    expect(await stock.get('sku')).toBe(7);
  });

  test('settled above its estimate never takes a counter past its bound', async () => {
    const { limiter, stock, id } = await cart(4);
    expect(await limiter.settle(id, 25)).toEqual({ status: 'settled', uncollected: [15] });
    expect(await stock.get('sku')).toBe(0);
  });

  test('hundreds that lapse together all come back', async () => {
    const { limiter, clock } = setUp();
    expect(admitted(await times(600, () => limiter.reserve({ ...budget, cost: 2 })))).toBe(500);
    clock.advance(HOLD - 1);
    await limiter.reserve({ ...budget, cost: 0 });
    clock.advance(1);
    expect(await limiter.consume({ ...budget, cost: 1000 })).toMatchObject({ allowed: true, limits: [{ used: 1000 }] });
  });

  test('whose id is changed in any one character is INVALID_RESERVATION, and stays open', async () => {
    const { limiter, id, used } = await reserved(600);
    for (let index = 0; index < id.length; index++) {
      const changed = id.slice(0, index) + (id[index] === 'a' ? 'b' : 'a') + id.slice(index + 1);
      await expect(limiter.cancel(changed)).rejects.toMatchObject({ code: 'INVALID_RESERVATION' });
    }
    expect(await used()).toBe(600);
    expect(await limiter.cancel(` ${id}\n`)).toEqual({ status: 'cancelled' });
  });

  test('is not found by a limiter with another prefix', async () => {
    const { id, used } = await reserved(600);
    expect(await setUp().limiter.cancel(id)).toEqual(CLOSED);
    expect(await used()).toBe(600);
  });
});

describe('a reservation on a shared Redis', () => {
  const setUp = useOpenRedis();

  test('is settled by a limiter that never saw the limit, after its own has closed', async () => {
    const [maker, other] = [setUp().limiter, setUp().limiter];
    const limit = { ...budget, window: 'month', timeZone: 'Asia/Tokyo', anchor: '2026-01-31', partition: ['eu', 1] };
    const { reservationId } = await maker.reserve({ ...limit, cost: 600 });
    await maker.close();
    expect(await other.settle(reservationId, 70)).toEqual({ status: 'settled' });
    expect((await standing(other, limit)).used).toBe(70);
  });
});
