import { isOnReservation, type Job, type Outcome, type TallygateError } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import type { Topology } from '../topology/topology.js';
import { Server } from '../transport/server.js';
import { Batch, createEntry, type Entry, type OnUnheard } from './batch.js';
import { Call, type CallOwner, type CallStore } from './call.js';
import { type Lane, ownersOf, type Parcel } from './parcel.js';
import { Receipts } from './receipts.js';

/** Deadlines this close together share a call, which keeps the earlier one. */
const DEADLINE_STEP_MS: number = 4;
/** At this load, the jobs of each key are counted, to find a flood. */
const BUSY_LOAD: number = 1024;
const LONGEST_GATHERING_MS: number = 10;

/** Work that ends what an earlier job began. To give it up would waste that job, or leave its charge behind. */
function isFinishing(job: Job): boolean {
  return job.finishing ?? (job.verb === 'refund' || isOnReservation(job));
}

/** Only a number can be compared with no allocation, so the usual batch goes by its slot alone. */
function idOf(slot: Slot, deadline: number | undefined, lane: Lane, job: Job): Slot {
  if (lane === 'ordinary' && deadline === undefined) return slot;
  return `${lane} ${deadline} ${lane === 'flood' ? ownersOf(job) : slot}`;
}

/** What a batcher leaves to its store. */
export interface BatcherOwner extends CallStore {
  /** Starts again with a job that was gathered before the topology was known. */
  reroute(entry: Entry, deadline: number): void;
}

/**
 * Gathers the jobs for one server into calls, one slot in each. While a call is open, Redis has work, so jobs gather
 * until the turn of the event loop ends. Otherwise they leave as soon as the code that made them has run.
 */
export class Batcher implements CallOwner {
  readonly server: Server;
  readonly store: BatcherOwner;
  readonly receipts: Receipts;
  readonly #context: Context;
  readonly #topology: Topology;
  /** The batch that was added to last. Most flushes have no other. */
  #latest: Parcel | undefined;
  /** Each flush makes a new map: one that is emptied and reused keeps garbage alive for longer. */
  #others: Map<Slot, Parcel> | undefined;
  /** Of the batches and the open calls. */
  #load: number = 0;

  constructor(context: Context, topology: Topology, store: BatcherOwner) {
    this.server = new Server(context, topology);
    this.#context = context;
    this.#topology = topology;
    this.store = store;
    this.receipts = new Receipts(context);
  }

  get hasSlots(): boolean {
    return this.#topology.hasSlots;
  }

  get idle(): boolean {
    return this.#load === 0;
  }

  submit(job: Job, slot: Slot, onUnheard: OnUnheard | undefined): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const waiter = { operations: job.operations, resolve, reject, onUnheard };
      const parcel = this.#parcelFor(job, slot, job.deadline);
      if (!parcel.batch.fold(job, waiter)) this.#add(parcel, createEntry(job, waiter));
    });
  }

  resubmit(entry: Entry, slot: Slot, deadline: number): void {
    this.#add(this.#parcelFor(entry.job, slot, deadline), entry);
  }

  reroute(entry: Entry, deadline: number): TallygateError | undefined {
    const objection = this.#topology.objectionTo(entry.job);
    if (!objection) this.store.reroute(entry, deadline);
    return objection;
  }

  finished(load: number): void {
    this.#load -= load;
  }

  get #busy(): boolean {
    const { backlog, pace } = this.server.flow;
    return this.#load >= BUSY_LOAD || backlog.hasFloods || (backlog.hasLine && this.#load >= pace.window);
  }

  #laneOf(job: Job): Lane {
    if (!this.#busy) return 'ordinary';
    if (isFinishing(job)) return 'finishing';
    return this.server.flow.backlog.divertsToFlood(ownersOf(job)) ? 'flood' : 'ordinary';
  }

  #parcelFor(job: Job, slot: Slot, exactDeadline: number | undefined): Parcel {
    const deadline = exactDeadline && Math.floor(exactDeadline / DEADLINE_STEP_MS) * DEADLINE_STEP_MS;
    const lane = this.#laneOf(job);
    const id = idOf(slot, deadline, lane, job);
    let parcel = this.#latest;
    if (!parcel) this.#scheduleFlush();
    else if (parcel.id !== id) {
      this.#others ??= new Map();
      parcel = this.#others.set(parcel.id, parcel).get(id);
    }
    if (!parcel || parcel.batch.full) {
      parcel = {
        id,
        slot,
        lane,
        load: 0,
        finishing: false,
        version: this.#topology.version,
        batch: new Batch(deadline),
      };
    }
    this.#latest = parcel;
    return parcel;
  }

  #scheduleFlush(): void {
    const { runtime, timeoutMs } = this.#context;
    if (this.#load === 0) runtime.nextTick(this.#flush);
    else if (!this.server.ready || !this.server.flow.backlog.hasLine) runtime.endOfTurn(this.#flush);
    // The call would only wait in line, and Redis gets through full calls faster.
    else runtime.after(Math.min(timeoutMs / 64, LONGEST_GATHERING_MS), this.#flush);
  }

  #add(parcel: Parcel, entry: Entry): void {
    if (parcel.lane === 'ordinary' && this.#busy) this.server.flow.backlog.count(ownersOf(entry.job));
    const load = Math.max(1, entry.job.operations.length);
    this.#load += load;
    parcel.load += load;
    parcel.finishing ||= isFinishing(entry.job);
    parcel.batch.add(entry);
    if (parcel.batch.full) this.#send(parcel);
  }

  readonly #flush = (): void => {
    const latest = this.#latest as Parcel;
    const parcels = this.#others?.set(latest.id, latest).values() ?? [latest];
    this.#latest = undefined;
    this.#others = undefined;
    for (const parcel of parcels) if (!parcel.batch.full) this.#send(parcel);
  };

  #send(parcel: Parcel): void {
    this.server.submit(new Call(this.#context, this, parcel, this.#topology.headOf(parcel.slot)));
  }
}
