import { Cluster } from 'ioredis';
import { createLimiter } from 'tallygate';
import { RedisCluster } from './cluster';
import { RedisServer } from './redis';

/** A Friday, on the stroke of a minute. */
export const START = Date.parse('2026-12-25T17:05:00Z');

export function createClock(start = START) {
  const clock = () => clock.now;
  clock.now = start;
  clock.advance = (ms) => {
    clock.now += ms;
  };
  return clock;
}

/** Starts a server for the enclosing `describe`. It is at `.server` once the tests run. */
export function useRedis(args = []) {
  const holder = { server: undefined as RedisServer };
  beforeAll(async () => {
    holder.server = await RedisServer.start(args);
  });
  afterAll(() => holder.server?.stop());
  return holder;
}

/** Returns a function that makes limiters, each under a prefix of its own, and closes them after the test. */
export function useLimiters(storeOptions = () => ({})) {
  let made = 0;
  const open = [];
  afterEach(() => Promise.all(open.splice(0).map((limiter) => limiter.close())));
  return (options = {}) => {
    const limiter = createLimiter({ prefix: `t${made++}`, timeout: '10s', ...storeOptions(), ...options });
    open.push(limiter);
    return limiter;
  };
}

/** A Cluster, and for three shards a client of it. */
function useCluster(shards) {
  const holder = { cluster: undefined as RedisCluster, client: undefined as Cluster };
  beforeAll(async () => {
    holder.cluster = await RedisCluster.start(shards);
    if (shards === 1) return;
    holder.client = new Cluster([{ host: '127.0.0.1', port: holder.cluster.servers[0].port }]);
    await holder.client.ping();
  });
  afterAll(() => {
    holder.client?.disconnect();
    return holder.cluster?.stop();
  });
  return holder;
}

/** `admins` gives a connection to each server behind the store. */
const withClock =
  (make, admins = () => []) =>
  (options = {}) => {
    const clock = createClock();
    return { clock, limiter: make({ clock, ...options }), admins: admins() };
  };

const adminsOf = (holder) => () => (holder.cluster?.servers ?? [holder.server]).map(({ admin }) => admin);

/**
 * Runs `suite` on each store, and with `TEST_CLUSTER=1` on the topologies that have slots too. It gets a function that
 * makes a limiter with a clock of its own.
 */
export function describeStores(title, suite) {
  describe(`${title}, in memory`, () => suite(withClock(useLimiters())));
  describeRedis(title, suite);
}

/** `describeStores` without memory, for what takes a round trip or a second process. */
export function describeRedis(title, suite) {
  describe(`${title}, on Redis`, () => {
    const redis = useRedis();
    suite(
      withClock(
        useLimiters(() => ({ redis: redis.server.url })),
        adminsOf(redis),
      ),
    );
  });
  if (!process.env.TEST_CLUSTER) return;
  describe(`${title}, on Cluster`, () => {
    const redis = useCluster(3);
    describe.each([undefined, 1, 12])('with partitions: %s', (partitions) => {
      afterAll(() => Promise.all(redis.cluster.servers.map(({ admin }) => admin.flushall())));
      suite(
        withClock(
          useLimiters(() => ({ redis: redis.client, partitions })),
          adminsOf(redis),
        ),
      );
    });
  });
  describe(`${title}, on one endpoint`, () => {
    const redis = useCluster(1);
    suite(
      withClock(
        useLimiters(() => ({ redis: redis.cluster.servers[0].url })),
        adminsOf(redis),
      ),
    );
  });
}

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
export const admitted = (decisions) => decisions.filter(({ allowed }) => allowed).length;

/** Like `times`, but each call waits for the one before. */
export async function inTurn(count, make) {
  const results = [];
  while (results.length < count) results.push(await make(results.length));
  return results;
}

/** The first limit's entry, as it stands. */
export const standing = async (limiter, limit) => (await limiter.peek(limit)).limits[0];

/** Every key but the receipts of script calls and the record of partitions, with its value: text, a sorted set's members and scores, or a stream's lines. */
export async function stored(admin, pattern = '*') {
  const keys = (await admin.keys(pattern)).filter((key) => !/:~call:|:~partitions$/.test(key)).sort();
  const readers = {
    zset: (key) => admin.zrange(key, 0, -1, 'WITHSCORES'),
    stream: (key) => admin.xrange(key, '-', '+'),
  };
  const read = async (key) => readers[await admin.type(key)]?.(key) ?? admin.get(key);
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await read(key)])));
}

/** Limiters on one server that is emptied before each test, under the default prefix, for tests that look inside it. */
export function useOpenRedis() {
  const redis = useRedis();
  const make = useLimiters(() => ({ redis: redis.server.url, prefix: 'tg' }));
  beforeEach(() => redis.server.admin.flushall());
  return (options = {}) => {
    const clock = createClock();
    return { clock, limiter: make({ clock, ...options }), admin: redis.server.admin, url: redis.server.url };
  };
}

/** `stored` without the definitions, which are published a moment after a call. */
export const storedUsage = (admin, prefix = 'tg') => stored(admin, `${prefix}:1:{[^~]*`);

export async function linesOf(limiter, entry, range = undefined) {
  const lines = [];
  for await (const line of limiter.journal(entry, range)) lines.push(line);
  return lines;
}
