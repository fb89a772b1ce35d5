import { admitted, describeStores, standing, times } from '../support/stores';

const api = { name: 'api', limit: 10, window: '1m', key: 'ann', algorithm: 'sliding' };

describeStores('a sliding window', (setUp) => {
  test('allows no second burst across the edge of a window', async () => {
    const { limiter, clock } = setUp();
    clock.advance(59_999);
    expect(admitted(await times(15, () => limiter.consume(api)))).toBe(10);
    clock.advance(1);
    expect(await limiter.consume(api)).toMatchObject({ allowed: false, retryAfterMs: 6000 });
  });

  test.each([
    [0, 10],
    [5999, 10],
    [6000, 9],
    [30_000, 5],
    [59_999, 1],
    [60_000, 0],
  ])('%i ms into the next window, 10 weigh %i: never rounded in the caller’s favour', async (elapsedMs, used) => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...api, cost: 10 });
    clock.advance(60_000 + elapsedMs);
    expect((await standing(limiter, api)).used).toBe(used);
    expect(admitted(await times(12, () => limiter.consume(api)))).toBe(10 - used);
  });

  test('a wait reaches into the next window when this one is full', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 10 });
    expect((await limiter.consume({ ...api, cost: 3 })).retryAfterMs).toBe(78_000);
    expect((await limiter.consume({ ...api, cost: 10 })).retryAfterMs).toBe(120_000);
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
    const held = { ...api, hold: '61s' };
    await limiter.reserve({ ...held, cost: 10 });
    clock.advance(60_000);
    expect((await limiter.consume({ ...held, cost: 10 })).retryAfterMs).toBe(1000);
    clock.advance(1000);
    expect((await limiter.consume({ ...held, cost: 10 })).allowed).toBe(true);
  });
});
