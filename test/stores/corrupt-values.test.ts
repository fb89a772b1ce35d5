import { standing, stored, times, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();
const api = { name: 'api', limit: 10, window: '1m', key: 'ann' };
const API_KEY = 'tg:1:{ann}:api:1m:20261225T1705';
const STOCK_KEY = 'tg:1:{sku}:stock';
const CORRUPT = { code: 'CORRUPT_VALUE' };

const JUNK = [
  'abc',
  '1.5',
  'nan',
  'inf',
  '',
  ' 5',
  '5 ',
  '1e3',
  '0x10',
  '007',
  '-0',
  '9007199254740993',
  '5 held=2',
  '5 owner=1',
];
const PLANTS = [
  ...JUNK.map((text) => [JSON.stringify(text), (admin, key) => admin.set(key, text)]),
  ['a hash', (admin, key) => admin.hset(key, 'value', 5)],
];

describe.each(PLANTS)('a key that holds %s', (_what, plant) => {
  test('fails every call on a counter, and is left untouched until a reset', async () => {
    const { limiter, admin } = setUp();
    const stock = limiter.counter({ name: 'stock' });
    await plant(admin, STOCK_KEY);
    const before = await admin.dumpBuffer(STOCK_KEY);
    const calls = [
      stock.get('sku'),
      stock.add('sku', 1),
      stock.add('sku', -1, { policy: 'clamp' }),
      stock.set('sku', 1),
    ];
    expect((await Promise.allSettled(calls)).map(({ reason }) => reason?.code)).toEqual(Array(4).fill(CORRUPT.code));
    expect(await admin.dumpBuffer(STOCK_KEY)).toEqual(before);
    await stock.reset('sku');
    expect((await stock.add('sku', 1)).value).toBe(1);
  });

  test('fails only its own decision, which charges nothing, and the rest of the batch is served', async () => {
    const { limiter, admin } = setUp({ onStoreError: 'allow' });
    await plant(admin, API_KEY);
    const before = await admin.dumpBuffer(API_KEY);
    const [bob, team] = ['bob', 'team'].map((key) => ({ ...api, key }));
    const results = await Promise.allSettled(
      [bob, [team, api], [bob, api], api, api, bob].map((each) => limiter.consume(each)),
    );
    expect(results.map(({ value, reason }) => value?.limits[0].used ?? reason.code)).toEqual([
      1,
      ...Array(4).fill(CORRUPT.code),
      2,
    ]);
    expect(await admin.dumpBuffer(API_KEY)).toEqual(before);
    expect(await admin.keys('*{team}*')).toEqual([]);
  });
});

test('the error names the key and the value, safely, and goes to storeError listeners too', async () => {
  const { limiter, admin } = setUp();
  const listener = jest.fn();
  limiter.on('storeError', listener);
  await admin.set(API_KEY, 'x\u001b[2J');
  const error = await limiter.consume(api).catch((thrown) => thrown);
  expect(error.message).toBe(
    `"${API_KEY}" holds "x\\u001b[2J", which Tallygate did not write: look at it, then reset it`,
  );
  expect(listener.mock.calls).toEqual([[error, ['api']]]);
});

test('negative usage is corrupt, and buys no allowance', async () => {
  const { limiter, admin } = setUp();
  await admin.set(API_KEY, '-5');
  await expect(limiter.consume(api)).rejects.toMatchObject(CORRUPT);
  expect(await admin.get(API_KEY)).toBe('-5');
});

test('bytes that are not text fail their own decision and no other', async () => {
  const { limiter, admin } = setUp();
  await admin.set(API_KEY, Buffer.from([0xff, 0x00, 0xc3, 0x22, 0x5c]));
  const [bad, good] = await Promise.allSettled([api, { ...api, key: 'bob' }].map((each) => limiter.consume(each)));
  expect([bad.reason.code, good.value.allowed]).toEqual([CORRUPT.code, true]);
});

test.each([
  ['block', { blockFor: '1m' }, 'tg:1:{ann}:api:1m:block'],
  ['previous bucket', { algorithm: 'sliding' }, 'tg:1:{ann}:api:1m:20261225T1704'],
  ['token bucket', { algorithm: 'token-bucket' }, 'tg:1:{ann}:api:1m:tokens'],
  ['set of holds', { hold: '1m' }, `${API_KEY}:holds`],
])('a corrupt %s fails the decision before anything is written, and reset clears it', async (_part, fields, key) => {
  const { limiter, admin } = setUp();
  const limits = [
    { ...api, key: 'team', hold: '1m' },
    { ...api, ...fields },
  ];
  await limiter.reserve(limits);
  await admin.set(key, 'abc');
  const before = await stored(admin);
  await expect(limiter.reserve(limits)).rejects.toMatchObject(CORRUPT);
  expect(await stored(admin)).toEqual(before);
  await limiter.reset(limits[1]);
  expect((await limiter.reserve(limits)).allowed).toBe(true);
});

test.each(['abc', '5', '{"expiresAt":1e15}', '{"expiresAt":1e15,"fingerprint":"1","x":1e999}'])(
  'an idempotency record that holds %s is neither a replay nor a second charge',
  async (text) => {
    const { limiter, admin } = setUp();
    const order = (key) => limiter.consume({ ...api, key }, { idempotencyKey: 'order' });
    await order('ann');
    await admin.set((await admin.keys('*~once*'))[0], text);
    const [bad, good] = await Promise.allSettled([order('ann'), order('bob')]);
    expect([bad.reason?.code, good.value?.allowed]).toEqual([CORRUPT.code, true]);
    expect((await standing(limiter, api)).used).toBe(1);
  },
);

test('a shard that is lost makes the counter missing, and one that is corrupt sells nothing', async () => {
  const { limiter, admin } = setUp();
  const stock = limiter.counter({ name: 'stock', shards: 2, mustExist: true });
  await stock.set('sku', 10);
  await admin.del('tg:1:{sku~1}:stock');
  expect((await times(3, () => stock.add('sku', -1))).map(({ reason }) => reason)).toEqual(Array(3).fill('missing'));
  await admin.set('tg:1:{sku~1}:stock', 'abc');
  await expect(stock.add('sku', -1)).rejects.toMatchObject(CORRUPT);
  expect(await admin.get('tg:1:{sku~0}:stock')).toBe('5');
});

test.each([false, true])(
  'stock whose holds were evicted is not sold again, with a new cart since: %s',
  async (since) => {
    const { limiter, admin, clock } = setUp();
    const stock = limiter.counter({ name: 'stock', hold: '1m' });
    const cart = async () => (await limiter.reserve({ counter: stock, key: 'sku' })).reservationId;
    await stock.set('sku', 5);
    const paid = await cart();
    await admin.del(`${STOCK_KEY}:holds`);
    clock.advance(1000);
    const later = since ? await cart() : undefined;
    for (const attempt of [1, 2])
      await expect(limiter.settle(paid, attempt)).rejects.toMatchObject({ code: 'HOLDS_LOST' });
    if (later)
      expect([await limiter.cancel(later), await limiter.cancel(later)]).toEqual([
        { status: 'cancelled' },
        { status: 'closed', closedBy: 'unknown' },
      ]);
    clock.advance(60_000);
    expect(await stock.get('sku')).toBe(4);
  },
);
