import { createLimiter, TallygateError } from 'tallygate';
import { stored, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();
const api = { name: 'api', limit: 5, window: '1m', key: 'ann' };
const monthly = { window: 'month' };
const slots = { algorithm: 'concurrency', window: undefined, hold: '1m' };
const nested = (depth) => (depth === 0 ? 'a' : [nested(depth - 1)]);

/** A message starts with the field and the value, and goes on to the fix. */
async function expectFault(call, code, start, fix) {
  const error = await (async () => call())().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(TallygateError);
  expect({ code: error.code, start: error.message.slice(0, start.length + 1) }).toEqual({ code, start: `${start} ` });
  expect(error.message.slice(start.length)).toContain(fix);
}

const BAD_LIMITS = {
  INVALID_OPTION: [
    ['name undefined', { name: undefined }, 'such as "api"'],
    ['name " "', { name: ' ' }, 'give text'],
    ['name 7', { name: 7 }, 'give text'],
    [`name "${'é'.repeat(60)}…"`, { name: 'é'.repeat(65) }, 'up to 128 bytes'],
    ['limit undefined', { limit: undefined }, 'give a whole number'],
    ['limit null', { limit: null }, 'or Infinity for no bound'],
    ['limit -1', { limit: -1 }, 'or Infinity for no bound'],
    ['limit 1.5', { limit: 1.5 }, 'give a whole number'],
    ['limit NaN', { limit: Number.NaN }, 'give a whole number'],
    ['limit ""', { limit: '' }, 'give a whole number'],
    ['limit "1,000"', { limit: '1,000' }, 'give a whole number'],
    ['limit "1e3"', { limit: '1e3' }, 'give a whole number'],
    ['limit 9007199254740992', { limit: 2 ** 53 }, 'to 9007199254740991'],
    ['limit (a promise)', { limit: Promise.resolve(5) }, 'give a whole number'],
    ['limit (a function)', { limit: () => 5 }, 'give a whole number'],
    ['window undefined', { window: undefined }, 'such as "30s"'],
    ['window "1M"', { window: '1M' }, '"1m" for a minute or "month" for a calendar month'],
    ['window "1,5h"', { window: '1,5h' }, 'a decimal point'],
    ['window "1 month"', { window: '1 month' }, '"month" or "year" for a calendar window'],
    ['window "daily"', { window: 'daily' }, 'write "day", "week", "month" or "year"'],
    ['window "1h30"', { window: '1h30' }, 'such as "30s" or "1h30m"'],
    ['window "-1m"', { window: '-1m' }, 'from 1ms'],
    ['window "0.5ms"', { window: '0.5ms' }, 'from 1ms'],
    ['window 0', { window: 0 }, 'from 1ms'],
    ['window "36501d"', { window: '36501d' }, 'to 36500d'],
    ['window "day"', { window: 'day', algorithm: 'sliding' }, 'needs a duration, such as "1d"'],
    ['window "1m"', { ...slots, window: '1m' }, 'leave it out'],
    ['timeZone "Asia/Tokyo"', { timeZone: 'Asia/Tokyo' }, 'set window to "day"'],
    ['timeZone "Paris"', { ...monthly, timeZone: 'Paris' }, 'such as "Europe/Paris"'],
    ['timeZone ""', { ...monthly, timeZone: '' }, 'give an IANA name'],
    ['timeZone 8', { ...monthly, timeZone: 8 }, 'give an IANA name'],
    ['anchor 2026-01-31T00:00:00.000Z', { anchor: new Date('2026-01-31') }, 'needs a calendar window'],
    ['anchor (an invalid Date)', { ...monthly, anchor: new Date('soon') }, 'give a Date'],
    ['anchor "2026-02-30"', { ...monthly, anchor: '2026-02-30' }, 'give a Date'],
    ['anchor "01/02/2026"', { ...monthly, anchor: '01/02/2026' }, 'ISO text'],
    ['anchor "2026-01-31T09:00"', { ...monthly, anchor: '2026-01-31T09:00' }, '"2026-01-31T09:00:00Z"'],
    ['anchor 1769850000', { ...monthly, anchor: 1769850000 }, 'not seconds'],
    ['anchor 1814400000', { ...monthly, anchor: 1814400000 }, 'not seconds'],
    ['anchor 15', { ...monthly, anchor: 15 }, '"2026-01-31"'],
    ['anchor "20260131"', { ...monthly, anchor: '20260131' }, '"2026-01-31"'],
    ['algorithm "leaky"', { algorithm: 'leaky' }, '"fixed", "sliding", "token-bucket", "concurrency"'],
    ['burst 5', { burst: 5 }, 'set algorithm to "token-bucket"'],
    ['burst 0', { algorithm: 'token-bucket', burst: 0 }, 'from 1'],
    ['hold undefined', { ...slots, hold: undefined }, 'how long a slot may last'],
    ['hold "soon"', { hold: 'soon' }, 'such as "30s"'],
    ['blockFor (a list of 0)', { blockFor: [] }, 'such as ["1m", "10m"]'],
    ['blockFor (a list of 2)', { blockFor: ['1h', '1m'] }, 'shortest first'],
    ['blockFor (a list of 33)', { blockFor: Array(33).fill('1m') }, 'up to 32'],
    ['shadow "no"', { shadow: 'no' }, '"true", "false"'],
    ['"windowMs"', { windowMs: 1000 }, 'use "window"'],
    ['"timeWindow"', { timeWindow: 1000 }, 'use "window"'],
    ['"max"', { max: 5 }, 'use "limit"'],
    ['"points"', { points: 5 }, 'use "limit"'],
    ['"blockDuration"', { blockDuration: 5 }, 'use "blockFor"'],
    ['"timezone"', { timezone: 'UTC' }, 'use "timeZone"'],
    ['"colour"', { colour: 'red' }, 'the options are name, limit, window'],
    ['"\\u001b[2J"', { '\u001b[2J': 1 }, 'the options are'],
  ],
  INVALID_KEY: [
    ['key undefined', { key: undefined }, 'give a non-empty string'],
    ['key null', { key: null }, 'give a non-empty string'],
    ['key ""', { key: '' }, 'give a non-empty string'],
    ['key NaN', { key: Number.NaN }, 'a finite number'],
    ['key true', { key: true }, 'give a non-empty string'],
    ['key (an object)', { key: { password: 'secret' } }, 'give a non-empty string'],
    ['key (a promise)', { key: Promise.resolve('ann') }, 'give a non-empty string'],
    ['key (a list of 0)', { key: [] }, 'a list of these'],
    ['key undefined', { key: ['acme', undefined] }, 'a list of these'],
    ['key (a list of 1)', { key: nested(9) }, 'a list of these'],
    ['key "kkkkkk*kkkkkk"', { key: 'k'.repeat(16_385) }, 'within 16 KiB'],
    ['key "k"', { key: Array(1e6).fill('k') }, 'within 16 KiB'],
    ['partition ""', { partition: '' }, 'give a non-empty string'],
  ],
  INVALID_AMOUNT: [
    ['cost -1', { cost: -1 }, 'a whole number from 0'],
    ['cost 0.5', { cost: 0.5 }, 'a whole number from 0'],
    ['cost null', { cost: null }, 'a whole number from 0'],
    ['cost Infinity', { cost: Infinity }, 'a whole number from 0'],
    ['cost "2 items"', { cost: '2 items' }, 'a whole number from 0'],
    ['cost 9007199254740993', { cost: 2n ** 53n + 1n }, 'to 9007199254740991'],
  ],
};

describe.each(Object.entries(BAD_LIMITS))('%s from a limit', (code, rows) => {
  test.each(rows)('%s is named, and the good limit beside it is not charged', async (start, fields, fix) => {
    const { limiter, admin } = setUp();
    await expectFault(
      () =>
        limiter.consume([
          { ...api, name: 'good' },
          { ...api, ...fields },
        ]),
      code,
      start,
      fix,
    );
    expect(await stored(admin)).toEqual({});
  });
});

const limitsOf = (count) => Array.from({ length: count }, (_, key) => ({ ...api, key }));
const foreign = () => createLimiter().counter({ name: 'other' });

const BAD_CALLS = {
  INVALID_OPTION: [
    ['a limit "ann"', ({ limiter }) => limiter.consume('ann'), 'give an object'],
    ['a limit undefined', ({ limiter }) => limiter.peek([api, undefined]), 'give an object'],
    ['limits (a list of 0)', ({ limiter }) => limiter.consume([]), '1 to 32 limits'],
    ['limits (a list of 33)', ({ limiter }) => limiter.consume(limitsOf(33)), '1 to 32 limits'],
    ['name "api"', ({ limiter }) => limiter.consume([api, { ...api, window: 60_000 }]), 'rename one'],
    ['consume 3', ({ limiter }) => limiter.consume(api, 3), 'give an object'],
    ['"cost"', ({ limiter }) => limiter.consume(api, { cost: 3 }), 'the options are idempotencyKey'],
    ['"idempotencyKey"', ({ limiter }) => limiter.consume({ ...api, idempotencyKey: 'a' }), 'not an option of a limit'],
    ['hold', ({ limiter }) => limiter.reserve(api), 'such as hold: "5m"'],
    [
      'grant on "token-bucket"',
      ({ limiter }) => limiter.grant({ ...api, algorithm: 'token-bucket' }, 1),
      'raise the limit',
    ],
    ['counter "stock"', ({ limiter }) => limiter.consume({ counter: 'stock', key: 'sku' }), 'limiter.counter()'],
    [
      'counter "other"',
      ({ limiter }) => limiter.consume({ counter: foreign(), key: 'sku' }),
      'the limiter that made it',
    ],
    [
      '"limit"',
      ({ limiter, stock }) => limiter.consume({ counter: stock, key: 'sku', limit: 1 }),
      'counter, key, cost',
    ],
    ['policy "saturate"', ({ stock }) => stock.add('sku', 1, { policy: 'saturate' }), '"reject", "clamp"'],
    ['lower 11', ({ stock }) => stock.add('sku', 1, { lower: 11 }), 'above upper 10'],
    ['"nx"', ({ stock }) => stock.set('sku', 1, { nx: true }), 'the options are ifAbsent'],
    ['upper 5', ({ sharded }) => sharded.add('sku', 1, { upper: 5 }), 'across shards'],
    [
      'idempotencyKey "a"',
      ({ sharded }) => sharded.add('sku', 1, { policy: 'clamp', idempotencyKey: 'a' }),
      'across shards',
    ],
    ['event "refusal"', ({ limiter }) => limiter.on('refusal', () => undefined), '"decision"'],
    ['listener undefined', ({ limiter }) => limiter.on('decision'), 'give a function'],
  ],
  INVALID_KEY: [
    ['idempotencyKey ""', ({ limiter }) => limiter.consume(api, { idempotencyKey: '' }), 'a non-empty string'],
    ['key undefined', ({ stock }) => stock.reset(), 'a non-empty string'],
    ['key undefined', ({ limiter }) => limiter.reset({ ...api, key: undefined }), 'a non-empty string'],
  ],
  INVALID_AMOUNT: [
    ['amount -1', ({ limiter }) => limiter.grant(api, -1), 'from 0'],
    ['delta undefined', ({ stock }) => stock.add('sku'), 'a whole number'],
    ['delta 0.1', ({ stock }) => stock.add('sku', 0.1), 'a whole number'],
    ['value 11', ({ stock }) => stock.set('sku', 11), 'from 0 to 10'],
    ['value null', ({ stock }) => stock.set('sku', null), 'from 0 to 10'],
    ['cost -1', ({ limiter, stock }) => limiter.consume({ counter: stock, key: 'sku', cost: -1 }), 'from 0'],
    ['actualCost NaN', ({ limiter, id }) => limiter.settle(id, Number.NaN), 'a whole number'],
    ['actualCost null', ({ limiter, id }) => limiter.settle(id, null), 'a whole number'],
  ],
  INVALID_RESERVATION: [
    ['reservationId undefined', ({ limiter }) => limiter.settle(undefined, 1), 'of an allowed decision'],
    ['reservationId "*"', ({ limiter }) => limiter.cancel('*'), 'of an allowed decision'],
    ['reservationId (an object)', ({ limiter, id }) => limiter.cancel({ reservationId: id }), 'pass the reservationId'],
    ['reservationId', ({ limiter, id }) => limiter.cancel(id.slice(0, -1)), 'whole'],
    ['reservationId', ({ limiter, id }) => limiter.cancel(id.repeat(10_000)), 'whole'],
  ],
};

describe.each(Object.entries(BAD_CALLS))('%s from a call', (code, rows) => {
  test.each(rows)('%s is named, and what is stored stays as it was', async (start, call, fix) => {
    const { limiter, admin } = setUp();
    const [stock, sharded] = [1, 2].map((shards) => limiter.counter({ name: 'stock', upper: 10, shards }));
    const [{ reservationId }] = await Promise.all([limiter.reserve({ ...api, hold: '1m' }), stock.set('sku', 5)]);
    const before = await stored(admin);
    await expectFault(() => call({ limiter, stock, sharded, id: reservationId }), code, start, fix);
    expect(await stored(admin)).toEqual(before);
  });
});

test.each([
  ['name undefined', { name: undefined }, 'give text'],
  ['lower 5', { lower: 5, upper: 1 }, 'above upper 1'],
  ['upper -Infinity', { upper: -Infinity }, 'or Infinity'],
  ['ttl "1h"', { ttl: '1h', window: 'day' }, 'give one of the two'],
  ['window undefined', { timeZone: 'Asia/Tokyo' }, 'duration'],
  ['mustExist 1', { mustExist: 1 }, '"true", "false"'],
  ['shards 65', { shards: 65 }, 'from 1 to 64'],
  ['lower -1', { shards: 2, lower: -1 }, 'use 0'],
  ['ttl "1h"', { shards: 2, ttl: '1h' }, 'across shards'],
  ['window "day"', { shards: 2, window: 'day' }, 'across shards'],
  ['hold "1m"', { shards: 2, hold: '1m' }, 'across shards'],
  ['partition "shop"', { shards: 2, partition: 'shop' }, 'across shards'],
  ['"min"', { min: 0 }, 'use "lower"'],
  ['"max"', { max: 9 }, 'use "upper"'],
])('a counter with %s is not made', (start, fields, fix) =>
  expectFault(() => createLimiter().counter({ name: 'stock', ...fields }), 'INVALID_OPTION', start, fix),
);

test.each([
  ['redis undefined', { redis: undefined }, 'memory'],
  ['prefix "{app}"', { prefix: '{app}' }, 'no braces'],
  ['prefix ""', { prefix: '' }, 'such as "tg"'],
  ['timeout 0', { timeout: 0 }, 'from 1ms to 1h'],
  ['onStoreError "open"', { onStoreError: 'open' }, '"deny", "allow", "memory"'],
  ['clock 5', { clock: 5 }, 'give a function'],
  ['maxKeys 0', { maxKeys: 0 }, 'from 1 to 16000000'],
  ['idempotencyTtl "1M"', { idempotencyTtl: '1M' }, 'ambiguous'],
  ['"url"', { url: 'redis://127.0.0.1' }, 'use "redis"'],
  ['"storeClient"', { storeClient: {} }, 'use "redis"'],
  ['"keyPrefix"', { keyPrefix: 'app' }, 'use "prefix"'],
  ['options "string"', 'redis://user:secret@127.0.0.1', 'createLimiter({ redis: url })'],
])('a limiter with %s is not made', (start, options, fix) =>
  expectFault(() => createLimiter(options), 'INVALID_OPTION', start, fix),
);

test.each([
  ['NaN', Number.NaN],
  ['2026-01-01T00:00:00.000Z', new Date('2026-01-01')],
])('a clock that returns %s fails the call', (shown, time) =>
  expectFault(
    () => createLimiter({ clock: () => time }).consume(api),
    'INVALID_OPTION',
    `clock result ${shown}`,
    'epoch milliseconds',
  ),
);

test('options that were not awaited never mean a limiter in memory', async () => {
  const options = Promise.resolve({ redis: 'redis://127.0.0.1:1' });
  await expectFault(() => createLimiter(options), 'INVALID_OPTION', 'createLimiter (a promise)', 'await it first');
});

test('a Redis URL in the wrong place is not repeated', async () => {
  const timeout = 'redis://app:hunter2@127.0.0.1:1';
  await expectFault(() => createLimiter({ timeout }), 'INVALID_OPTION', 'timeout (a Redis URL)', 'such as');
});
