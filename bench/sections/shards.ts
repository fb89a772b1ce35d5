/** Sales of one best-seller on a Cluster, from a plain counter and from eight shards. */
import type { RedisServer } from '../../test/support/redis.js';
import { checkUsage, type Entrant, RACES, type Race, runRace, type Setup, withEntrants } from '../field.js';
import { type Section, spread, times } from '../report.js';
import { ratio, type Series } from '../rounds.js';
import { flush, withCluster } from '../servers.js';
import type { Slice } from '../slice.js';

const LOADS: readonly Race[] = [
  { ...RACES[1], keys: 1 },
  { ...RACES.hot, label: '256 in flight' },
];

async function scriptMicroseconds({ admin }: RedisServer): Promise<number> {
  return Number(/cmdstat_evalsha:calls=\d+,usec=(\d+)/.exec(await admin.info('commandstats'))?.[1] ?? 0);
}

/** Each node's share of the script time, with 256 in flight. */
async function sharesOf(entrant: Entrant, servers: readonly RedisServer[]): Promise<string> {
  await flush(servers);
  await entrant.worker.call('prepare', 1, entrant.stem);
  await Promise.all(servers.map(({ admin }) => admin.config('RESETSTAT')));
  await entrant.worker.call('saturate', { keys: 1, inFlight: 256, ms: 500 });
  const spent = await Promise.all(servers.map(scriptMicroseconds));
  await checkUsage(entrant, servers);
  const total = spent.reduce((sum, each) => sum + each, 0);
  return spent.map((each) => `${Math.round((100 * each) / total)}%`).join(' / ');
}

export function shards(slice: Slice): Promise<Section> {
  const plain: Setup = { label: 'plain counter', subject: 'stock', client: slice.client };
  const sharded: Setup = { label: '8 shards', subject: 'sharded-stock', client: slice.client };
  return withCluster((servers) =>
    withEntrants([plain, sharded], servers, async (entrants) => {
      const columns: ((setup: Setup) => Series)[] = [];
      for (const race of LOADS) {
        const samples = await runRace(race, entrants, servers, slice);
        columns.push((setup) => samples.get(setup)?.map(({ perSecond }) => perSecond) ?? []);
      }
      const rows = [['', ...LOADS.map(({ label }) => label), 'script time on each node']];
      for (const entrant of entrants) {
        const { setup } = entrant;
        rows.push([setup.label, ...columns.map((of) => spread(of(setup))), await sharesOf(entrant, servers)]);
      }
      rows.push(['shards to plain', ...columns.map((of) => times(ratio(of(sharded), of(plain)))), '']);
      return {
        title: 'A sharded counter',
        tables: [{ about: 'Sales a second of one key, from one process, on a Cluster of three nodes.', rows }],
      };
    }),
  );
}
