import { createLimiter, definePlans, type Limiter } from 'tallygate';
import { createConsole } from 'tallygate/console';
import type { RedisServer } from '../../test/support/redis.js';
import { figure, type Section, spread, type Table, times } from '../report.js';
import { checkCount, interleave, ratio } from '../rounds.js';
import { withRedis } from '../servers.js';
import type { Slice } from '../slice.js';
import { saturate } from '../workers/loads.js';
import { WINDOW } from '../workers/subject.js';

const [FEW, MANY] = [1000, 1_000_000];
const KEYS_AT_ONCE: number = 2000;
const PAGES_PER_ROUND: number = 10;
const API = { name: 'api', limit: 1e9, window: WINDOW } as const;

const { tokens } = definePlans({
  limits: { tokens: { window: 'month', hold: '1h', retain: '400d', credits: true } },
  plans: { pro: { tokens: 1_000_000 } },
  account: () => ({ plan: 'pro', anchor: '2026-01-31', timeZone: 'Europe/Paris' }),
});

const open = ({ url }: RedisServer, prefix: string): Limiter => createLimiter({ redis: url, prefix, timeout: '30s' });

function consoleOn(limiter: Limiter): (request: Request) => Promise<Response> {
  return createConsole({ limiter, limits: [API, tokens], authorize: () => ({ user: 'bench' }) }).fetch;
}

/** Fills a server with other keys, and gives a function that times the page of one customer among them. */
async function pageAmong(server: RedisServer, limiter: Limiter, keys: number): Promise<() => Promise<number>> {
  for (let first = 0; first < keys; first += KEYS_AT_ONCE) {
    const length = Math.min(KEYS_AT_ONCE, keys - first);
    await Promise.all(Array.from({ length }, (_, index) => limiter.consume({ ...API, key: `user${first + index}` })));
  }
  checkCount('keys', await server.admin.dbsize(), keys, Infinity);
  const acme = { ...tokens, key: 'acme' };
  await limiter.credits(acme).add({ id: 'order', amount: 5000 });
  await limiter.reserve({ ...acme, cost: 40 }, { label: 'job' });
  const ask = consoleOn(limiter);
  return async () => {
    const startedAt = performance.now();
    for (let page = 0; page < PAGES_PER_ROUND; page++) {
      const response = await ask(new Request('http://localhost/?api=customer&key=acme'));
      const { standings } = (await response.json()) as { standings: { used: number }[] };
      checkCount('the page', standings[1]?.used ?? 0, 40);
    }
    return (performance.now() - startedAt) / PAGES_PER_ROUND;
  };
}

async function pages(small: RedisServer, large: RedisServer, rounds: number): Promise<Table> {
  const limiters = [open(small, 'tg'), open(large, 'tg')] as const;
  const subjects = [await pageAmong(small, limiters[0], FEW), await pageAmong(large, limiters[1], MANY)];
  const [few = [], many = []] = await interleave("a customer's page", subjects, rounds, (time) => time());
  await Promise.all(limiters.map((limiter) => limiter.close()));
  return {
    about:
      "Milliseconds to read a customer's page: two limits, twelve periods, a pack and a hold, among so many keys in Redis.",
    rows: [
      ['', figure(FEW), figure(MANY), 'ratio'],
      ['one page', spread(few), spread(many), times(ratio(many, few))],
    ],
  };
}

async function decisions(server: RedisServer, rounds: number, ms: number): Promise<Table> {
  const limiters = [open(server, 'plain'), open(server, 'watched')] as const;
  consoleOn(limiters[1]);
  const rows = [['', 'no console', 'a console', 'ratio']];
  for (const inFlight of [1, 256]) {
    const [plain = [], watched = []] = await interleave(
      `a console, ${inFlight} in flight`,
      limiters,
      rounds,
      async (limiter) => {
        const decide = async (key: string): Promise<void> =>
          checkCount(
            'a decision',
            Number((await limiter.consume({ name: API.name, limit: API.limit, window: API.window, key })).allowed),
            1,
          );
        return (await saturate(decide, { keys: 10_000, inFlight, ms })).perSecond;
      },
    );
    rows.push([`${inFlight} in flight`, spread(plain), spread(watched), times(ratio(watched, plain))]);
  }
  await Promise.all(limiters.map((limiter) => limiter.close()));
  return { about: 'Decisions a second on 10,000 keys, without and with the `insights` that a console turns on.', rows };
}

export function support({ rounds = 41, ms = 50 }: Slice): Promise<Section> {
  return withRedis(async (small) => {
    const first = await withRedis((large) => pages(small, large, rounds));
    return { title: 'The console', tables: [first, await decisions(small, rounds, ms)] };
  });
}
