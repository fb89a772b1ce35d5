import { createLimiter, type LimiterOptions } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { compare } from '../comparison.js';
import type { Race } from '../field.js';
import { figure, type Section } from '../report.js';
import { checkCount } from '../rounds.js';
import { flush, withRedis } from '../servers.js';
import type { Slice } from '../slice.js';
import { saturate } from '../workers/loads.js';
import { WINDOW } from '../workers/subject.js';
import { FIXED_PEERS } from './single.js';

const ONE_KEY: Race = { label: 'one key, 1 in flight', keys: 1, inFlight: 1 };
const FLOOD_DECISIONS: number = 100_000;

/** Script calls are counted and not timed, so one round tells all. */
async function flood(server: RedisServer, options: LimiterOptions): Promise<number> {
  const limiter = createLimiter({ redis: server.url, ...options });
  const limit = { name: 'a', limit: 1, window: WINDOW, key: 'spent' };
  await flush([server]);
  await limiter.consume(limit);
  let [calls, refused] = [0, 0];
  limiter.on('call', () => calls++);
  async function decide(): Promise<void> {
    if ((await limiter.consume(limit)).reason === 'exhausted') refused++;
  }
  await saturate(decide, { keys: 1, inFlight: 16, decisions: FLOOD_DECISIONS });
  await limiter.close();
  checkCount('a flood', refused, FLOOD_DECISIONS);
  return calls;
}

export function local(slice: Slice): Promise<Section> {
  return withRedis(async (server) => {
    const rows = { lease: { label: '`lease: 1000`', use: 'lease' } } as const;
    const { tables } = await compare({ rows, races: { 1: ONE_KEY }, peers: FIXED_PEERS }, [server], slice);
    const [plain, cached] = [await flood(server, {}), await flood(server, { cacheRefusals: '1s' })];
    const refusals = {
      about: `Script calls for ${figure(FLOOD_DECISIONS)} decisions on a spent key, 16 in flight.`,
      rows: [
        ['', 'script calls', 'share'],
        ['by default', figure(plain), '100%'],
        ["`cacheRefusals: '1s'`", figure(cached), `**${figure((100 * cached) / plain)}%**`],
      ],
    };
    return { title: 'Leases and cached refusals', tables: [...tables, refusals] };
  });
}
