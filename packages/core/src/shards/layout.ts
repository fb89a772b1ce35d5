/**
 * Each key has one number of shards until it is reset, since another number would see only a part of its value. The
 * record is in the place of the plain value, where a counter without shards meets it at no cost.
 */

import { SHARD_COUNT } from '../algorithms/counter.js';
import { Cache } from '../base/cache.js';
import { otherShards } from '../base/errors.js';
import { MAX_SHARDS } from '../definitions/counter.js';
import type { Job, Store } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import { Policy } from '../jobs/policy.js';
import type { Tally } from '../jobs/tally.js';
import { readShards } from './shares.js';

/** So many keys of a name in a row must have no unrecorded shards before a process stops searching for them. */
const SAMPLE: number = 16;
const MAX_NAMES: number = 1000;

/** What a process has learned of one counter's name. */
interface Name {
  readonly recordPolicy: Policy;
  /** The tags that were searched in vain, since the last that was not. */
  readonly searched: Set<string>;
  readonly searching: Set<Promise<unknown>>;
}

function checkRecord({ policy }: Operation, { part }: Tally): void {
  const stored = part || 1;
  if (stored !== policy.shards) throw otherShards(policy.name, stored, policy.shards);
}

/** Whether the job can make a key that is missing. */
function makesKey({ verb }: Job, { cost, policy }: Operation): boolean {
  return verb === 'set' || verb === 'create' || (verb !== 'peek' && cost < 0 && !policy.mustExist);
}

/** The least number of shards that has all those that exist, or 0 if none does. */
function countOf(shards: readonly Tally[]): number {
  const count = shards.findLastIndex(({ found }) => found) + 1;
  return count && Math.max(count, 2);
}

/**
 * Keeps the records. Shards can also be older than such records, and are then known only by searching for them. That
 * costs reads, which a name is spared once a sample of its keys has had none.
 */
export class Layouts {
  readonly #store: Store;
  /** By path. */
  readonly #names: Cache<Name> = new Cache(MAX_NAMES);

  constructor(store: Store) {
    this.#store = store;
  }

  /** Throws if the key has another number of shards than a sharded counter. Records that one, if it is to be used. */
  async check(whole: Operation, job: Job): Promise<void> {
    const record = await this.#onRecord('peek', whole, job);
    if (record.found) return checkRecord(whole, record);
    const exists = await this.#checkUnrecorded(whole, job);
    if (!exists && !makesKey(job, whole)) return;
    const created = this.#onRecord('create', whole, job);
    // A server that refuses writes still serves reads.
    const made = await (job.verb === 'peek' ? created.catch(() => undefined) : created);
    if (made) checkRecord(whole, made);
  }

  /** For after the shards have been reset. */
  async forget(whole: Operation, job: Job): Promise<void> {
    await this.#onRecord('reset', whole, job);
  }

  /** Whether a counter without shards should `checkPlain` this key before it takes it for missing. */
  isInDoubt(operation: Operation): boolean {
    const { policy, tag, member } = operation;
    if (!policy.algorithm.isStock || policy.window || member || policy.shards > 1) return false;
    const { searched } = this.#nameOf(operation);
    return searched.size < SAMPLE && !searched.has(tag);
  }

  /** Throws if the key has shards and no record. Every `set` makes the first, so one read tells. */
  async checkPlain(operation: Operation, job: Job): Promise<void> {
    const shards = await this.#sample(operation, async () => {
      const first = await readShards(this.#store, operation, job);
      const isSharded = countOf(first) > 0 && !(await this.#onRecord('peek', operation, job)).found;
      return isSharded ? readShards(this.#store, operation, job, MAX_SHARDS) : [];
    });
    if (countOf(shards) > 0) throw otherShards(operation.policy.name, countOf(shards), 1);
  }

  /** The key has no unrecorded shards that matter. */
  trust(operation: Operation): void {
    const { searched } = this.#nameOf(operation);
    if (searched.size < SAMPLE) searched.add(operation.tag);
  }

  /** Throws if what is stored cannot be the counter's own shards. Says whether there are any. */
  async #checkUnrecorded(whole: Operation, job: Job): Promise<boolean> {
    const { name, shards: own, mustExist } = whole.policy;
    const readAll = (): Promise<readonly Tally[]> => readShards(this.#store, whole, job, MAX_SHARDS);
    // A `set` makes every shard, so the next one shows a greater number. Small additions make only some.
    const near = await readShards(this.#store, whole, job, Math.min(own + 1, MAX_SHARDS));
    if (countOf(near) > 0) this.#nameOf(whole).searched.clear();
    const shards = await (countOf(near) > 0 ? readAll() : this.#sample(whole, readAll));
    const stored = countOf(shards);
    // Fewer shards add up all the same, unless those that are missing would make the key so.
    const isFewer = mustExist && stored > 0 && stored < own && shards.slice(0, stored).every(({ found }) => found);
    if (stored > own || isFewer) throw otherShards(name, stored, own);
    return stored > 0;
  }

  /** The shards that `search` finds, or none if the name is spared it. A crowd of keys waits for the first few. */
  async #sample(operation: Operation, search: () => Promise<readonly Tally[]>): Promise<readonly Tally[]> {
    const { searched, searching } = this.#nameOf(operation);
    if (searching.size >= SAMPLE) await Promise.allSettled([...searching].slice(0, SAMPLE));
    if (searched.size >= SAMPLE) return [];
    const found = search().then((shards) => {
      if (countOf(shards) > 0) searched.clear();
      else this.trust(operation);
      return shards;
    });
    searching.add(found);
    return found.finally(() => searching.delete(found));
  }

  async #onRecord(verb: 'peek' | 'create' | 'reset', whole: Operation, { now, deadline }: Job): Promise<Tally> {
    const policy = this.#nameOf(whole).recordPolicy;
    const operation = { ...whole, policy, cost: 0, limit: whole.policy.shards, holdMs: 0, chargedAt: undefined };
    return (await this.#store.apply({ verb, operations: [operation], now, deadline })).tallies[0] as Tally;
  }

  #nameOf({ policy: { name, path } }: Operation): Name {
    return (
      this.#names.get(path) ??
      this.#names.keep(path, {
        recordPolicy: new Policy({ name, algorithm: SHARD_COUNT }),
        searched: new Set(),
        searching: new Set(),
      })
    );
  }
}
