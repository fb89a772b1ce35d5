import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { admitted, createClock, inTurn, linesOf, standing, times, useLimiters } from '../support/stores';

const make = useLimiters();
const api = { name: 'api', limit: 5, window: '1m' };
const isFull = ({ code }) => expect(code).toBe('STORE_FULL');

function setUp(options) {
  const clock = createClock();
  const warnings = [];
  const limiter = make({ clock, ...options }).on('warning', ({ code }) => warnings.push(code));
  const usageOf = (keys) => Promise.all(keys.map(async (key) => (await standing(limiter, { ...api, key })).used));
  return { limiter, clock, warnings, usageOf };
}

describe('past maxKeys', () => {
  test('the stalest entries go, with one warning', async () => {
    const { limiter, warnings, usageOf } = setUp({ maxKeys: 3 });
    for (const key of ['a', 'b', 'c', 'a']) await limiter.consume({ ...api, key });
    expect(warnings).toEqual([]);
    for (const key of ['d', 'e']) await limiter.consume({ ...api, key });
    expect(await usageOf(['a', 'b', 'c', 'd', 'e'])).toEqual([2, 0, 0, 1, 1]);
    expect(warnings).toEqual(['MAX_KEYS']);
  });

  test('a flood of new keys stays within it, and does not free a key that keeps being refused', async () => {
    const { limiter, usageOf } = setUp({ maxKeys: 2000 });
    const hot = await inTurn(20, async (round) => {
      await times(500, (index) => limiter.consume({ ...api, key: round * 500 + index }));
      return limiter.consume({ ...api, key: 'hot' });
    });
    expect(admitted(hot)).toBe(5);
    const kept = (await usageOf([...Array(10_000).keys()])).filter((used) => used > 0).length;
    expect(kept).toBeLessThan(2000);
    expect(kept).toBeGreaterThan(1800);
  });

  describe.each([
    ['fixed', {}],
    ['fixed, each of them spent', { limit: 1 }],
    ['first-hit', { align: 'first-hit' }],
    ['sliding', { algorithm: 'sliding' }],
    ['sliding-log', { algorithm: 'sliding-log' }],
    ['token-bucket', { algorithm: 'token-bucket' }],
    ['concurrency', { algorithm: 'concurrency', window: undefined, hold: '1m' }],
    ['locked out', { limit: 1, blockFor: '1d' }, (limiter, limit) => inTurn(2, () => limiter.consume(limit))],
    ['keyed', {}, (limiter, limit) => limiter.consume(limit, { idempotencyKey: 'once' })],
    ['reserved', { hold: '1m', settleWithin: '1h' }, (limiter, limit) => limiter.reserve(limit)],
    ['journalled', { retain: '1d', journal: true, notifyAt: [1] }],
    ['a counter', {}, (limiter, { key }) => limiter.counter({ name: 'visits' }).add(key, 1).catch(isFull)],
  ])('a flood of visitors on one limit (%s)', (kind, shape, visit = (limiter, limit) => limiter.consume(limit)) => {
    test('costs no other its lock-outs, holds, records, books or usage', async () => {
      const { limiter, clock } = setUp({ maxKeys: 2000 });
      const login = { name: 'login', key: 'eve', limit: 1, window: '1m', blockFor: '1h' };
      const month = { name: 'plan', limit: 100, window: 'month' };
      const tokens = {
        ...month,
        name: 'tokens',
        key: 'acme',
        hold: '1m',
        settleWithin: '1h',
        retain: '1d',
        journal: true,
      };
      const order = () => limiter.consume({ ...month, key: 'acme', cost: 100 }, { idempotencyKey: 'order-1' });
      await inTurn(2, () => limiter.consume(login));
      await order();
      await limiter.consume({ ...tokens, cost: 7 });
      const [early, late] = await times(2, () => limiter.reserve(tokens));
      // The larger limit is not the one that fills the store.
      await times(1200, (key) => limiter.consume({ ...month, key }));

      await inTurn(kind === 'fixed' ? 20_000 : 3000, (key) => visit(limiter, { ...api, ...shape, key }));

      expect(await limiter.peek(login)).toMatchObject({ reason: 'blocked', retryAfterMs: 3_600_000 });
      expect(await order()).toMatchObject({ replayed: true, limits: [{ used: 100 }] });
      expect(await times(1200, async (key) => (await standing(limiter, { ...month, key })).used)).toEqual(
        Array(1200).fill(1),
      );
      expect(await limiter.settle(early.reservationId, 2)).toMatchObject({ status: 'settled' });
      clock.advance(120_000);
      expect(await limiter.settle(late.reservationId, 3)).toMatchObject({ status: 'settled', late: true });
      expect((await linesOf(limiter, tokens)).map(({ amount }) => amount)).toEqual([7, 2, 3]);
    });
  });

  test('the new keys of another limit take their room from the flood', async () => {
    const { limiter } = setUp({ maxKeys: 2000 });
    const month = { name: 'plan', limit: 100, window: 'month' };
    await inTurn(20_000, (key) => limiter.consume({ ...api, key }));
    await inTurn(1500, (key) => limiter.consume({ ...month, key }));
    expect(await times(1500, async (key) => (await standing(limiter, { ...month, key })).used)).toEqual(
      Array(1500).fill(1),
    );
  });

  test('a flood that has passed is not held against its limit', async () => {
    const { limiter, clock, usageOf } = setUp({ maxKeys: 2000 });
    await inTurn(20_000, (key) => limiter.consume({ ...api, key }));
    clock.advance(60_000);
    await inTurn(1000, (key) => limiter.consume({ ...api, key }));
    await inTurn(5000, (key) => limiter.consume({ ...api, name: 'search', key }));
    expect(await usageOf([...Array(1000).keys()])).toEqual(Array(1000).fill(1));
  });

  test.each([
    {},
    { align: 'first-hit' },
    ...['sliding', 'sliding-log', 'token-bucket'].map((algorithm) => ({ algorithm })),
  ])(
    'a flooded limit with %j keeps its own idle keys that are spent, nearly spent, held or locked out',
    async (shape) => {
      const { limiter } = setUp({ maxKeys: 2000 });
      const limit = { ...api, ...shape, blockFor: '1h', hold: '1m' };
      await inTurn(5, () => limiter.consume({ ...limit, key: 'spent' }));
      await inTurn(4, () => limiter.consume({ ...limit, key: 'nearly' }));
      await inTurn(6, () => limiter.consume({ ...limit, key: 'locked' }));
      await limiter.reserve({ ...limit, key: 'held' });
      await inTurn(6000, (key) => limiter.consume({ ...limit, key }));
      const { limits } = await limiter.peek(['spent', 'nearly', 'held', 0].map((key) => ({ ...limit, key })));
      expect(limits).toMatchObject([{ used: 5 }, { used: 4 }, { held: 1 }, { used: 0 }]);
      expect(await limiter.peek({ ...limit, key: 'locked' })).toMatchObject({ reason: 'blocked' });
    },
  );

  test('a flooded limit keeps a grant, and the journal of a spent key', async () => {
    const { limiter } = setUp({ maxKeys: 2000 });
    const plan = { ...api, retain: '1d', journal: true };
    await limiter.grant({ ...plan, key: 'granted' }, 10);
    await limiter.consume({ ...plan, key: 'spent', cost: 5 });
    await inTurn(6000, (key) => limiter.consume({ ...plan, key }));
    expect(await standing(limiter, { ...plan, key: 'granted' })).toMatchObject({ limit: 15 });
    expect(await linesOf(limiter, { ...plan, key: 'spent' })).toMatchObject([{ amount: 5 }]);
  });

  test('expired entries make room first, with no warning', async () => {
    const { limiter, clock, warnings, usageOf } = setUp({ maxKeys: 2 });
    await limiter.consume({ ...api, key: 'a' });
    await limiter.consume({ ...api, window: '100ms', key: 'b' });
    clock.advance(100);
    await limiter.consume({ ...api, key: 'c' });
    expect([await usageOf(['a', 'c']), warnings]).toEqual([[1, 1], []]);
  });

  test.each([85, 96])('with counters in %d%% of it, a flood of keys earns a spent one nothing', async (share) => {
    const { limiter } = setUp({ maxKeys: 1000 });
    const stock = limiter.counter({ name: 'stock' });
    await times(10 * share, (key) => stock.set(key, 1));
    const hot = await inTurn(500, async (round) => {
      await times(4, (index) => limiter.consume({ ...api, key: round * 4 + index }));
      return limiter.consume({ ...api, limit: 1, key: 'hot' });
    });
    expect(admitted(hot)).toBe(1);
  });

  test.each(['deny', 'allow', 'memory'])('a lock-out with no room left still holds, under %s', async (onStoreError) => {
    const { limiter } = setUp({ maxKeys: 20, onStoreError });
    const login = { name: 'login', key: 'eve', limit: 1, window: '1m', blockFor: '1h' };
    await limiter.consume(login);
    await times(19, (key) => limiter.counter({ name: 'stock' }).set(key, 1));
    const refusal = { allowed: false, degraded: false, retryAfterMs: 3_600_000 };
    expect(await inTurn(2, () => limiter.consume(login))).toMatchObject([refusal, refusal]);
  });

  test('counters are never dropped: a new one is refused, and the old ones go on', async () => {
    const { limiter } = setUp({ maxKeys: 2 });
    const stock = limiter.counter({ name: 'stock' });
    await limiter.consume({ ...api, key: 'a' });
    await times(2, (key) => stock.set(key, 7));
    await expect(stock.add(2, 1)).rejects.toMatchObject({ code: 'STORE_FULL' });
    expect(
      await limiter.consume([
        { counter: stock, key: 0 },
        { ...api, key: 'a' },
      ]),
    ).toMatchObject({
      allowed: false,
      reason: 'store-error',
      degraded: true,
    });
    expect(await times(2, async (key) => (await stock.add(key, -1)).value)).toEqual([6, 6]);
    await stock.reset(0);
    expect((await stock.add(2, 1)).ok).toBe(true);
  });
});

test('a counter’s ttl runs from when its key is made, through every write', async () => {
  const { limiter, clock } = setUp();
  const trial = limiter.counter({ name: 'trial', ttl: '1h' });
  await trial.add('ann', 5);
  clock.advance(3_599_999);
  await trial.set('ann', 7);
  await trial.add('ann', 1);
  expect(await standing(limiter, { counter: trial, key: 'ann' })).toMatchObject({ remaining: 8, resetAfterMs: 1 });
  clock.advance(1);
  expect(await trial.get('ann')).toBe(0);
});

describe('in a test with fake timers', () => {
  const once = { ...api, limit: 1, key: 'ann' };
  afterEach(() => jest.useRealTimers());

  test('a limiter that was made earlier keeps its counts in the faked past', async () => {
    const limiter = make();
    jest.useFakeTimers({ now: Date.parse('2020-01-01T00:00:15Z') });
    await limiter.consume(once);
    // The store's sweep is due first, and timers fire in order.
    await sleep(1010);
    expect(await limiter.consume(once)).toMatchObject({ allowed: false, retryAfterMs: 45_000 });
    jest.advanceTimersByTime(45_000);
    expect((await limiter.consume(once)).allowed).toBe(true);
  });

  test('a limiter leaves no timer for the test to run', async () => {
    jest.useFakeTimers();
    await make().consume(once);
    expect(jest.getTimerCount()).toBe(0);
  });
});

test('two limiters share nothing, even under one prefix', async () => {
  const [one, other] = [setUp({ prefix: 'tg' }), setUp({ prefix: 'tg' })];
  await one.limiter.consume({ ...api, key: 'a' });
  expect(await other.usageOf(['a'])).toEqual([0]);
});

test.each(['fixed', 'token-bucket'])(
  '100,000 %s keys that expire are freed with no further call',
  async (algorithm) => {
    const script = require.resolve('./expiring-keys.js');
    const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', script, algorithm]);
    const { fullBytes, leftBytes } = JSON.parse(stdout);
    expect(fullBytes).toBeGreaterThan(5e6);
    expect(leftBytes).toBeLessThan(1e6);
  },
);

test('a key that was cut from a long string does not keep that string alive', async () => {
  const program = `
    const limiter = require('tallygate').createLimiter();
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    (async () => {
      const before = heap();
      for (let index = 0; index < 20000; index++) {
        const key = (index + '-' + 'k'.repeat(8192)).slice(0, 24);
        await limiter.consume({ name: 'api', limit: 5, window: '36500d', key });
      }
      console.log((heap() - before) / 20000);
      await limiter.close();
    })();`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', '-e', program], { cwd: __dirname });
  expect(Number(stdout)).toBeLessThan(300);
});
