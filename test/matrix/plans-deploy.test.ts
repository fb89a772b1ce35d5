import { createLimiter } from 'tallygate';
import { LAST_RELEASE, useRelease } from '../support/release';
import { createClock, linesOf, standing, useRedis } from '../support/stores';

jest.setTimeout(600_000);

const release = useRelease(LAST_RELEASE);
const redis = useRedis();

test('a limit gains credit on what the release stored, and the release goes on sharing it', async () => {
  const options = { redis: redis.server.admin, clock: createClock() };
  const [old, present] = [release.createLimiter(options), createLimiter(options)];
  const books = { hold: '5m', retain: '90d', journal: true };
  const before = { name: 'tokens', key: 'ann', limit: 100, window: 'month', anchor: '2026-12-01', ...books };
  const plan = { ...before, credits: true, rollover: 50 };
  await old.consume({ ...before, cost: 70 });
  options.clock.now = Date.UTC(2027, 0, 5);
  await old.consume({ ...before, cost: 90 });

  await present.credits(plan).add({ id: 'a', amount: 20 });
  const { reservationId } = await present.reserve({ ...plan, cost: 1 });
  await present.consume({ ...plan, cost: 45 });
  expect(await old.consume(before)).toMatchObject({ allowed: false, degraded: false, limits: [{ used: 136 }] });
  expect(await old.settle(reservationId, 2)).toEqual({ status: 'settled' });

  const spent = { rollover: 30, allowance: 102, credits: 5, overage: 0 };
  expect(await standing(present, plan)).toMatchObject({ used: 137, remaining: 15, spent });
  expect((await present.usage(plan)).slice(-2)).toMatchObject([{ used: 70 }, { used: 137, spent }]);
  expect((await linesOf(old, before)).map(({ amount }) => amount)).toEqual([70, 90, 45, 2]);
  await Promise.all([old.close(), present.close()]);
});
