/** Races limiters and clients against the same servers. */
import type { RedisServer } from '../test/support/redis.js';
import { type Remote, startWorker, withWorkers } from './remote.js';
import { checkCount, interleave, ROUND_MS, ROUNDS } from './rounds.js';
import { cpuSeconds, flush, storedUsage } from './servers.js';
import type { Slice } from './slice.js';
import type { ClientName } from './workers/clients.js';
import type { Peer, RedisWorker, Use } from './workers/redis.js';

export interface Setup {
  readonly label: string;
  readonly subject: Use | Peer;
  readonly client: ClientName;
}

export interface Race {
  readonly label: string;
  readonly keys: number;
  readonly inFlight: number;
  /** How long a round lasts. */
  readonly ms?: number;
  readonly rounds?: number;
  /** Each subject's round has the server to itself, from empty, since what it leaves to expire would slow the next. */
  readonly isApart?: boolean;
}

export interface Sample {
  readonly perSecond: number;
  /** CPU time for a decision. */
  readonly nodeMicroseconds: number;
  readonly redisMicroseconds: number;
}

export interface Entrant {
  readonly setup: Setup;
  /** What its keys start with. */
  readonly stem: string;
  readonly worker: Remote<RedisWorker>;
}

export const KEYS: number = 10_000;

/** By the names that `--load` takes. */
export const RACES = {
  1: { label: '1 in flight', keys: 1000, inFlight: 1 },
  16: { label: '16 in flight', keys: KEYS, inFlight: 16 },
  256: { label: '256 in flight', keys: KEYS, inFlight: 256 },
  hot: { label: 'one hot key', keys: 1, inFlight: 256 },
} satisfies Record<string, Race>;

/** Runs first, so that no race, and no slice, measures code that is not compiled yet. */
export const WARM_UP: Race = { label: 'warm-up', keys: KEYS, inFlight: 4, ms: 400, rounds: 0 };

export const peer = (subject: Peer, client: ClientName): Setup => ({
  label: `${subject} on ${client}`,
  subject,
  client,
});

/** Gives each set-up its process. Several servers are a Cluster. */
export function withEntrants<Value>(
  setups: readonly Setup[],
  servers: readonly RedisServer[],
  use: (entrants: readonly Entrant[]) => Promise<Value>,
): Promise<Value> {
  const where = [servers[0]?.url as string, servers.length > 1 ? 'cluster' : 'single'];
  const entrants = setups.map((setup, index) => ({
    setup,
    stem: `u${String(index).padStart(2, '0')}-`,
    worker: startWorker<RedisWorker>('redis', setup.subject, setup.client, ...where),
  }));
  return withWorkers(entrants, () => use(entrants));
}

export async function checkUsage({ setup, stem, worker }: Entrant, servers: readonly RedisServer[]): Promise<void> {
  const { charged, stored = await storedUsage(servers, stem) } = await worker.call('usage');
  checkCount(setup.label, stored, charged);
}

/** A race starts from an empty server, makes its keys before the clock starts, and ends by checking the counts. */
export async function runRace(
  { label, keys, inFlight, ms = ROUND_MS, rounds = ROUNDS, isApart }: Race,
  entrants: readonly Entrant[],
  servers: readonly RedisServer[],
  slice: Pick<Slice, 'rounds' | 'ms'> = {},
): Promise<Map<Setup, Sample[]>> {
  async function checked<Result>(some: readonly Entrant[], run: () => Promise<Result>): Promise<Result> {
    await flush(servers);
    for (const { worker, stem } of some) await worker.call('prepare', keys, stem);
    const result = await run();
    for (const entrant of some) await checkUsage(entrant, servers);
    return result;
  }
  async function measure({ worker }: Entrant): Promise<Sample> {
    const before = await cpuSeconds(servers);
    const { sent, ...sample } = await worker.call('saturate', { keys, inFlight, ms: slice.ms ?? ms });
    return { ...sample, redisMicroseconds: (((await cpuSeconds(servers)) - before) * 1e6) / sent };
  }
  const race = (each: typeof measure): Promise<Sample[][]> => interleave(label, entrants, slice.rounds ?? rounds, each);
  const samples = await (isApart
    ? race((entrant) => checked([entrant], () => measure(entrant)))
    : checked(entrants, () => race(measure)));
  return new Map(entrants.map(({ setup }, index) => [setup, samples[index] ?? []]));
}
