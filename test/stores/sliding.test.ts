import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

const api = { name: 'api', limit: 10, window: '1m', key: 'ann', algorithm: 'sliding' };

describeStores('a sliding window', (setUp) => {
  test('allows no second burst across the edge of a window', async () => {
    const { limiter, clock } = setUp();
    clock.advance(59_999);
    expect(admitted(await times(15, () => limiter.consume(api)))).toBe(10);
    clock.advance(1);
    expect(await limiter.consume(api)).toMatchObject({ allowed: false, retryAfterMs: 5999 });
  });

  test.each([
    [0, 10],
    [5998, 10],
    [6000, 9],
    [30_000, 5],
    [59_999, 1],
    [60_000, 0],
  ])('%i ms into the next window, 10 at its edge weigh %i', async (elapsedMs, used) => {
    const { limiter, clock } = setUp();
    clock.advance(59_999);
    await limiter.consume({ ...api, cost: 10 });
    clock.advance(1 + elapsedMs);
    expect((await standing(limiter, api)).used).toBe(used);
    expect(admitted(await times(12, () => limiter.consume(api)))).toBe(10 - used);
  });

  test('a wait reaches into the next window when this one is full', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, limit: 1000, cost: 1000 });
    expect((await limiter.consume({ ...api, limit: 1000, cost: 20 })).retryAfterMs).toBe(61_200);
    expect((await limiter.consume({ ...api, limit: 1000, cost: 1000 })).retryAfterMs).toBe(60_000);
    expect(await limiter.consume({ ...api, cost: 11 })).toMatchObject({
      reason: 'cost-exceeds-limit',
      retryAfterMs: null,
    });
  });

  test('the weight is exact when its product is past 2^53', async () => {
    const { limiter, clock } = setUp();
    const vast = { ...api, limit: Number.MAX_SAFE_INTEGER };
    await limiter.consume({ ...vast, cost: vast.limit });
    clock.advance(60_007);
    const room = Number((BigInt(vast.limit) * 7n) / 60_000n);
    expect((await limiter.consume({ ...vast, cost: room + 1 })).allowed).toBe(false);
    expect(await limiter.consume({ ...vast, cost: room })).toMatchObject({ allowed: true, limits: [{ remaining: 0 }] });
  });

  test('a hold that lapses in the next window no longer weighs on it', async () => {
    const { limiter, clock } = setUp();
    const held = { ...api, hold: '31s' };
    clock.advance(30_000);
    await limiter.reserve({ ...held, cost: 10 });
    clock.advance(30_000);
    expect((await limiter.consume({ ...held, cost: 10 })).retryAfterMs).toBe(1000);
    clock.advance(1000);
    expect((await limiter.consume({ ...held, cost: 10 })).allowed).toBe(true);
  });

  test.each([
    [1, 1, '10s', 11_000],
    [1, 1, '10s', 10_400],
    [1, 1, '10s', 10_000],
    [3, 1, '1m', 21_000],
    [2, 1, '1m', 31_200],
    [3000, 1000, '1m', 20_800],
    [10, 3, '1m', 20_800],
    [10, 1, '1m', 6240],
    [49, 1, '1m', 1274],
    [50, 1, '1m', 1250],
    [51, 1, '1m', 1226],
  ])('a limit of %i admits every cost of %i in %s that comes each %i ms', async (limit, cost, window, everyMs) => {
    const { limiter, clock } = setUp();
    const decisions = await inTurn(Math.max(40, (4 * limit) / cost), async () => {
      const decision = await limiter.consume({ ...api, limit, cost, window });
      clock.advance(everyMs);
      return decision;
    });
    expect(decisions.filter(({ allowed, limits: [{ used }] }) => !allowed || used > limit)).toEqual([]);
  });

  test.each([9000, 9500, 9999])('a limit of 1 that is used at %i ms has room exactly a window later', async (atMs) => {
    const { limiter, clock } = setUp();
    const one = { ...api, limit: 1, window: '10s' };
    clock.advance(atMs);
    await limiter.consume(one);
    clock.advance(1000);
    expect(await limiter.consume(one)).toMatchObject({ allowed: false, retryAfterMs: 9000 });
    clock.advance(8999);
    expect((await limiter.consume(one)).allowed).toBe(false);
    clock.advance(1);
    const first = await limiter.consume(one);
    await first.refund();
    expect([first.allowed, admitted(await times(5, () => limiter.consume(one)))]).toEqual([true, 1]);
  });
});
