import { describeStores, inTurn, START, standing } from '../support/stores';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const [FROM, UNTIL] = [START + HOUR, START + HOUR + 3 * DAY];
const sale = { name: 'sale', key: 'ann', limit: 2, window: { from: new Date(FROM), until: UNTIL } };

describeStores('a campaign', (setUp) => {
  test('admits its limit once between its two instants, and nothing outside them', async () => {
    const { limiter, clock } = setUp();
    const early = { reason: 'not-open', retryAfterMs: HOUR, limits: [{ remaining: 0 }] };
    expect(await limiter.consume(sale)).toMatchObject(early);
    expect(await limiter.peek({ ...sale, cost: 0 })).toMatchObject(early);
    clock.now = FROM;
    const days = await inTurn(3, () => limiter.consume(sale).finally(() => clock.advance(DAY)));
    expect(days).toMatchObject([
      { allowed: true, limits: [{ remaining: 1, resetAfterMs: 3 * DAY }] },
      { allowed: true },
      { reason: 'exhausted', retryAfterMs: null },
    ]);
    const late = { reason: 'not-open', retryAfterMs: null, limits: [{ remaining: 0, resetAfterMs: null }] };
    expect(await limiter.consume({ ...sale, key: 'bob' })).toMatchObject(late);
  });

  test('keeps its usage when its end moves, and takes dates in its zone', async () => {
    const { limiter } = setUp();
    const open = { ...sale, window: { from: '2026-12-26', until: '2026-12-27' }, timeZone: 'Asia/Tokyo' };
    await limiter.consume(open);
    open.window.until = '2026-12-29';
    expect(await standing(limiter, open)).toMatchObject({
      used: 1,
      resetAfterMs: Date.parse('2026-12-28T15:00Z') - START,
    });
  });

  test('settles after its end what was reserved in time, and keeps its books', async () => {
    const { limiter, clock } = setUp();
    const kept = { ...sale, hold: '1h', retain: '30d', overage: 5 };
    await limiter.grant(kept, 1);
    clock.now = UNTIL - 1;
    const { reservationId } = await limiter.reserve({ ...kept, cost: 3 });
    clock.advance(DAY / 2);
    await limiter.settle(reservationId, 4);
    expect(await limiter.usage(kept)).toMatchObject([
      { start: new Date(FROM), end: new Date(UNTIL), used: 4, spent: { allowance: 3, overage: 1 } },
    ]);
    await limiter.reset(kept);
    expect((await standing(limiter, kept)).used).toBe(0);
  });

  test('earns no lock-out and fires no mark while it is closed', async () => {
    const { limiter, clock } = setUp();
    const strict = { ...sale, blockFor: '1d', notifyAt: ['100%'] };
    const onThreshold = jest.fn();
    limiter.on('threshold', onThreshold);
    await limiter.consume(strict);
    clock.now = FROM;
    expect((await limiter.consume(strict)).allowed).toBe(true);
    expect(onThreshold).not.toHaveBeenCalled();
  });

  test('charges no limit beside it, and promises no wait that ends after it', async () => {
    const { limiter, clock } = setUp();
    const monthly = { name: 'orders', key: 'shop', limit: 1, window: 'month' };
    expect((await limiter.consume([monthly, sale])).reason).toBe('not-open');
    clock.now = FROM;
    const [first, second] = await inTurn(2, () => limiter.consume([monthly, sale]));
    expect([first.allowed, second.reason, second.retryAfterMs]).toEqual([true, 'exhausted', null]);
  });

  test('opens by the store’s own clock, to a call that waits for it', async () => {
    const { limiter } = setUp({ clock: undefined });
    const from = Date.now() + 100;
    const decision = await limiter.consume({ ...sale, window: { from, until: from + HOUR } }, { maxWait: '10s' });
    expect([decision.allowed, Date.now() >= from]).toEqual([true, true]);
  });

  test.each([
    [{ window: { from: FROM } }, 'window.until undefined is missing'],
    [{ window: { from: UNTIL, until: FROM } }, 'is not later than window.from'],
    [{ window: { from: FROM, to: UNTIL } }, '"to" is not an option of window'],
    [{ window: { from: 'friday', until: UNTIL } }, 'window.from "friday" is not an instant'],
    [{ window: 'campaign' }, 'is not a duration'],
    [{ algorithm: 'sliding' }, 'is a campaign'],
    [{ anchor: FROM }, 'does not apply to a campaign'],
    [{ lease: 2 }, 'does not apply to a campaign'],
  ])('with %j is refused', async (fields, text) => {
    await expect(setUp().limiter.consume({ ...sale, ...fields })).rejects.toThrow(text);
  });
});
