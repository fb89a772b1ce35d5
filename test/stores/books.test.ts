import { describeStores, inTurn, linesOf, START, standing, times } from '../support/stores';

const DAY = 86_400_000;
const daily = { name: 'tokens', limit: 1000, window: 'day', key: 'acme', retain: '3d' };
const booked = { ...daily, journal: true, hold: '1h', settleWithin: '1d' };
const sumOf = (lines) => lines.reduce((sum, { amount }) => sum + amount, 0);
const brief = (lines) => lines.map(({ verb, amount, label }) => [verb, amount, label].join(' ').trim());

describeStores('usage', (setUp) => {
  test('has each window that is still kept, oldest first, in its time zone and without open holds', async () => {
    const { limiter, clock } = setUp();
    const limit = { ...daily, timeZone: 'Asia/Tokyo', hold: '1h' };
    for (const cost of [1, 2, 0, 4]) {
      await limiter.consume({ ...limit, cost });
      clock.advance(DAY);
    }
    await limiter.reserve({ ...limit, cost: 9 });
    const windows = await limiter.usage(limit);
    expect(windows.map(({ used }) => used)).toEqual([2, 0, 4, 0]);
    expect(windows[0]).toEqual({ start: new Date('2026-12-26T15:00Z'), end: new Date('2026-12-27T15:00Z'), used: 2 });
    expect(await limiter.usage(limit, { from: '2026-12-29', to: windows[2].end })).toEqual([windows[2]]);
    expect(await limiter.usage(limit, { from: '2026-12', to: '2027-01' })).toEqual(windows);
    expect(await limiter.usage(limit, { from: '2026-11', to: '2026-12' })).toEqual([]);
  });

  test('has last month of an anchored plan, with what was settled after it ended', async () => {
    const { limiter, clock } = setUp();
    const plan = { ...booked, window: 'month', anchor: '2026-01-25T17:30:00Z', retain: '90d' };
    const { reservationId } = await limiter.reserve(plan);
    clock.advance(DAY / 2);
    await limiter.settle(reservationId, 70);
    const [last, present] = (await limiter.usage(plan)).slice(-2);
    expect([last.used, present.used, present.start]).toEqual([70, 0, new Date('2026-12-25T17:30Z')]);
    expect(sumOf(await linesOf(limiter, plan, { from: last.start, to: last.end }))).toBe(70);
  });

  test('serves a counter with a window', async () => {
    const { limiter, clock } = setUp();
    const earned = limiter.counter({ name: 'earned', window: 'day', retain: '1d' });
    await earned.add('ann', 5);
    clock.advance(DAY);
    expect((await limiter.usage({ counter: earned, key: 'ann' })).map(({ used }) => used)).toEqual([5, 0]);
  });

  test.each([
    [{ ...daily, algorithm: 'sliding', window: '1d' }, undefined, 'does not apply to sliding'],
    [{ ...daily, window: '1s' }, undefined, 'over 10000 windows'],
    [daily, { from: START, to: START - 1 }, 'is later than to'],
    [daily, { from: 'yesterday' }, 'is not an instant'],
    [daily, { from: '2026-13' }, 'is not an instant'],
  ])('of %j in %j is refused', async (limit, range, message) => {
    await expect(setUp().limiter.usage(limit, range)).rejects.toThrow(message);
  });
});

describeStores('a journal', (setUp) => {
  test('has a line for each final change of a limit, and none for a hold, a refusal or a replay', async () => {
    const { limiter, clock } = setUp();
    const order = { idempotencyKey: 'order', label: 'é "1"' };
    await inTurn(2, () => limiter.consume({ ...booked, cost: 10 }, order));
    await limiter.consume({ ...booked, cost: 999 });
    clock.advance(5);
    await (await limiter.consume({ ...booked, cost: 3 })).refund();
    const [settled, cancelled] = await inTurn(3, () => limiter.reserve({ ...booked, cost: 50 }, { label: 'chat' }));
    await limiter.settle(settled.reservationId, 20);
    await limiter.cancel(cancelled.reservationId);
    await limiter.release(booked, 4);
    const lines = await linesOf(limiter, booked);
    expect(brief(lines)).toEqual(['consume 10 é "1"', 'consume 3', 'refund -3', 'settle 20 chat', 'release -4']);
    expect(lines[0]).toEqual({ at: new Date(START), verb: 'consume', amount: 10, label: 'é "1"' });
    expect(await linesOf(limiter, booked, { from: START + 1 })).toEqual(lines.slice(1));
    await limiter.reset(booked);
    expect(brief(await linesOf(limiter, booked)).at(-1)).toBe('reset -26');
  });

  test('is read in pages, with a line for each of a crowd’s calls', async () => {
    const { limiter } = setUp();
    await times(250, () => limiter.consume(booked));
    expect(brief(await linesOf(limiter, booked))).toEqual(Array(250).fill('consume 1'));
  });

  test('of a counter adds up to its value and holds, after old lines have gone too', async () => {
    const { limiter, clock } = setUp();
    const points = limiter.counter({ name: 'points', retain: '1d', journal: true, hold: '9d' });
    const lines = async (key) => brief(await linesOf(limiter, { counter: points, key }));
    await points.set('ann', 100);
    clock.advance(DAY / 2);
    await points.add('ann', -5, { label: 'fee' });
    await points.transfer('ann', 'bob', 30, { label: 'gift' });
    await limiter.reserve({ counter: points, key: 'ann', cost: 7 });
    expect([await lines('ann'), await lines('bob')]).toEqual([
      ['set 100', 'add -5 fee', 'transfer -30 gift'],
      ['transfer 30 gift'],
    ]);
    clock.advance(DAY / 2 + 1);
    expect(await lines('ann')).toEqual(['carried 100', 'add -5 fee', 'transfer -30 gift']);
    clock.advance(DAY);
    expect(await lines('ann')).toEqual(['carried 65']);
  });

  test('accounts for what was charged without it, and survives a clock that goes back', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...daily, cost: 8 });
    await limiter.consume(booked);
    clock.advance(-1000);
    await limiter.consume({ ...booked, cost: 2 });
    clock.advance(1000);
    expect(brief(await linesOf(limiter, booked))).toEqual(['carried 8', 'consume 1', 'consume 2']);
  });

  test.each([
    [{ ...booked, retain: undefined }, undefined, 'needs retain'],
    [booked, { label: 'é'.repeat(65) }, 'up to 128 bytes'],
  ])('refuses %j with %j', async (limit, options, message) => {
    await expect(setUp().limiter.consume(limit, options)).rejects.toThrow(message);
  });
});

describeStores('thresholds', (setUp) => {
  const plan = { name: 'plan', limit: 100, window: 'day', key: 'acme', hold: '1m', notifyAt: ['80%', '100%', 50] };
  function watched() {
    const store = setUp();
    const events = [];
    store.limiter.on('threshold', (event) => events.push(event));
    return { ...store, events, marks: () => events.map(({ mark, used }) => `${mark} ${used}`) };
  }

  test.each([{}, { align: 'first-hit', window: '1d', hold: undefined }])(
    'fire once for each window of %j, whatever goes back',
    async (fields) => {
      const { limiter, clock, marks } = watched();
      const limit = { ...plan, ...fields };
      const decisions = await times(120, () => limiter.consume(limit));
      await Promise.all(decisions.slice(0, 60).map(({ refund }) => refund()));
      await limiter.consume({ ...limit, cost: 60 });
      clock.advance(DAY);
      await limiter.consume({ ...limit, cost: 80 });
      expect(marks().sort()).toEqual(['100% 100', '50 50', '50 80', '80% 80', '80% 80']);
    },
  );

  test('count what is settled and not what is held, against the allowance with its grant', async () => {
    const { limiter, events } = watched();
    await limiter.grant(plan, 100);
    const [small, large] = await times(2, () => limiter.reserve({ ...plan, notifyAt: ['80%'], cost: 90 }));
    await limiter.settle(small.reservationId, 3);
    expect(events).toEqual([]);
    await limiter.settle(large.reservationId, 157);
    expect(events).toEqual([{ name: 'plan', key: 'acme', mark: '80%', used: 160, limit: 200 }]);
  });

  test('fire again after a reset, though that was given no marks', async () => {
    const { limiter, marks } = watched();
    await limiter.consume({ ...plan, cost: 60 });
    await limiter.reset({ ...plan, notifyAt: undefined });
    await limiter.consume({ ...plan, cost: 70 });
    expect(marks()).toEqual(['50 60', '50 70']);
  });

  test('do not fire again when a hold is settled after its window', async () => {
    const { limiter, clock, marks } = watched();
    const limit = { ...plan, window: '1m', hold: '5m' };
    await limiter.consume({ ...limit, cost: 60 });
    const [{ reservationId }] = await times(2, () => limiter.reserve({ ...limit, cost: 10 }));
    clock.advance(120_000);
    await limiter.settle(reservationId);
    expect(marks()).toEqual(['50 60']);
    await expect(limiter.consume({ ...limit, align: 'first-hit' })).rejects.toThrow('leave out hold or align');
  });

  test.each([{}, { align: 'first-hit', window: '1d', hold: undefined }, { shadow: true }])(
    'include 100%% at the first refusal for want of room, with %j',
    async (fields) => {
      const { limiter, clock, events } = watched();
      const limit = { ...plan, ...fields, notifyAt: ['99%', '100%', 100] };
      const other = { name: 'other', limit: 100, window: 'day', key: 'bob' };
      await limiter.consume({ ...limit, cost: 98 });
      await limiter.peek({ ...limit, cost: 5 });
      await limiter.consume({ ...limit, cost: 101 });
      await limiter.consume([limit, { ...other, limit: 0 }]);
      expect(events).toEqual([]);
      await times(20, () => limiter.consume([other, { ...limit, cost: 5 }]));
      expect(events).toEqual([{ name: 'plan', key: 'acme', mark: '100%', used: 98, limit: 100 }]);
      await limiter.consume({ ...limit, cost: 2 });
      clock.advance(DAY);
      await times(2, () => limiter.consume({ ...limit, cost: 60 }));
      expect(events.map(({ mark }) => mark)).toEqual(['100%', '99%', 100, '100%']);
    },
  );

  test('are not reached by the refusals of a ban', async () => {
    const { limiter, events } = watched();
    await limiter.consume(plan);
    await limiter.override({ key: 'acme' }, { limit: 0 });
    expect((await limiter.consume(plan)).reason).toBe('blocked');
    expect(events).toEqual([]);
  });

  test('make a soft limit, and are not reached by a refused decision', async () => {
    const { limiter, marks } = watched();
    const soft = { ...plan, limit: Infinity, cost: 60 };
    await limiter.consume([soft, { name: 'shut', limit: 0, window: '1m', key: 'bob' }]);
    expect(marks()).toEqual([]);
    await limiter.consume([soft, { name: 'open', limit: 1, window: '1m', key: 'bob' }]);
    expect(marks()).toEqual(['50 60']);
  });

  test.each([[['0%']], [[0.8]], [['80 percent']], [Array(17).fill(1)]])('%j is refused', async (notifyAt) => {
    await expect(setUp().limiter.consume({ ...plan, notifyAt })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });
});

describeStores('corrections', (setUp) => {
  const api = { name: 'api', limit: 10, window: '1h', key: 'ann' };

  test('a grant and a release under one idempotency key are each made once', async () => {
    const { limiter } = setUp();
    const once = { idempotencyKey: 'order' };
    await limiter.consume({ ...api, cost: 8 }, once);
    await times(3, () => limiter.grant(api, 50, once));
    await times(3, () => limiter.release(api, 3, once));
    expect(await standing(limiter, api)).toMatchObject({ limit: 60, used: 5 });
    await expect(limiter.grant(api, 51, once)).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
  });

  test.each([{}, { align: 'first-hit' }, { algorithm: 'sliding' }, { algorithm: 'token-bucket' }])(
    'a release on %j stops at what is held',
    async (fields) => {
      const { limiter } = setUp();
      const limit = { ...api, ...fields, hold: '1m' };
      await limiter.consume({ ...limit, cost: 5 });
      await limiter.reserve({ ...limit, cost: 2 });
      await limiter.release(limit, 100);
      expect(await standing(limiter, limit)).toMatchObject({ used: 2, held: 2 });
    },
  );

  test('racing transfers conserve the total, within the bounds', async () => {
    const points = setUp().limiter.counter({ name: 'points', upper: 40, policy: 'clamp' });
    await times(4, (key) => points.set(key, 25));
    const results = await times(120, (index) =>
      points.transfer(index % 4, (index + 1 + (index % 3)) % 4, 1 + (index % 13)),
    );
    const values = (await points.read([0, 1, 2, 3])).map(({ value }) => value);
    expect(values.reduce((sum, value) => sum + value)).toBe(100);
    expect(values.filter((value) => value < 0 || value > 40)).toEqual([]);
    expect(new Set(results.map(({ ok }) => ok))).toEqual(new Set([true, false]));
  });

  test('a transfer is made once, and a refused one makes no key', async () => {
    const points = setUp().limiter.counter({ name: 'points' });
    await points.set('ann', 10);
    expect(await points.transfer('ann', 'bob', 11)).toEqual({ ok: false, reason: 'exhausted' });
    expect(await points.read(['bob'])).toEqual([{ value: 0, held: 0, exists: false }]);
    const results = await inTurn(2, () => points.transfer('ann', 'bob', 4, { idempotencyKey: 'gift' }));
    expect([results, await points.get('ann'), await points.get('bob')]).toEqual([
      [{ ok: true }, { ok: true, replayed: true }],
      6,
      4,
    ]);
    await expect(points.transfer(42, '42', 1)).rejects.toMatchObject({ code: 'INVALID_KEY' });
  });

  test('a count of the shelf includes what is held, even when that is more', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock', hold: '1m' });
    await stock.set('sku', 10);
    const { reservationId } = await limiter.reserve({ counter: stock, key: 'sku', cost: 5 });
    expect(await stock.set('sku', 2)).toEqual({ ok: true, value: -3, applied: 2 });
    expect(await stock.read(['sku'])).toEqual([{ value: -3, held: 5, exists: true }]);
    await limiter.cancel(reservationId);
    expect(await stock.get('sku')).toBe(2);
    await expect(stock.read(Array(1001).fill('sku'))).rejects.toThrow('up to 1000 keys');
  });

  test('a decision event has the keys and costs that were asked for', async () => {
    const { limiter } = setUp();
    const listener = jest.fn();
    const decision = await limiter.on('decision', listener).consume({ ...api, key: ['acme', 7], cost: 2 });
    expect(listener.mock.calls).toEqual([[decision, { limits: [{ name: 'api', key: ['acme', 7], cost: 2 }] }]]);
  });
});
