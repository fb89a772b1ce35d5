import { createLimiter, type Limit, type Limiter } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { type Section, spread, times } from '../report.js';
import { checkCount, interleave, ratio, type Series } from '../rounds.js';
import { cpuSeconds, withRedis } from '../servers.js';
import type { Slice } from '../slice.js';

interface Subject {
  readonly label: string;
  readonly limit: Omit<Limit, 'key'>;
  readonly packs: number;
  /** The subject that it is compared with. */
  readonly beside?: number;
}

const [KEYS, TURNS, PACK]: [number, number, number] = [16, 250, 1_000_000];
const RETAINED = { window: 'month', anchor: '2020-01-01', retain: '400d', limit: 1_000_000_000 } as const;
const PREPAID = { ...RETAINED, limit: 0, credits: true } as const;

const SUBJECTS: readonly Subject[] = [
  { label: 'a retained limit', limit: { ...RETAINED, name: 'a' }, packs: 0 },
  { label: '`credits`, on the allowance', limit: { ...RETAINED, name: 'b', credits: true }, packs: 1, beside: 0 },
  {
    label: '`rollover` and `overage` too, on the allowance',
    limit: { ...RETAINED, name: 'c', credits: true, rollover: 100, overage: 1000 },
    packs: 1,
    beside: 0,
  },
  { label: 'on one pack', limit: { ...PREPAID, name: 'd' }, packs: 1 },
  { label: 'on 1,000 packs', limit: { ...PREPAID, name: 'e' }, packs: 1000, beside: 3 },
];

const keys: readonly string[] = Array.from({ length: KEYS }, (_, index) => `org-${index}`);

/** Microseconds of Redis's CPU for each charge. */
async function measure(server: RedisServer, limiter: Limiter, { limit }: Subject): Promise<number> {
  const before = await cpuSeconds([server]);
  for (let turn = 0; turn < TURNS; turn++) await Promise.all(keys.map((key) => limiter.consume({ ...limit, key })));
  return (((await cpuSeconds([server])) - before) * 1e6) / (TURNS * KEYS);
}

async function race(server: RedisServer, rounds: number): Promise<Series[]> {
  const limiter = createLimiter({ redis: server.url, timeout: '10s' });
  for (const { limit, packs } of SUBJECTS) {
    const ids = Array.from({ length: packs }, (_, id) => id);
    for (const key of keys)
      await Promise.all(ids.map((id) => limiter.credits({ ...limit, key }).add({ id, amount: PACK })));
  }
  const series = await interleave('credit', SUBJECTS, rounds, (subject) => measure(server, limiter, subject));
  for (const { label, limit } of SUBJECTS) {
    const { limits } = await limiter.peek(keys.map((key) => ({ ...limit, key })));
    const used = limits.reduce((sum, entry) => sum + entry.used, 0);
    checkCount(label, used, (rounds + 1) * TURNS * KEYS);
  }
  await limiter.close();
  return series;
}

export async function credit({ rounds = 9 }: Slice): Promise<Section> {
  const series = await withRedis((server) => race(server, rounds));
  const rows = SUBJECTS.map(({ label, beside }, index) => {
    const own = series[index] as Series;
    if (beside === undefined) return [label, spread(own), ''];
    return [label, spread(own), `${times(ratio(own, series[beside] as Series))} ${SUBJECTS[beside]?.label}`];
  });
  const about = `What one charge costs Redis, with ${KEYS} customers in flight.`;
  return { title: 'Credit', tables: [{ about, rows: [['', 'µs of CPU', 'compared with'], ...rows] }] };
}
