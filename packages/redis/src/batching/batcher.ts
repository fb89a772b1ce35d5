import type { Caller, Job, Operation, Outcome, TallygateError } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import type { Topology } from '../topology/topology.js';
import { Server } from '../transport/server.js';
import { createEntry, type Entry, isFinishing, type Lane, type OnUnheard, ownersOf } from './batch.js';
import { Call, type CallOwner, type CallStore } from './call.js';
import { Receipts } from './receipts.js';

/** Deadlines this close together share a call, which keeps the earlier one. */
const DEADLINE_STEP_MS: number = 4;
/** At this load, the jobs of each key are counted, to find a flood. */
const BUSY_LOAD: number = 1024;
const LONGEST_GATHERING_MS: number = 10;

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
  /** The call that was added to last. Most flushes have no other. */
  #latest: Call | undefined;
  /** Each flush makes a new map: one that is emptied and reused keeps garbage alive for longer. */
  #others: Map<Slot, Call> | undefined;
  /** Of the calls that are gathering or open. */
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
    return new Promise((resolve, reject) =>
      this.#take(job, slot, { operations: job.operations, resolve, reject }, onUnheard),
    );
  }

  /** `submit` for one plain operation, which needs no job of its own if it repeats one. */
  charge(
    operation: Operation,
    now: number | undefined,
    slot: Slot,
    caller: Caller,
    onUnheard: OnUnheard | undefined,
  ): void {
    const call = this.#latest;
    const isOpen = call !== undefined && call.id === slot && !call.full && !this.#busy;
    if (isOpen && call.repeat(operation, now, caller, onUnheard)) return;
    const job: Job = { verb: 'charge', operations: [operation], now };
    if (isOpen) this.#add(call, createEntry(job, caller, onUnheard));
    else this.#take(job, slot, caller, onUnheard);
  }

  resubmit(entry: Entry, slot: Slot, deadline: number): void {
    this.#add(this.#callFor(entry.job, slot, deadline), entry);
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

  #callFor(job: Job, slot: Slot, exactDeadline: number | undefined): Call {
    const deadline = exactDeadline && Math.floor(exactDeadline / DEADLINE_STEP_MS) * DEADLINE_STEP_MS;
    const lane = this.#laneOf(job);
    const id = idOf(slot, deadline, lane, job);
    let call = this.#latest;
    if (!call) this.#scheduleFlush();
    else if (call.id !== id) {
      this.#others ??= new Map();
      call = this.#others.set(call.id, call).get(id);
    }
    if (!call || call.full) call = new Call(this.#context, this, id, slot, lane, this.#topology.version, deadline);
    this.#latest = call;
    return call;
  }

  #take(job: Job, slot: Slot, caller: Caller, onUnheard: OnUnheard | undefined): void {
    const call = this.#callFor(job, slot, job.deadline);
    if (!call.fold(job, caller, onUnheard)) this.#add(call, createEntry(job, caller, onUnheard));
  }

  #scheduleFlush(): void {
    const { runtime, timeoutMs } = this.#context;
    if (this.#load === 0) runtime.nextTick(this.#flush);
    else if (!this.server.ready || !this.server.flow.backlog.hasLine) runtime.endOfTurn(this.#flush);
    // The call would only wait in line, and Redis gets through full calls faster.
    else runtime.after(Math.min(timeoutMs / 64, LONGEST_GATHERING_MS), this.#flush);
  }

  #add(call: Call, entry: Entry): void {
    if (call.lane === 'ordinary' && this.#busy) this.server.flow.backlog.count(ownersOf(entry.job));
    this.#load += call.add(entry);
    if (call.full) this.#send(call);
  }

  readonly #flush = (): void => {
    const latest = this.#latest as Call;
    const others = this.#others;
    this.#latest = undefined;
    this.#others = undefined;
    if (others) {
      for (const call of others.set(latest.id, latest).values()) if (!call.full) this.#send(call);
    } else if (!latest.full) this.#send(latest);
  };

  #send(call: Call): void {
    call.seal(this.#topology.headOf(call.slot));
    this.server.submit(call);
  }
}
