/** overrides.json is what overrides and insights store. A change that breaks this test needs a new format version. */
import { readDefinitions, readRefused } from '../../packages/console/src/command/published';
import { START, stored, useOpenRedis } from '../support/stores';
import sample from './overrides.json';
import { restore } from './samples';

const setUp = useOpenRedis();
const api = { name: 'api', limit: 3, window: 'day', timeZone: 'Asia/Tokyo', blockFor: '1m', key: ['ip', '10.0.0.1'] };

/** Versions are times of the server's own, so only their order can be compared. */
function ranked(keys) {
  const text = JSON.stringify(keys);
  const versions = [...new Set(text.match(/\d{16}/g))].sort();
  return JSON.parse(text.replace(/\d{16}/g, (version) => `v${versions.indexOf(version)}`));
}

beforeEach(() => jest.spyOn(Date, 'now').mockReturnValue(START));
afterEach(() => jest.restoreAllMocks());

test('today’s code writes exactly the sample', async () => {
  const { limiter, admin } = setUp({ insights: true });
  await limiter.override({ key: 'ann', name: 'POST /a' }, { limit: 5000, note: 'ticket "812"' });
  await limiter.override({ key: api.key }, { limit: 0, for: '1h' });
  await limiter.override({ key: 'bob' }, { limit: Infinity });
  await limiter.override({ key: 'cat' }, { limit: 1, for: '1h' });
  await limiter.clearOverride({ key: 'cat' });
  await Promise.all([3, 4].map((limit) => limiter.consume({ ...api, limit })));
  await limiter.close();
  expect(ranked(await stored(admin))).toEqual(ranked(sample));
});

test('today’s code reads the sample whole', async () => {
  const { limiter, admin } = setUp();
  await restore(admin, sample);
  expect(await limiter.consume(api)).toMatchObject({ reason: 'blocked', retryAfterMs: 3_600_000 });
  expect(await limiter.overrides()).toEqual([
    { key: api.key, limit: 0, until: new Date(START + 3_600_000) },
    { key: 'ann', name: 'POST /a', limit: 5000, note: 'ticket "812"' },
    { key: 'bob', limit: Infinity },
  ]);
  const database = { head: 'tg:1:{', send: (_key, ...args) => admin.call(...args) };
  expect(await readDefinitions(database)).toMatchObject([{ name: 'api', timeZone: 'Asia/Tokyo', varies: ['limit'] }]);
  expect([...(await readRefused(database, 'api'))]).toEqual([['(ip,10.0.0.1)', 2]]);
});
