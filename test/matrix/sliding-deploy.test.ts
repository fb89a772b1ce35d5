import { createLimiter } from 'tallygate';
import { useRelease } from '../support/release';
import { createClock, storedUsage, useRedis } from '../support/stores';

jest.setTimeout(600_000);

const release = useRelease('50a6927');
const redis = useRedis();

test('the release counts on a sliding window that has noted the time of its last charge', async () => {
  const options = { redis: redis.server.admin, clock: createClock() };
  const [old, present] = [release.createLimiter(options), createLimiter(options)];
  const api = { name: 'api', limit: 1, window: '10s', algorithm: 'sliding', key: 'ann' };
  const seenBy = async (limiter, fields = {}) => {
    const { allowed, degraded, limits } = await limiter.consume({ ...api, ...fields });
    return [allowed, degraded, limits[0].used];
  };
  await present.consume(api);
  expect(Object.values(await storedUsage(redis.server.admin))).toEqual([`1 refilledAt=${options.clock.now}`]);
  expect(await seenBy(old)).toEqual([false, false, 1]);

  options.clock.advance(11_000);
  expect(await seenBy(old)).toEqual([false, false, 1]);
  expect(await seenBy(present)).toEqual([true, false, 1]);
  expect(await seenBy(old, { algorithm: 'fixed', limit: 2 })).toEqual([true, false, 2]);
  expect(await seenBy(present, { limit: 3 })).toEqual([false, false, 3]);
  await Promise.all([old.close(), present.close()]);
});
