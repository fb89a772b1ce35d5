import { type Eventually, isPending } from '../base/eventually.js';
import type { Job } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { Backend } from './backend.js';
import { type Change, Changes, roomMakers } from './changes.js';
import { chargeLeased, peekLeased } from './leased-jobs.js';
import { isLeased, Leases } from './leases.js';
import { isCacheable, RefusalCache } from './refusal-cache.js';

/**
 * What a process knows without asking: its leases and its cached refusals. Every job passes through, so no write can
 * leave them or a waiter behind. In memory there is no round trip to save, so it only watches.
 */
export class Local {
  readonly changes: Changes = new Changes();
  /** Hears of each change once it is stored. */
  onChange: ((change: Change) => void) | undefined;
  readonly backend: Backend;
  readonly #leases: Leases;
  readonly #refusals: RefusalCache | undefined;
  readonly #ask = (job: Job): Eventually<Outcome> => this.apply(job, true);

  constructor(backend: Backend, cacheRefusalsMs: number) {
    this.backend = backend;
    this.#leases = new Leases(backend);
    if (cacheRefusalsMs > 0 && backend.isRemote)
      this.#refusals = new RefusalCache(backend.runtime, cacheRefusalsMs, this.changes);
  }

  /** Whether a charge of an operation that has no lease must pass through here. */
  concerns({ cost }: Operation): boolean {
    return this.#refusals !== undefined || cost < 0;
  }

  /** A `fresh` job is not answered from the cached refusals. */
  apply(job: Job, fresh: boolean): Eventually<Outcome> {
    if (this.#refusals && !fresh && isCacheable(job)) return this.#refusals.apply(job, this.#ask);
    if (this.backend.isRemote && job.operations.some(isLeased)) {
      if (job.verb === 'charge') return chargeLeased(job, this.#leases, this.backend);
      if (job.verb === 'peek') return peekLeased(job, this.#leases, this.backend);
    }
    return this.watch(job, () => this.#write(job));
  }

  /** Runs `job` through `send`, and tells of the room that it may have made. So may a job that failed. */
  watch(job: Job, send: () => Eventually<Outcome>): Eventually<Outcome> {
    const ids = roomMakers(job).map(valueIdOf);
    if (ids.length === 0) return send();
    // Once now, for the calls that follow without waiting for it, and once when it is done, for those that overtook it.
    this.changes.note({ ids });
    const outcome = send();
    const done = (): void => this.#tell({ ids });
    if (isPending(outcome)) outcome.then(done, done);
    else done();
    return outcome;
  }

  /** The rules of these encoded keys, or of all, may have changed. */
  forget(keys: ReadonlySet<string> | undefined): void {
    this.#leases.recallKeys(keys);
    this.#tell({ keys });
  }

  /** Starts to give back every lease. */
  close(): void {
    this.#leases.recallKeys();
  }

  #tell(change: Change): void {
    this.changes.note(change);
    this.onChange?.(change);
  }

  /** A refund returns what was spent. Any other write may take unspent units for usage, so they go back before it. */
  #write(job: Job): Eventually<Outcome> {
    const recalled = job.verb === 'refund' ? undefined : this.#leases.recall(roomMakers(job));
    if (!recalled) return this.backend.send(job);
    const deadline = job.deadline ?? this.backend.runtime.now() + this.backend.timeoutMs;
    const outcome = recalled.then(() => this.backend.send({ ...job, deadline }));
    this.backend.track(outcome);
    return outcome;
  }
}
