import { createLimiter, type Limit, type Limiter } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { figure, type Section } from '../report.js';
import { checkCount, interleave, median, type Series } from '../rounds.js';
import { flush, withRedis } from '../servers.js';
import { pick, type Slice } from '../slice.js';
import { saturate } from '../workers/loads.js';
import { LOG_LIMIT } from '../workers/subject.js';

interface Mix {
  readonly label: string;
  /** Resolves to whether it was allowed. */
  decide(limiter: Limiter, key: string): Promise<boolean>;
  /** Default 2,048. */
  readonly decisions?: number;
  /** How far the clock moves with each decision. Default 0. */
  readonly tickMs?: number;
}

/** A last decision comes this long after the others, and meets whatever has lapsed. */
const LATER_MS: number = 20_000;

const limit = (key: string, more?: Partial<Limit>): Limit => ({ name: 'a', limit: 1e9, window: '1d', key, ...more });
const isAllowed = ({ allowed }: { allowed: boolean }): boolean => allowed;

function consuming(label: string, limits: (key: string) => Limit | Limit[]): Mix {
  return { label, decide: (limiter, key) => limiter.consume(limits(key)).then(isAllowed) };
}

/** By the names that `--only` takes. */
const MIXES: Readonly<Record<string, Mix>> = {
  fixed: consuming('fixed window', limit),
  sliding: consuming('sliding window', (key) => limit(key, { algorithm: 'sliding' })),
  counter: {
    label: 'bounded counter',
    decide: async (limiter, key) => (await limiter.counter({ name: 'a', upper: 1e9 }).add(key, 1)).ok,
  },
  block: consuming('fixed window with `blockFor`', (key) => limit(key, { blockFor: '1m' })),
  'first-hit': consuming('first-hit window', (key) => limit(key, { align: 'first-hit' })),
  'token-bucket': consuming('token bucket', (key) => limit(key, { algorithm: 'token-bucket' })),
  'sliding-log': consuming('sliding log', (key) => limit(key, { algorithm: 'sliding-log', limit: LOG_LIMIT })),
  'full-log': {
    ...consuming('a sliding log that fills, until all but ten entries lapse at once', () =>
      limit('shared', { algorithm: 'sliding-log', limit: LOG_LIMIT, window: LATER_MS + 11 }),
    ),
    decisions: LOG_LIMIT - 1,
    tickMs: 1,
  },
  reserve: {
    label: 'reservation with an idempotency key',
    decide: (limiter, key) =>
      limiter.reserve(limit(key, { hold: LATER_MS }), { idempotencyKey: 'order' }).then(isAllowed),
  },
  sweep: {
    label: 'holds on one key, and a sweep of all but one',
    decide: (limiter, key) =>
      limiter.reserve(limit('shared', { hold: key === 'first' ? '1h' : LATER_MS })).then(isAllowed),
  },
  wide: consuming('32 fixed windows in a decision', (key) =>
    Array.from({ length: 32 }, (_, index) => limit(key, { name: `a${index}` })),
  ),
};

/** The time of each call, in order, as Redis itself measures it. */
async function callTimes(server: RedisServer, { label, decide, decisions = 2048, tickMs = 0 }: Mix): Promise<Series> {
  let now = Date.UTC(2030, 0);
  let allowed = 0;
  const limiter = createLimiter({ redis: server.url, clock: () => now });
  const count = async (key: string): Promise<void> => {
    now += tickMs;
    if (await decide(limiter, key)) allowed++;
  };
  await Promise.all([limiter.ready(), flush([server])]);
  await server.admin.slowlog('RESET');
  await count('first');
  await saturate(count, { keys: decisions, inFlight: 256, decisions });
  now += LATER_MS;
  await count('late');
  await limiter.close();
  checkCount(label, allowed, decisions + 2);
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

export async function calls({ only, rounds = 5 }: Slice): Promise<Section> {
  const mixes = pick('row', only, MIXES);
  const samples = await withRedis(async (server) => {
    await server.admin.config('SET', 'slowlog-log-slower-than', '20');
    await server.admin.config('SET', 'slowlog-max-len', '100000');
    return interleave('script calls', mixes, rounds, (mix) => callTimes(server, mix));
  });
  const medians = samples.map(callMedians);
  return {
    title: 'How long a call holds Redis',
    tables: [
      {
        about:
          'Milliseconds, by the slow log of Redis, for full batches of new keys. Every round makes the same calls, and each call counts with its median. The last column takes no median, so it includes the times that the system gave the core to another process.',
        rows: [
          ['', 'typical call', 'longest call', 'longest in any round'],
          ...medians.map((times, index) => [
            mixes[index]?.label as string,
            ...[median(times), Math.max(...times), Math.max(...(samples[index]?.flat() ?? []))].map(figure),
          ]),
        ],
      },
    ],
  };
}
