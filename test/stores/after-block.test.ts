import { admitted, describeStores, inTurn, standing, times } from '../support/stores';

const login = { name: 'login', limit: 10, window: '90d', key: 'ann', blockFor: '1h', afterBlock: 'reset' };
const HOUR = 3_600_000;

describeStores('afterBlock', (setUp) => {
  test.each([
    {},
    { align: 'first-hit' },
    { algorithm: 'sliding' },
    { algorithm: 'sliding-log' },
    { algorithm: 'token-bucket' },
  ])('"reset" on %j starts from 0 when the lock-out ends, and not before', async (fields) => {
    const { limiter, clock } = setUp();
    const limit = { ...login, ...fields };
    const refusals = (await times(12, () => limiter.consume(limit))).slice(10);
    expect(refusals).toMatchObject([
      { reason: 'exhausted', retryAfterMs: HOUR },
      { reason: 'blocked', retryAfterMs: HOUR },
    ]);
    clock.advance(HOUR - 1);
    expect(await limiter.consume(limit)).toMatchObject({ retryAfterMs: 1, limits: [{ used: 10, resetAfterMs: 1 }] });
    clock.advance(1);
    expect(admitted(await inTurn(12, () => limiter.consume(limit)))).toBe(10);
  });

  test('"reset" clears what a sliding window carries over, and leaves a grant', async () => {
    const { limiter, clock } = setUp();
    const limit = { ...login, algorithm: 'sliding', window: '1m', blockFor: '1s' };
    clock.advance(59_000);
    await limiter.consume({ ...limit, cost: 10 });
    clock.advance(1000);
    await limiter.grant(limit, 2);
    await limiter.consume({ ...limit, cost: 3 });
    clock.advance(1000);
    expect(await standing(limiter, limit)).toMatchObject({ limit: 12, used: 0 });
  });

  test('"keep" leaves the usage', async () => {
    const { limiter, clock } = setUp();
    await inTurn(11, () => limiter.consume({ ...login, afterBlock: ' Keep ' }));
    clock.advance(HOUR);
    expect((await standing(limiter, login)).used).toBe(10);
  });

  test.each([
    [{ blockFor: undefined }, 'needs a lock-out'],
    [{ hold: '1m' }, 'would wipe out open holds'],
  ])('"reset" is refused with %j', async (fields, message) => {
    await expect(setUp().limiter.consume({ ...login, ...fields })).rejects.toThrow(message);
  });
});
