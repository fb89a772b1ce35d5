import { admitted, describeStores, standing, times } from '../support/stores';

const api = { name: 'api', limit: 5, window: '1m', key: 'ann' };

describeStores('peek, reset and grant', (setUp) => {
  test('peek says what consume would, with the figures as they stand', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...api, cost: 3 });
    expect(await limiter.peek({ ...api, cost: 2 })).toMatchObject({
      allowed: true,
      limits: [{ used: 3, remaining: 2 }],
    });
    expect(await limiter.peek({ ...api, cost: 3 })).toEqual(await limiter.consume({ ...api, cost: 3 }));
    expect(admitted(await times(9, () => limiter.peek(api)))).toBe(9);
    expect((await standing(limiter, api)).used).toBe(3);
  });

  test('reset clears the usage, grant and block of one key and no other', async () => {
    const { limiter } = setUp();
    const guarded = { ...api, blockFor: '1h' };
    await limiter.consume({ ...guarded, key: 'bob' });
    await limiter.grant(guarded, 2);
    await times(8, () => limiter.consume(guarded));
    expect((await limiter.peek(guarded)).reason).toBe('blocked');
    await limiter.reset(guarded);
    expect(await standing(limiter, guarded)).toMatchObject({ allowed: true, limit: 5, used: 0 });
    expect((await standing(limiter, { ...guarded, key: 'bob' })).used).toBe(1);
  });

  test.each(['fixed', 'sliding', 'token-bucket'])(
    'reset clears a %s limit and closes its reservations',
    async (algorithm) => {
      const { limiter, clock } = setUp();
      const limit = { ...api, algorithm, hold: '5m' };
      await limiter.consume({ ...limit, cost: 3 });
      clock.advance(60_000);
      const { reservationId } = await limiter.reserve({ ...limit, cost: 2 });
      await limiter.reset(limit);
      expect(await limiter.settle(reservationId, 4)).toEqual({ status: 'closed', closedBy: 'unknown' });
      expect((await standing(limiter, limit)).used).toBe(0);
    },
  );

  test.each(['fixed', 'sliding'])(
    'grants add up for one key of a %s limit, and end with the window',
    async (algorithm) => {
      const { limiter, clock } = setUp();
      const limit = { ...api, algorithm };
      await limiter.grant(limit, 2);
      await limiter.consume(limit);
      await limiter.grant(limit, 1);
      expect(admitted(await times(20, () => limiter.consume(limit)))).toBe(7);
      expect(await standing(limiter, limit)).toMatchObject({ limit: 8, used: 8, remaining: 0 });
      expect((await standing(limiter, { ...limit, key: 'bob' })).limit).toBe(5);
      clock.advance(60_000);
      expect((await standing(limiter, limit)).limit).toBe(5);
    },
  );

  test('a grant opens a limit of 0, and once it is spent waiting cannot help', async () => {
    const { limiter } = setUp();
    const closed = { ...api, limit: 0 };
    await limiter.grant(closed, 1);
    expect((await limiter.consume(closed)).allowed).toBe(true);
    expect(await limiter.consume(closed)).toMatchObject({ allowed: false, reason: 'exhausted', retryAfterMs: null });
  });

  test('a wait that would outlast the grant that the cost needs cannot help', async () => {
    const { limiter } = setUp();
    const hourly = { ...api, limit: 6, window: '1h' };
    await limiter.consume(hourly);
    await limiter.grant(api, 1);
    expect(await limiter.consume([api, hourly].map((limit) => ({ ...limit, cost: 6 })))).toMatchObject({
      retryAfterMs: null,
      limits: [{ allowed: true }, { allowed: false }],
    });
  });

  test('a change of plan keeps the usage and the grant', async () => {
    const { limiter } = setUp();
    await limiter.grant(api, 2);
    await limiter.consume({ ...api, cost: 6 });
    expect(await standing(limiter, { ...api, limit: 50 })).toMatchObject({ limit: 52, used: 6, remaining: 46 });
    expect(await standing(limiter, { ...api, limit: 1 })).toMatchObject({ limit: 3, used: 6, remaining: 0 });
  });

  test('close answers the calls under way and turns later ones away', async () => {
    const { limiter } = setUp();
    const pending = times(3, () => limiter.consume(api));
    await limiter.close();
    expect(admitted(await pending)).toBe(3);
    const stock = limiter.counter({ name: 'stock' });
    for (const call of [
      () => limiter.consume(api),
      () => limiter.reset(api),
      () => limiter.ready(),
      () => stock.get('a'),
    ]) {
      await expect(call()).rejects.toMatchObject({ code: 'LIMITER_CLOSED' });
    }
  });
});
