import { documentedAcl, LOGIN } from '../support/acl';
import { CLIENTS, CLUSTER_ENTRANCES, SETTINGS } from '../support/clients';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, usedOf, within } from '../support/faults';
import { admitted, times } from '../support/stores';

const rig = useCluster({ proxied: true });
const limitOn = (shard, limit) => ({ name: `l${shard}`, limit, key: rig.cluster.keyOn(shard), ...LONG });

test.each([...CLIENTS.map(({ name }) => [name, 'its defaults', {}]), ...SETTINGS])(
  '%s with %s sends each call straight to its shard, and counts exactly',
  async (name, _, options) => {
    const limiter = rig.limiter(await rig.clusterClient(name, options), { prefix: 'tg' });
    await rig.onEach(({ admin }) => Promise.all([admin.script('FLUSH'), admin.config('RESETSTAT')]));
    const limits = [limitOn(0, 9), limitOn(1, 3), limitOn(2, 9)];
    expect(admitted(await times(5, () => limiter.consume(limits)))).toBe(3);
    const stored = () =>
      rig.onEach(async ({ admin }) => admin.mget(await admin.keys(`${options.keyPrefix ?? ''}tg:1:*:month:*`)));
    // A verdict is removed after its caller has been answered.
    await eventually(async () => expect(await stored()).toEqual([['3'], ['3'], ['3']]));
    expect(String(await rig.onEach(({ admin }) => admin.info('errorstats')))).not.toMatch(/MOVED|CROSSSLOT/);
  },
);

test.each(SETTINGS.filter(([, , options]) => options.enableAutoPipelining))(
  '%s with %s sends calls for several shards in one turn, and fails none of the app’s own',
  async (name, _, options) => {
    const client = await rig.clusterClient(name, options);
    const limits = [0, 1, 2].map((shard) => limitOn(shard, 9));
    const keys = limits.map(({ key }) => key);
    const limiter = await rig.warm(rig.limiter(client), keys);
    for (let round = 1; round <= 5; round++) {
      const decisions = Promise.all(limits.map((limit) => limiter.consume(limit)));
      expect(await Promise.all(keys.map((key) => client.get(`{${key}}`)))).toEqual([null, null, null]);
      expect((await decisions).map(({ limits: [{ used }] }) => used)).toEqual([round, round, round]);
    }
  },
);

describe.each(CLUSTER_ENTRANCES)('%s', (name) => {
  test('a lost reply is charged once', async () => {
    const balance = (await rig.connect(name)).counter({ name: 'balance' });
    const [key, proxy] = [rig.cluster.keyOn(1), rig.cluster.proxies[1]];
    await balance.set(key, 100);
    proxy.faults = 0;
    proxy.loseReply();
    expect(await balance.add(key, -10)).toEqual({ ok: true, value: 90, applied: -10 });
    expect([proxy.faults, await balance.get(key)]).toEqual([1, 90]);
  });

  test('works under the documented ACL', async () => {
    await rig.onEach(async ({ admin }) => {
      for (const rules of documentedAcl()) await admin.acl(...rules);
    });
    const client = await rig.clusterClient(name, name.startsWith('io') ? { redisOptions: LOGIN } : { defaults: LOGIN });
    const login = `//${LOGIN.username}:${LOGIN.password}@`;
    const limiter = rig.limiter(name === 'a URL' ? client.replace('//', login) : client, { prefix: 'tg' });
    const decision = await limiter.consume([0, 1, 2].map((shard) => limitOn(shard, 1)));
    expect(decision).toMatchObject({ allowed: true, degraded: false });
    const points = limiter.counter({ name: 'points', retain: '1d', journal: true });
    const [from, to] = [0, 1].map((shard) => rig.cluster.keyOn(shard));
    await points.set(from, 5);
    expect(await points.transfer(from, to, 3, { idempotencyKey: 'gift' })).toEqual({ ok: true });
    const lines = [];
    for await (const line of limiter.journal({ counter: points, key: to })) lines.push(line);
    expect(lines).toMatchObject([{ verb: 'transfer', amount: 3 }]);
    expect(await rig.cluster.servers[1].admin.client('LIST')).toContain('user=tallygate');
  });

  test('a hung shard fails its own keys only, and charges nothing late', async () => {
    const limiter = await rig.connect(name, { timeout: 300 });
    const server = rig.cluster.servers[2];
    server.signal('SIGSTOP');
    try {
      for (let index = 0; index < 3; index++) await within(350, limiter.consume(limitOn(2, 9)));
      expect(await limiter.consume(limitOn(0, 9))).toMatchObject({ allowed: true, degraded: false });
    } finally {
      server.signal('SIGCONT');
    }
    expect(await usedOf(limiter, limitOn(2, 9))).toBe(0);
  });
});

test('a call made while a shard restarts works and counts once, on every client', async () => {
  const limiters = await Promise.all(
    CLUSTER_ENTRANCES.map((name) => rig.connect(name, { prefix: 'shared', timeout: '30s' })),
  );
  const server = rig.cluster.servers[1];
  await limiters[0].consume(limitOn(1, 99));
  await server.admin.save();
  await server.kill();
  const pending = Promise.all(limiters.map((limiter) => limiter.consume(limitOn(1, 99))));
  await server.boot();
  expect((await pending).map(({ limits }) => limits[0].used).sort()).toEqual([2, 3, 4, 5, 6, 7, 8]);
}, 60_000);
