import { setTimeout as sleep } from 'node:timers/promises';
import calculateSlot from 'cluster-key-slot';
import { CLUSTER_ENTRANCES } from '../support/clients';
import { useCluster } from '../support/cluster-rig';
import { LONG } from '../support/faults';

const rig = useCluster();

/** Moves a slot as `redis-cli --cluster reshard` does, a few keys at a time, so that calls meet it half moved. */
async function move(slot, from, to) {
  const [fromId, toId] = await Promise.all([from, to].map(({ admin }) => admin.cluster('MYID')));
  await to.admin.cluster('SETSLOT', slot, 'IMPORTING', fromId);
  await from.admin.cluster('SETSLOT', slot, 'MIGRATING', toId);
  for (let count = 1; ; count *= 4) {
    const keys = await from.admin.cluster('GETKEYSINSLOT', slot, count);
    if (keys.length === 0) break;
    await from.admin.call('MIGRATE', '127.0.0.1', to.port, '', 0, 10_000, 'KEYS', ...keys);
    await sleep(10);
  }
  for (const { admin } of new Set([to, from, ...rig.cluster.servers]))
    await admin.cluster('SETSLOT', slot, 'NODE', toId);
}

test('every client keeps exact counts, with no store error, while slots move under load', async () => {
  const { servers } = rig.cluster;
  const keys = [0, 1, 2].map((shard) => rig.cluster.keyOn(shard));
  const limiters = await Promise.all(
    CLUSTER_ENTRANCES.map((name) => rig.connect(name, { prefix: 'shared', timeout: '20s' })),
  );
  const ample = (key) => ({ name: 'ample', limit: 1e6, key, ...LONG });
  const scarce = (key) => ({ name: 'scarce', limit: 20, key, ...LONG });
  const budget = (key) => ({ name: 'budget', limit: 1e6, key, cost: 5, hold: '1h', ...LONG });

  let moving = true;
  const callers = limiters.flatMap((limiter) =>
    keys.map(async (key, index) => {
      const done = { key, rounds: 0, admitted: 0 };
      for (; moving || done.rounds < 5; done.rounds++) {
        const across = [budget(key), { ...budget(keys[(index + 1) % 3]), name: 'next' }];
        const [plain, limited, reserved] = await Promise.all([
          limiter.consume(ample(key)),
          limiter.consume(scarce(key)),
          limiter.reserve(across),
        ]);
        expect([plain.allowed, await limiter.settle(reserved.reservationId, 2)]).toEqual([true, { status: 'settled' }]);
        done.admitted += Number(limited.allowed);
        await sleep(5);
      }
      return done;
    }),
  );
  async function reshard() {
    for (let turn = 0; turn < 3; turn++) {
      for (const [shard, key] of keys.entries()) {
        await sleep(200);
        await move(calculateSlot(key), servers[(shard + turn) % 3], servers[(shard + turn + 1) % 3]);
      }
    }
  }
  const resharding = reshard().finally(() => {
    moving = false;
  });
  const [, ...results] = await Promise.all([resharding, ...callers]);

  expect(limiters.flatMap(({ errors }) => errors)).toEqual([]);
  for (const [index, key] of keys.entries()) {
    const total = (field) => results.reduce((sum, done) => sum + (done.key === key ? done[field] : 0), 0);
    const next = { ...budget(keys[(index + 1) % 3]), name: 'next' };
    const { limits } = await limiters[0].peek([ample(key), scarce(key), budget(key), next]);
    const rounds = total('rounds');
    expect([total('admitted'), ...limits.map(({ used }) => used)]).toEqual([20, rounds, 20, 2 * rounds, 2 * rounds]);
  }
  const errors = String(await rig.onEach(({ admin }) => admin.info('errorstats')));
  for (const code of ['TRYAGAIN', 'ASK', 'MOVED']) expect(errors).toContain(`errorstat_${code}:`);
}, 120_000);
