import { type Section, spread } from '../report.js';
import { checkCount, highest, interleave } from '../rounds.js';
import { flush, storedUsage, withRedis } from '../servers.js';
import { KEYS, label, type Setup, withField } from './field.js';

const OURS: readonly Setup[] = [
  ['Tallygate', 'ioredis'],
  ['Tallygate', 'node-redis'],
];
const SETUPS: readonly Setup[] = [...OURS, ['rate-limit-redis', 'node-redis'], ['@fastify/rate-limit', 'ioredis']];
const PER_SECOND: number = 10_000;

export async function latency(): Promise<Section> {
  const samples = await withRedis((server) =>
    withField(SETUPS, [server], ({ entrants }) =>
      interleave('latency', entrants, async ({ setup, worker }) => {
        await flush([server]);
        const sample = await worker.call('pace', KEYS, PER_SECOND, PER_SECOND);
        checkCount(label(setup), await storedUsage([server]), PER_SECOND);
        return sample;
      }),
    ),
  );
  const p50s = samples.map((rounds) => rounds.map(({ p50 }) => p50));
  const p99s = samples.map((rounds) => rounds.map(({ p99 }) => p99));
  return {
    title: 'Latency',
    about: 'Milliseconds from when a decision is due until its answer, at an even 10,000 a second over 10,000 keys.',
    rows: [
      ['', 'p50', 'p99'],
      ...SETUPS.map((setup, index) => [label(setup), spread(p50s[index] ?? []), spread(p99s[index] ?? [])]),
    ],
    aims: [
      {
        name: 'p99 at 10,000 a second, on our slower client',
        series: highest(p99s.slice(0, OURS.length)),
        unit: ' ms',
        atMost: 2,
      },
    ],
  };
}
