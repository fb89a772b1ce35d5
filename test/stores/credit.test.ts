import { describeRedis, describeStores, inTurn, linesOf, START, standing, times } from '../support/stores';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const JANUARY = Date.UTC(2027, 0, 1);
const FEBRUARY = Date.UTC(2027, 1, 1);
const base = { name: 'tokens', key: 'acme', window: 'month', anchor: '2026-12-01', limit: 100, hold: '1h' };
const plan = { ...base, credits: true, rollover: 50, overage: 30, retain: '400d', journal: true };
const prepaid = { ...base, limit: 0, credits: true };
const split = (rollover, allowance, credits, overage) => ({ rollover, allowance, credits, overage });
const figures = (packs, ...fields) => packs.map((pack) => fields.map((field) => pack[field]).join(' '));

describeStores('a cost with credit', (setUp) => {
  test('draws on rollover, the allowance, packs and overage at once, and a refund unwinds them', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...plan, cost: 80 });
    await limiter.credits(plan).add({ id: 'a', amount: 40 });
    clock.now = JANUARY;
    const decision = await limiter.consume({ ...plan, cost: 170 });
    const entry = { limit: 190, used: 170, remaining: 20, spent: split(20, 100, 40, 10), left: split(0, 0, 0, 20) };
    expect(decision.limits).toMatchObject([entry]);
    expect(await limiter.consume({ ...plan, cost: 21 })).toMatchObject({ reason: 'exhausted', retryAfterMs: 31 * DAY });
    await limiter.release(plan, 25);
    expect((await standing(limiter, plan)).spent).toEqual(split(20, 100, 25, 0));
    await decision.refund();
    expect(await standing(limiter, plan)).toMatchObject({ used: 0, left: split(20, 100, 40, 30) });
    expect((await linesOf(limiter, plan, { from: JANUARY })).map(({ spent }) => spent)).toEqual([
      split(20, 100, 40, 10),
      split(0, 0, -15, -10),
      split(-20, -100, -25, 0),
    ]);
  });

  test('that the allowance covers shows the rollover, and the packs until they expire', async () => {
    const { limiter, clock } = setUp();
    await limiter.consume({ ...plan, cost: 98 });
    await limiter.credits(plan).add({ id: 'trial', amount: 40, expiresAt: JANUARY + HOUR });
    clock.now = JANUARY;
    const charge = async () => (await limiter.consume(plan)).limits[0];
    expect((await inTurn(4, charge)).map(({ spent, left }) => [spent, left])).toEqual([
      [split(1, 0, 0, 0), split(1, 100, 40, 30)],
      [split(2, 0, 0, 0), split(0, 100, 40, 30)],
      [split(2, 1, 0, 0), split(0, 99, 40, 30)],
      [split(2, 2, 0, 0), split(0, 98, 40, 30)],
    ]);
    clock.advance(HOUR);
    expect(await charge()).toMatchObject({ used: 5, left: split(0, 97, 0, 30) });
    expect((await linesOf(limiter, plan)).at(-2)).toMatchObject({ amount: 1, spent: split(0, 1, 0, 0) });
  });

  test('bills no overage for streams that reserve more than they use', async () => {
    const { limiter } = setUp();
    const pro = { ...plan, limit: 100_000, overage: 200_000 };
    await limiter.credits(pro).add({ id: 'a', amount: 10_000 });
    const streams = await times(10, () => limiter.reserve({ ...pro, cost: 20_000 }));
    await Promise.all(streams.map(({ reservationId }) => limiter.settle(reservationId, 6500)));
    expect(await standing(limiter, pro)).toMatchObject({
      spent: split(0, 65_000, 0, 0),
      left: split(0, 35_000, 10_000, 200_000),
    });
  });

  test('is on the invoice of the month in which it was reserved, with what a pack paid', async () => {
    const { limiter, clock } = setUp();
    const pro = { ...plan, limit: 10_000 };
    await limiter.credits(pro).add({ id: 'a', amount: 5000 });
    clock.now = JANUARY - 60_000;
    const { reservationId } = await limiter.reserve({ ...pro, cost: 4000 });
    clock.advance(2 * HOUR);
    expect(await limiter.settle(reservationId, 12_000)).toEqual({ status: 'settled', late: true });
    const [december, january] = (await limiter.usage(pro)).slice(-2);
    expect([december, january]).toMatchObject([{ used: 12_000, spent: split(0, 10_000, 2000, 0) }, { used: 0 }]);
  });

  test('is settled on the allowance of an upgrade that came while it was held', async () => {
    const { limiter } = setUp();
    const { reservationId } = await limiter.reserve({ ...plan, cost: 50 });
    await limiter.consume({ ...plan, limit: 1000, cost: 500 });
    await limiter.settle(reservationId, 70);
    expect((await standing(limiter, plan)).spent).toEqual(split(0, 570, 0, 0));
  });

  test('keeps the packs that its hold counts on from the next period', async () => {
    const { limiter, clock } = setUp();
    await limiter.credits(prepaid).add({ id: 'a', amount: 100 });
    clock.now = JANUARY - 1000;
    const { reservationId } = await limiter.reserve({ ...prepaid, cost: 70 });
    clock.now = JANUARY;
    expect(await limiter.consume({ ...prepaid, cost: 31 })).toMatchObject({
      retryAfterMs: HOUR - 1000,
      limits: [{ allowed: false, remaining: 30 }],
    });
    await limiter.settle(reservationId, 60);
    expect((await limiter.consume({ ...prepaid, cost: 40 })).limits).toMatchObject([{ allowed: true, remaining: 0 }]);
    expect(await limiter.consume(prepaid)).toMatchObject({ allowed: false, retryAfterMs: null });
  });

  test('is admitted exactly by callers that race, and once for an idempotency key', async () => {
    const { limiter } = setUp();
    await times(5, (id) => limiter.credits(prepaid).add({ id, amount: 7 }));
    await times(3, () => limiter.consume({ ...prepaid, cost: 5 }, { idempotencyKey: 'order' }));
    const decisions = await times(40, () => limiter.consume(prepaid));
    expect(decisions.flatMap(({ allowed, limits }) => (allowed ? limits[0].left.credits : []))).toEqual(
      Array.from({ length: 30 }, (_, index) => 29 - index),
    );
  });

  test('burns nothing when a limit beside it refuses', async () => {
    const { limiter } = setUp();
    await limiter.credits(prepaid).add({ id: 'a', amount: 10 });
    const stock = { counter: limiter.counter({ name: 'stock' }), key: 'sku' };
    const { limits } = await limiter.consume([{ ...prepaid, cost: 10 }, stock]);
    expect(limits[0]).toMatchObject({ remaining: 10, spent: split(0, 0, 0, 0), left: split(0, 0, 10, 0) });
    expect(await limiter.credits(prepaid).list()).toMatchObject([{ left: 10, spent: 0 }]);
  });

  test('takes an override or a grant for the allowance, and spends nothing under a ban', async () => {
    const { limiter } = setUp();
    await limiter.credits(plan).add({ id: 'a', amount: 500 });
    await limiter.grant(plan, 10);
    await limiter.override({ key: 'acme', name: 'tokens' }, { limit: 200 });
    expect((await limiter.consume({ ...plan, cost: 215 })).limits[0].spent).toEqual(split(0, 210, 5, 0));
    const { reservationId } = await limiter.reserve(plan);
    await limiter.override({ key: 'acme' }, { limit: 0 });
    expect(await limiter.consume(plan)).toMatchObject({ reason: 'blocked' });
    expect(await limiter.amend(reservationId, { costs: 2 })).toEqual({ status: 'refused' });
  });

  test('passes percentages of the allowance and the rollover', async () => {
    const { limiter, clock } = setUp();
    const marked = { ...plan, notifyAt: ['80%', '100%'] };
    const events = [];
    limiter.on('threshold', ({ mark, used, limit }) => events.push(`${mark} ${used} ${limit}`));
    await limiter.credits(plan).add({ id: 'a', amount: 1000 });
    clock.now = JANUARY;
    for (const cost of [119, 1, 29, 1]) await limiter.consume({ ...marked, cost });
    expect(events).toEqual(['80% 120 150', '100% 150 150']);
  });

  test('passes no percentage on a prepaid wallet, until that refuses a cost', async () => {
    const { limiter } = setUp();
    const events = [];
    limiter.on('threshold', ({ mark, used }) => events.push(`${mark} ${used}`));
    await limiter.credits(prepaid).add({ id: 'a', amount: 10 });
    await inTurn(3, () => limiter.consume({ ...prepaid, notifyAt: ['80%', '100%', 3], cost: 4 }));
    expect(events).toEqual(['3 4', '100% 8']);
  });

  test('shares its usage with a definition that has no credit, either way', async () => {
    const { limiter } = setUp();
    await limiter.consume({ ...base, cost: 90 });
    await limiter.credits(plan).add({ id: 'a', amount: 50 });
    expect((await limiter.consume({ ...plan, journal: false, cost: 30 })).limits[0].spent).toEqual(
      split(0, 100, 20, 0),
    );
    expect((await standing(limiter, base)).used).toBe(120);
    expect(await linesOf(limiter, plan)).toMatchObject([{ verb: 'carried', amount: 120, spent: split(0, 100, 20, 0) }]);
    await limiter.release(base, 110);
    expect((await limiter.consume(plan)).limits[0]).toMatchObject({ used: 11, spent: split(0, 0, 11, 0) });
    expect(await limiter.credits(plan).list()).toMatchObject([{ left: 39, spent: 11 }]);
  });

  test('is cleared by a reset, which leaves the packs as they are', async () => {
    const { limiter } = setUp();
    await limiter.credits(plan).add({ id: 'a', amount: 50 });
    await limiter.consume({ ...plan, cost: 120 });
    await limiter.reset(plan);
    expect(await standing(limiter, plan)).toMatchObject({ spent: split(0, 0, 0, 0), left: split(0, 100, 30, 30) });
    expect((await linesOf(limiter, plan)).map(({ spent }) => spent)).toEqual([
      split(0, 100, 20, 0),
      split(0, -100, -20, 0),
    ]);
  });

  test('has no bound with an overage of Infinity, on a window of the clock', async () => {
    const { limiter } = setUp();
    const metered = { name: 'calls', key: 'acme', window: '1h', limit: '5', overage: 'Infinity' };
    const { limits } = await limiter.consume({ ...metered, cost: 2 ** 52 });
    expect(limits).toMatchObject([{ limit: Infinity, remaining: Infinity, spent: split(0, 5, 0, 2 ** 52 - 5) }]);
  });
});

describeRedis('a period whose value is lost', (setUp) => {
  test('starts again, and gives nothing back to its packs', async () => {
    const { limiter, admins } = setUp({ prefix: 'lost' });
    for (const id of 'abc') await limiter.credits(prepaid).add({ id, amount: 10 });
    await limiter.consume({ ...prepaid, cost: 15 });
    for (const admin of admins) for (const key of await admin.keys('lost:*:20261201')) await admin.del(key);
    await (await limiter.consume({ ...prepaid, cost: 7 })).refund();
    expect(figures(await limiter.credits(prepaid).list(), 'left')).toEqual(['0', '5', '10']);
  });
});

describeStores('rollover', (setUp) => {
  const rolled = async (limiter, limit = plan) => (await standing(limiter, limit)).left.rollover;

  test('is fixed at the first charge, with open holds as used, and is never added again', async () => {
    const { limiter, clock } = setUp();
    const limit = { ...base, rollover: 80 };
    await limiter.consume({ ...limit, cost: 30 });
    clock.now = JANUARY - 1000;
    const { reservationId } = await limiter.reserve({ ...limit, cost: 25 });
    clock.now = JANUARY;
    await limiter.consume({ ...limit, cost: 5 });
    await limiter.cancel(reservationId);
    clock.advance(25 * HOUR);
    expect(await rolled(limiter, limit)).toBe(40);
  });

  test('is of the allowance under the plan that the period had, and does not roll twice', async () => {
    const { limiter, clock } = setUp();
    const pro = { ...plan, limit: 1000, rollover: 5000 };
    await limiter.consume({ ...plan, cost: 90 });
    clock.now = JANUARY;
    expect((await limiter.consume(pro)).limits[0].left.rollover).toBe(9);
    clock.now = FEBRUARY;
    expect(await rolled(limiter, pro)).toBe(1000);
  });

  test('takes nothing from before the anchor', async () => {
    const { limiter, clock } = setUp();
    expect(await rolled(limiter)).toBe(0);
    clock.now = JANUARY;
    expect([await rolled(limiter), await rolled(limiter, { ...plan, anchor: JANUARY })]).toEqual([50, 0]);
  });
});

describeStores('packs', (setUp) => {
  test('burn by priority, then expiry, then age', async () => {
    const { limiter } = setUp();
    const credits = limiter.credits(prepaid);
    const packs = { old: {}, young: {}, late: { expiresAt: '2027-06-01' }, soon: { expiresAt: new Date(JANUARY) } };
    for (const [id, more] of Object.entries({ ...packs, gift: { priority: '1' }, last: { priority: -1 } }))
      await credits.add({ id, amount: 1, ...more });
    const order = new Set();
    await inTurn(6, async () => {
      await limiter.consume(prepaid);
      for (const { id, spent } of await credits.list()) if (spent) order.add(id);
    });
    expect([...order]).toEqual(['gift', 'soon', 'late', 'old', 'young', 'last']);
  });

  test('may be 1,000, which one cost spends in order and one refund fills again', async () => {
    const { limiter } = setUp();
    const credits = limiter.credits(prepaid);
    await times(1000, (id) => credits.add({ id, amount: 2 }));
    await expect(credits.add({ id: 'more', amount: 1 })).rejects.toMatchObject({ code: 'TOO_MANY_PACKS' });
    const decision = await limiter.consume({ ...prepaid, cost: 1997 });
    expect((await credits.list()).map(({ left }) => left)).toEqual([...Array(998).fill(0), 1, 2]);
    await credits.add({ id: 'more', amount: 2 });
    await decision.refund();
    expect((await credits.list()).map(({ left }) => left)).toEqual(Array(1001).fill(2));
  });

  test('are added once for an id, which stays taken for 90 days after the end', async () => {
    const { limiter, clock } = setUp();
    const credits = limiter.credits(prepaid);
    const pack = { id: 'é {x}\n"1" *', amount: '50', expiresAt: START + DAY };
    expect((await times(5, () => credits.add(pack))).filter(({ replayed }) => !replayed)).toEqual([
      {
        ...{ id: pack.id, amount: 50, left: 50, spent: 0, expired: 0, revoked: 0, priority: 0, replayed: false },
        ...{ addedAt: new Date(START), expiresAt: new Date(START + DAY) },
      },
    ]);
    await expect(credits.add({ ...pack, amount: 51 })).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
    clock.advance(91 * DAY - 1);
    expect(await credits.add(pack)).toMatchObject({ replayed: true, left: 0, expired: 50 });
    clock.advance(1);
    expect(await credits.list()).toEqual([]);
    expect(await credits.add({ id: pack.id, amount: 7 })).toMatchObject({ replayed: false, left: 7 });
  });

  test('lose a refund once they have ended, and keep what was spent when they are revoked', async () => {
    const { limiter, clock } = setUp();
    const credits = limiter.credits(prepaid);
    await credits.add({ id: 'trial', amount: 10, expiresAt: START + HOUR });
    await credits.add({ id: 'disputed', amount: 10 });
    const decision = await limiter.consume({ ...prepaid, cost: 14 });
    expect([await credits.revoke('disputed'), await credits.revoke('disputed')]).toEqual([6, 0]);
    expect(figures(await credits.list(), 'spent', 'revoked')).toEqual(['10 0', '4 6']);
    clock.advance(HOUR);
    await decision.refund();
    expect(figures(await credits.list(), 'left', 'spent', 'expired', 'revoked')).toEqual(['0 0 10 0', '0 0 0 10']);
  });

  test('expire once, though a read meets that with a backlog of lapsed holds', async () => {
    const { limiter, clock } = setUp();
    const credits = limiter.credits(plan);
    await credits.add({ id: 'trial', amount: 300, expiresAt: START + 2 * HOUR });
    await credits.add({ id: 'paid', amount: 1000 });
    await times(250, () => limiter.reserve(plan));
    await limiter.reserve({ ...plan, hold: '1d' });
    clock.advance(3 * HOUR);
    expect((await standing(limiter, plan)).left).toEqual(split(0, 100, 1000, 30));
    expect(await limiter.consume({ ...plan, cost: 1100 })).toMatchObject({ allowed: true });
    expect(figures(await credits.list(), 'id', 'spent', 'expired')).toEqual(['trial 0 300', 'paid 1000 0']);
  });

  test('outlive a change of anchor and window', async () => {
    const { limiter } = setUp();
    await limiter.credits(prepaid).add({ id: 'a', amount: 10 });
    await limiter.consume({ ...prepaid, anchor: '2026-12-20', cost: 3 });
    expect((await standing(limiter, { ...prepaid, window: 'day' })).remaining).toBe(7);
    await expect(limiter.consume([prepaid, { ...prepaid, window: 'day' }])).rejects.toThrow('share their packs');
  });

  test.each([
    [{ amount: 0 }, 'INVALID_AMOUNT', 'amount 0'],
    [{ amount: 1.5 }, 'INVALID_AMOUNT', 'amount 1.5'],
    [{ amount: undefined }, 'INVALID_AMOUNT', 'amount undefined'],
    [{ amount: Number.MAX_SAFE_INTEGER }, 'INVALID_AMOUNT', 'amount 9007199254740991'],
    [{ id: ' ' }, 'INVALID_OPTION', 'id " "'],
    [{ id: undefined }, 'INVALID_OPTION', 'id undefined'],
    [{ expiresAt: '2027-02-30' }, 'INVALID_OPTION', 'expiresAt "2027-02-30"'],
    [{ expiresAt: 1_800_000_000 }, 'INVALID_OPTION', 'not seconds'],
    [{ expiresAt: START }, 'INVALID_OPTION', 'has passed'],
    [{ expiresAt: 0 }, 'INVALID_OPTION', 'has passed'],
    [{ priority: 'high' }, 'INVALID_OPTION', 'priority "high"'],
    [{ expires: '30d' }, 'INVALID_OPTION', '"expires" is not an option'],
  ])('refuse %j, and stay as they were', async (wrong, code, text) => {
    const credits = setUp().limiter.credits(prepaid);
    await credits.add({ id: 'a', amount: 1 });
    const adding = credits.add({ id: 'b', amount: 1, ...wrong });
    await expect(adding).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
    await expect(credits.revoke('b')).rejects.toMatchObject({ code: 'UNKNOWN_PACK' });
    expect(figures(await credits.list(), 'id', 'left')).toEqual(['a 1']);
  });

  test.each([
    [{ credits: true, algorithm: 'sliding', window: '1h', anchor: null }, 'credits true does not apply to sliding'],
    [{ overage: 1, align: 'first-hit', window: '1h', anchor: null }, 'overage 1 does not apply to first-hit'],
    [{ rollover: 5, anchor: null }, 'rollover 5 needs an anchor'],
    [{ overage: -1 }, 'overage -1 is not valid'],
    [{ credits: true, hold: undefined, lease: 5 }, 'cannot stand beside credits'],
    [{ credits: true, hold: undefined, blockFor: '1h', afterBlock: 'reset' }, 'what credit has paid for'],
    [{}, 'would never spend a pack'],
  ])('cannot be had with %j', async (fields, text) => {
    await expect(
      setUp()
        .limiter.credits({ ...base, ...fields })
        .list(),
    ).rejects.toThrow(text);
  });
});

describeStores('usage under another anchor or zone', (setUp) => {
  const books = { ...base, retain: '90d', journal: true };
  const brief = (rows) =>
    rows.flatMap(({ start, used }) => (used ? `${start.toISOString().slice(0, 13)} ${used}` : []));

  test('lists the periods that were charged, each with a journal of its own', async () => {
    const { limiter, clock } = setUp();
    const moved = { ...books, anchor: '2027-01-10', timeZone: 'Asia/Tokyo' };
    await limiter.consume({ ...books, cost: 1 });
    clock.now = JANUARY;
    await limiter.consume({ ...books, cost: 2 });
    clock.now = JANUARY + 12 * DAY;
    await limiter.consume({ ...moved, cost: 4 });
    const rows = await limiter.usage(moved);
    expect(brief(rows.slice(-3))).toEqual(['2026-12-01T00 1', '2027-01-01T00 2', '2027-01-09T15 4']);
    expect(brief(await limiter.usage(moved, { to: JANUARY }))).toEqual(['2026-12-01T00 1']);
    for (const { start, end, used } of rows.slice(-3))
      expect(await linesOf(limiter, moved, { from: start, to: end })).toMatchObject([{ amount: used }]);
    clock.now = JANUARY + 90 * DAY;
    expect(brief(await limiter.usage(moved))).toEqual(['2027-01-01T00 2', '2027-01-09T15 4']);
  });
});
