/** Real processes, killed with SIGKILL at each call of a decision on a real Cluster. No one retries, and no worker runs. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { useCluster } from '../support/cluster-rig';
import { eventually } from '../support/faults';

const rig = useCluster();
const both = (value, held = 0) => [value, held, value, held];

test.each([
  ['transfer', both(100), [60, 0, 140, 0]],
  ['purchase', both(100), both(60)],
  ['keyed purchase', both(100), both(60)],
  ['settlement', both(90, 10), both(60)],
  ['amendment', both(90, 10), both(60, 40)],
  ['cancellation', both(90, 10), both(100)],
])(
  'a killed %s leaves both sides or neither',
  async (decision, neither, whole) => {
    const limiter = await rig.connect('ioredis 6', { prefix: 'tg' });
    const goods = limiter.counter({ name: 'goods', hold: '1h' });
    const runs = [];
    for (let call = 1, signal = 'SIGKILL'; signal; call++) {
      for (const when of ['before', 'after']) {
        const keys = [0, 1].map((shard) => rig.cluster.keyOn(shard, `${when}${call}-`));
        await Promise.all(keys.map((key) => goods.set(key, 100)));
        const held = neither[1] > 0 && (await limiter.reserve(keys.map((key) => ({ counter: goods, key, cost: 10 }))));
        const { port } = rig.cluster.servers[0];
        const settings = { port, keys, decision, call, when, reservationId: held.reservationId };
        const child = fork(join(__dirname, 'killed-worker.js'), [JSON.stringify(settings)], { execArgv: [] });
        await rig.own({ stop: () => child.kill('SIGKILL') });
        [, signal] = await once(child, 'exit');
        if (signal) runs.push(keys);
      }
    }
    expect(runs.length).toBeGreaterThanOrEqual(8);
    await eventually(async () => {
      const ends = await Promise.all(
        runs.map(async (keys) => (await goods.read(keys)).flatMap(({ value, held }) => [value, held]).join()),
      );
      expect(new Set(ends)).toEqual(new Set([neither.join(), whole.join()]));
    });
  },
  120_000,
);
