import { type Job, onlyReads } from '../jobs/job.js';
import { keyOf, type Operation, valueIdOf } from '../jobs/operation.js';

/** Says which stored values a change may have reached. */
export interface Change {
  /** By `valueIdOf`, when they are known one by one. */
  readonly ids?: readonly string[];
  /** Encoded keys, with every limit of each. With neither field, anything may have changed. */
  readonly keys?: ReadonlySet<string>;
}

/** Past this many, the notes give way to one that says that anything may have changed. */
const MAX_NOTES: number = 10_000;

/** The operations of `job` that may leave more room than they found. A verb that is not named here is taken to. */
export function roomMakers(job: Job): readonly Operation[] {
  const { verb, operations } = job;
  if (onlyReads(job) || verb === 'refuse' || verb === 'keep') return [];
  return verb === 'charge' || verb === 'clamp' ? operations.filter(({ cost }) => cost < 0) : operations;
}

/** What this process has done that may have made room, so that an answer from before it is not trusted. */
export class Changes {
  /** Goes up with every change. */
  mark: number = 0;
  #everythingAt: number = 0;
  /** By value id and by key. Only an id has a colon. */
  readonly #changedAt: Map<string, number> = new Map();

  note({ ids, keys }: Change): void {
    this.mark++;
    for (const each of ids ?? keys ?? []) this.#changedAt.set(each, this.mark);
    if ((ids || keys) && this.#changedAt.size <= MAX_NOTES) return;
    this.#changedAt.clear();
    this.#everythingAt = this.mark;
  }

  since(mark: number, operation: Operation): boolean {
    if (mark === this.mark) return false;
    const at = (id: string): number => this.#changedAt.get(id) ?? 0;
    return Math.max(this.#everythingAt, at(valueIdOf(operation)), at(keyOf(operation))) > mark;
  }
}
