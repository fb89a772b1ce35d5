/** format-1.json is what released versions wrote. A change that breaks this test needs a new format version. */
import crypto from 'node:crypto';
import { inTurn, standing, stored, useOpenRedis } from '../support/stores';
import sample from './format-1.json';
import { restore, traceSecondsOf } from './samples';

const setUp = useOpenRedis();

const base = { limit: 10, window: '1m', key: 'ann' };
const LIMITS = {
  minute: { ...base, name: 'api' },
  millis: { ...base, name: 'api', window: '1m30s500ms' },
  seconds: { ...base, name: 'api', window: '90s' },
  days: { ...base, name: 'api', window: '7d' },
  day: { ...base, name: 'coupons', window: 'day', timeZone: 'Asia/Shanghai' },
  week: { ...base, name: 'reports', window: 'week' },
  year: { ...base, name: 'exports', window: 'year' },
  anchored: { ...base, name: 'plan', window: 'month', timeZone: 'Europe/Paris', anchor: '2026-01-31T09:00:00Z' },
  escaped: { ...base, name: 'POST /a:b', key: '{é*}\ud83d' },
  listed: { ...base, name: 'api', key: ['ip', ['10.0.0.1', 7]] },
  hashed: { ...base, name: 'api', key: 'k'.repeat(129) },
  partitioned: { ...base, name: 'api', partition: 'acme' },
};
const granted = { ...base, name: 'topped-up' };
const login = { ...base, name: 'login', limit: 1, blockFor: ['5m', '1h'] };
const sliding = { ...base, name: 'search', algorithm: 'sliding' };
const bucket = { ...base, name: 'burst', algorithm: 'token-bucket', burst: 20 };
const slots = { ...base, name: 'jobs', algorithm: 'concurrency', window: undefined, hold: '2m' };
const budget = { ...LIMITS.anchored, name: 'budget', limit: 1000, partition: 'acme', hold: '5m' };

function open() {
  const store = setUp();
  const counter = (name, options) => store.limiter.counter({ name, ...options });
  const counters = {
    credit: counter('credit', { lower: -Infinity }),
    trial: counter('trial', { ttl: '1h' }),
    earned: counter('earned', { window: 'day' }),
    seats: counter('seats', { upper: 50, mustExist: true, hold: '10m' }),
    stock: counter('stock', { shards: 2 }),
  };
  const reserve = () =>
    store.limiter.reserve(
      [
        { ...budget, cost: 6 },
        { counter: counters.seats, key: 'ann', cost: 2 },
      ],
      { idempotencyKey: 'cart-1' },
    );
  const spend = () => counters.credit.add('ann', -9_007_199_254_740_991, { idempotencyKey: 'order-1' });
  return { ...store, counters, reserve, spend };
}

/** The order of a record's fields is not part of the format. */
const readable = (value) => (value[0] === '{' ? JSON.parse(value) : value);

test('today’s code writes exactly the sample', async () => {
  const { limiter, clock, admin, counters, reserve, spend } = open();
  await limiter.ready();
  const random = jest.spyOn(crypto, 'randomBytes').mockImplementation((size) => Buffer.alloc(size, 7));
  clock.advance(-1000);
  await limiter.consume([sliding, bucket].map((limit) => ({ ...limit, cost: 6 })));
  clock.advance(1000);
  await limiter.consume([...Object.values(LIMITS), granted, sliding, bucket].map((limit) => ({ ...limit, cost: 3 })));
  await limiter.grant(granted, 5);
  await inTurn(2, () => limiter.consume(login));
  for (const name of ['trial', 'earned', 'seats', 'stock']) await counters[name].set('ann', 9);
  await spend();
  const ids = { slots: (await limiter.consume(slots)).reservationId, cart: (await reserve()).reservationId };
  random.mockRestore();

  // The number of shards is the one key that the sample's release did not write.
  const { 'tg:1:{ann}:stock': shardCount, ...others } = await stored(admin);
  const entries = Object.entries(others);
  expect(shardCount).toBe('0 part=2');
  expect(ids).toEqual(sample.ids);
  expect(entries.map(([key, value]) => [key, readable(value)])).toEqual(
    // The ticket of a record with no reservation is any random text.
    Object.entries(sample.keys).map(([key, { value }]) => [
      key,
      value.memo === '' ? { ...value, ticket: expect.any(String) } : value,
    ]),
  );
  for (const [key, { ttlSeconds }] of Object.entries(sample.keys)) {
    const left = (await admin.ttl(key)) - traceSecondsOf(key);
    const ttlHolds = ttlSeconds === null ? left === -1 : left <= ttlSeconds && left > ttlSeconds - 20;
    expect({ key, left, ttlHolds }).toEqual({ key, left, ttlHolds: true });
  }
});

describe('today’s code reads from the sample', () => {
  async function restored() {
    const store = open();
    const values = Object.entries(sample.keys).map(([key, { value }]) => [key, value]);
    await restore(store.admin, Object.fromEntries(values));
    return store;
  }

  test('every window, grant, bucket and block', async () => {
    const { limiter, clock } = await restored();
    expect((await limiter.peek(Object.values(LIMITS))).limits.map(({ used }) => used)).toEqual(Array(12).fill(3));
    expect((await limiter.peek([granted, sliding, bucket])).limits).toMatchObject([
      { limit: 15, used: 3 },
      { used: 9 },
      { used: 9, resetAfterMs: 53_000 },
    ]);
    expect(await limiter.consume(login)).toMatchObject({ reason: 'blocked', retryAfterMs: 300_000 });
    clock.advance(300_000);
    expect((await inTurn(2, () => limiter.consume(login)))[1].retryAfterMs).toBe(3_600_000);
  });

  test('every counter and idempotency record', async () => {
    const { counters, reserve, spend } = await restored();
    const spent = -Number.MAX_SAFE_INTEGER;
    expect(await spend()).toEqual({ ok: true, value: spent, applied: spent, replayed: true });
    expect(await reserve()).toMatchObject({ replayed: true, reservationId: sample.ids.cart });
    expect(await Promise.all(Object.values(counters).map((counter) => counter.get('ann')))).toEqual([
      spent,
      9,
      9,
      7,
      9,
    ]);
  });

  test('every reservation id', async () => {
    const { limiter, counters } = await restored();
    expect(await limiter.settle(sample.ids.cart, [4, 4])).toEqual({ status: 'settled' });
    expect(await limiter.cancel(sample.ids.slots)).toEqual({ status: 'cancelled' });
    expect((await limiter.peek([budget, slots])).limits.map(({ used }) => used)).toEqual([4, 0]);
    expect(await counters.seats.get('ann')).toBe(5);
  });

  test('every hold, which lapses on time', async () => {
    const { limiter, clock, counters } = await restored();
    expect(await limiter.peek({ ...slots, limit: 1 })).toMatchObject({ retryAfterMs: 120_000 });
    clock.advance(299_999);
    expect((await standing(limiter, budget)).used).toBe(6);
    clock.advance(1);
    expect([(await standing(limiter, budget)).used, await counters.seats.get('ann')]).toEqual([0, 9]);
  });
});
