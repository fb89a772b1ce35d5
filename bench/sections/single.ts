import { type Section, spread } from '../report.js';
import { lowest, ratio, type Series } from '../rounds.js';
import { withRedis } from '../servers.js';
import { contest, isOurs, isPeer, KEYS, label, lead, type Result, rates, type Setup, withField } from './field.js';

/** Every client that each peer supports, and one row for what auto-pipelining does. */
const SETUPS: readonly Setup[] = [
  ['Tallygate', 'ioredis'],
  ['Tallygate', 'node-redis'],
  ['rate-limit-redis', 'node-redis'],
  ['rate-limit-redis', 'ioredis'],
  ['rate-limiter-flexible', 'node-redis'],
  ['rate-limiter-flexible', 'ioredis'],
  ['@fastify/rate-limit', 'ioredis'],
  ['@fastify/rate-limit', 'ioredis, auto-pipelined'],
  ['koa-ratelimit', 'ioredis'],
  ['bare INCR', 'node-redis'],
];

function report(many: Result[], hot: Result[], lone: Result[], three: Result[]): Section {
  const contests = [
    contest('10,000 keys', many),
    contest('one hot key', hot),
    contest('three limits at once', three),
    contest('one call in flight', lone),
  ] as const;
  const slower = ratio(lowest(rates(many.filter(isOurs))), contests[0].theirs);
  const leanest = (results: Result[]): Series => lowest(results.map(({ redisMicroseconds }) => redisMicroseconds));
  const cpu = ratio(leanest(many.filter(isOurs)), leanest(many.filter(isPeer)));
  return {
    title: 'One Redis server',
    about:
      'Decisions a second, with 256 in flight unless stated. The last column is the CPU time that Redis spends on a decision over 10,000 keys. Bare `INCR` checks no limit and sets no TTL: it is there for scale.',
    rows: [
      ['', '10,000 keys', 'one hot key', 'three limits', 'one in flight', 'Redis µs'],
      ...many.map(({ setup, redisMicroseconds }, index) => [
        label(setup),
        ...[many, hot, three, lone].map((results) => spread(results[index]?.perSecond ?? [])),
        spread(redisMicroseconds),
      ]),
    ],
    aims: [
      { name: '10,000 keys, to the fastest peer', series: lead(contests[0]), unit: 'x', atLeast: 2 },
      { name: 'the same, on our slower client', series: slower, unit: 'x', atLeast: 1.5 },
      { name: 'one hot key', series: lead(contests[1]), unit: 'x', atLeast: 6 },
      { name: 'three limits, to a peer making three calls', series: lead(contests[2]), unit: 'x', atLeast: 2 },
      { name: 'one call in flight', series: lead(contests[3]), unit: 'x', atLeast: 0.75 },
      { name: 'Redis CPU for a decision, to the leanest peer', series: cpu, unit: 'x', atMost: 0.5 },
    ],
    contests,
  };
}

export function single(): Promise<Section> {
  return withRedis((server) =>
    withField(SETUPS, [server], async (field) =>
      report(
        await field.race('10,000 keys', { keys: KEYS }),
        await field.race('one hot key', { keys: 1 }),
        await field.race('one call in flight', { keys: 1000, inFlight: 1 }),
        await field.race('three limits', { keys: KEYS, limits: 3 }),
      ),
    ),
  );
}
