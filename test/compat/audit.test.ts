/** audit.json is what the log of changes stores. A change that breaks this test needs a new format version. */
import { appOn } from '../console/support';
import { stored, useOpenRedis } from '../support/stores';
import sample from './audit.json';
import { restore } from './samples';

const setUp = useOpenRedis();

test('today’s code writes exactly the sample', async () => {
  const { limiter, admin } = setUp();
  await appOn(limiter).change({ action: 'ban', key: 'ann', for: '1h' }, { id: 'change-1', note: 'ticket 812' });
  expect(await stored(admin, '*~audit*')).toEqual(sample);
});

test('today’s code lists the sample, and undoes its change', async () => {
  const { limiter, admin } = setUp();
  await restore(admin, sample);
  await limiter.override({ key: 'ann' }, { limit: 0, for: '1h' });
  const { get, undo } = appOn(limiter);
  const { entries } = await get('log', { key: 'ann' });
  expect(entries).toMatchObject([{ what: 'Ban from every limit', note: 'ticket 812', canUndo: true }]);
  await undo(entries[0]);
  expect(await limiter.overrides()).toEqual([]);
});
