/** Runs a field of limiters and clients against the same servers. */
import type { RedisServer } from '../../test/support/redis.js';
import { type Remote, startWorker, withWorkers } from '../remote.js';
import type { Contest } from '../report.js';
import { checkCount, highest, interleave, ratio, type Series } from '../rounds.js';
import { cpuSeconds, flush, storedUsage } from '../servers.js';
import type { ClientName } from '../workers/clients.js';
import type { RedisWorker } from '../workers/redis.js';
import type { RedisSubjectName } from '../workers/subjects.js';

export type Setup = readonly [name: RedisSubjectName, client: ClientName];

export interface Result {
  readonly setup: Setup;
  readonly perSecond: Series;
  readonly redisMicroseconds: Series;
}

export interface Race {
  readonly keys: number;
  /** Default 256. */
  readonly inFlight?: number;
  /** How many limits a decision has. Default 1. */
  readonly limits?: 1 | 3;
  /** How long a round lasts. Default 300. */
  readonly ms?: number;
  readonly rounds?: number;
}

export const KEYS: number = 10_000;

export const label = ([name, client]: Setup): string => `${name} on ${client}`;
export const isOurs = ({ setup }: { setup: Setup }): boolean => setup[0] === 'Tallygate';
export const isPeer = (result: { setup: Setup }): boolean => !isOurs(result) && result.setup[0] !== 'bare INCR';

class Field {
  readonly entrants: readonly { setup: Setup; worker: Remote<RedisWorker> }[];
  readonly #servers: readonly RedisServer[];

  /** Several servers are a Cluster. */
  constructor(setups: readonly Setup[], servers: readonly RedisServer[]) {
    const where = [servers[0]?.url as string, servers.length > 1 ? 'cluster' : 'single'];
    this.entrants = setups.map((setup) => ({ setup, worker: startWorker<RedisWorker>('redis', ...setup, ...where) }));
    this.#servers = servers;
  }

  /** Each round starts from an empty server, and makes its keys before the clock starts. */
  async race(title: string, { keys, inFlight = 256, limits = 1, ms = 300, rounds }: Race): Promise<Result[]> {
    const servers = this.#servers;
    const samples = await interleave(
      title,
      this.entrants,
      async ({ setup, worker }) => {
        await flush(servers);
        await worker.call('saturate', { keys, inFlight: 256, decisions: keys }, limits);
        const before = await cpuSeconds(servers);
        const { sent, perSecond } = await worker.call('saturate', { keys, inFlight, ms }, limits);
        const microseconds = (((await cpuSeconds(servers)) - before) * 1e6) / sent;
        checkCount(label(setup), await storedUsage(servers), (keys + sent) * limits);
        return { perSecond, microseconds };
      },
      rounds,
    );
    return this.entrants.map(({ setup }, index) => ({
      setup,
      perSecond: samples[index]?.map(({ perSecond }) => perSecond) ?? [],
      redisMicroseconds: samples[index]?.map(({ microseconds }) => microseconds) ?? [],
    }));
  }
}

export function withField<Value>(
  setups: readonly Setup[],
  servers: readonly RedisServer[],
  use: (field: Field) => Promise<Value>,
): Promise<Value> {
  const field = new Field(setups, servers);
  return withWorkers(field.entrants, () => use(field));
}

export const rates = (results: readonly Result[]): Series[] => results.map(({ perSecond }) => perSecond);

/** Tallygate on its best client, beside the fastest set-up of any peer. */
export function contest(name: string, results: readonly Result[]): Contest {
  const theirs = highest(rates(results.filter(isPeer)));
  const peer = results.find(({ perSecond }) => perSecond === theirs)?.setup[0] as string;
  return { name, ours: highest(rates(results.filter(isOurs))), theirs, peer };
}

export const lead = ({ ours, theirs }: Contest): Series => ratio(ours, theirs);
