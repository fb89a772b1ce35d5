import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

const trial = { name: 'trial', limit: 2, window: '1m', key: 'ann', shadow: true };
const api = { name: 'api', limit: 4, window: '1m', key: 'ann' };

describeStores('a shadow limit', (setUp) => {
  test('leaves the decision allowed, while its entry says what it would have done', async () => {
    const { limiter } = setUp();
    expect((await times(3, () => limiter.consume(trial)))[2]).toEqual({
      allowed: true,
      retryAfterMs: null,
      degraded: false,
      replayed: false,
      limits: [{ name: 'trial', allowed: false, limit: 2, used: 2, remaining: 0, resetAfterMs: 60_000, shadow: true }],
    });
  });

  test.each([
    { algorithm: 'fixed' },
    { algorithm: 'fixed', blockFor: ['30s', '2m'] },
    { algorithm: 'sliding' },
    { algorithm: 'token-bucket' },
    { algorithm: 'concurrency', window: undefined, hold: '45s' },
  ])('%j counts and reports exactly as if enforced', async (fields) => {
    const { limiter, clock } = setUp();
    const pairs = await inTurn(20, () => {
      clock.advance(11_000);
      return times(2, (index) => limiter.consume({ ...trial, ...fields, key: index, shadow: index === 1 }));
    });
    expect(pairs.map(([, shadow]) => shadow.limits[0])).toEqual(
      pairs.map(([real]) => ({ ...real.limits[0], shadow: true })),
    );
    expect(admitted(pairs.map(([, shadow]) => shadow))).toBe(20);
    expect(admitted(pairs.map(([real]) => real))).toBeLessThan(15);
  });

  test('does not stop an enforced limit beside it from counting, or add to its wait', async () => {
    const { limiter } = setUp();
    const decisions = await times(6, () => limiter.consume([{ ...trial, window: '1h' }, api]));
    expect(admitted(decisions)).toBe(4);
    expect(decisions[5]).toMatchObject({ retryAfterMs: 60_000, limits: [{ used: 2 }, { used: 4 }] });
  });

  test('is not charged for a call that an enforced limit refuses', async () => {
    const { limiter } = setUp();
    await limiter.consume([trial, { ...api, limit: 0 }]);
    expect((await standing(limiter, trial)).used).toBe(0);
  });

  test('gets no refund for a call that it did not count', async () => {
    const { limiter } = setUp();
    const decisions = await times(3, () => limiter.consume([trial, api]));
    await decisions[2].refund();
    expect((await limiter.peek([trial, api])).limits.map(({ used }) => used)).toEqual([2, 2]);
  });

  test('that would have refused a reservation leaves the enforced part to be settled', async () => {
    const { limiter } = setUp();
    const both = [trial, api].map((limit) => ({ ...limit, hold: '1m', cost: 3 }));
    expect(await limiter.settle((await limiter.reserve(both)).reservationId, 1)).toEqual({ status: 'settled' });
    expect((await limiter.peek(both)).limits.map(({ used }) => used)).toEqual([0, 1]);
  });

  test('that would have refused a reservation leaves another shadow’s part to be settled', async () => {
    const { limiter } = setUp();
    const both = [trial, api].map((limit) => ({ ...limit, shadow: true, hold: '1m', cost: 3 }));
    expect(await limiter.settle((await limiter.reserve(both)).reservationId, 1)).toEqual({ status: 'settled' });
    expect((await limiter.peek(both)).limits.map(({ used }) => used)).toEqual([0, 1]);
  });

  test('with a shorter hold does not cut an enforced reservation short', async () => {
    const { limiter, clock } = setUp();
    const { reservationId } = await limiter.reserve([
      { ...trial, hold: '1s' },
      { ...api, hold: '30s' },
    ]);
    clock.advance(29_999);
    expect(await limiter.settle(reservationId, 2)).toEqual({ status: 'settled' });
  });

  test('keeps its usage when it is enforced', async () => {
    const { limiter } = setUp();
    await times(5, () => limiter.consume(trial));
    expect(await limiter.consume({ ...trial, shadow: false })).toMatchObject({ allowed: false, limits: [{ used: 2 }] });
  });
});
