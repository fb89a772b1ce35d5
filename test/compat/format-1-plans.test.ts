/** What credit, the list of periods and a campaign store, frozen. */
import crypto from 'node:crypto';
import { parseStoredKey } from '../../packages/core/src';
import { linesOf, standing, storedUsage, useOpenRedis } from '../support/stores';
import sample from './format-1-plans.json';
import { restore } from './samples';

const open = useOpenRedis();
const books = { hold: '5m', retain: '90d', journal: true, credits: true, rollover: 4, overage: 3 };
const tokens = { name: 'tokens', key: 'ann', limit: 10, window: 'month', anchor: '2026-11-01', ...books };
const sale = { name: 'sale', key: 'ann', limit: 2, hold: '5m', window: { from: '2026-12-25', until: '2026-12-28' } };
const JOURNAL = 'tg:1:{ann}:tokens:month:20261201:journal';
const VALUES = { ...sample.values, [JOURNAL]: [[1798218300000, ...sample.values[JOURNAL]]] };

afterEach(() => jest.restoreAllMocks());

test('the code writes the sample', async () => {
  const { limiter, admin } = open();
  await limiter.credits(tokens).add({ id: 'order 1', amount: 20, expiresAt: '2027-03-01' });
  await limiter.credits(tokens).add({ id: 'gift', amount: 5, priority: 1 });
  await limiter.consume({ ...tokens, cost: 21 });
  jest.spyOn(crypto, 'randomBytes').mockImplementation((size) => Buffer.alloc(size, 7));
  const { reservationId } = await limiter.reserve([{ ...tokens, cost: 9 }, sale]);
  const values = await storedUsage(admin);
  const written = { reservationId, values: { ...values, [JOURNAL]: values[JOURNAL][0][1] } };
  expect(written).toEqual(sample);

  const keys = Object.keys(values);
  expect(keys.filter((key) => !parseStoredKey('tg:1:{', key))).toEqual([]);
  const ttls = await Promise.all(keys.map((key) => admin.pttl(key)));
  expect(keys.filter((_, at) => ttls[at] < 0)).toEqual(['tg:1:{ann}:tokens:~packs', 'tg:1:{ann}:tokens:~wallet']);
});

test('the code reads the sample', async () => {
  const { limiter, admin } = open();
  await restore(admin, VALUES);
  const spent = { rollover: 4, allowance: 10, credits: 7, overage: 0 };
  expect(await standing(limiter, tokens)).toMatchObject({ used: 30, remaining: 12, spent });
  expect(await linesOf(limiter, tokens)).toMatchObject([{ amount: 21, spent }]);
  expect(await standing(limiter, { ...tokens, anchor: '2026-12-20' })).toMatchObject({ remaining: 25 });
  expect(await limiter.settle(sample.reservationId, [1, 2])).toEqual({ status: 'settled' });
  expect((await standing(limiter, sale)).used).toBe(2);
  await limiter.release(tokens, 4);
  expect(await limiter.credits(tokens).list()).toMatchObject([
    { id: 'order 1', left: 20, expiresAt: new Date('2027-03-01') },
    { id: 'gift', left: 1, spent: 4, priority: 1 },
  ]);
});

test.each(Object.keys(sample.values).filter((key) => /~(split|draws|wallet|packs)$/.test(key)))(
  'a charge that finds a foreign value at %s fails, and changes nothing',
  async (key) => {
    const { limiter, admin } = open();
    await restore(admin, VALUES);
    await admin.set(key, 'mine');
    const before = await storedUsage(admin);
    const decision = limiter.consume([{ name: 'api', key: 'ann', limit: 5, window: '1m' }, tokens]);
    await expect(decision).rejects.toMatchObject({ code: 'CORRUPT_VALUE' });
    expect(await storedUsage(admin)).toEqual(before);
  },
);
