import type { Eventually } from '../base/eventually.js';
import type { Job } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { Layouts } from './layout.js';

function restsOnValue({ verb }: Job): boolean {
  return verb === 'charge' || verb === 'clamp' || verb === 'refuse' || verb === 'peek' || verb === 'create';
}

/** Keeps the first jobs of a counter without shards back, until their keys are known to have no unrecorded ones. */
export class PlainChecks {
  readonly #layouts: Layouts;
  readonly #track: (work: Promise<unknown>) => void;
  /** Those under way, by value. */
  readonly #checks: Map<string, Promise<void>> = new Map();
  /** By hash tag: when the last job that was kept back has left. Later ones wait for that, to keep their order. */
  readonly #departures: Map<string, Promise<unknown>> = new Map();
  readonly #slackMs: number;
  #deadline: number = -Infinity;

  constructor(layouts: Layouts, timeoutMs: number, track: (work: Promise<unknown>) => void) {
    this.#layouts = layouts;
    this.#slackMs = timeoutMs / 8;
    this.#track = track;
  }

  /** Whether a job with this operation must go through `apply`. */
  concerns(operation: Operation): boolean {
    return this.#departures.size > 0 || this.#layouts.isInDoubt(operation);
  }

  apply(job: Job, deadline: number, send: (job: Job) => Eventually<Outcome>): Eventually<Outcome> {
    // A store keeps the order only of jobs that have the same deadline, so those that come together share one.
    if (deadline < this.#deadline || deadline > this.#deadline + this.#slackMs) this.#deadline = deadline;
    const timed = { ...job, deadline: this.#deadline };
    const tags = job.operations.map(({ tag }) => tag);
    const checks = job.operations.flatMap((operation) => this.#checkOf(operation, timed) ?? []);
    const earlier = tags.flatMap((tag) => this.#departures.get(tag) ?? []);
    if (checks.length + earlier.length === 0) return send(job);

    const turn = Promise.allSettled([...checks, ...earlier]);
    const outcome = turn.then((results) => {
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      return send(timed);
    });
    const departure: Promise<void> = turn.then(() => {
      for (const tag of tags) if (this.#departures.get(tag) === departure) this.#departures.delete(tag);
    });
    for (const tag of tags) this.#departures.set(tag, departure);
    this.#track(outcome);
    return outcome;
  }

  #checkOf(operation: Operation, job: Job): Promise<void> | undefined {
    if (!this.#layouts.isInDoubt(operation)) return undefined;
    if (job.verb === 'set') this.#layouts.trust(operation);
    if (!restsOnValue(job)) return undefined;
    const id = valueIdOf(operation);
    const check =
      this.#checks.get(id) ?? this.#layouts.checkPlain(operation, job).finally(() => this.#checks.delete(id));
    this.#checks.set(id, check);
    return check;
  }
}
