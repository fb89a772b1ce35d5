import { useCluster } from '../support/cluster-rig';
import { eventually, LONG } from '../support/faults';
import { countCalls } from '../support/local';
import { times } from '../support/stores';

const rig = useCluster();

test.each(['redis 6', 'ioredis 6'])(
  'on %s, a change by another process reaches a lease, a cached refusal and a waiter on every shard',
  async (client) => {
    const support = await rig.connect(client, { prefix: 'tg' });
    const app = await rig.connect(client, { prefix: 'tg', cacheRefusals: '1h' });
    const [leased, spent, banned] = [{ limit: 1e9, lease: 1e6 }, { limit: 0 }, { limit: 1 }].map((fields, shard) => ({
      name: 'api',
      key: rig.cluster.keyOn(shard),
      ...LONG,
      ...fields,
    }));
    await support.override({ key: banned.key }, { limit: 0, for: '10m' });
    await eventually(async () => expect((await app.peek(banned)).reason).toBe('blocked'));
    const waiting = app.consume(banned, { maxWait: '1h' });
    expect([await app.consume(leased), await app.consume(spent)]).toMatchObject([
      { allowed: true },
      { allowed: false },
    ]);

    await support.override({ key: leased.key }, { limit: 0 });
    await support.override({ key: spent.key }, { limit: 1 });
    await support.clearOverride({ key: banned.key });
    await eventually(async () => expect((await app.consume(leased)).reason).toBe('blocked'));
    await eventually(async () => expect((await app.consume(spent)).allowed).toBe(true));
    expect((await waiting).allowed).toBe(true);
  },
);

test('among 4,000, one change is read alone', async () => {
  const support = await rig.connect('ioredis 6', { prefix: 'tg', timeout: '30s' });
  await times(4000, (key) => support.override({ key }, { limit: 0 }));
  const app = await rig.connect('ioredis 6', { prefix: 'tg' });
  const reasonOf = async (key) => (await app.peek({ name: 'api', limit: 1, key, ...LONG })).reason;
  await app.ready();
  // This reads the same pages, behind the limiter's own first reading.
  expect(await app.overrides()).toHaveLength(4000);

  const [all, decisions] = [countCalls(app, { withChecks: true }), countCalls(app)];
  await support.clearOverride({ key: 7 });
  await eventually(async () => expect(await reasonOf(7)).toBeUndefined());
  // To read them all again would take 20 pages.
  expect([await reasonOf(8), all.count - decisions.count < 10]).toEqual(['blocked', true]);
});
