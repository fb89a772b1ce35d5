/** What pacing and a pause store, frozen. */
import { START, storedUsage, useOpenRedis } from '../support/stores';
import sample from './format-1-jobs.json';

const open = useOpenRedis();
const vendor = { name: 'vendor', key: 'ann', limit: 3, window: '1s' };
const work = () => undefined;

test('the code writes the sample', async () => {
  const { limiter, clock, admin } = open();
  clock.advance(400);
  await limiter.run({ ...vendor, cost: 2 }, work);
  clock.advance(500);
  await limiter.run(vendor, work);
  await limiter.pause(vendor, '30s');
  expect(await storedUsage(admin)).toEqual(sample.values);
  const lines = await admin.zrange('tg:1:{~}:~overrides:lines', 0, -1);
  expect(lines.map((line) => line.replace(/^\[\d+,/, ''))).toEqual([sample.pause]);
});

test('the code reads the sample', async () => {
  const { limiter, clock, admin } = open();
  await admin.mset(sample.values);
  clock.now = START + 1000;
  await expect(limiter.run(vendor, work, { maxWait: 0 })).rejects.toMatchObject({ decision: { retryAfterMs: 400 } });
});
