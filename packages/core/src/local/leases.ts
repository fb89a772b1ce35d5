import type { Timer } from '../base/runtime.js';
import { SECOND } from '../input/duration.js';
import { keyOf, type Operation } from '../jobs/operation.js';
import type { Backend } from './backend.js';
import { Lease, SWEEPS_PER_SECOND } from './lease.js';

export function isLeased({ policy, bannedUntil }: Operation): boolean {
  return policy.lease > 0 && bannedUntil === undefined;
}

function countsIn({ operation }: Lease, { policy, tag }: Operation): boolean {
  return operation.policy.path === policy.path && operation.tag === tag;
}

/** The leases of a limiter. One that is idle for a second is dropped, which bounds their number. */
export class Leases {
  readonly #backend: Backend;
  readonly #byKey: Map<string, readonly Lease[]> = new Map();
  #timer: Timer | undefined;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** Units that were charged under one `limit` are never spent under another, so each has a lease of its own. */
  for(operation: Operation): Lease {
    const key = keyOf(operation);
    const known = this.#byKey.get(key) ?? [];
    for (const lease of known) {
      const { limit, policy } = lease.operation;
      if (limit === operation.limit && policy.lease === operation.policy.lease && countsIn(lease, operation)) {
        return lease;
      }
    }
    const lease = new Lease(operation, this.#backend);
    this.#byKey.set(key, [...known, lease]);
    this.#timer ??= this.#backend.runtime.every(SECOND / SWEEPS_PER_SECOND, () => this.#sweep()).unref();
    return lease;
  }

  /** Those on the stored value of `operation`. */
  on(operation: Operation): Lease[] {
    return this.#byKey.get(keyOf(operation))?.filter((lease) => countsIn(lease, operation)) ?? [];
  }

  /** Gives back what is left on the stored values of `operations`. Undefined when they have no lease. */
  recall(operations: readonly Operation[]): Promise<unknown> | undefined {
    const retiring = operations.flatMap((each) => this.#retire(keyOf(each), (lease) => countsIn(lease, each)));
    return retiring.length > 0 ? Promise.all(retiring) : undefined;
  }

  /** Gives back what is left on these keys, or on all. */
  recallKeys(keys: Iterable<string> = this.#byKey.keys()): void {
    for (const key of keys) this.#retire(key, () => true);
  }

  #sweep(): void {
    for (const key of this.#byKey.keys()) this.#retire(key, (lease) => !lease.sweep());
  }

  #retire(key: string, isOver: (lease: Lease) => boolean): Promise<void>[] {
    const known = this.#byKey.get(key) ?? [];
    const over = known.filter(isOver);
    if (over.length === 0) return [];
    if (over.length === known.length) this.#byKey.delete(key);
    else
      this.#byKey.set(
        key,
        known.filter((lease) => !over.includes(lease)),
      );
    if (this.#byKey.size === 0) {
      this.#timer?.close();
      this.#timer = undefined;
    }
    const retiring = over.map((lease) => lease.retire());
    for (const each of retiring) this.#backend.track(each);
    return retiring;
  }
}
