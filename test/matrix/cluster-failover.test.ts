import { CLUSTER_ENTRANCES } from '../support/clients';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, usedOf, within } from '../support/faults';
import { admitted, times } from '../support/stores';

describe.each([
  ['dies', (server) => server.kill()],
  ['hangs', (server) => server.signal('SIGSTOP')],
])('when a primary %s and its replica takes over', (_, harm) => {
  const rig = useCluster();

  test('every client goes on from the replicated count', async () => {
    const replica = await rig.cluster.addReplica(1);
    const apps = await Promise.all(
      CLUSTER_ENTRANCES.map(async (name) => ({
        name,
        limiter: await rig.connect(name, { timeout: 500 }),
        api: { name: 'api', limit: 10, key: rig.cluster.keyOn(1), ...LONG },
      })),
    );
    const spend = ({ limiter, api }, count) => times(count, () => limiter.consume(api)).then(admitted);
    for (const app of apps) expect(await spend(app, 4)).toBe(4);
    await eventually(async () => expect(await replica.admin.keys('*:api:*')).toHaveLength(apps.length));

    await rig.onEach(({ admin }) => admin.config('RESETSTAT'));
    const harmedAt = performance.now();
    await harm(rig.cluster.servers[1]);
    const during = await Promise.all(apps.map(({ limiter, api }) => within(550, limiter.consume(api))));
    expect(during.map(({ reason }) => reason)).toEqual(apps.map(() => 'store-error'));
    await replica.admin.cluster('FAILOVER', 'TAKEOVER');

    for (const app of apps) {
      expect([app.name, await usedOf(app.limiter, app.api), await spend(app, 10)]).toEqual([app.name, 4, 6]);
    }
    // A node-redis client is sent to the wrong node once a second, to make it look for the new primary.
    const stats = String(
      await Promise.all([0, 2].map((shard) => rig.cluster.servers[shard].admin.info('commandstats'))),
    );
    const redirects = [...stats.matchAll(/cmdstat_get:.*rejected_calls=(\d+)/g)].reduce(
      (sum, [, count]) => sum + Number(count),
      0,
    );
    expect(redirects).toBeLessThanOrEqual((apps.length * (performance.now() - harmedAt)) / 1000);
  }, 90_000);
});
