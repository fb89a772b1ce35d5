import type { Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import type { Job, Store } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { Layouts } from './layout.js';
import { PlainChecks } from './plain-checks.js';
import { Shards } from './shards.js';
import { isSharded } from './shares.js';

export interface ShardingOwner {
  readonly runtime: Runtime;
  readonly timeoutMs: number;
  /** Only a store that outlives a process can have shards that are not on record. */
  readonly isRemote: boolean;
  /** When a job that has no deadline of its own must end, if it has already waited. */
  deadline(): number | undefined;
  track(work: Promise<unknown>): void;
}

/** Wraps a store, which knows nothing of shards, so that it serves counters that have them. */
export class Sharding {
  readonly #store: Store;
  readonly #owner: ShardingOwner;
  readonly #shards: Shards;
  readonly #checks: PlainChecks | undefined;

  constructor(store: Store, owner: ShardingOwner) {
    const layouts = new Layouts(store);
    this.#store = store;
    this.#owner = owner;
    this.#shards = new Shards(store, layouts, owner.runtime, owner.track);
    this.#checks = owner.isRemote ? new PlainChecks(layouts, owner.timeoutMs, owner.track) : undefined;
  }

  /** Whether the store cannot take the operation as it is. */
  concerns(operation: Operation): boolean {
    return isSharded(operation) || this.#checks?.concerns(operation) === true;
  }

  apply(job: Job): Eventually<Outcome> {
    const checks = this.#checks;
    if (!checks || !job.operations.some((each) => checks.concerns(each))) return this.#applyChecked(job);
    return checks.apply(job, this.#deadlineOf(job, this.#owner.runtime.now()), this.#applyChecked);
  }

  readonly #applyChecked = (job: Job): Eventually<Outcome> => {
    if (!job.operations.some(isSharded)) return this.#store.apply(job);
    const time = this.#owner.runtime.now();
    return this.#shards.apply(job, time, this.#deadlineOf(job, time));
  };

  #deadlineOf({ deadline }: Job, time: number): number {
    return deadline ?? this.#owner.deadline() ?? time + this.#owner.timeoutMs;
  }
}
