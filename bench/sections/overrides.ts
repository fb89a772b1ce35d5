import { createLimiter, type Limiter } from 'tallygate';
import type { RedisServer } from '../../test/support/redis.js';
import { figure, type Section, spread, times } from '../report.js';
import { checkCount, interleave, ratio } from '../rounds.js';
import { flush, withRedis } from '../servers.js';
import type { Slice } from '../slice.js';
import { saturate } from '../workers/loads.js';
import { WINDOW } from '../workers/subject.js';

const OVERRIDES: number = 100_000;
const KEYS: number = 10_000;
const LIMIT = { name: 'a', limit: 1e9, window: WINDOW } as const;

/** One key in a hundred of those that decide has an override. The rest belong to keys that stay away. */
const keyOf = (index: number): string => (index < KEYS / 100 ? `user${index * 100}` : `customer${index}`);

/** Microseconds for which Redis was held by each script call of `work`, in rising order. */
async function callsOf({ admin }: RedisServer, work: () => Promise<unknown>): Promise<number[]> {
  await admin.config('SET', 'slowlog-max-len', '1000000');
  await admin.config('SET', 'slowlog-log-slower-than', '50');
  await admin.slowlog('RESET');
  await work();
  await admin.config('SET', 'slowlog-log-slower-than', '10000');
  const entries = (await admin.slowlog('GET', '1000000')) as [number, number, number, string[]][];
  const scripts = entries.filter(([, , , [command = '']]) => /^evalsha$/i.test(command));
  return scripts.map(([, , microseconds]) => microseconds).sort((a, b) => a - b);
}

async function perSecond(limiter: Limiter, inFlight: number, ms: number): Promise<number> {
  let allowed = 0;
  async function decide(key: string): Promise<void> {
    if ((await limiter.consume({ name: LIMIT.name, limit: LIMIT.limit, window: LIMIT.window, key })).allowed) allowed++;
  }
  const sent = await saturate(decide, { keys: KEYS, inFlight, ms });
  checkCount('overrides', allowed, sent.sent);
  return sent.perSecond;
}

export function overrides({ rounds = 41, ms = 50 }: Slice): Promise<Section> {
  return withRedis(async (server) => {
    await flush([server]);
    const open = (prefix: string): Limiter => createLimiter({ redis: server.url, prefix, timeout: '10s' });
    const [plain, many] = [open('a'), open('b')];
    const writes = await callsOf(server, () =>
      Promise.all(
        Array.from({ length: OVERRIDES }, (_, index) =>
          many.override({ key: keyOf(index) }, { limit: 2e9, for: '30d', note: 'ticket 812' }),
        ),
      ),
    );
    const reads = await callsOf(server, async () =>
      checkCount('overrides', (await many.overrides()).length, OVERRIDES),
    );

    const speeds = [['', 'none', figure(OVERRIDES), 'ratio']];
    for (const inFlight of [1, 256]) {
      const [none = [], all = []] = await interleave(
        `overrides, ${inFlight} in flight`,
        [plain, many],
        rounds,
        (limiter) => perSecond(limiter, inFlight, ms),
      );
      speeds.push([`${inFlight} in flight`, spread(none), spread(all), times(ratio(all, none))]);
    }
    await Promise.all([plain.close(), many.close()]);

    const held = (label: string, calls: readonly number[]): string[] => [
      label,
      ...[0.5, 0.99].map((share) => figure(calls[Math.floor(share * calls.length)] ?? 0)),
    ];
    const tables = [
      {
        about: `Decisions a second on ${figure(KEYS)} keys, with no overrides and with ${figure(OVERRIDES)}, of which 100 are on those keys.`,
        rows: speeds,
      },
      {
        about: 'Microseconds for which one script call holds Redis.',
        rows: [['', 'median', 'p99'], held('setting them', writes), held('reading them', reads)],
      },
    ];
    return { title: 'Overrides', tables };
  });
}
