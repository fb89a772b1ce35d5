import {
  announceMarks,
  hasMarks,
  type IdempotencyRecord,
  type Job,
  type Outcome,
  type SpendJob,
  type Store,
  sleep,
} from '@tallygate/core';
import type { Entry } from './batching/batch.js';
import { Batcher } from './batching/batcher.js';
import type { Slot } from './clients/adapter.js';
import type { Context } from './context.js';
import { Errands } from './errands.js';
import { isUnheard, unavailable, wasShed } from './failures.js';
import { RedisInsights } from './insights/store.js';
import { RedisOverrides } from './overrides/store.js';
import { AcrossSlots } from './slots/across-slots.js';
import { Finisher } from './slots/finisher.js';
import { Voids } from './slots/voids.js';
import { Topology } from './topology/topology.js';
import type { Health } from './transport/health.js';

/** Counts in Redis. */
export class RedisStore implements Store {
  readonly overrides: RedisOverrides;
  readonly insights: RedisInsights;
  readonly wasShed: (error: unknown) => boolean = wasShed;
  readonly #context: Context;
  readonly #errands: Errands;
  readonly #topology: Topology;
  /** By address. Each node of a Cluster has a clock, a pace and a health of its own. */
  readonly #batchers: Map<string, Batcher> = new Map();
  readonly #finisher: Finisher;
  readonly #voids: Voids;
  readonly #across: AcrossSlots;

  constructor(context: Context) {
    this.#context = context;
    this.#topology = new Topology(context, () => {
      for (const { server } of this.#batchers.values()) server.attemptEnded(context.runtime.now());
    });
    this.#errands = new Errands(context);
    this.insights = new RedisInsights(context, this.#errands);
    this.overrides = new RedisOverrides(context, this.#errands, () => this.#prepare());
    const submit = (job: Job): Promise<Outcome> => this.#route(job, this.#topology.slotOfJob(job));
    const finisher = new Finisher(context, submit);
    this.#finisher = finisher;
    this.#voids = new Voids(finisher);
    const { slotOf } = this.#topology;
    const healthOf = ({ operations }: Job): Health[] =>
      operations.map(({ tag }) => this.#batcherFor(slotOf(tag)).server.health);
    this.#across = new AcrossSlots({ context, finisher, submit, slotOf, healthOf }, this.#voids);
  }

  apply(job: Job): Promise<Outcome> {
    if (job.verb === 'grant') for (const { policy } of job.operations) this.#context.shortcut.avoid(policy);
    if (job.record && (job.verb === 'charge' || job.verb === 'clamp' || job.verb === 'refuse'))
      return this.#spendOnce(job, job.record);
    return this.#route(job, this.#topology.slotOfJob(job));
  }

  /** Waits for the jobs under way, and for the jobs that they lead to. Each ends by its deadline. */
  async close(): Promise<void> {
    const idle = (): boolean => [...this.#batchers.values()].every((batcher) => batcher.idle);
    const pause = (): Promise<void> => sleep(this.#context.runtime, 1);
    do await pause();
    while (!this.#across.idle || !(idle() || this.#finisher.size > 0));
    await this.#finisher.close();
    while (!idle()) await pause();
    for (const { server } of this.#batchers.values()) server.close();
    this.#errands.close();
    this.#context.client.close?.();
  }

  /** Asks now what the first call would have to, so that reading the overrides adds no round trip to it. */
  #prepare(): void {
    if (!this.#topology.known) this.#topology.survey(this.#context.runtime.now());
    if (!this.#context.client.isCluster) this.#batcherFor(0).server.prepare();
  }

  #route(job: Job, slot: Slot | undefined): Promise<Outcome> {
    if (slot === undefined) return this.#across.apply(job);
    const outcome = this.#batcherFor(slot).submit(job, slot);
    return job.operations.some(hasMarks)
      ? outcome.then((settled) => announceMarks(this.#context.events, settled))
      : outcome;
  }

  /** A charge under an idempotency key is taken back if it ends unheard. */
  async #spendOnce(given: SpendJob, record: IdempotencyRecord): Promise<Outcome> {
    const { runtime, timeoutMs, partitions } = this.#context;
    const voiding = this.#voids.pendingFor(record);
    const job = voiding ? { ...given, deadline: given.deadline ?? runtime.now() + timeoutMs } : given;
    const voided = voiding?.then(() => true);
    if (voided && !(await this.#finisher.until(voided, job.deadline ?? 0))) {
      throw unavailable('Redis has not answered since the last call with this idempotencyKey');
    }
    // Copies of a sharded charge must meet at the record, whichever shards each has chosen.
    const spread = job.wholes && this.#topology.hasSlots && partitions !== 1;
    const slot = spread ? undefined : this.#topology.slotOfJob(job);
    try {
      return await this.#route(job, slot);
    } catch (error) {
      const wasOneCall = slot !== undefined && this.#topology.slotOfJob(job) !== undefined;
      if (wasOneCall && job.verb !== 'refuse' && isUnheard(error)) this.#voids.add(job);
      throw error;
    }
  }

  #batcherFor(slot: Slot): Batcher {
    const { client } = this.#context;
    const address = client.isCluster ? client.nodeOf(slot as number) : '';
    let batcher = this.#batchers.get(address);
    if (!batcher) {
      batcher = new Batcher(this.#context, this.#topology, (entry, deadline) => this.#reroute(entry, deadline));
      this.#batchers.set(address, batcher);
    }
    return batcher;
  }

  /** Starts again with a job that was gathered before the topology was known. */
  #reroute(entry: Entry, deadline: number): void {
    const slot = this.#topology.slotOfJob(entry.job);
    if (slot !== undefined) {
      this.#batcherFor(slot).resubmit(entry, slot, deadline);
      return;
    }
    for (const { operations, resolve, reject } of entry.waiters) {
      this.#across.apply({ ...entry.job, operations, deadline }).then(resolve, reject);
    }
  }
}
