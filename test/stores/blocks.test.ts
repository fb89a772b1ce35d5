import { describeStores, inTurn, times } from '../support/stores';

const MINUTE = 60_000;
const login = { name: 'login', limit: 2, window: '10s', key: 'ann', blockFor: ['1m', '10m', '1h'] };

describeStores('a block', (setUp) => {
  /** Spends the limit, and returns the refusal that follows. */
  const offend = async (limiter, limit = login) => (await inTurn(3, () => limiter.consume(limit)))[2];

  test('starts at the first refusal and outlasts the window', async () => {
    const { limiter, clock } = setUp();
    expect(await offend(limiter)).toMatchObject({ reason: 'exhausted', retryAfterMs: MINUTE });
    clock.advance(MINUTE - 1);
    expect(await limiter.consume(login)).toMatchObject({
      allowed: false,
      reason: 'blocked',
      retryAfterMs: 1,
      limits: [{ allowed: false, used: 0, remaining: 0 }],
    });
    expect((await limiter.consume({ ...login, key: 'bob' })).allowed).toBe(true);
    clock.advance(1);
    expect(await limiter.consume(login)).toMatchObject({ allowed: true, limits: [{ used: 1 }] });
  });

  test('is not lengthened by attempts during it, even in the same batch', async () => {
    const { limiter, clock } = setUp();
    const decisions = await times(20, () => limiter.consume(login));
    expect(decisions.slice(2).map(({ retryAfterMs }) => retryAfterMs)).toEqual(Array(18).fill(MINUTE));
    clock.advance(5000);
    expect((await offend(limiter)).retryAfterMs).toBe(55_000);
  });

  test('rises along its list and stays at the last', async () => {
    const { limiter, clock } = setUp();
    const waits = await inTurn(4, async () => {
      const { retryAfterMs } = await offend(limiter);
      clock.advance(retryAfterMs);
      return retryAfterMs / MINUTE;
    });
    expect(waits).toEqual([1, 10, 60, 60]);
  });

  test.each([
    [60 * MINUTE - 1, 10],
    [60 * MINUTE, 1],
  ])('after a quiet spell of %i ms the next lasts %i min', async (quietMs, minutes) => {
    const { limiter, clock } = setUp();
    await offend(limiter);
    clock.advance(MINUTE + quietMs);
    expect((await offend(limiter)).retryAfterMs).toBe(minutes * MINUTE);
  });

  test('that is shorter than the window gives the end of the window as the wait', async () => {
    const { limiter } = setUp();
    expect((await offend(limiter, { ...login, window: '5m' })).retryAfterMs).toBe(5 * MINUTE);
  });

  test.each([
    { algorithm: 'sliding' },
    { algorithm: 'token-bucket' },
    { algorithm: 'concurrency', window: undefined, hold: '1s' },
  ])('works on a $algorithm limit', async (fields) => {
    const { limiter, clock } = setUp();
    await offend(limiter, { ...login, ...fields });
    clock.advance(30_000);
    expect(await limiter.consume({ ...login, ...fields })).toMatchObject({ reason: 'blocked', retryAfterMs: 30_000 });
  });

  test('is not started by a peek, by a cost that can never fit, or by another limit’s refusal', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...login, cost: 3 });
    await limiter.consume([login, { name: 'closed', limit: 0, window: '1s', key: 'ann' }]);
    expect((await limiter.consume({ ...login, cost: 2 })).allowed).toBe(true);
    expect((await limiter.peek(login)).allowed).toBe(false);
    clock.advance(10_000);
    expect((await limiter.consume(login)).allowed).toBe(true);
  });
});
