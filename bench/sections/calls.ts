import { createLimiter, type Decision, type Limit, type Limiter } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { figure, type Section } from '../report.js';
import { checkCount, interleave, median, type Series } from '../rounds.js';
import { flush, withRedis } from '../servers.js';
import { saturate } from '../workers/loads.js';

type Mix = readonly [name: string, decide: (limiter: Limiter, key: string) => Promise<Decision>];

const DECISIONS: number = 2048;
const HOLD_MS: number = 1000;

const limit = (key: string, more?: Partial<Limit>): Limit => ({ name: 'a', limit: 1e9, window: '1d', key, ...more });

const MIXES: readonly Mix[] = [
  ['fixed window', (limiter, key) => limiter.consume(limit(key))],
  ['sliding window', (limiter, key) => limiter.consume(limit(key, { algorithm: 'sliding' }))],
  ['token bucket', (limiter, key) => limiter.consume(limit(key, { algorithm: 'token-bucket' }))],
  [
    'reservation with an idempotency key',
    (limiter, key) => limiter.reserve(limit(key, { hold: HOLD_MS }), { idempotencyKey: 'order' }),
  ],
  [
    'holds on one key, and a sweep of all but one',
    (limiter, key) => limiter.reserve(limit('shared', { hold: key === 'first' ? '1h' : HOLD_MS })),
  ],
  [
    '32 fixed windows in a decision',
    (limiter, key) => limiter.consume(Array.from({ length: 32 }, (_, index) => limit(key, { name: `a${index}` }))),
  ],
];

/** The time of each call, in order, as Redis itself measures it. */
async function callTimes(server: RedisServer, [name, decide]: Mix): Promise<Series> {
  let now = Date.UTC(2030, 0);
  let allowed = 0;
  const limiter = createLimiter({ redis: server.url, clock: () => now });
  const count = async (key: string): Promise<void> => {
    if ((await decide(limiter, key)).allowed) allowed++;
  };
  await Promise.all([limiter.ready(), flush([server])]);
  await server.admin.slowlog('RESET');
  await count('first');
  await saturate(count, { keys: DECISIONS, inFlight: 256, decisions: DECISIONS });
  now += HOLD_MS;
  await count('late');
  await limiter.close();
  checkCount(name, allowed, DECISIONS + 2);
  const log = (await server.admin.slowlog('GET', '-1')) as [id: number, at: number, micros: number, args: string[]][];
  return log
    .filter(([, , , [command]]) => /^eval/i.test(command ?? ''))
    .map(([, , micros]) => micros / 1000)
    .reverse();
}

/** Every round makes the same calls. A call's median leaves out the rounds in which the system paused Redis. */
function callMedians(rounds: readonly Series[]): Series {
  const calls = Math.max(...rounds.map(({ length }) => length));
  if (calls === 0) throw new Error('the slow log holds no script call');
  return Array.from({ length: calls }, (_, call) => median(rounds.flatMap((times) => times[call] ?? [])));
}

export async function calls(): Promise<Section> {
  const samples = await withRedis(async (server) => {
    await server.admin.config('SET', 'slowlog-log-slower-than', '20');
    await server.admin.config('SET', 'slowlog-max-len', '100000');
    return interleave('script calls', MIXES, (mix) => callTimes(server, mix));
  });
  const medians = samples.map(callMedians);
  return {
    title: 'How long a call holds Redis',
    about:
      'Milliseconds, by the slow log of Redis, for full batches of new keys. Every round makes the same calls, and each call counts with its median. The last column takes no median, so it includes the times that the system gave the core to another process.',
    rows: [
      ['', 'typical call', 'longest call', 'longest in any round'],
      ...medians.map((times, index) => [
        MIXES[index]?.[0] as string,
        ...[median(times), Math.max(...times), Math.max(...(samples[index]?.flat() ?? []))].map(figure),
      ]),
    ],
    aims: [
      { name: 'the longest script call, by its median', series: [Math.max(...medians.flat())], unit: ' ms', atMost: 1 },
    ],
  };
}
