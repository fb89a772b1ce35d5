import { type Comparison, compare } from '../comparison.js';
import { peer, RACES } from '../field.js';
import type { Section } from '../report.js';
import { withCluster } from '../servers.js';
import type { Slice } from '../slice.js';

const COMPARISON: Comparison = {
  rows: {
    fixed: { label: 'Cluster: fixed window', use: 'fixed' },
    ioredis: { label: 'Cluster: fixed window, on ioredis', use: 'fixed', client: 'ioredis' },
    'one-partition': { label: 'Cluster: 1 partition', use: 'one-partition' },
    'twelve-partitions': { label: 'Cluster: 12 partitions', use: 'twelve-partitions' },
  },
  races: {
    // Nearly every decision has a receipt of its own here, so a round lasts until Redis is expiring them too.
    256: { ...RACES[256], ms: 3000, rounds: 3, isApart: true },
    hot: RACES.hot,
  },
  peers: [peer('rate-limit-redis', 'node-redis')],
};

export function cluster(slice: Slice): Promise<Section> {
  return withCluster(async (servers) => ({
    title: 'Redis Cluster, on three shards',
    ...(await compare(COMPARISON, servers, slice)),
  }));
}
