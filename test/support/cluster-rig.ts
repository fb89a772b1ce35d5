import { clientNamed } from './clients';
import { RedisCluster } from './cluster';
import { scriptCalls, useRig } from './faults';

/** Starts a three-shard Cluster for the enclosing file, empty before each test. */
export function useCluster(options = {}) {
  const rig = {
    ...useRig(),
    cluster: undefined as RedisCluster,
    onEach: (ask) => Promise.all(rig.cluster.servers.map(ask)),
    clusterClient: async (name, more = {}) =>
      name === 'a URL'
        ? rig.cluster.servers[0].url
        : (await rig.own(clientNamed(name).cluster(rig.cluster.servers[0].port, more))).client,
    /** The script calls that each shard gets. */
    async callsDuring(work) {
      const before = await rig.onEach((server) => scriptCalls(server));
      await work();
      return (await rig.onEach((server) => scriptCalls(server))).map((count, shard) => count - before[shard]);
    },
    async whilePaused(shard, work) {
      rig.cluster.servers[shard].signal('SIGSTOP');
      try {
        return await work();
      } finally {
        rig.cluster.servers[shard].signal('SIGCONT');
      }
    },
    /** A limiter that has heard from every shard. */
    async connect(name = 'redis 6', more = {}) {
      const limiter = rig.limiter(await rig.clusterClient(name), more);
      return rig.warm(
        limiter,
        [0, 1, 2].map((shard) => rig.cluster.keyOn(shard)),
      );
    },
  };
  beforeAll(async () => {
    rig.cluster = await RedisCluster.start(3, options);
  }, 60_000);
  beforeEach(() => rig.onEach(({ admin }) => admin.flushall()));
  afterAll(() => rig.cluster?.stop());
  return rig;
}
