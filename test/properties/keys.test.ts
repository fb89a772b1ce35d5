import { encodeKey } from '@tallygate/core';
import fc from 'fast-check';
import { seeded } from '../support/property';
import { stored, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();

/** Pieces of the layout and of its escapes, so that a weak encoding would soon make two inputs meet. */
const PIECES = [
  ...'a1:{}/(),%~#*?[]\\ é',
  '%3A',
  '%25',
  '%uD83D',
  '\ud83d',
  '\ude00',
  '\ufffd',
  ':1m',
  'block',
  'holds',
  'slots',
];
const text = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
const part = fc.oneof(
  text,
  text,
  fc.constantFrom(1, 11, 1.1, -1, 1e21),
  text.map((end) => 'k'.repeat(126) + end),
);
const list = (item) => fc.array(item, { minLength: 1, maxLength: 2 });
const key = fc.oneof(part, list(part), list(fc.oneof(part, list(part))));

/** A number is the same key as its digits. */
const identity = (value) => JSON.stringify(value, (_name, each) => (typeof each === 'number' ? String(each) : each));
const distinct = (item, minLength) => fc.uniqueArray(item, { minLength, maxLength: minLength, selector: identity });

test('different keys are never encoded alike, and none can end a hash tag or act as a glob', () => {
  fc.assert(
    fc.property(distinct(fc.oneof(key, fc.string({ unit: 'binary', minLength: 1 })), 500), (keys) => {
      const encoded = keys.map((each) => encodeKey(each));
      expect(new Set(encoded).size).toBe(keys.length);
      expect(encoded.filter((each) => !/^[\w.@%#(),-]+$/.test(each))).toEqual([]);
    }),
    { ...seeded(20), endOnFailure: true },
  );
});

test('a key that spells the encoding of another stays apart from it', () => {
  fc.assert(
    fc.property(key, (each) => {
      const encoded = encodeKey(each);
      expect(encodeKey(encoded) === encoded).toBe(identity(encoded) === identity(each));
    }),
    seeded(500),
  );
});

const limitOf = (fields) => (limiter, input) => limiter.reserve({ limit: 1, hold: '1m', ...input, ...fields });
const counterOf =
  (fields) =>
  (limiter, { key, ...input }) =>
    limiter.counter({ ...input, ...fields }).set(key, 2);

/** Each kind of stored thing: how to write it, and how many keys that makes. */
const KINDS = {
  fixed: [limitOf({ window: '1m' }), 2],
  'one day': [limitOf({ window: '1d' }), 2],
  calendar: [limitOf({ window: 'day' }), 2],
  bucket: [limitOf({ window: '1m', algorithm: 'token-bucket' }), 2],
  slots: [limitOf({ algorithm: 'concurrency' }), 2],
  counter: [counterOf({}), 1],
  // A plain counter of the same name and key would be the same counter.
  sharded: [(limiter, { name, key }) => counterOf({ shards: 2 })(limiter, { name: `${name}s`, key }), 3],
};

test('different names, kinds, keys and partitions never share a key in Redis', async () => {
  const { limiter, admin } = setUp();
  const short = fc
    .oneof(fc.constantFrom('a', 'a:1m', 'a:slots', 'a:holds', 'a~0', 'a}/a'), text)
    .filter((each) => each.trim() !== '');
  const input = fc
    .record({
      kind: fc.constantFrom(...Object.keys(KINDS)),
      name: short,
      key: short,
      partition: fc.option(short, { nil: undefined, freq: 2 }),
    })
    .filter(({ kind, key, partition }) => partition === undefined || (partition !== key && kind !== 'sharded'));
  await fc.assert(
    fc.asyncProperty(distinct(input, 300), async (inputs) => {
      await admin.flushall();
      await Promise.all(inputs.map(({ kind, ...fields }) => KINDS[kind][0](limiter, fields)));
      const keys = Object.keys(await stored(admin));
      expect(keys).toHaveLength(inputs.reduce((sum, { kind }) => sum + KINDS[kind][1], 0));
      expect(keys.filter((each) => !/^tg:1:\{[^{}*?[\]\\]+\}[^{}*?[\]\\]+$/.test(each))).toEqual([]);
    }),
    { ...seeded(5), endOnFailure: true },
  );
}, 600_000);

test('all the keys of one id have one hash tag, and a pattern made from it finds no other id', async () => {
  const { limiter, admin } = setUp();
  const ids = fc.sample(distinct(key, 60), seeded(1))[0];
  const limit = { name: '{api}', limit: 1, window: '1m', hold: '1m', blockFor: '1m' };
  for (const idempotencyKey of ['{a}', '{b}']) {
    await Promise.all(ids.map((id) => limiter.reserve({ ...limit, key: id }, { idempotencyKey })));
  }
  const found = await Promise.all(ids.map((id) => stored(admin, `tg:1:{${encodeKey(id)}}*`)));
  expect(found.map((keys) => Object.keys(keys).length)).toEqual(Array(60).fill(4));
  expect(Object.keys(await stored(admin))).toHaveLength(240);
});
