/** The last release recorded no number of shards, and none of partitions for a prefix without them. */
import { createLimiter } from 'tallygate';
import { describeKeyspaces } from '../support/keyspaces';
import { LAST_RELEASE, useRelease } from '../support/release';
import { times } from '../support/stores';

const release = useRelease(LAST_RELEASE);
const stock = (limiter, shards, more = {}) => limiter.counter({ name: 'stock', shards, ...more });
const mismatch = (stored) => ({ code: 'SHARDS_MISMATCH', message: expect.stringContaining(`with shards: ${stored},`) });

describeKeyspaces([undefined], (newKeyspace) => {
  async function both() {
    const { open, make } = await newKeyspace();
    return { old: await open(release.createLimiter), open, make };
  }

  test('a wallet of 500 outlasts a start with partitions: 4, and a rollback works', async () => {
    const { old, open, make } = await both();
    await old.counter({ name: 'wallet' }).set('ann', 500);
    const wallet = make(createLimiter, { partitions: 4 }).counter({ name: 'wallet' });
    await expect(wallet.get('ann')).rejects.toMatchObject({ code: 'PARTITIONS_MISMATCH' });
    for (const create of [release.createLimiter, createLimiter])
      expect(await (await open(create)).counter({ name: 'wallet' }).get('ann')).toBe(500);
  });

  test.each([
    [1, 8, {}],
    [8, 4, {}],
    [8, 1, {}],
    [4, 8, { mustExist: true }],
  ])('stock of 800 in %d shards fails with %d and %j, and both releases still read it', async (from, to, more) => {
    const { old, open } = await both();
    await times(40, (key) => stock(old, from).set(key, 800));
    const limiter = await open(createLimiter);
    const next = stock(limiter, to, more);
    const calls = [(key) => next.get(key), (key) => next.add(key, 5), (key) => next.set(key, 5, { ifAbsent: true })];
    for (let key = 0; key < 40; key++) await expect(calls[key % 3](key)).rejects.toMatchObject(mismatch(from));
    for (const each of [limiter, old])
      expect(await times(40, (key) => stock(each, from, more).get(key))).toEqual(Array(40).fill(800));
  });

  test('stock of 800 in 4 shards is carried over to 8', async () => {
    const { old, open } = await both();
    await stock(old, 4).set('sku', 800);
    expect(await stock(await open(createLimiter), 8).add('sku', -800)).toEqual({ ok: true, value: 0, applied: -800 });
  });

  test('a key of which only one shard exists opens with its number, and with a smaller one is whole or fails', async () => {
    const { old, open } = await both();
    await times(24, (key) => stock(old, 8).add(key, 1));
    const limiter = await open(createLimiter);
    for (let key = 0; key < 12; key++) {
      expect(await stock(limiter, 8).get(key)).toBe(1);
      expect([1, 'SHARDS_MISMATCH']).toContain(
        await stock(limiter, 2)
          .get(key + 12)
          .catch(({ code }) => code),
      );
    }
  });

  test('the release goes on beside the record, and can still change the number its own way', async () => {
    const { old, open } = await both();
    const limiter = await open(createLimiter);
    await stock(limiter, 8).set('sku', 800);
    expect(await stock(old, 8).add('sku', -1)).toMatchObject({ value: 799 });
    await stock(old, 8).reset('sku');
    await stock(old, 1).set('sku', 799);
    expect(await stock(limiter, 1).get('sku')).toBe(799);
  });
});
