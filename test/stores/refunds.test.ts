import { admitted, describeStores, standing, times } from '../support/stores';

const api = { name: 'api', limit: 5, window: '1m', key: 'ann' };

describeStores('a refund', (setUp) => {
  test.each(['fixed', 'sliding', 'token-bucket'])('gives a %s limit its cost back once', async (algorithm) => {
    const { limiter } = setUp();
    const limit = { ...api, algorithm, cost: 2 };
    const [decision] = await times(2, () => limiter.consume(limit));
    await times(3, () => decision.refund());
    await decision.refund();
    expect((await standing(limiter, limit)).used).toBe(2);
  });

  test.each(['fixed', 'sliding'])('works for each of several equal %s decisions made at once', async (algorithm) => {
    const { limiter } = setUp();
    const limit = { ...api, algorithm };
    const [, ...others] = await times(5, () => limiter.consume(limit));
    for (const decision of others) await decision.refund();
    expect((await standing(limiter, limit)).used).toBe(1);
  });

  test('gives back to every limit and counter of the decision', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock' });
    await stock.set('sku', 9);
    const all = [api, { ...api, key: 'team', cost: 3 }, { counter: stock, key: 'sku', cost: 4 }];
    await (await limiter.consume(all)).refund();
    expect((await limiter.peek(all)).limits.map(({ remaining }) => remaining)).toEqual([5, 5, 9]);
  });

  test('of a refusal, a peek or a replay gives nothing', async () => {
    const { limiter } = setUp();
    const order = () => limiter.consume({ ...api, cost: 3 }, { idempotencyKey: 'order' });
    await order();
    for (const decision of [await limiter.consume({ ...api, cost: 3 }), await limiter.peek(api), await order()]) {
      await decision.refund();
    }
    expect((await standing(limiter, api)).used).toBe(3);
  });

  test('after its window ended leaves the next window to admit exactly its limit', async () => {
    const { limiter, clock } = setUp();
    const old = await times(3, () => limiter.consume(api));
    clock.advance(60_000);
    const early = await times(2, () => limiter.consume(api));
    await Promise.all(old.map((decision) => decision.refund()));
    expect(admitted([...early, ...(await times(10, () => limiter.consume(api)))])).toBe(5);
  });

  test('reaches the previous bucket of a sliding window', async () => {
    const { limiter, clock } = setUp();
    const limit = { ...api, algorithm: 'sliding' };
    const decision = await limiter.consume({ ...limit, cost: 4 });
    clock.advance(75_000);
    expect((await limiter.consume(limit)).limits[0].used).toBe(4);
    await decision.refund();
    expect((await standing(limiter, limit)).used).toBe(1);
  });

  test('never takes usage below zero', async () => {
    const { limiter } = setUp();
    const decision = await limiter.consume({ ...api, cost: 4 });
    await limiter.reset(api);
    await limiter.consume(api);
    await decision.refund();
    expect(admitted(await times(10, () => limiter.consume(api)))).toBe(5);
  });

  test('comes back whole past a counter’s upper bound, and does not bring a removed counter back', async () => {
    const { limiter } = setUp();
    const stock = limiter.counter({ name: 'stock', upper: 10, mustExist: true });
    await stock.set('sku', 10);
    const [first, second] = await times(2, () => limiter.consume({ counter: stock, key: 'sku', cost: 3 }));
    await stock.add('sku', 5);
    await first.refund();
    expect(await stock.get('sku')).toBe(12);
    await stock.reset('sku');
    await second.refund();
    expect((await stock.add('sku', -1)).reason).toBe('missing');
  });

  test('lets a login guard count only failures, and 5 of 20 at once reach the password check', async () => {
    const { limiter } = setUp();
    const login = { ...api, name: 'login', blockFor: '10m' };
    for (let success = 0; success < 8; success++) await (await limiter.consume(login)).refund();
    expect(admitted(await times(20, () => limiter.consume(login)))).toBe(5);
  });
});

describeStores('a decision', (setUp) => {
  test('can have its refund taken off it, and shows no other member', async () => {
    const { limiter } = setUp();
    const limit = { name: 'api', limit: 5, window: '1m', key: 'ann' };
    const decision = await limiter.consume(limit);
    const { refund } = decision;
    await refund();
    expect((await limiter.peek(limit)).limits[0].used).toBe(0);
    expect(Reflect.ownKeys(decision)).toEqual(['allowed', 'retryAfterMs', 'degraded', 'replayed', 'limits']);
    expect(Reflect.ownKeys(Object.getPrototypeOf(decision))).toEqual(['constructor', 'refund']);
  });
});
