import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stored, times, useOpenRedis } from '../support/stores';

const setUp = useOpenRedis();
const source = readFileSync(join(__dirname, '../../dist/lua/counter.lua'), 'utf8');
const KEY = 'tg:1:{sku}:stock';
const BAD = [2, 0, 0];

async function open(value?) {
  const { admin, limiter } = setUp();
  if (value !== undefined) await admin.set(KEY, value);
  return { admin, limiter, run: (...args) => admin.eval(source, 1, KEY, ...args) };
}

describe('the stand-alone counter.lua', () => {
  test.each([
    [undefined, [5, 0, 10, 'reject'], [0, 5, 5], '5'],
    [undefined, [-1, 0, 10, 'reject'], [1, 0, 0], null],
    [undefined, [-1, 0, 10, 'clamp'], [0, 0, 0], null],
    [undefined, [0, 0, 10, 'reject'], [0, 0, 0], null],
    [8, [2, 0, 10, 'reject'], [0, 10, 2], '10'],
    [8, [3, 0, 10, 'reject'], [1, 8, 0], '8'],
    [8, [3, 0, 10, 'clamp'], [0, 10, 2], '10'],
    [8, [-8, 0, 10, 'reject'], [0, 0, -8], '0'],
    [8, [-30, -5, 10, 'clamp'], [0, -5, -13], '-5'],
    [80, [-1, 0, 50, 'reject'], [0, 79, -1], '79'],
    [80, [1, 0, 50, 'clamp'], [0, 80, 0], '80'],
    [8, [' +1 ', '00', '10', ' Clamp', ''], [0, 9, 1], '9'],
    ['900719925474098', [1, 0, '9007199254740991', 'reject'], [0, 900719925474099, 1], '900719925474099'],
  ])('on %s, %j replies %j', async (before, args, reply, after) => {
    const { admin, run } = await open(before);
    expect(await run(...args)).toEqual(reply);
    expect(await admin.get(KEY)).toBe(after);
  });

  test.each([
    [[]],
    [[1, 0, 10]],
    [[1, 0, 10, 'saturate']],
    [[1, 10, 0, 'reject']],
    [[1, 0, 'inf', 'reject']],
    [[1, 'nan', 10, 'reject']],
    ...['0.5', '1e1', '0x1', '', '9007199254740992'].map((delta) => [[delta, 0, 10, 'clamp']]),
    ...['-1', '1.5', '1h', '9007199254740991'].map((ttl) => [[1, 0, 10, 'reject', ttl]]),
    [[1, 0, 10, 'reject', 60, 'extra']],
  ])('answers the arguments %j with status 2, and stores nothing', async (args) => {
    const { admin, run } = await open();
    expect(await run(...args)).toEqual(BAD);
    expect(await stored(admin)).toEqual({});
  });

  test.each(['abc', '1.5', 'nan', '', '007'])('answers a stored %j with status 2, and leaves it', async (text) => {
    const { admin, run } = await open(text);
    expect(await run(1, 0, 10, 'clamp')).toEqual(BAD);
    expect(await admin.get(KEY)).toBe(text);
  });

  test('answers a hash, or no key at all, with status 2', async () => {
    const { admin, run } = await open();
    await admin.hset(KEY, 'value', 5);
    expect(await run(1, 0, 10, 'clamp')).toEqual(BAD);
    expect(await admin.eval(source, 0, 1, 0, 10, 'clamp')).toEqual(BAD);
  });

  test('sets a TTL when it makes the key, and keeps it after', async () => {
    const { admin, run } = await open();
    await run(1, 0, 10, 'reject', 600);
    await run(1, 0, 10, 'reject', 6000);
    await run(1, 0, 10, 'reject');
    expect([await admin.get(KEY), Math.ceil((await admin.ttl(KEY)) / 60)]).toEqual(['3', 10]);
  });

  test('shares stock with a limiter, and together they sell exactly the total', async () => {
    const { limiter, run } = await open(100);
    const stock = limiter.counter({ name: 'stock' });
    await limiter.ready();
    const sold = await times(150, async (index) =>
      index % 2 ? (await stock.add('sku', -1)).ok : (await run(-1, 0, 100, 'reject'))[0] === 0,
    );
    expect([sold.filter(Boolean).length, await stock.get('sku')]).toEqual([100, 0]);
  });
});
