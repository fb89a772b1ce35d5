import { commandFor } from '../cli/run';
import { useOpenRedis } from '../support/stores';

const open = useOpenRedis();
const vendor = { name: 'vendor', key: 'ann', limit: 1_000_000, window: '1s' };
const KEY = 'tg:1:{ann}:vendor:1s:pace';
const work = () => undefined;

test('a pace ends a window after its last start, with the grace of an injected clock', async () => {
  const { limiter, admin } = open();
  await limiter.run(vendor, work);
  expect(await admin.pttl(KEY)).toBeGreaterThan(50_000);
  expect(await admin.pttl(KEY)).toBeLessThanOrEqual(61_000);
});

test('it stays short however many jobs there are', async () => {
  const { limiter, clock, admin } = open();
  let most = 0;
  for (let job = 0; job < 600; job++) {
    clock.advance(2);
    await limiter.run(vendor, work);
    most = Math.max(most, (await admin.get(KEY)).split(':').length - 1);
  }
  expect(most).toBeLessThanOrEqual(200);
});

test.each(['x', '1:2', '1:2 x3:4 ', '1:-2 '])('%j in its place is reported, and a reset clears it', async (text) => {
  const { limiter, admin } = open();
  await admin.set(KEY, text);
  await expect(limiter.run(vendor, work)).rejects.toMatchObject({ code: 'CORRUPT_VALUE' });
  await limiter.reset(vendor);
  expect(await limiter.run(vendor, () => 'done')).toBe('done');
});

test('the command knows it, and its reset clears it', async () => {
  const { limiter, admin, url } = open({ clock: undefined });
  const limits = [{}, { align: 'first-hit' }].map((fields) => ({ ...vendor, window: '36500d', ...fields }));
  await limiter.run(limits, work);
  const { text } = commandFor(url);
  expect(await admin.keys('*:pace')).toHaveLength(2);
  expect((await text('doctor')).stdout).not.toContain(':pace');
  await text('reset', 'ann', '--name', 'vendor');
  expect(await admin.keys('*:vendor:*')).toEqual([]);
});
