import { type Section, spread } from '../report.js';
import { withCluster } from '../servers.js';
import { contest, KEYS, label, lead, type Race, type Result, type Setup, withField } from './field.js';

/** The fastest peer on each client. */
const SETUPS: readonly Setup[] = [
  ['Tallygate', 'ioredis'],
  ['Tallygate', 'node-redis'],
  ['rate-limit-redis', 'node-redis'],
  ['@fastify/rate-limit', 'ioredis'],
  ['@fastify/rate-limit', 'ioredis, auto-pipelined'],
];

/** Nearly every decision has a receipt of its own here, so a round lasts until Redis is expiring them too. */
const MANY_KEYS: Race = { keys: KEYS, ms: 3000, rounds: 3 };

function report(many: Result[], hot: Result[]): Section {
  const contests = [contest('Cluster, 10,000 keys', many), contest('Cluster, one hot key', hot)] as const;
  return {
    title: 'Redis Cluster',
    about: 'Decisions a second on three shards, with 256 in flight.',
    rows: [
      ['', '10,000 keys', 'one hot key'],
      ...SETUPS.map((setup, index) => [label(setup), ...[many, hot].map((all) => spread(all[index]?.perSecond ?? []))]),
    ],
    aims: [
      { name: contests[0].name, series: lead(contests[0]), unit: 'x', atLeast: 0.75 },
      { name: contests[1].name, series: lead(contests[1]), unit: 'x', atLeast: 5 },
    ],
    contests,
  };
}

export function cluster(): Promise<Section> {
  return withCluster((servers) =>
    withField(SETUPS, servers, async (field) =>
      report(
        await field.race('Cluster, 10,000 keys', MANY_KEYS),
        await field.race('Cluster, one hot key', { keys: 1 }),
      ),
    ),
  );
}
