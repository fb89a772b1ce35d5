import { clientNamed } from './clients';
import { RedisCluster } from './cluster';
import { useRig } from './faults';

/** Starts a three-shard Cluster for the enclosing file, empty before each test. */
export function useCluster(options = {}) {
  const rig = {
    ...useRig(),
    cluster: undefined as RedisCluster,
    onEach: (ask) => Promise.all(rig.cluster.servers.map(ask)),
    clusterClient: async (name, more = {}) =>
      (await rig.own(clientNamed(name).cluster(rig.cluster.servers[0].port, more))).client,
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
