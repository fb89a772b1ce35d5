import {
  announceMarks,
  type Caller,
  hasMarks,
  type Job,
  type Operation,
  type Outcome,
  type Scripts,
  type Store,
  sleep,
} from '@tallygate/core';
import type { Entry, OnUnheard } from './batching/batch.js';
import { Batcher, type BatcherOwner } from './batching/batcher.js';
import type { Slot } from './clients/adapter.js';
import type { Context } from './context.js';
import { Finisher, isEnding } from './endings/finisher.js';
import { recall } from './endings/recall.js';
import { TakeBack } from './endings/take-back.js';
import { Errands } from './errands.js';
import { wasShed } from './failures.js';
import { scriptsOn } from './insights/scripts.js';
import { RedisInsights } from './insights/store.js';
import { RedisOverrides } from './overrides/store.js';
import { AcrossSlots } from './slots/across-slots.js';
import { endsSoon, isBrief } from './slots/in-turn.js';
import { Lagging } from './slots/lagging.js';
import { Overdue } from './slots/overdue.js';
import { placesOf } from './slots/records.js';
import { Topology } from './topology/topology.js';
import type { Health } from './transport/health.js';

/** Counts in Redis. */
export class RedisStore implements Store {
  readonly overrides: RedisOverrides;
  readonly insights: RedisInsights;
  readonly scripts: Scripts;
  readonly wasShed: (error: unknown) => boolean = wasShed;
  readonly #context: Context;
  readonly #errands: Errands;
  readonly #topology: Topology;
  /** By address. Each node of a Cluster has a clock, a pace and a health of its own. */
  readonly #batchers: Map<string, Batcher> = new Map();
  readonly #finisher: Finisher;
  readonly #takeBack: TakeBack;
  readonly #lagging: Lagging;
  readonly #overdue: Overdue;
  readonly #across: AcrossSlots;

  readonly #owner: BatcherOwner = {
    reroute: (entry, deadline) => this.#reroute(entry, deadline),
    stalled: (entry, overdue, deadline) => {
      this.#finisher.track(this.#overdue.clearWay(entry, overdue, deadline).then(() => this.#reroute(entry, deadline)));
    },
    lost: (call) => recall(call, this.#finisher, this.#context),
  };

  constructor(context: Context) {
    this.#context = context;
    this.#topology = new Topology(context, () => {
      for (const { server } of this.#batchers.values()) server.attemptEnded(context.runtime.now());
    });
    this.#errands = new Errands(context);
    this.insights = new RedisInsights(context, this.#errands);
    this.scripts = scriptsOn(context, this.#errands, this.#topology);
    this.overrides = new RedisOverrides(context, this.#errands, () => this.#prepare());
    const submit = (job: Job, onUnheard?: OnUnheard): Promise<Outcome> => this.#submit(job, onUnheard);
    const finisher = new Finisher(context, submit);
    this.#finisher = finisher;
    this.#takeBack = new TakeBack(context, finisher, submit);
    const { slotOf } = this.#topology;
    const healthOf = ({ operations }: Job): Health[] =>
      operations.map(({ tag }) => this.#batcherFor(slotOf(tag)).server.health);
    this.#lagging = new Lagging(context, finisher);
    const slots = { context, finisher, lagging: this.#lagging, submit, slotOf, healthOf };
    this.#across = new AcrossSlots(slots);
    this.#overdue = new Overdue(slots);
  }

  apply(job: Job): Promise<Outcome> {
    if (job.verb === 'charge' || job.verb === 'clamp' || job.verb === 'refuse') {
      if (job.record) return this.#takeBack.keyed(job, job.record);
      return this.#submit(job, isBrief(job) ? undefined : this.#takeBack.unkeyed);
    }
    if (job.verb === 'grant') for (const { policy } of job.operations) this.#context.encoder.plain.beWary(policy);
    return isEnding(job) ? this.#finisher.begin(job) : this.#submit(job, undefined);
  }

  charge(operation: Operation, now: number | undefined, caller: Caller): void {
    const slot = this.#topology.slotOf(operation.tag);
    const onUnheard = endsSoon(operation) ? undefined : this.#takeBack.unkeyed;
    this.#batcherFor(slot).charge(operation, now, slot, caller, onUnheard);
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

  #submit(job: Job, onUnheard: OnUnheard | undefined): Promise<Outcome> {
    const lag = this.#lagging.before(job);
    if (lag) return lag.then(() => this.#submit(job, onUnheard));
    const slot = this.#slotOf(job);
    if (slot === undefined) return this.#across.apply(job, onUnheard);
    const outcome = this.#batcherFor(slot).submit(job, slot, onUnheard);
    return job.operations.some(hasMarks)
      ? outcome.then((settled) => announceMarks(this.#context.events, settled))
      : outcome;
  }

  /** The slot of all that a job may touch, or nothing if that spans several. */
  #slotOf(job: Job): Slot | undefined {
    const topology = this.#topology;
    const slot = topology.slotOfJob(job);
    // A charge in one slot keeps its record there, unless a retry might choose shards in another.
    const mayBeAway = job.record?.isSpread && (job.verb === 'charge' || job.verb === 'refuse' ? job.wholes : true);
    return mayBeAway && job.record && placesOf(job.record).some(({ tag }) => topology.slotOf(tag) !== slot)
      ? undefined
      : slot;
  }

  #batcherFor(slot: Slot): Batcher {
    const { client } = this.#context;
    const address = client.isCluster ? client.nodeOf(slot as number) : '';
    let batcher = this.#batchers.get(address);
    if (!batcher) {
      batcher = new Batcher(this.#context, this.#topology, this.#owner);
      this.#batchers.set(address, batcher);
    }
    return batcher;
  }

  #reroute(entry: Entry, deadline: number): void {
    const slot = this.#slotOf(entry.job);
    if (slot !== undefined) {
      this.#batcherFor(slot).resubmit(entry, slot, deadline);
      return;
    }
    for (const caller of entry.waiters) {
      const job = { ...entry.job, operations: caller.operations, deadline };
      this.#across.apply(job, entry.onUnheard).then(
        (outcome) => caller.resolve(outcome),
        (error: unknown) => caller.reject(error),
      );
    }
  }
}
