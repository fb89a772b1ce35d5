import { describeStores, linesOf } from '../support/stores';

const MAX = Number.MAX_SAFE_INTEGER;
const MINUTE = 60_000;

/** Each way for all that a reservation took to come back. */
const RETURNS = {
  cancel: ({ limiter, cart }) => limiter.cancel(cart.reservationId),
  refund: ({ cart }) => cart.refund(),
  'settlement at 0': ({ limiter, cart }) => limiter.settle(cart.reservationId, [0, 0]),
  amendment: ({ limiter, cart }) => limiter.amend(cart.reservationId, { costs: [0, 0] }),
  lapse: ({ clock }) => clock.advance(MINUTE),
};

describeStores('stock in a cart', (setUp) => {
  /** The cart has two items, which on a Cluster are in different slots. */
  async function shop(onShelf, inCart, options = {}) {
    const { limiter, clock } = setUp();
    const counter = (changes = {}) => limiter.counter({ name: 'stock', hold: '1m', ...options, ...changes });
    const stock = counter();
    await Promise.all(['tv', 'pen'].map((key) => stock.set(key, onShelf)));
    const cart = await limiter.reserve(['tv', 'pen'].map((key) => ({ counter: stock, key, cost: inCart })));
    return { limiter, clock, counter, stock, cart };
  }

  describe.each(Object.entries(RETURNS))('that comes back by %s', (_, giveBack) => {
    test('is not sold again after a count of 0', async () => {
      const it = await shop(10, 5);
      expect(await it.stock.set('tv', 0)).toEqual({ ok: true, value: -5, applied: 0 });
      await giveBack(it);
      expect(await it.stock.add('tv', -1)).toEqual({ ok: false, value: 0, applied: 0, reason: 'exhausted' });
    });

    test('adds to a count of what is free', async () => {
      const it = await shop(10, 5, { upper: 10 });
      expect(await it.stock.set('tv', 8, { includesHeld: false })).toEqual({ ok: true, value: 8, applied: 8 });
      await giveBack(it);
      expect(await it.stock.get('tv')).toBe(13);
    });

    test('comes back whole after upper was raised', async () => {
      const it = await shop(100, 60, { upper: 100 });
      const raised = it.counter({ upper: 1000 });
      await Promise.all(['tv', 'pen'].map((key) => raised.add(key, 100)));
      await giveBack(it);
      expect([await raised.get('tv'), await it.stock.get('pen')]).toEqual([200, 200]);
    });

    test('comes back whole after upper was lowered, and has no line in the journal', async () => {
      const it = await shop(100, 60, { upper: 100, retain: '1d', journal: true });
      const lowered = it.counter({ upper: 50 });
      await giveBack(it);
      expect(await lowered.add('tv', -1)).toEqual({ ok: true, value: 99, applied: -1 });
      const lines = await linesOf(it.limiter, { counter: lowered, key: 'tv' });
      expect(lines.map(({ amount }) => amount)).toEqual([100, -1]);
    });
  });

  test('is part of a count made by a counter without hold, and is sold from it', async () => {
    const { limiter, counter, stock, cart } = await shop(10, 5);
    await counter({ hold: undefined }).set('tv', 7);
    await limiter.settle(cart.reservationId);
    expect(await stock.read(['tv'])).toEqual([{ value: 2, held: 0, exists: true }]);
  });

  test('is no part of a count made after its lapse', async () => {
    const { clock, stock } = await shop(10, 5);
    clock.advance(MINUTE);
    expect(await stock.set('tv', 3)).toEqual({ ok: true, value: 3, applied: 3 });
  });

  test('never takes the value past the safe integers', async () => {
    const { limiter, stock, cart } = await shop(10, 5, { lower: -Infinity });
    await stock.set('tv', -MAX);
    await stock.set('pen', MAX, { includesHeld: false });
    expect(await stock.get('tv')).toBe(-MAX);
    await limiter.cancel(cart.reservationId);
    expect(await stock.get('pen')).toBe(MAX);
  });
});
