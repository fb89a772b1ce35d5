import { eventually } from '../support/faults';
import { describeStores, inTurn, standing, times } from '../support/stores';

const tokens = { name: 'tokens', limit: 10_000, window: 'month', key: 'acme', hold: '1m' };
const MINUTE = 60_000;

describeStores('settlement', (setUp) => {
  async function shop(options = {}, values = { a: 5, b: 5 }) {
    const { limiter, clock } = setUp();
    const warnings = [];
    limiter.on('warning', ({ code }) => warnings.push(code));
    const stock = limiter.counter({ name: 'stock', hold: '1m', ...options });
    for (const [key, value] of Object.entries(values)) await stock.set(key, value);
    const line = (key, cost = 1) => ({ counter: stock, key, cost });
    const cart = async (...lines) => (await limiter.reserve(lines)).reservationId;
    const left = async () => (await stock.read(Object.keys(values))).map(({ value }) => value);
    return { limiter, clock, stock, line, cart, left, warnings };
  }

  describe('costs', () => {
    test.each([
      ['a list, limit first', false, [1000, 15_000]],
      ['a list, counter first', true, [15_000, 1000]],
      ['names', true, { stock: '15000', tokens: 1000n }],
    ])('as %s charge each entry its own', async (_, reversed, costs) => {
      const { limiter, line, cart, left, warnings } = await shop({}, { acme: 100_000 });
      const lines = [{ ...tokens, cost: 4000 }, line('acme', 60_000)];
      expect(await limiter.settle(await cart(...(reversed ? lines.reverse() : lines)), costs)).toEqual({
        status: 'settled',
      });
      expect([(await standing(limiter, tokens)).used, await left(), warnings]).toEqual([1000, [85_000], []]);
    });

    test('as one number for estimates that differ are refused, and change nothing', async () => {
      const { limiter, line, cart, left } = await shop();
      const id = await cart(line('a', 1), line('b', 2));
      await expect(limiter.settle(id, 1)).rejects.toMatchObject({ code: 'INVALID_AMOUNT' });
      await expect(limiter.amend(id, { costs: 1 })).rejects.toThrow('estimates that differ ("stock" 1, "stock" 2)');
      expect([await limiter.settle(id), await left()]).toEqual([{ status: 'settled' }, [4, 3]]);
    });

    test('by name ask for a list where a name is held twice', async () => {
      const { limiter, line, cart } = await shop();
      await expect(limiter.settle(await cart(line('a'), line('b')), { a: 1 })).rejects.toThrow(
        'is not held: give a list',
      );
    });

    test.each([[[1]], [[1, 2, 3]], [[1, -1]], [[1, null]], [{ stock: 1 }], [{ other: 1 }], [{}]])(
      'of %j are refused, and change nothing',
      async (costs) => {
        const { limiter, line, cart, left } = await shop();
        const id = await cart(line('a'), line('b'));
        await expect(limiter.settle(id, costs)).rejects.toMatchObject({ code: 'INVALID_AMOUNT' });
        await expect(limiter.amend(id, { costs })).rejects.toMatchObject({ code: 'INVALID_AMOUNT' });
        expect([await limiter.cancel(id), await left()]).toEqual([{ status: 'cancelled' }, [5, 5]]);
      },
    );

    test('that a counter cannot give are reported as uncollected', async () => {
      const { limiter, line, cart, left } = await shop({}, { ann: 100 });
      const id = await cart(line('ann', 10), tokens);
      expect(await limiter.settle(id, [500, 20_000])).toEqual({ status: 'settled', uncollected: [400, 0] });
      expect(await left()).toEqual([0]);
    });
  });

  describe('amend', () => {
    test('resizes and extends a cart under the same id, and leaves a rival no gap', async () => {
      const { limiter, clock, line, cart, left } = await shop();
      const id = await cart(line('a', 5), line('b', 2));
      clock.advance(MINUTE - 1);
      const [amended, rival] = await Promise.all([
        limiter.amend(id, { hold: '10m', costs: [5, 0] }),
        limiter.consume(line('a')),
      ]);
      expect([amended, rival.allowed, await left()]).toEqual([{ status: 'amended' }, false, [0, 5]]);
      expect(await limiter.amend(id, { costs: [3, 4] })).toEqual({ status: 'amended' });
      clock.advance(10 * MINUTE - 1);
      expect([await limiter.settle(id), await left()]).toEqual([{ status: 'settled' }, [2, 1]]);
      expect(await limiter.amend(id, { hold: '1m' })).toEqual({ status: 'closed' });
    });

    test('is refused whole if one entry cannot grow', async () => {
      const { limiter, clock, line, cart, left } = await shop();
      const id = await cart(line('a'), line('b'));
      expect([await limiter.amend(id, { hold: '1h', costs: [4, 6] }), await left()]).toEqual([
        { status: 'refused' },
        [4, 4],
      ]);
      clock.advance(MINUTE);
      expect([await limiter.amend(id, { hold: '1h' }), await left()]).toEqual([{ status: 'closed' }, [5, 5]]);
    });

    test('that is refused leaves alone what a racing call did', async () => {
      const { limiter, stock, line, cart, left } = await shop({}, { a: 10, b: 1 });
      for (let trips = 0; trips < 4; trips++) {
        await Promise.all([stock.set('a', 10), stock.set('b', 1)]);
        const id = await cart(line('a'), line('b'));
        const amending = limiter.amend(id, { costs: [5, 9] });
        await inTurn(trips, () => stock.get('a'));
        await Promise.all([amending, limiter.settle(id)]);
        expect(await left()).toEqual([9, 0]);
      }
    });

    test('extends a cart one of whose keys was reset, and charges that key nothing', async () => {
      const { limiter, clock, stock, line, cart, left } = await shop();
      const id = await cart(line('a'), line('b'));
      await stock.reset('a');
      await stock.set('a', 10);
      expect(await limiter.amend(id, { hold: '10m' })).toEqual({ status: 'amended' });
      clock.advance(2 * MINUTE);
      expect([await limiter.settle(id), await left()]).toEqual([{ status: 'settled' }, [10, 4]]);
    });

    test.each([{ algorithm: 'sliding' }, { algorithm: 'sliding-log' }, { align: 'first-hit' }])(
      'on %j cannot grow into a window that has moved on, and can shrink',
      async (fields) => {
        const { limiter, clock } = setUp();
        const { reservationId } = await limiter.reserve({ ...tokens, ...fields, window: '1m', hold: '5m', cost: 2 });
        clock.advance(MINUTE);
        const results = await inTurn(2, (index) => limiter.amend(reservationId, { costs: [100, 1][index] }));
        expect(results).toEqual([{ status: 'refused' }, { status: 'amended' }]);
      },
    );

    test('grows by the key’s present override', async () => {
      const { limiter } = setUp();
      const { reservationId } = await limiter.reserve(tokens);
      const growWith = async (limit) => {
        await limiter.override({ key: 'acme' }, { limit });
        return (await limiter.amend(reservationId, { costs: limit + 2 - Math.min(limit, 2) })).status;
      };
      expect([await growWith(0), await growWith(50_000)]).toEqual(['refused', 'amended']);
    });

    test('gives the new size back on cancel, and on a lapse', async () => {
      const { limiter, clock, line, cart, left } = await shop();
      const [first, second] = [await cart(line('a')), await cart(line('b'))];
      await Promise.all([first, second].map((id) => limiter.amend(id, { costs: 4, hold: '5s' })));
      expect([await limiter.cancel(first), await left()]).toEqual([{ status: 'cancelled' }, [5, 1]]);
      clock.advance(5000);
      expect(await left()).toEqual([5, 5]);
    });
  });

  describe('settleWithin', () => {
    test.each([
      {},
      { align: 'first-hit', window: '1h' },
      { algorithm: 'sliding', window: '1d' },
      { algorithm: 'sliding-log', window: '1h' },
    ])('bills streams that outlast their hold on %j, once each', async (fields) => {
      const { limiter, clock } = setUp();
      const limit = { ...tokens, ...fields, settleWithin: '1h' };
      const streams = await times(8, () => limiter.reserve({ ...limit, cost: 1000 }));
      clock.advance(5 * MINUTE);
      const settleAll = () => Promise.all(streams.map(({ reservationId }) => limiter.settle(reservationId, 4000)));
      expect(await settleAll()).toEqual(Array(8).fill({ status: 'settled', late: true }));
      expect(await settleAll()).toEqual(Array(8).fill({ status: 'closed', closedBy: 'settle' }));
      expect(await standing(limiter, limit)).toMatchObject({ used: 32_000, held: 0 });
    });

    test('says how a reservation ended', async () => {
      const { limiter, clock, line, cart } = await shop({ settleWithin: '1h' });
      const [settled, cancelled, lapsed] = await times(3, () => cart(line('a'), line('b')));
      await Promise.all([limiter.settle(settled), limiter.cancel(cancelled)]);
      clock.advance(MINUTE);
      const results = await Promise.all([limiter.cancel(settled), limiter.settle(cancelled), limiter.cancel(lapsed)]);
      expect(results).toEqual(['settle', 'cancel', 'lapse'].map((closedBy) => ({ status: 'closed', closedBy })));
    });

    test('takes a lapsed cart whole if it still can, and otherwise nothing, for good', async () => {
      const { limiter, clock, stock, line, cart, left } = await shop({ settleWithin: '1h' }, { a: 5, b: 2 });
      const [first, second] = await times(2, () => cart(line('a'), line('b')));
      clock.advance(MINUTE);
      await stock.add('b', -1);
      expect([await limiter.settle(first), await left()]).toEqual([{ status: 'settled', late: true }, [4, 0]]);
      expect([await limiter.settle(second), await left()]).toEqual([{ status: 'closed', closedBy: 'lapse' }, [4, 0]]);
      await stock.add('b', 1);
      expect([await limiter.settle(second), await left()]).toEqual([{ status: 'closed', closedBy: 'lapse' }, [4, 1]]);
    });

    test('remembers the idempotency key of a cart that was settled late', async () => {
      const { limiter, clock, line, left } = await shop({ settleWithin: '1h' });
      const reserve = () => limiter.reserve([line('a'), line('b')], { idempotencyKey: 'cart' });
      const { reservationId } = await reserve();
      clock.advance(2 * MINUTE);
      await limiter.settle(reservationId);
      expect([await reserve(), await left()]).toMatchObject([{ replayed: true, reservationId }, [4, 4]]);
    });

    test.each(['settle', 'cancel'])(
      'does not guess how it ended for a %s that comes too late to know',
      async (verb) => {
        const { limiter, clock, line, cart } = await shop({ settleWithin: '1h' });
        const paid = await cart(line('a'), line('b'));
        await limiter.settle(paid);
        clock.advance(61 * MINUTE - 1);
        expect(await limiter[verb](paid)).toEqual({ status: 'closed', closedBy: 'settle' });
        clock.advance(3 * MINUTE);
        expect(await limiter[verb](paid)).toEqual({ status: 'closed', closedBy: 'unknown' });
      },
    );

    test('ends that long after the hold', async () => {
      const { limiter, clock, line, cart, left } = await shop({ settleWithin: '1h' });
      const [first, second] = [await cart(line('a')), await cart(line('b'))];
      clock.advance(61 * MINUTE - 1);
      expect((await limiter.settle(first)).late).toBe(true);
      clock.advance(1);
      expect([await limiter.settle(second), await left()]).toEqual([{ status: 'closed', closedBy: 'unknown' }, [4, 5]]);
    });
  });

  test.each(['a', 'b'])('a cart is still settled after %s was reset, and its other item stays sold', async (gone) => {
    const { limiter, clock, stock, line, cart } = await shop();
    const id = await cart(line('a'), line('b'));
    await stock.reset(gone);
    expect([await limiter.settle(id), await limiter.settle(id)]).toEqual([
      { status: 'settled' },
      { status: 'closed', closedBy: 'unknown' },
    ]);
    clock.advance(MINUTE);
    expect([await stock.get(gone), await stock.get(gone === 'a' ? 'b' : 'a')]).toEqual([0, 4]);
  });

  test.each(['a', 'b'])(
    'a cart is still settled after the ttl of %s ran out, and its other item stays sold',
    async (gone) => {
      const { limiter, clock } = setUp();
      const counters = ['a', 'b'].map((name) =>
        limiter.counter({ name, hold: '1m', ttl: name === gone ? '1500ms' : undefined }),
      );
      const lines = counters.map((counter, index) => ({ counter, key: `sku${index}` }));
      await Promise.all(lines.map(({ counter, key }) => counter.set(key, 5)));
      const { reservationId } = await limiter.reserve(lines);
      const isLeft = async () =>
        expect(await Promise.all(lines.map(({ counter, key }) => counter.get(key)))).toEqual(
          gone === 'a' ? [0, 4] : [4, 0],
        );
      // On Redis a ttl follows the server's clock.
      clock.advance(20_000);
      await eventually(isLeft);
      expect(await limiter.settle(reservationId)).toEqual({ status: 'settled' });
      clock.advance(MINUTE);
      await isLeft();
    },
  );

  test('an addition leaves room for what is held', async () => {
    const { limiter, stock, line, cart, left } = await shop({ upper: 10 }, { a: 10 });
    const id = await cart(line('a', 4));
    expect(await stock.add('a', 4)).toEqual({ ok: false, value: 6, applied: 0, reason: 'exhausted' });
    expect(await stock.add('a', 4, { policy: 'clamp' })).toEqual({ ok: true, value: 6, applied: 0 });
    await limiter.cancel(id);
    expect(await left()).toEqual([10]);
  });

  test('held is the part of used that is an estimate', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...tokens, cost: 5 });
    expect((await limiter.reserve({ ...tokens, cost: 7 })).limits).toMatchObject([{ used: 12, held: 7 }]);
    clock.advance(MINUTE);
    expect(await standing(limiter, tokens)).toMatchObject({ used: 5, held: 0 });
    expect(await standing(limiter, { ...tokens, hold: undefined })).not.toHaveProperty('held');
  });

  test('a replayed reserve has the same id', async () => {
    const { limiter, line } = await shop();
    const reserve = (lines) => limiter.reserve(lines, { idempotencyKey: 'cart' });
    const first = await reserve([tokens, line('a'), line('b')]);
    expect(await reserve([tokens, line('a'), line('b')])).toMatchObject({
      replayed: true,
      reservationId: first.reservationId,
    });
  });

  test('a cart that cannot be held whole is refused with advice that fits a counter', async () => {
    const { limiter, line } = await shop();
    const sharded = limiter.counter({ name: 'hot', shards: 2 });
    await expect(limiter.reserve([line('a'), { counter: sharded, key: 'b' }])).rejects.toThrow(
      'cannot be held with the other stock',
    );
    await expect(limiter.reserve([line('a'), line('a')])).rejects.toThrow('give it once, with the sum of the costs');
  });
});
