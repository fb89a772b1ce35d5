import { ipKey } from 'tallygate';
import { eventually } from '../support/faults';
import { processesOf } from '../support/local';
import { admitted, describeRedis, describeStores, inTurn, standing, times } from '../support/stores';

const api = { name: 'api', limit: 2, window: '1m', key: 'ann' };
const BAN = { limit: 0 };
const V4 = '203.0.113.7';
const V6 = '2001:db8:0:1::7';
const reasonsOf = (limiter, keys, limit = api) =>
  Promise.all(keys.map(async (key) => (await limiter.consume({ ...limit, key })).reason));

describeStores('a ban', (make) => {
  test.each([
    ['a named limit', undefined, 'api', 5000],
    ['a named allow-list', undefined, 'api', Infinity],
    ['a general allow-list', 'api', undefined, Infinity],
  ])('beats %s, set before or after, which returns when it ends', async (_what, banned, raised, limit) => {
    const { limiter, clock } = make();
    await limiter.override({ key: 'ann', name: raised }, { limit });
    for (const key of ['ann', 'bob']) await limiter.override({ key, name: banned }, { limit: 0, for: '10s' });
    await limiter.override({ key: 'bob', name: raised }, { limit });
    for (const key of ['ann', 'bob']) {
      expect(await limiter.consume({ ...api, key })).toMatchObject({ reason: 'blocked', retryAfterMs: 10_000 });
      expect((await standing(limiter, { ...api, key, shadow: true })).allowed).toBe(false);
    }
    clock.advance(10_000);
    expect(await standing(limiter, api)).toMatchObject({ limit, used: 0 });
  });

  test('of an address covers every key that has the address in it, however long, and no other', async () => {
    const { limiter } = make();
    await limiter.override({ key: ['/free', ipKey(V4)] }, { limit: Infinity });
    await limiter.override({ key: ipKey(V4) }, BAN);
    const covered = [
      ['/login', ipKey(V4)],
      ['/free', ipKey(V4)],
      [[ipKey(V4), 1], 'x'],
      ['/'.repeat(500), ipKey(V4)],
      ['ann', V4],
      `::ffff:${V4}`,
    ];
    const others = [['/login', ipKey('203.0.113.70')], ['/login', `x${V4}`], [203, 0, 113, 7], 'ann'];
    expect(await reasonsOf(limiter, covered)).toEqual(covered.map(() => 'blocked'));
    expect(await reasonsOf(limiter, covered, { ...api, partition: 'p' })).toEqual(covered.map(() => 'blocked'));
    expect(await reasonsOf(limiter, others)).toEqual(others.map(() => undefined));
    await limiter.clearOverride({ key: ipKey(V4) });
    expect(await reasonsOf(limiter, covered)).toEqual(covered.map(() => undefined));
  });

  test('of an IPv6 network covers the smaller ones inside it, and no larger one', async () => {
    const { limiter } = make();
    await limiter.override({ key: ipKey(V6) }, BAN);
    const keys = [ipKey(V6, 64), ['/a', ipKey(V6, 128)], ['/a', V6], ipKey(V6, 48), ipKey('2001:db8:0:100::7', 64)];
    expect(await reasonsOf(limiter, keys)).toEqual(['blocked', 'blocked', 'blocked', undefined, undefined]);
  });

  test('of an id that reads as an address covers the lists with that text, and not what ipKey makes', async () => {
    const { limiter } = make();
    await limiter.override({ key: V4 }, BAN);
    const keys = [['ann', V4], ipKey(V4), ['ann', ipKey(V4)]];
    expect(await reasonsOf(limiter, keys)).toEqual(['blocked', undefined, undefined]);
  });

  test('of an address keeps to its name, and neither a ban of a user nor a raised address reaches a list', async () => {
    const { limiter } = make();
    const key = ['ann', ipKey(V4)];
    await limiter.override({ key: ipKey(V4), name: 'login' }, BAN);
    await limiter.override({ key: ipKey(V4) }, { limit: 50 });
    await limiter.override({ key: 'ann' }, BAN);
    expect(await reasonsOf(limiter, [key], { ...api, name: 'login' })).toEqual(['blocked']);
    expect(await standing(limiter, { ...api, key })).toMatchObject({ allowed: true, limit: 2 });
  });

  test('of an address stops the lease of a list, and the growth of its reservation', async () => {
    const { limiter } = make();
    const key = ['/chat', ipKey(V4)];
    const leased = { ...api, key, limit: 100, lease: 10 };
    const { reservationId } = await limiter.reserve({ ...api, name: 'tokens', key, hold: '1m' });
    await times(5, () => limiter.consume(leased));
    await limiter.consume(leased);
    await limiter.override({ key: ipKey(V4) }, BAN);
    expect((await limiter.consume(leased)).reason).toBe('blocked');
    expect((await limiter.amend(reservationId, { costs: 2 })).status).toBe('refused');
  });
});

describeRedis('a new process that has many overrides to read', (make) => {
  test('obeys the last bans of addresses from its first decision', async () => {
    const [support, app] = processesOf(make, 2).limiters;
    await times(1000, (key) => support.override({ key }, BAN));
    await Promise.all([ipKey(V4), ipKey(V6, 47)].map((key) => support.override({ key }, BAN)));
    const keys = [['/a', ipKey(V4)], ['/a', ipKey(V6)], 'ann'];
    expect(await reasonsOf(app, keys)).toEqual(['blocked', 'blocked', undefined]);
  });
});

describeRedis('a new process under overload', (make) => {
  test('admits no banned key', async () => {
    const { limiter: support } = make({ prefix: 'flooded' });
    await support.override({ key: ipKey(V4) }, BAN);
    const { limiter: app } = make({ prefix: 'flooded', timeout: 30 });
    app.on('warning', () => undefined);
    const flood = () => times(3000, (route) => app.consume({ ...api, key: [route, ipKey(V4)] }));
    expect(admitted((await inTurn(3, flood)).flat())).toBe(0);
    await eventually(async () =>
      expect(await reasonsOf(app, [['/', ipKey(V4)], 'ann'])).toEqual(['blocked', undefined]),
    );
  });
});
