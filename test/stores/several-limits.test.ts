import { admitted, describeStores, standing, times } from '../support/stores';

const second = { name: 'second', limit: 10, window: '1s', key: 'ann' };
const minute = { name: 'minute', limit: 100, window: '1m', key: 'ann' };

describeStores('several limits in one decision', (setUp) => {
  test('at 10 a second and 100 a minute, 50 calls at once admit 10 and leave 90', async () => {
    const { limiter } = setUp();
    expect(admitted(await times(50, () => limiter.consume([minute, second])))).toBe(10);
    expect((await standing(limiter, minute)).remaining).toBe(90);
  });

  test('a call refused by the second limit leaves the first uncharged, and each entry speaks for itself', async () => {
    const { limiter } = setUp();
    const team = { ...second, key: 'team' };
    await limiter.consume({ ...team, cost: 10 });
    expect(await limiter.consume([minute, team])).toMatchObject({
      allowed: false,
      retryAfterMs: 1000,
      limits: [
        { name: 'minute', allowed: true, used: 0, remaining: 100 },
        { name: 'second', allowed: false, used: 10, remaining: 0 },
      ],
    });
    expect((await standing(limiter, minute)).used).toBe(0);
  });

  test('the wait is the longest among the limits that refuse, and the reason is the gravest', async () => {
    const { limiter } = setUp();
    await limiter.consume([
      { ...second, cost: 10 },
      { ...minute, cost: 100 },
    ]);
    expect(await limiter.consume([second, minute])).toMatchObject({ reason: 'exhausted', retryAfterMs: 60_000 });
    expect(await limiter.consume([second, { ...minute, cost: 101 }])).toMatchObject({
      reason: 'cost-exceeds-limit',
      retryAfterMs: null,
    });
  });

  test('users who share a team limit are charged only for the calls that it admits', async () => {
    const { limiter } = setUp();
    const own = (index) => ({ ...minute, key: `user${index % 8}` });
    expect(admitted(await times(40, (index) => limiter.consume([own(index), { ...second, key: 'team' }])))).toBe(10);
    const entries = await times(8, (index) => standing(limiter, own(index)));
    expect(entries.reduce((sum, { used }) => sum + used, 0)).toBe(10);
  });

  test.each([0, 1, 2, 3, 4])(
    'of every algorithm and a counter, none is charged when number %i refuses',
    async (short) => {
      const { limiter } = setUp();
      const stock = limiter.counter({ name: 'stock', upper: 10 });
      await stock.set('sku', 10);
      const all = [
        second,
        { ...second, name: 'sliding', algorithm: 'sliding' },
        { ...second, name: 'bucket', algorithm: 'token-bucket' },
        { name: 'slots', limit: 10, key: 'ann', algorithm: 'concurrency', hold: '1m' },
        { counter: stock, key: 'sku' },
      ];
      await limiter.consume(all.map((each) => ({ ...each, cost: 2 })));
      const { limits } = await limiter.consume(all.map((each, index) => ({ ...each, cost: index === short ? 9 : 8 })));
      expect(limits.map(({ allowed }) => allowed)).toEqual(all.map((_, index) => index !== short));
      expect((await limiter.peek(all)).limits.map(({ used }) => used)).toEqual([2, 2, 2, 2, 2]);
    },
  );

  test('32 limits go in one decision', async () => {
    const { limiter } = setUp();
    const all = Array.from({ length: 32 }, (_, index) => ({ ...minute, key: index, cost: index }));
    expect((await limiter.consume(all)).limits.map(({ used }) => used)).toEqual(all.map(({ cost }) => cost));
  });

  test('keys in one partition keep their own usage', async () => {
    const { limiter } = setUp();
    const members = ['acme', 'ann', 'bob'].map((key, index) => ({
      ...minute,
      key,
      partition: 'acme',
      cost: index + 1,
    }));
    await limiter.consume(members);
    expect((await limiter.peek(members)).limits.map(({ used }) => used)).toEqual([1, 2, 3]);
  });
});
