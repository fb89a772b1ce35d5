/** Redis 7.2.0 to 7.2.4 pass a script's 100000000 to a command as "1e+8", which no command takes for a whole number. */
import { describeStores, inTurn, standing } from '../support/stores';

describeStores('round numbers', (setUp) => {
  test('a cost of 100 MB that does not fit is refused, and leaves nothing', async () => {
    const { limiter } = setUp();
    const bytes = { name: 'bytes', key: 'ann', window: '1h', limit: 250_000_000, cost: 100_000_000 };
    const decisions = await inTurn(3, () => limiter.consume(bytes));
    expect(decisions.map(({ reason }) => reason)).toEqual([undefined, undefined, 'exhausted']);
    expect(await standing(limiter, bytes)).toMatchObject({ used: 200_000_000 });
  });

  test.each([{}, { align: 'first-hit' }, { algorithm: 'token-bucket' }])(
    'a key of %j can be given a life of 100,000 seconds',
    async (fields) => {
      const { limiter, clock } = setUp();
      // Under an injected clock, a key lives for a minute more.
      const window = 100_000_000 - 60_000;
      clock.now -= clock.now % window;
      const decision = await limiter.consume({ name: 'api', key: 'ann', limit: 1, window, ...fields });
      expect(decision).toMatchObject({ allowed: true, degraded: false });
    },
  );
});
