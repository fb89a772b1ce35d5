import { admitted, describeStores, standing, times } from '../support/stores';

const api = { name: 'api', limit: 10, window: 'year', key: 'ann', cost: 4 };
const held = { ...api, hold: '1m' };
const ORDER = { idempotencyKey: 'order-1' };
const MISMATCH = { code: 'IDEMPOTENCY_MISMATCH' };
const DAY = 86_400_000;

describeStores('an idempotency key', (setUp) => {
  test('twenty concurrent copies charge once', async () => {
    const { limiter } = setUp();
    const decisions = await times(20, () => limiter.consume(api, ORDER));
    expect(admitted(decisions)).toBe(20);
    expect(decisions.map(({ replayed }) => replayed)).toEqual([false, ...Array(19).fill(true)]);
    expect((await standing(limiter, api)).used).toBe(4);
  });

  test('a replay is allowed with today’s figures, even when the limit is spent and blocked', async () => {
    const { limiter } = setUp();
    const guarded = { ...api, blockFor: '1m' };
    await limiter.consume(guarded, ORDER);
    await times(2, () => limiter.consume(guarded));
    expect(await limiter.consume(guarded, ORDER)).toMatchObject({
      allowed: true,
      replayed: true,
      retryAfterMs: null,
      limits: [{ allowed: true, used: 8 }],
    });
  });

  test('another cost is a mismatch and charges nothing', async () => {
    const { limiter } = setUp();
    await limiter.consume(api, ORDER);
    await expect(limiter.consume({ ...api, cost: 1 }, ORDER)).rejects.toMatchObject(MISMATCH);
    expect(await limiter.consume({ ...api, limit: 99 }, ORDER)).toMatchObject({
      replayed: true,
      limits: [{ used: 4 }],
    });
  });

  test('it is scoped to the limits and their keys, in any order', async () => {
    const { limiter } = setUp();
    const team = { ...api, key: 'team', limit: 99, cost: 1 };
    await limiter.consume([api, team], ORDER);
    expect((await limiter.consume([team, api], ORDER)).replayed).toBe(true);
    expect((await limiter.consume([{ ...api, key: 'bob' }, team], ORDER)).replayed).toBe(false);
    expect((await limiter.consume([{ ...api, name: 'other' }, team], ORDER)).replayed).toBe(false);
    expect((await standing(limiter, team)).used).toBe(3);
  });

  test.each([
    [{}, DAY],
    [{ idempotencyTtl: '10m' }, 600_000],
  ])('with %j it is remembered for %i ms, across windows', async (options, ttlMs) => {
    const { limiter, clock } = setUp(options);
    const brief = { ...api, window: '1s' };
    await limiter.consume(brief, ORDER);
    clock.advance(ttlMs - 1);
    expect(await limiter.consume(brief, ORDER)).toMatchObject({ replayed: true, limits: [{ used: 0 }] });
    clock.advance(1);
    expect(await limiter.consume(brief, ORDER)).toMatchObject({ replayed: false, limits: [{ used: 4 }] });
  });

  test('a refused or refunded attempt does not use it up', async () => {
    const { limiter } = setUp();
    expect((await limiter.consume({ ...api, cost: 11 }, ORDER)).allowed).toBe(false);
    await (await limiter.consume({ ...api, cost: 2 }, ORDER)).refund();
    expect(await limiter.consume(api, ORDER)).toMatchObject({ replayed: false, limits: [{ used: 4 }] });
  });

  test('a late refund leaves the record of a later charge alone', async () => {
    const { limiter, clock } = setUp();
    const old = await limiter.consume(api, ORDER);
    clock.advance(DAY);
    await limiter.consume(api, ORDER);
    await old.refund();
    expect(await limiter.consume(api, ORDER)).toMatchObject({ replayed: true, limits: [{ used: 4 }] });
  });

  test('copies of a reservation get one id, and it is remembered after it is settled', async () => {
    const { limiter, clock } = setUp();
    const first = await limiter.reserve(held, ORDER);
    clock.advance(1000);
    const copy = await limiter.reserve(held, ORDER);
    expect(copy).toMatchObject({ replayed: true, reservationId: first.reservationId });
    await limiter.settle(copy.reservationId, 7);
    clock.advance(DAY - 1);
    expect(await limiter.reserve(held, ORDER)).toMatchObject({ replayed: true, limits: [{ used: 7 }] });
  });

  test('a cancelled or lapsed reservation gives it back', async () => {
    const { limiter, clock } = setUp();
    await limiter.cancel((await limiter.reserve(held, ORDER)).reservationId);
    expect(await limiter.reserve(held, ORDER)).toMatchObject({ replayed: false, limits: [{ used: 4 }] });
    clock.advance(60_000);
    expect(await limiter.reserve(held, ORDER)).toMatchObject({ replayed: false, limits: [{ used: 4 }] });
  });

  test('a counter replays its first result', async () => {
    const points = setUp().limiter.counter({ name: 'points', policy: 'clamp' });
    await points.set('ann', 30);
    expect(await points.add('ann', -50, ORDER)).toEqual({ ok: true, value: 0, applied: -30 });
    await points.add('ann', 100);
    expect(await points.add('ann', -50, ORDER)).toEqual({ ok: true, value: 0, applied: -30, replayed: true });
    await expect(points.add('ann', 50, ORDER)).rejects.toMatchObject(MISMATCH);
    expect(await points.get('ann')).toBe(100);
  });

  test('a counter’s rejection does not use it up', async () => {
    const points = setUp().limiter.counter({ name: 'points' });
    expect((await points.add('ann', -5, ORDER)).ok).toBe(false);
    await points.add('ann', 8);
    await times(20, () => points.add('ann', -5, ORDER));
    expect(await points.get('ann')).toBe(3);
  });
});
