import { setTimeout as sleep } from 'node:timers/promises';
import { admitted, inTurn, stored, times, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();
const api = { name: 'api', limit: 5, window: '1m', key: 'ann' };
const onServerTime = () => setUp({ clock: undefined });

async function serverTime(admin) {
  const [seconds, micros] = await admin.time();
  return seconds * 1000 + Math.floor(micros / 1000);
}

/** Waits out the last seconds of a minute, so that what follows falls in one window. */
async function endOfMinute(admin) {
  const now = await serverTime(admin);
  const leftMs = 60_000 - (now % 60_000);
  return leftMs > 4000 ? now + leftMs : sleep(leftMs).then(() => endOfMinute(admin));
}

test('every key but a plain counter has a TTL, after every kind of write', async () => {
  const { limiter, clock, admin } = setUp();
  const counters = [{ name: 'plain' }, { name: 'daily', window: 'day' }, { name: 'brief', ttl: '1h' }].map((options) =>
    limiter.counter({ ...options, hold: '1m' }),
  );
  const limits = [
    api,
    ...['fixed', 'sliding', 'token-bucket'].map((algorithm) => ({
      ...api,
      name: algorithm,
      algorithm,
      hold: '90s',
      blockFor: '1s',
    })),
    { ...api, name: 'slots', algorithm: 'concurrency', window: undefined, hold: '1m' },
    ...counters.map((counter) => ({ counter, key: 'ann' })),
  ];
  const made = [];
  const reserve = async () => made.push(await limiter.reserve(limits, { idempotencyKey: made.length }));
  const steps = [
    () => Promise.all(counters.map((counter) => counter.add('ann', 9))),
    () => inTurn(4, reserve),
    () => limiter.settle(made[0].reservationId, 2),
    () => made[1].refund(),
    () => limiter.grant(api, 1),
    () => times(9, () => limiter.consume(limits.slice(0, 4))),
    () => Promise.all(counters.map((counter) => counter.set('ann', 3))),
    () => clock.advance(61_000),
    reserve,
    () => limiter.cancel(made[4].reservationId),
  ];
  for (const step of steps) {
    await step();
    const keys = (await admin.keys('*')).filter((key) => !key.endsWith(':~partitions'));
    const ttls = await Promise.all(keys.map((key) => admin.pttl(key)));
    expect(keys.filter((_, index) => ttls[index] === -1)).toEqual(['tg:1:{ann}:plain']);
  }
  expect(Object.keys(await stored(admin)).join()).toMatch(/:block.*:holds.*:tokens.*:~once:/);
});

test('a window’s key expires when the window ends, and a sliding one a window later', async () => {
  const { limiter, admin } = onServerTime();
  const end = await endOfMinute(admin);
  const since = await serverTime(admin);
  await limiter.consume([api, { ...api, name: 'sliding', algorithm: 'sliding' }]);
  await limiter.consume({ ...api, name: 'plain' });
  const keys = Object.keys(await stored(admin));
  const ttls = await Promise.all(keys.map((key) => admin.pttl(key)));
  const until = await serverTime(admin);
  const ends = ttls.map((ttl) => until + ttl - end);
  expect(ends).toHaveLength(3);
  for (const [index, after] of [0, 0, 60_000].entries())
    expect(Math.abs(ends[index] - after)).toBeLessThanOrEqual(until - since + 2);
});

test('two apps whose clocks are 90 s apart admit 10 in all, and give the same reset', async () => {
  const [{ limiter: slow, admin }, { limiter: fast }] = [onServerTime(), onServerTime()];
  const end = await endOfMinute(admin);
  const since = await serverTime(admin);
  const burst = async (limiter, skewMs) => {
    const skewed = jest.spyOn(Date, 'now').mockReturnValue(since + skewMs);
    return times(8, () => limiter.consume({ ...api, limit: 10 })).finally(() => skewed.mockRestore());
  };
  const decisions = [...(await burst(slow, -45_000)), ...(await burst(fast, 45_000))];
  const until = await serverTime(admin);
  expect(admitted(decisions)).toBe(10);
  for (const { limits } of decisions) {
    expect(limits[0].resetAfterMs).toBeLessThanOrEqual(end - since);
    expect(limits[0].resetAfterMs).toBeGreaterThanOrEqual(end - until);
  }
});

test('refunds after their window ended make no key', async () => {
  const { limiter, clock, admin } = setUp();
  const decisions = await times(3, () => limiter.consume(api));
  clock.advance(60_000);
  await admin.flushall();
  await Promise.all(decisions.map((decision) => decision.refund()));
  expect(await stored(admin)).toEqual({});
});

test('a refusal, a cost of 0, a freed slot and a refunded bucket leave no key', async () => {
  const { limiter, admin } = setUp();
  await limiter.consume([api, { ...api, name: 'closed', limit: 0 }]);
  await limiter.consume({ ...api, cost: 0 });
  await (await limiter.consume({ ...api, algorithm: 'concurrency', window: undefined, hold: '1m' })).refund();
  await (await limiter.consume({ ...api, algorithm: 'token-bucket' })).refund();
  expect(await stored(admin)).toEqual({});
});

describe('a counter’s ttl', () => {
  test('on Redis is set when the key is made, and survives every write', async () => {
    const { limiter, admin } = setUp();
    const trial = limiter.counter({ name: 'trial', ttl: '1h', hold: '2h' });
    const key = 'tg:1:{ann}:trial';
    await trial.add('ann', 5);
    expect(Math.ceil((await admin.ttl(key)) / 60)).toBe(60);
    await admin.expire(key, 600);
    await trial.add('ann', -9, { policy: 'clamp' });
    await trial.set('ann', 7);
    await (await limiter.consume({ counter: trial, key: 'ann' })).refund();
    await limiter.settle((await limiter.reserve({ counter: trial, key: 'ann' })).reservationId, 2);
    expect([await admin.get(key), Math.ceil((await admin.ttl(key)) / 60)]).toEqual(['5', 10]);
  });

  test('on Redis is the wait of a decision that a fresh key would allow', async () => {
    const { limiter } = setUp();
    const credit = limiter.counter({ name: 'credit', lower: -1, ttl: '1h' });
    const [, refused] = await inTurn(2, () => limiter.consume({ counter: credit, key: 'ann' }));
    expect(Math.round(refused.retryAfterMs / 60_000)).toBe(60);
  });
});

test.each([false, true])(
  'a window that is kept for only a moment has a TTL on every key (journal: %s)',
  async (journal) => {
    const { limiter, admin } = onServerTime();
    const brief = { ...api, window: '15ms', retain: '1ms', journal };
    expect(admitted(await inTurn(5, (key) => limiter.consume({ ...brief, key })))).toBe(5);
    const lives = await Promise.all((await admin.keys('tg:1:{[^~]*')).map((key) => admin.pttl(key)));
    expect(lives).not.toContain(-1);
  },
);
