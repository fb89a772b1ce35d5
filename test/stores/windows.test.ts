import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

const api = { name: 'api', limit: 10, window: '1m', key: 'ann' };

describeStores('a fixed window', (setUp) => {
  test('an allowed decision reports every figure', async () => {
    const { limiter, clock } = setUp();
    clock.advance(15_000);
    expect(await limiter.consume({ ...api, cost: 3 })).toEqual({
      allowed: true,
      retryAfterMs: null,
      degraded: false,
      replayed: false,
      limits: [{ name: 'api', allowed: true, limit: 10, used: 3, remaining: 7, resetAfterMs: 45_000 }],
    });
  });

  test('with 8 of 10 used, a cost of 5 is refused and the 2 that remain can be spent', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 8 });
    expect(await limiter.consume({ ...api, cost: 5 })).toEqual({
      allowed: false,
      reason: 'exhausted',
      retryAfterMs: 60_000,
      degraded: false,
      replayed: false,
      limits: [{ name: 'api', allowed: false, limit: 10, used: 8, remaining: 2, resetAfterMs: 60_000 }],
    });
    expect(await limiter.consume({ ...api, cost: 2 })).toMatchObject({ allowed: true, limits: [{ remaining: 0 }] });
  });

  test('calls made at once are decided in order, each with its own figures', async () => {
    const { limiter } = setUp();
    const decisions = await times(5, () => limiter.consume({ ...api, cost: 3 }));
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, true, false, false]);
    expect(decisions.map(({ limits }) => limits[0].remaining)).toEqual([7, 4, 1, 1, 1]);
  });

  test('refusals are not counted: after 50 attempts at 10, a limit raised to 20 admits 10 more', async () => {
    const { limiter } = setUp();
    expect(admitted(await times(50, () => limiter.consume(api)))).toBe(10);
    expect(admitted(await times(50, () => limiter.consume({ ...api, limit: 20 })))).toBe(10);
  });

  test('a limit lowered below the usage keeps the usage and has 0 remaining', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 8 });
    expect(await limiter.consume({ ...api, limit: 3 })).toMatchObject({
      allowed: false,
      reason: 'exhausted',
      limits: [{ limit: 3, used: 8, remaining: 0 }],
    });
  });

  test('limit 0 refuses with nothing to wait for, and limit 1 admits one', async () => {
    const { limiter } = setUp();
    expect(await limiter.consume({ ...api, limit: 0 })).toMatchObject({
      allowed: false,
      reason: 'cost-exceeds-limit',
      retryAfterMs: null,
    });
    const decisions = await inTurn(2, () => limiter.consume({ ...api, limit: 1 }));
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, false]);
  });

  test('a cost of 0 is allowed even past the limit, and counts nothing', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 4 });
    expect(await limiter.consume({ ...api, limit: 0, cost: 0 })).toMatchObject({
      allowed: true,
      limits: [{ used: 4 }],
    });
  });

  test('Infinity refuses nothing and still counts, so a later limit sees the usage', async () => {
    const { limiter } = setUp();
    const { limits } = await limiter.consume({ ...api, limit: Infinity, cost: 1e12 });
    expect(limits[0]).toMatchObject({ allowed: true, limit: Infinity, used: 1e12, remaining: Infinity });
    expect(await standing(limiter, api)).toMatchObject({ allowed: false, used: 1e12 });
  });

  test('amounts are exact up to the largest safe integer', async () => {
    const { limiter } = setUp();
    const vast = { ...api, limit: Number.MAX_SAFE_INTEGER };
    await limiter.consume({ ...vast, cost: Number.MAX_SAFE_INTEGER - 2 });
    const decisions = await times(3, () => limiter.consume(vast));
    expect(decisions.map(({ allowed, limits }) => [allowed, limits[0].remaining])).toEqual([
      [true, 1],
      [true, 0],
      [false, 0],
    ]);
  });

  test('a window is aligned to the epoch, and the first call of the next has used 1', async () => {
    const { limiter, clock } = setUp();
    clock.advance(55_800);
    await limiter.consume({ ...api, cost: 10 });
    expect((await limiter.consume(api)).retryAfterMs).toBe(4200);
    clock.advance(4199);
    expect((await limiter.consume(api)).retryAfterMs).toBe(1);
    clock.advance(1);
    expect(await limiter.consume(api)).toMatchObject({ allowed: true, limits: [{ used: 1, resetAfterMs: 60_000 }] });
  });

  test('every spelling of a duration is one window', async () => {
    const { limiter } = setUp();
    for (const window of [60_000, '60000', '60s', '1m', '1 minute']) await limiter.consume({ ...api, window });
    expect((await standing(limiter, api)).used).toBe(5);
  });

  test('another name, window or key has its own usage', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 10 });
    for (const other of [{ name: 'API' }, { window: '30s' }, { key: 'Ann' }, { key: ['ann'] }, { partition: 'acme' }]) {
      expect(await standing(limiter, { ...api, ...other })).toMatchObject({ used: 0 });
    }
  });

  test('a 1 s and a 30 s limit on one key reset apart', async () => {
    const { limiter, clock } = setUp();
    const both = ['1s', '30s'].map((window) => ({ ...api, window }));
    await limiter.consume(both);
    clock.advance(1000);
    expect((await limiter.consume(both)).limits).toMatchObject([
      { used: 1, resetAfterMs: 1000 },
      { used: 2, resetAfterMs: 29_000 },
    ]);
  });

  test('42, "42" and 42n are one key', async () => {
    const { limiter } = setUp();
    const decisions = await inTurn(3, (index) => limiter.consume({ ...api, key: [42, '42', 42n][index] }));
    expect(decisions[2].limits[0].used).toBe(3);
  });
});
