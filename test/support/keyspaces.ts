import { useCluster } from './cluster-rig';
import { createClock, useRedis } from './stores';

let keyspaces = 0;

/**
 * Runs `suite` on one Redis, and on a Cluster for each value of `partitions`. It gets a function that makes an empty
 * keyspace with a clock, whose `make` takes any version's `createLimiter`, as does `open`, which waits until it is
 * ready. `keys` and `write` reach its stored keys.
 */
export function describeKeyspaces(partitionings, suite) {
  const run = (connect, servers, options) => {
    const opened = [];
    afterEach(() => Promise.all(opened.splice(0).map((limiter) => limiter.close())));
    suite(async () => {
      const shared = { redis: await connect(), prefix: `t${keyspaces++}`, clock: createClock(), ...options };
      const make = (create, more = {}) => {
        const limiter = create({ ...shared, timeout: '10s', ...more });
        // Releases warn of what these tests do on purpose, such as a transfer across slots.
        opened.push(limiter.on('warning', () => undefined));
        return limiter;
      };
      const open = async (create) => {
        const limiter = make(create);
        await limiter.ready();
        return limiter;
      };
      const keys = async (pattern) =>
        (await Promise.all(servers().map(({ admin }) => admin.keys(pattern))))
          .flat()
          .filter((key) => key.startsWith(`${shared.prefix}:`));
      /** Without a value, it removes the key. */
      const write = (key, value) => (value === undefined ? shared.redis.del(key) : shared.redis.set(key, value));
      return { clock: shared.clock, make, open, keys, write };
    });
  };
  describe('on one Redis', () => {
    const redis = useRedis();
    run(
      () => redis.server.admin,
      () => [redis.server],
      {},
    );
  });
  describe('on a Cluster', () => {
    const rig = useCluster();
    describe.each(partitionings)('with partitions: %s', (partitions) =>
      run(
        () => rig.clusterClient('redis 6'),
        () => rig.cluster.servers,
        partitions && { partitions },
      ),
    );
  });
}
