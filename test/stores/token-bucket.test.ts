import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

const api = { name: 'api', limit: 10, window: '1m', key: 'ann', algorithm: 'token-bucket' };

describeStores('a token bucket', (setUp) => {
  test('starts full, and gives tokens back evenly', async () => {
    const { limiter, clock } = setUp();
    expect(admitted(await times(15, () => limiter.consume(api)))).toBe(10);
    clock.advance(5999);
    expect(await limiter.consume(api)).toMatchObject({ allowed: false, reason: 'exhausted', retryAfterMs: 1 });
    clock.advance(12_001);
    expect(await standing(limiter, api)).toEqual({
      name: 'api',
      allowed: true,
      limit: 10,
      used: 7,
      remaining: 3,
      resetAfterMs: 42_000,
    });
  });

  test.each([3, 25])('holds a burst of %i and no more, however long it rests', async (burst) => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...api, burst });
    clock.advance(3_600_000);
    expect(admitted(await times(30, () => limiter.consume({ ...api, burst })))).toBe(burst);
    expect((await limiter.consume({ ...api, burst, cost: 2 })).retryAfterMs).toBe(12_000);
    expect(await limiter.consume({ ...api, burst, cost: burst + 1 })).toMatchObject({
      reason: 'cost-exceeds-limit',
      retryAfterMs: null,
    });
  });

  test('loses no fraction of a token to frequent calls', async () => {
    const { limiter, clock } = setUp();
    const odd = { ...api, limit: 7, window: '1s' };
    await limiter.consume({ ...odd, cost: 7 });
    const decisions = await inTurn(100, () => {
      clock.advance(30);
      return limiter.consume(odd);
    });
    expect(admitted(decisions)).toBe(21);
  });

  test('gains nothing from a clock that steps back and forth', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...api, cost: 9 });
    clock.advance(-30_000);
    expect((await limiter.consume(api)).allowed).toBe(true);
    expect((await limiter.consume(api)).retryAfterMs).toBe(36_000);
    clock.advance(30_000);
    expect((await standing(limiter, api)).remaining).toBe(0);
  });

  test('a limit of 0 refuses whatever the burst, and Infinity refuses nothing', async () => {
    const { limiter } = setUp();
    expect(await limiter.consume({ ...api, limit: 0, burst: 5 })).toMatchObject({ allowed: false, retryAfterMs: null });
    expect(admitted(await times(9, () => limiter.consume({ ...api, limit: Infinity, burst: 5 })))).toBe(9);
  });

  test('a change of plan keeps the tokens that are out', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 8 });
    expect(await standing(limiter, { ...api, limit: 20 })).toMatchObject({ remaining: 12, resetAfterMs: 24_000 });
    expect((await limiter.consume({ ...api, limit: 6 })).retryAfterMs).toBe(30_000);
    expect((await limiter.consume({ ...api, limit: 1 })).retryAfterMs).toBe(480_000);
  });

  test('a refund never fills it past its burst', async () => {
    const { limiter, clock } = setUp();
    const decision = await limiter.consume({ ...api, cost: 5 });
    clock.advance(24_000);
    await decision.refund();
    expect(admitted(await times(20, () => limiter.consume(api)))).toBe(10);
  });
});
