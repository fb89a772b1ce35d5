import { createLimiter, type Decision, type Limit, type Limiter } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { type Section, spread } from '../report.js';
import { checkCount, highest, interleave, median } from '../rounds.js';
import { flush, withRedis } from '../servers.js';
import { saturate } from '../workers/loads.js';

type Mix = readonly [name: string, decide: (limiter: Limiter, key: string) => Promise<Decision>];

const DECISIONS: number = 2048;

const limit = (key: string, more?: Partial<Limit>): Limit => ({ name: 'a', limit: 1e9, window: '7d', key, ...more });

const MIXES: readonly Mix[] = [
  ['fixed window', (limiter, key) => limiter.consume(limit(key))],
  ['sliding window', (limiter, key) => limiter.consume(limit(key, { algorithm: 'sliding' }))],
  ['token bucket', (limiter, key) => limiter.consume(limit(key, { algorithm: 'token-bucket' }))],
  [
    'reservation with an idempotency key',
    (limiter, key) => limiter.reserve(limit(key, { hold: '1m' }), { idempotencyKey: 'order' }),
  ],
  [
    '32 fixed windows in a decision',
    (limiter, key) => limiter.consume(Array.from({ length: 32 }, (_, index) => limit(key, { name: `a${index}` }))),
  ],
];

/** Redis times each call itself, in its slow log. */
async function callTimes(server: RedisServer, limiter: Limiter, [name, decide]: Mix): Promise<number[]> {
  await flush([server]);
  await server.admin.slowlog('RESET');
  let allowed = 0;
  const count = async (key: string): Promise<void> => {
    if ((await decide(limiter, key)).allowed) allowed++;
  };
  await saturate(count, { keys: DECISIONS, inFlight: 256, decisions: DECISIONS });
  checkCount(name, allowed, DECISIONS);
  const log = (await server.admin.slowlog('GET', '-1')) as [id: number, at: number, micros: number, args: string[]][];
  return log.filter(([, , , [command]]) => /^eval/i.test(command ?? '')).map(([, , micros]) => micros / 1000);
}

export async function calls(): Promise<Section> {
  const samples = await withRedis(async (server) => {
    await server.admin.config('SET', 'slowlog-log-slower-than', '30');
    await server.admin.config('SET', 'slowlog-max-len', '100000');
    const limiter = createLimiter({ redis: server.url });
    return interleave('script calls', MIXES, (mix) => callTimes(server, limiter, mix)).finally(() => limiter.close());
  });
  const longest = samples.map((rounds) => rounds.map((times) => Math.max(...times)));
  return {
    title: 'How long a call holds Redis',
    about: 'Milliseconds, by the slow log of Redis, for full batches in which every key is new.',
    rows: [
      ['', 'typical call', 'longest call'],
      ...MIXES.map(([name], index) => [name, spread(samples[index]?.map(median) ?? []), spread(longest[index] ?? [])]),
    ],
    aims: [{ name: 'the longest script call', series: highest(longest), unit: ' ms', atMost: 1 }],
  };
}
