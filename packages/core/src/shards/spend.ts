/** Serves any job with sharded counters in it. It reads the shards to see where there is room; a lost race reads again. */

import { TallygateError } from '../base/errors.js';
import { type Runtime, sleep } from '../base/runtime.js';
import type { Job, Store } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { algorithmOf, isMissing, refuses, type Tally } from '../jobs/tally.js';
import { allocate, isSharded, readShards, shardsOf, shareOf, sum } from './shares.js';

const LONGEST_STEP_BACK_MS: number = 32;

interface Part {
  readonly whole: Operation;
  /** Absent for an operation that is not sharded. */
  readonly shards?: readonly Tally[];
}

function read(store: Store, job: Job): Promise<Part[]> {
  return Promise.all(
    job.operations.map(async (whole): Promise<Part> => {
      return isSharded(whole) ? { whole, shards: await readShards(store, whole, job) } : { whole };
    }),
  );
}

function tallyOf({ whole, shards }: Part, { status, tallies }: Outcome): Tally {
  if (!shards) return tallies.find(({ operation }) => operation === whole) as Tally;
  if (status !== 'ok') return sum(whole, shards);
  const latest = shards.map(
    (shard) => tallies.find(({ operation }) => valueIdOf(operation) === valueIdOf(shard.operation)) ?? shard,
  );
  const drawn = latest.filter(({ applied }) => applied !== 0).map(({ operation }) => operation);
  return { ...sum(whole, latest), verdict: 'fits', applied: drawn.reduce((total, { cost }) => total + cost, 0), drawn };
}

/** Additions that race for the last room would each keep taking a part of it, so they step back for different times. */
async function stepBack(runtime: Runtime, { operations, deadline = Infinity }: Job, tries: number): Promise<void> {
  if (operations.some(({ cost }) => cost < 0))
    await sleep(runtime, runtime.random() * Math.min(2 ** tries, LONGEST_STEP_BACK_MS));
  if (runtime.now() < deadline) return;
  throw new TallygateError('STORE_UNAVAILABLE', 'other calls kept winning the race for the shards until the timeout');
}

/**
 * Serves `charge`, `refuse`, `peek` and `clamp`. The store applies the chosen shards all together or not at all. `known`
 * stands for the first read, and must be no older than the job.
 */
export async function spend(
  store: Store,
  runtime: Runtime,
  job: Job,
  tries: number = 0,
  known?: readonly Part[],
): Promise<Outcome> {
  const again = async (): Promise<Outcome> =>
    stepBack(runtime, job, tries).then(() => spend(store, runtime, job, tries + 1));
  const parts = known ?? (await read(store, job));
  const totals = parts.map(({ whole, shards }) => shards && sum(whole, shards));
  const short =
    job.verb === 'refuse' ||
    totals.some((total) => total && (job.verb === 'clamp' ? isMissing(total) : total.verdict !== 'fits'));
  let unplaced = 0;
  const operations = parts.flatMap(({ whole, shards }, index) => {
    const total = totals[index];
    if (!shards || !total) return whole;
    if (short || job.verb === 'peek') return [];
    const cost = Math.sign(whole.cost) * Math.max(0, Math.min(Math.abs(whole.cost), algorithmOf(total).room(total)));
    const chosen = allocate(shards, cost, runtime);
    unplaced += Math.abs(chosen.reduce((left, each) => left - each.cost, cost));
    return chosen;
  });
  // The room is there, but another decision is holding it for the moment.
  if (unplaced > 0) return again();
  let outcome: Outcome = { status: 'ok', tallies: [] };
  if (operations.length > 0 || job.record) {
    const verb = short ? 'refuse' : 'charge';
    outcome = await store.apply(
      job.verb === 'peek'
        ? { ...job, operations }
        : { ...job, verb, operations, wholes: job.operations.filter(isSharded) },
    );
  }
  const onlyShardsRefuse = outcome.tallies.every((tally) => !refuses(tally) || isSharded(tally.operation));
  if (outcome.status === 'refused' && !short && onlyShardsRefuse) return again();

  if (short && outcome.status === 'ok') outcome = { ...outcome, status: 'refused' };
  const tallies = parts.map((part) => tallyOf(part, outcome));
  const { value, operation } = tallies[0] as Tally;
  return {
    status: outcome.status,
    tallies,
    replay: outcome.replay && { ...outcome.replay, value, applied: operation.cost },
  };
}

/** Serves `set` and `create`. */
async function put(store: Store, job: Job, whole: Operation): Promise<Outcome> {
  const operations = shardsOf(whole).map((shard, index) => ({
    ...shard,
    cost: shareOf(whole.cost, whole.policy.shards, index),
  }));
  const { status, tallies } = await store.apply({ ...job, operations });
  return { status, tallies: [sum(whole, status === 'ok' ? tallies : await readShards(store, whole, job))] };
}

export async function applySharded(store: Store, runtime: Runtime, job: Job): Promise<Outcome> {
  const whole = job.operations[0] as Operation;
  if (job.verb === 'reset') return store.apply({ ...job, operations: shardsOf(whole) });
  if (job.verb === 'set' || job.verb === 'create') return put(store, job, whole);
  if (job.verb !== 'refund') return spend(store, runtime, job);
  const operations = job.operations.flatMap((each) => (isSharded(each) ? (each.drawn ?? []) : each));
  return store.apply({ ...job, operations });
}
