/** Work is never free and an order is never paid twice, with no option. */
import { describeStores, inTurn, standing, stored, times, useOpenRedis } from '../support/stores';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const tokens = { name: 'tokens', limit: 10_000, window: 'month', key: 'acme', hold: '1h' };
const SHAPES = [
  {},
  { align: 'first-hit', window: '30d' },
  { algorithm: 'sliding', window: '30d' },
  { algorithm: 'sliding-log', window: '30d' },
  { algorithm: 'token-bucket', window: '36500d' },
];
const LATE = { status: 'settled', late: true };
const closedBy = (by) => ({ status: 'closed', closedBy: by });

describeStores('a late settlement', (setUp) => {
  async function shop(values = { tv: 5, pen: 50 }, options = {}) {
    const { limiter, clock } = setUp();
    const stock = limiter.counter({ name: 'stock', hold: '1m', ...options });
    for (const [key, value] of Object.entries(values)) await stock.set(key, value);
    const line = (key, cost = 1) => ({ counter: stock, key, cost });
    const order = async (...lines) => (await limiter.reserve(lines, { idempotencyKey: 'order' })).reservationId;
    const left = async () => (await stock.read(Object.keys(values))).map(({ value }) => value);
    return { limiter, clock, stock, line, order, left };
  }

  describe.each(SHAPES)('on %j', (shape) => {
    const limit = { ...tokens, ...shape };

    test.each([
      ['nothing has', async () => undefined],
      ['a charge has', (limiter) => limiter.consume({ ...limit, cost: 0 })],
      ['another reservation has', (limiter) => limiter.reserve({ ...limit, cost: 0 })],
    ])('charges once, though %s touched the key since the lapse', async (_, touch) => {
      const { limiter, clock } = setUp();
      await limiter.consume({ ...limit, cost: 1 });
      const { reservationId } = await limiter.reserve({ ...limit, cost: 100 });
      clock.advance(90 * MINUTE);
      await touch(limiter);
      expect(await times(2, () => limiter.settle(reservationId, 250))).toEqual(
        expect.arrayContaining([LATE, closedBy('settle')]),
      );
      expect(await standing(limiter, limit)).toMatchObject({ used: 251, held: 0 });
    });

    test('charges nothing for a reservation that ended in time', async () => {
      const { limiter, clock } = setUp();
      const ids = (await times(2, () => limiter.reserve({ ...limit, cost: 100 }))).map((each) => each.reservationId);
      await Promise.all([limiter.settle(ids[0], 7), limiter.cancel(ids[1])]);
      clock.advance(90 * MINUTE);
      expect(await times(2, (index) => limiter.settle(ids[index], 250))).toEqual(Array(2).fill(closedBy('unknown')));
      expect((await standing(limiter, limit)).used).toBe(7);
    });
  });

  test('can be made for 24 hours after the lapse, which a renewal moves', async () => {
    const { limiter, clock } = setUp();
    const ids = (await times(2, () => limiter.reserve(tokens))).map((each) => each.reservationId);
    await times(2, (index) => limiter.amend(ids[index], { hold: '2h', costs: 40 }));
    clock.advance(2 * HOUR + DAY - 1);
    expect(await limiter.settle(ids[0])).toEqual(LATE);
    clock.advance(1);
    expect(await limiter.settle(ids[1])).toEqual(closedBy('unknown'));
    expect((await standing(limiter, tokens)).used).toBe(40);
  });

  test('is found among thousands of lapsed carts', async () => {
    const { limiter, clock, line, left } = await shop({ tv: 2000 });
    const carts = await times(1500, () => limiter.reserve(line('tv')));
    clock.advance(MINUTE);
    await limiter.reserve(line('tv'));
    const results = await times(3, (index) => limiter.settle(carts[index * 700].reservationId));
    expect([results, await left()]).toEqual([Array(3).fill(LATE), [1996]]);
  });

  test('takes a cart whole if it still can, and otherwise nothing, for good', async () => {
    const { limiter, clock, stock, line, left } = await shop({ tv: 2, pen: 5 });
    const [first, second] = await inTurn(2, () => limiter.reserve([line('pen'), line('tv')]));
    clock.advance(MINUTE);
    await stock.add('tv', -1);
    expect([await limiter.settle(first.reservationId), await left()]).toEqual([LATE, [0, 4]]);
    expect(await limiter.settle(second.reservationId)).toEqual(closedBy('lapse'));
    await stock.add('tv', 1);
    expect([await limiter.settle(second.reservationId), await left()]).toEqual([closedBy('lapse'), [1, 4]]);
  });

  test('takes what a counter has of a cost above the estimate, as it would have in time', async () => {
    const { limiter, clock, line, left } = await shop({ tv: 4, pen: 5 });
    const { reservationId } = await limiter.reserve([line('pen'), line('tv')]);
    clock.advance(MINUTE);
    expect(await limiter.settle(reservationId, [7, 2])).toEqual({ ...LATE, uncollected: [2, 0] });
    expect(await left()).toEqual([2, 0]);
  });

  test('is ruled out by a cancel', async () => {
    const { limiter, clock, line, order, left } = await shop();
    const id = await order(line('tv'), line('pen'));
    clock.advance(MINUTE);
    expect([await limiter.cancel(id), await limiter.settle(id)]).toEqual(Array(2).fill(closedBy('lapse')));
    expect(await left()).toEqual([5, 50]);
  });

  describe.each([
    ['one item', ['tv'], {}],
    ['two items', ['tv', 'pen'], {}],
    ['two items with settleWithin', ['tv', 'pen'], { settleWithin: '1h' }],
  ])('of an order for %s that lapsed and was retried', (_, keys, options) => {
    test.each([
      ['the first, then the retry', [0, 1], 0],
      ['the retry, then the first', [1, 0], 0],
      ['the first, then the retry, both late', [0, 1], MINUTE],
      ['the retry, then the first, both late', [1, 0], MINUTE],
    ])('pays once: %s', async (_order, [one, other], waitMs) => {
      const { limiter, clock, line, order, left } = await shop(undefined, options);
      const lines = keys.map((key) => line(key));
      const ids = [await order(...lines)];
      clock.advance(MINUTE);
      ids.push(await order(...lines));
      clock.advance(waitMs);
      expect((await limiter.settle(ids[one])).status).toBe('settled');
      expect(await limiter.settle(ids[other])).toEqual(closedBy('settle'));
      expect(await left()).toEqual([4, 51 - keys.length]);
      clock.advance(10 * MINUTE);
      expect((await limiter.settle(ids[other])).closedBy).not.toBe('lapse');
      expect([await order(...lines), await left()]).toEqual([ids[one], [4, 51 - keys.length]]);
    });

    test('pays once when both are settled at once', async () => {
      const { limiter, clock, line, order, left } = await shop(undefined, options);
      const ids = await inTurn(2, () => order(...keys.map((key) => line(key))).finally(() => clock.advance(MINUTE)));
      const results = await Promise.all(ids.map((id) => limiter.settle(id)));
      expect(results).toEqual(expect.arrayContaining([LATE, closedBy('settle')]));
      expect(await left()).toEqual([4, 51 - keys.length]);
    });
  });

  test('an order with a limit that is not held is still paid once, and replayed', async () => {
    const { limiter, clock, line, order, left } = await shop();
    const lines = [{ name: 'orders', limit: 9, window: 'month', key: 'ann', cost: 2 }, line('tv')];
    const id = await order(...lines);
    clock.advance(MINUTE);
    expect([await limiter.settle(id), await order(...lines), await left()]).toEqual([LATE, id, [4, 50]]);
  });

  test('a list of costs follows the order of the retry that gave the id', async () => {
    const { limiter, line, order, left } = await shop();
    const first = await order(line('tv', 1), line('pen', 5));
    const retried = await order(line('pen', 5), line('tv', 1));
    expect(await limiter.amend(first, { costs: [2, 6] })).toEqual({ status: 'amended' });
    expect(await left()).toEqual([3, 44]);
    expect([await limiter.settle(retried, [5, 1]), await left()]).toEqual([{ status: 'settled' }, [4, 45]]);
    expect((await limiter.settle(first)).status).toBe('closed');
  });
});

describe('what Redis keeps', () => {
  const setUp = useOpenRedis();

  test('an open reservation is one member, and one that ends in time leaves only the count', async () => {
    const { limiter, admin } = setUp();
    const { reservationId } = await limiter.reserve({ ...tokens, cost: 100 });
    expect(Object.values(await stored(admin)).map((value) => typeof value === 'string' || value.length)).toEqual([
      true,
      2,
    ]);
    await limiter.settle(reservationId, 7);
    expect(Object.values(await stored(admin))).toEqual(['7']);
  });

  test('the traces of a busy key go after a day', async () => {
    const { limiter, clock, admin } = setUp();
    const stock = limiter.counter({ name: 'stock', hold: '1h', lower: -Infinity });
    await inTurn(72, () => limiter.reserve({ counter: stock, key: 'tv' }).then(() => clock.advance(HOUR)));
    expect(await admin.zcard('tg:1:{tv}:stock:holds')).toBe(25);
  });
});
