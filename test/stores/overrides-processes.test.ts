import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import request from 'supertest';
import { ipKey } from 'tallygate';
import { rateLimit } from 'tallygate/express';
import { documentedAcl, LOGIN } from '../support/acl';
import { eventually, LONG, scriptCalls, useRig, within } from '../support/faults';
import { countCalls } from '../support/local';
import { admitted, createClock, describeRedis, inTurn, standing, times } from '../support/stores';

jest.setTimeout(120_000);

const rig = useRig();
const api = { name: 'api', limit: 1000, key: 'ann', ...LONG };
const BAN = { limit: 0 };
const reasonOf = async (limiter, key = 'ann') => (await limiter.consume({ ...api, key })).reason;

async function processes(count, options = {}) {
  const server = await rig.server();
  const start = (more = {}) => rig.limiter(server.url, { prefix: 'tg', ...options, ...more });
  return { server, start, limiters: Array.from({ length: count }, () => start()) };
}

/** The bytes that Redis sends while `work` runs. */
async function bytesOf({ admin }, work) {
  await admin.config('RESETSTAT');
  await work();
  return Number(/total_net_output_bytes:(\d+)/.exec(await admin.info('stats'))[1]);
}

test('after two seconds a change has reached an idle process, its lease and its cached refusal, which sent nothing meanwhile', async () => {
  const { limiters, server } = await processes(2, { cacheRefusals: '1h' });
  const [support, app] = limiters;
  const [leased, spent] = [
    { ...api, lease: 1 },
    { ...api, key: 'bob', limit: 0 },
  ];
  expect(admitted([await app.consume(leased), await app.consume(spent)])).toBe(1);
  await Promise.all([support.override({ key: 'ann' }, BAN), support.override({ key: 'bob' }, { limit: 1 })]);
  const before = await scriptCalls(server);
  await sleep(2000);
  expect(await scriptCalls(server)).toBe(before);
  expect(await Promise.all([app.consume(leased), app.consume(spent)])).toMatchObject([
    { reason: 'blocked' },
    { allowed: true },
  ]);
});

test('a process that only spends a lease, or only waits, hears of a change', async () => {
  const [support, spender, waiter] = (await processes(3)).limiters;
  const leased = { ...api, limit: 1e9, lease: 1e6 };
  await spender.consume(leased);
  await support.override({ key: 'bob' }, { limit: 0, for: '10m' });
  const waiting = waiter.consume({ ...api, key: 'bob' }, { maxWait: '1h' });
  await Promise.all([waiter.ready(), support.override({ key: 'ann' }, BAN)]);
  await support.clearOverride({ key: 'bob' });
  await eventually(async () => expect((await spender.consume(leased)).reason).toBe('blocked'));
  expect((await waiting).allowed).toBe(true);
});

test('the documented ACL is enough to set, follow and publish, with no failed command and no warning', async () => {
  const server = await rig.server();
  await server.admin.acl(...documentedAcl()[0]);
  await server.admin.config('RESETSTAT');
  const url = server.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`);
  const [plain, support, app] = [false, false, true].map((insights) => rig.limiter(url, { prefix: 'tg', insights }));
  expect(await reasonOf(plain)).toBeUndefined();
  expect(await server.admin.keys('tg:1:{~}:~[^cp]*')).toEqual([]);
  await Promise.all(['ann', 'bob'].map((key) => support.override({ key }, { limit: 0, for: '1h' })));
  await support.clearOverride({ key: 'bob' });
  expect([await reasonOf(app), await reasonOf(app, 'bob')]).toEqual(['blocked', undefined]);
  await app.close();
  expect(await server.admin.keys('tg:1:{~}:~refused:*')).toHaveLength(1);
  expect(await server.admin.info('errorstats')).not.toContain('errorstat_');
  expect([plain, support, app].flatMap(({ warnings }) => warnings)).toEqual([]);
});

test('with 20,000, a new process obeys the last at once, and one change is read alone', async () => {
  const { limiters, server, start } = await processes(1, { timeout: '60s' });
  const [support] = limiters;
  await times(20_000, (key) => support.override({ key }, BAN));
  const app = start();
  const calls = countCalls(app, { withChecks: true });
  expect(await Promise.all([reasonOf(app, 19_999), reasonOf(app)])).toEqual(['blocked', undefined]);
  expect(calls.count).toBeLessThan(60);
  expect(await app.overrides()).toHaveLength(20_000);

  await support.clearOverride({ key: 7 });
  await support.override({ key: 'ann' }, BAN);
  await sleep(2000);
  const bytes = await bytesOf(server, async () => {
    expect([await reasonOf(app), await reasonOf(app, 7), await reasonOf(app, 8)]).toEqual([
      'blocked',
      undefined,
      'blocked',
    ]);
  });
  expect(bytes).toBeLessThan(2000);
});

describeRedis('a second process', (make) => {
  test('drops an override whose successor came and ended while it was idle', async () => {
    const { limiter: support, clock } = make({ prefix: 'idle' });
    const { limiter: app } = make({ prefix: 'idle', clock });
    const keys = ['replaced', 'cleared before', 'cleared after', 'allow-listed', 'untouched'];
    const limitsIn = (limiter) =>
      Promise.all(keys.map(async (key) => (await standing(limiter, { ...api, key })).limit));
    for (const key of keys) await support.override({ key }, key === 'allow-listed' ? { limit: Infinity } : BAN);
    expect(await limitsIn(app)).toEqual([0, 0, 0, Infinity, 0]);

    await support.clearOverride({ key: 'cleared before' });
    for (const key of keys.slice(0, -1)) await support.override({ key }, { limit: 5, for: '1s' });
    clock.advance(1000);
    await inTurn(4, (key) => support.override({ key }, BAN));
    await support.clearOverride({ key: 'cleared after' });
    await eventually(async () => expect(await limitsIn(app)).toEqual([1000, 1000, 1000, 1000, 0]));
  });
});

test('overrides that a server has lost are dropped, and those set afterwards are followed', async () => {
  const { limiters, server } = await processes(2);
  const [support, app] = limiters;
  await support.override({ key: 'ann' }, BAN);
  expect(await reasonOf(app)).toBe('blocked');
  await server.admin.flushall();
  await support.override({ key: 'bob' }, BAN);
  for (const each of limiters) {
    await eventually(async () =>
      expect([await reasonOf(each), await reasonOf(each, 'bob')]).toEqual([undefined, 'blocked']),
    );
  }
});

test.each(['allow', 'memory', 'deny'])(
  'in a hang under %s, a ban holds and no decision outlasts its timeout',
  async (onStoreError) => {
    const server = await rig.server();
    const limiter = await rig.ready(server.url, { timeout: 400, onStoreError });
    await eventually(() => limiter.override({ key: 'ann' }, BAN));
    server.signal('SIGSTOP');
    if (onStoreError === 'allow') await sleep(2000);
    const decisions = await within(450, Promise.all(['ann', 'bob'].map((key) => limiter.consume({ ...api, key }))));
    server.signal('SIGCONT');
    expect(decisions).toMatchObject([
      { reason: 'blocked', degraded: true },
      { allowed: onStoreError !== 'deny', degraded: true },
    ]);
  },
);

test('a change that timed out is not stored when it arrives after all', async () => {
  const server = await rig.server();
  const limiter = await rig.ready(server.url, { timeout: 400 });
  await eventually(() => limiter.override({ key: 'bob' }, BAN));
  server.signal('SIGSTOP');
  await expect(limiter.override({ key: 'ann' }, BAN)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  await sleep(50);
  server.signal('SIGCONT');
  expect(await eventually(() => limiter.overrides())).toEqual([{ key: 'bob', limit: 0 }]);
});

test('a check that Redis refuses leaves the last known overrides, with a warning', async () => {
  const { limiters, server } = await processes(1);
  const [app] = limiters;
  await app.override({ key: 'ann' }, BAN);
  await app.ready();
  await server.admin.set('tg:1:{~}:~overrides', 'junk');
  await eventually(async () => {
    expect([await reasonOf(app), await reasonOf(app, 'bob')]).toEqual(['blocked', undefined]);
    expect(app.warnings).toMatchObject([{ code: 'OVERRIDES_STALE', message: expect.stringContaining('delete it') }]);
  });
});

test('closing while they are read warns of nothing', async () => {
  const [support, app] = (await processes(2)).limiters;
  await times(5000, (key) => support.override({ key }, BAN));
  await Promise.all([reasonOf(app), app.close()]);
  await sleep(50);
  expect(app.warnings).toEqual([]);
});

test('middleware answers a ban with 429 and its end, and advertises a limit of its own', async () => {
  const [limiter] = (await processes(1, { clock: createClock() })).limiters;
  const limited = rateLimit({ limiter, name: 'api', limit: 5, window: '1m' });
  const app = express().use(limited, (_request, response) => response.end());
  const target = { key: ipKey('127.0.0.1') };
  await limiter.override(target, { limit: 0, for: '1h' });
  await request(app).get('/').expect(429).expect('Retry-After', '3600');
  await limiter.override(target, { limit: 50 });
  await request(app).get('/').expect(200).expect('RateLimit-Policy', /q=50/);
});

describe('insights', () => {
  const refusedIn = async ({ admin }) => {
    const counts = {};
    for (const key of await admin.keys('tg:1:{~}:~refused:api:*')) {
      const flat = await admin.zrange(key, 0, -1, 'WITHSCORES');
      for (let at = 0; at < flat.length; at += 2) counts[flat[at]] = (counts[flat[at]] ?? 0) + Number(flat[at + 1]);
    }
    return counts;
  };

  test('add up the refusals of every process while they run, but not a peek', async () => {
    const { limiters, server } = await processes(2, { insights: true });
    const spent = { ...api, limit: 0 };
    for (const each of limiters) await Promise.all([inTurn(3, () => each.consume(spent)), each.peek(spent)]);
    await eventually(async () => expect(await refusedIn(server)).toEqual({ ann: 6 }));
  });

  test('keep a heavy key in sight among many light ones, in bounded space', async () => {
    const { limiters, server } = await processes(1, { insights: true });
    await times(6000, (index) => limiters[0].consume({ ...api, limit: 0, key: index % 20 ? index : 'heavy' }));
    await limiters[0].close();
    const counts = await refusedIn(server);
    expect(counts.heavy).toBeGreaterThanOrEqual(294);
    expect(counts.heavy).toBeLessThanOrEqual(300);
    expect(Object.keys(counts).length).toBeLessThanOrEqual(1000);
  });
});
