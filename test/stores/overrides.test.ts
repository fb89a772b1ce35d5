import { isOpen } from '../support/local';
import { admitted, describeStores, inTurn, START, standing, times } from '../support/stores';

const api = { name: 'api', limit: 2, window: '1m', key: 'ann' };
const search = { ...api, name: 'search' };
const ALGORITHMS = [
  {},
  { blockFor: '1s' },
  { lease: 2 },
  { partition: 'acme' },
  { align: 'first-hit' },
  { algorithm: 'sliding' },
  { algorithm: 'sliding-log' },
  { algorithm: 'token-bucket' },
  { algorithm: 'concurrency', window: undefined, hold: '1m' },
];

describeStores('overrides', (make) => {
  describe.each(ALGORITHMS)('on %j', (fields) => {
    const limit = { ...api, ...fields };

    test('a limit of its own applies at once, to that key alone', async () => {
      const { limiter } = make();
      await limiter.override({ key: 'ann', name: 'api' }, { limit: 5 });
      const decisions = await inTurn(6, () => limiter.consume(limit));
      expect([admitted(decisions), decisions[5].reason, decisions[5].limits[0].limit]).toEqual([5, 'exhausted', 5]);
      expect(admitted(await inTurn(6, () => limiter.consume({ ...limit, key: 'bob' })))).toBe(2);
    });

    test('a ban refuses every cost until it ends, and charges nothing', async () => {
      const { limiter, clock } = make();
      await limiter.override({ key: 'ann' }, { limit: 0, for: '10s' });
      clock.advance(4000);
      const banned = { allowed: false, reason: 'blocked', retryAfterMs: 6000, degraded: false };
      const limits = [{ allowed: false, limit: 0, used: 0, remaining: 0 }];
      for (const cost of [0, 1]) expect(await limiter.consume({ ...limit, cost })).toMatchObject({ ...banned, limits });
      expect(await limiter.peek(limit)).toMatchObject(banned);
      clock.advance(6000);
      expect(admitted(await inTurn(3, () => limiter.consume(limit)))).toBe(2);
    });

    if (!fields.lease) {
      test('unblock lifts a lock-out with its strikes, and keeps usage past the time that it would have ended', async () => {
        const { limiter, clock } = make({ cacheRefusals: '1m' });
        const login = { ...limit, blockFor: ['1s', '1h'], ...(!limit.hold && { afterBlock: 'reset' }) };
        await inTurn(4, () => limiter.consume(login));
        await limiter.unblock(limit);
        expect((await limiter.peek(login)).reason).toBe('exhausted');
        clock.advance(1000);
        expect((await standing(limiter, login)).used).toBe(2);
        expect((await limiter.consume(login)).reason).toBe('exhausted');
        clock.advance(1000);
        expect((await limiter.peek({ ...login, limit: 3 })).allowed).toBe(true);
      });
    }

    test('an allow-list refuses nothing, and still counts', async () => {
      const { limiter } = make();
      await limiter.override({ key: 'ann' }, { limit: Infinity });
      const decisions = await inTurn(6, () => limiter.consume(limit));
      expect([admitted(decisions), decisions[5].limits[0].limit]).toEqual([6, Infinity]);
      expect(decisions[5].limits[0]).not.toHaveProperty('shadow');
      await limiter.clearOverride({ key: 'ann' });
      await limiter.flush();
      const { allowed, limits } = await limiter.peek(limit);
      // A bucket that refills without bound is always full.
      if (fields.algorithm !== 'token-bucket') expect([allowed, limits[0].used]).toEqual([false, 6]);
    });
  });

  test('a named override wins, and the general one covers the rest and returns when it ends', async () => {
    const { limiter, clock } = make();
    await limiter.override({ key: 'ann', name: 'api' }, { limit: 7, for: '1s' });
    await limiter.override({ key: 'ann' }, { limit: 4 });
    expect([(await standing(limiter, api)).limit, (await standing(limiter, search)).limit]).toEqual([7, 4]);
    clock.advance(1000);
    expect((await standing(limiter, api)).limit).toBe(4);
  });

  test('a ban outweighs a grant, and leaves the other limits of the decision uncharged', async () => {
    const { limiter } = make();
    const stock = limiter.counter({ name: 'stock', shards: 2 });
    await stock.set('sku', 10);
    await limiter.grant(api, 100);
    await limiter.override({ key: 'ann', name: 'api' }, { limit: 0 });
    const other = { ...search, key: 'bob' };
    const decision = await limiter.consume([other, api, { counter: stock, key: 'sku' }]);
    expect([decision.reason, decision.limits.map(({ allowed }) => allowed)]).toEqual(['blocked', [true, false, true]]);
    expect([(await standing(limiter, other)).used, await stock.get('sku')]).toEqual([0, 10]);
    await limiter.clearOverride({ key: 'ann', name: 'api' });
    expect((await standing(limiter, api)).remaining).toBe(102);
  });

  test('the wait under a ban is as long as the limit behind it needs', async () => {
    const { limiter } = make();
    await limiter.consume({ ...api, cost: 2 });
    await limiter.override({ key: 'ann', name: 'api' }, { limit: 0, for: '1s' });
    expect(await limiter.consume(api)).toMatchObject({ reason: 'blocked', retryAfterMs: 60_000 });
    await limiter.override({ key: 'ann' }, { limit: 0, for: '5m' });
    expect((await limiter.consume(api)).retryAfterMs).toBe(300_000);
  });

  test('no override covers a counter', async () => {
    const { limiter } = make();
    const credit = limiter.counter({ name: 'credit' });
    await credit.set('ann', 5);
    const warnings = [];
    limiter.on('warning', ({ code }) => warnings.push(code));
    await limiter.override({ key: 'ann' }, { limit: 0 });
    await limiter.override({ key: 'ann', name: 'credit' }, { limit: 0 });
    expect(warnings).toEqual(['IGNORED_OPTION']);
    expect((await limiter.consume({ counter: credit, key: 'ann' })).allowed).toBe(true);
    expect(await credit.add('ann', 3)).toMatchObject({ ok: true, value: 7 });
  });

  test('a ban on a shadow limit is reported, and refuses no one', async () => {
    const { limiter } = make();
    await limiter.override({ key: 'ann' }, { limit: 0 });
    expect(await limiter.consume({ ...api, shadow: true })).toMatchObject({
      allowed: true,
      limits: [{ allowed: false }],
    });
  });

  test('what was charged before a ban can still be replayed and settled', async () => {
    const { limiter } = make();
    const budget = { ...api, limit: 10, hold: '1m', cost: 6 };
    const { reservationId } = await limiter.reserve(budget, { idempotencyKey: 'a' });
    await limiter.override({ key: 'ann' }, { limit: 0 });
    expect(await limiter.reserve(budget, { idempotencyKey: 'a' })).toMatchObject({ allowed: true, reservationId });
    expect((await limiter.reserve({ ...budget, cost: 1 }, { idempotencyKey: 'b' })).reason).toBe('blocked');
    expect((await limiter.settle(reservationId, 4)).status).toBe('settled');
    expect((await standing(limiter, budget)).used).toBe(4);
  });

  test('unblock keeps a grant and a ban, and takes no counter', async () => {
    const { limiter } = make();
    const login = { ...api, blockFor: '1h' };
    await inTurn(3, () => limiter.consume(login));
    await limiter.grant(login, 3);
    await limiter.unblock(login);
    expect(await limiter.consume(login)).toMatchObject({ allowed: true, limits: [{ limit: 5, used: 3 }] });
    await limiter.override({ key: 'ann' }, { limit: 0 });
    await limiter.unblock(login);
    expect((await limiter.consume(login)).reason).toBe('blocked');
    await expect(limiter.unblock({ counter: limiter.counter({ name: 'stock' }), key: 'a' })).rejects.toThrow(
      'no lock-out',
    );
  });

  test('an allow-list passes a lock-out that is in force', async () => {
    const { limiter } = make();
    const login = { ...api, blockFor: '1h' };
    await inTurn(3, () => limiter.consume(login));
    await limiter.override({ key: 'ann' }, { limit: Infinity });
    expect((await limiter.consume(login)).allowed).toBe(true);
  });

  test('a sliding log takes a higher override as 10,000, with a warning, and logs no more under an allow-list', async () => {
    const { limiter } = make();
    const log = { ...api, algorithm: 'sliding-log', cost: 4000, hold: '1m' };
    const warnings = [];
    limiter.on('warning', ({ code }) => warnings.push(code));
    await limiter.override({ key: 'ann' }, { limit: 50_000 });
    expect(admitted(await inTurn(3, () => limiter.consume(log)))).toBe(2);
    expect(warnings).toEqual(['IGNORED_OPTION']);
    await limiter.override({ key: 'ann' }, { limit: Infinity });
    const { reservationId } = await limiter.reserve({ ...log, cost: 10 });
    expect((await limiter.settle(reservationId, 5)).status).toBe('settled');
    expect(admitted(await inTurn(3, () => limiter.consume(log)))).toBe(3);
    expect(await standing(limiter, log)).toMatchObject({ allowed: true, limit: Infinity, used: 8005 });
  });

  test('a cached refusal and a waiter are reached', async () => {
    const { limiter } = make({ cacheRefusals: '1m' });
    await inTurn(3, () => limiter.consume(api));
    const waiting = limiter.consume(api, { maxWait: '2m' });
    expect(await isOpen(waiting)).toBe(true);
    await limiter.override({ key: 'ann' }, { limit: 4 });
    expect([(await waiting).allowed, (await limiter.consume(api)).allowed]).toEqual([true, true]);
  });

  test('a ban stops a lease with units left, and holds a waiter until it is cleared', async () => {
    const { limiter } = make();
    const leased = { ...api, limit: 100, lease: 10 };
    await inTurn(4, () => limiter.consume(leased));
    await limiter.override({ key: 'ann' }, { limit: 0, for: '30s' });
    expect(await limiter.consume(leased)).toMatchObject({ reason: 'blocked', retryAfterMs: 30_000 });
    // A waiter's refusal ages by the real time since the store gave it.
    const askedAt = performance.now();
    const { reason, retryAfterMs } = await limiter.consume(leased, { maxWait: '5s' });
    expect(reason).toBe('blocked');
    expect(30_000 - retryAfterMs).toBeLessThanOrEqual(performance.now() - askedAt);
    expect(retryAfterMs).toBeLessThanOrEqual(30_000);
    const waiting = limiter.consume(leased, { maxWait: '1m' });
    expect(await isOpen(waiting)).toBe(true);
    await limiter.clearOverride({ key: 'ann' });
    expect((await waiting).allowed).toBe(true);
  });

  test('the list has what is in force, and each entry can be cleared as it is listed', async () => {
    const { limiter, clock } = make();
    const note = 'ticket "812"\n\\ é \ud83d';
    await limiter.override({ key: 42, name: 'POST /a:b' }, { limit: '9007199254740991', for: '30d', note });
    await limiter.override({ key: ['acme', '{7}'] }, { limit: 3 });
    await limiter.override({ key: ['acme', '{7}'] }, { limit: Infinity });
    await limiter.override({ key: 'k'.repeat(200) }, { limit: 0 });
    await limiter.override({ key: 'gone' }, { limit: 0, for: '1s' });
    clock.advance(1000);
    const listed = await limiter.overrides();
    expect(listed).toEqual([
      { key: expect.stringMatching(/^#.{22}$/), limit: 0 },
      { key: ['acme', '{7}'], limit: Infinity },
      { key: '42', name: 'POST /a:b', limit: Number.MAX_SAFE_INTEGER, until: new Date(START + 30 * 86_400_000), note },
    ]);
    for (const { key, name } of listed) await limiter.clearOverride({ key, name });
    expect(await limiter.overrides()).toEqual([]);
  });

  test('changes that are made together are stored in order', async () => {
    const { limiter } = make();
    await times(100, (limit) => limiter.override({ key: 'ann' }, { limit }));
    expect([await limiter.overrides(), (await standing(limiter, api)).limit]).toEqual([
      [{ key: 'ann', limit: 99 }],
      99,
    ]);
  });

  test.each([
    [{ key: '' }, { limit: 1 }, 'key "" is not valid'],
    ['ann', { limit: 1 }, 'give an object with fields from key, name'],
    [{ key: 'ann', name: '' }, { limit: 1 }, 'name "" is not valid'],
    [{ key: 'ann' }, {}, 'limit undefined is not valid'],
    [{ key: 'ann' }, { limit: -1 }, 'limit -1 is not valid'],
    [{ key: 'ann' }, { limit: 0, for: '1M' }, 'is ambiguous'],
    [{ key: 'ann' }, { limit: 0, ttl: '1h' }, '"ttl" is not an option of an override'],
    [{ key: 'ann' }, { limit: 0, note: 'é'.repeat(129) }, 'up to 256 bytes'],
  ])('%j with %j is refused, and stores nothing', async (target, options, message) => {
    const { limiter } = make();
    await expect(limiter.override(target, options)).rejects.toThrow(message);
    expect(await limiter.overrides()).toEqual([]);
  });

  test('a closed limiter finishes the change under way, and takes no more', async () => {
    const { limiter } = make();
    await Promise.all([limiter.override({ key: 'ann' }, { limit: 0 }), limiter.close()]);
    await expect(limiter.override({ key: 'ann' }, { limit: 0 })).rejects.toMatchObject({ code: 'LIMITER_CLOSED' });
  });
});
