import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Outcome } from '../model/job.js';
import { Batch, createEntry, type Entry } from './batch.js';
import { Call, type CallOwner } from './call.js';
import type { Context } from './context.js';
import { Server } from './server.js';

interface Lane {
  readonly slot: number;
  readonly deadline: number | undefined;
  readonly batch: Batch;
}

/** Deadlines this close together share a call, which keeps the earlier one. */
const DEADLINE_STEP_MS: number = 4;

/** Gathers the jobs of one turn of the event loop into calls, one slot in each. */
export class Batcher {
  readonly #context: Context;
  readonly #lanes: Map<number | string, Lane> = new Map();
  readonly #servers: Map<string, Server> = new Map();
  #scheduled: boolean = false;
  #openCalls: number = 0;

  constructor(context: Context) {
    this.#context = context;
  }

  submit(job: Job, slot: number): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const waiter = { operations: job.operations, resolve, reject };
      const lane = this.#laneFor(slot, job.deadline);
      if (!lane.batch.fold(job, waiter)) this.#add(lane, createEntry(job, waiter));
    });
  }

  /** Waits for the jobs under way, and for the jobs that they lead to. Each ends by its deadline. */
  async close(): Promise<void> {
    do await sleep(1);
    while (this.#lanes.size > 0 || this.#openCalls > 0);
    for (const server of this.#servers.values()) server.close();
  }

  #laneFor(slot: number, exactDeadline: number | undefined): Lane {
    const deadline = exactDeadline && Math.floor(exactDeadline / DEADLINE_STEP_MS) * DEADLINE_STEP_MS;
    let lane = this.#lanes.get(laneId(slot, deadline));
    if (!lane) {
      lane = { slot, deadline, batch: new Batch() };
      this.#lanes.set(laneId(slot, deadline), lane);
      if (!this.#scheduled) setImmediate(this.#flushAll);
      this.#scheduled = true;
    }
    return lane;
  }

  #add(lane: Lane, entry: Entry): void {
    lane.batch.add(entry);
    if (lane.batch.full) this.#flush(lane);
  }

  readonly #flushAll = (): void => {
    this.#scheduled = false;
    for (const lane of [...this.#lanes.values()]) this.#flush(lane);
  };

  #flush({ slot, deadline, batch }: Lane): void {
    this.#lanes.delete(laneId(slot, deadline));
    const owner: CallOwner = {
      resubmit: (entry, until) => this.#add(this.#laneFor(slot, until), entry),
      finished: () => this.#openCalls--,
    };
    this.#openCalls++;
    this.#serverFor(slot).submit(new Call(this.#context, owner, batch.entries, deadline));
  }

  /** Each node of a Cluster has a clock and a health of its own. */
  #serverFor(slot: number): Server {
    const address = this.#context.link.nodeOf(slot);
    let server = this.#servers.get(address);
    if (!server) {
      server = new Server(this.#context);
      this.#servers.set(address, server);
    }
    return server;
  }
}

function laneId(slot: number, deadline: number | undefined): number | string {
  return deadline === undefined ? slot : `${slot} ${deadline}`;
}
