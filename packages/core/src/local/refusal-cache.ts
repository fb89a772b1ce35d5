import { Cache } from '../base/cache.js';
import { after, type Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import type { Job } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { refuses } from '../jobs/tally.js';
import type { Changes } from './changes.js';
import { Refusal } from './refusal.js';

/** Times are by the injected clock, or else by `Runtime.now`. */
interface Entry {
  readonly operations: readonly Operation[];
  readonly refusal: Refusal;
  /** The mark of `Changes` when the store was asked. */
  readonly mark: number;
  readonly askedAt: number;
  readonly answeredAt: number;
  readonly endsAt: number;
}

const MAX_KEYS: number = 10_000;
/** Calls on the same keys that differ in a limit or a cost. */
const CALLS_PER_KEY: number = 8;

function isSame(a: Operation, b: Operation | undefined): boolean {
  return (
    a.policy === b?.policy &&
    a.cost === b.cost &&
    a.limit === b.limit &&
    a.lower === b.lower &&
    a.holdMs === b.holdMs &&
    a.bannedUntil === b.bannedUntil
  );
}

function isFor({ operations }: Entry, job: Job): boolean {
  return (
    operations.length === job.operations.length && operations.every((each, at) => isSame(each, job.operations[at]))
  );
}

function ownersOf({ operations }: Job): string {
  let owners = '';
  for (const { tag, member } of operations) owners = owners === '' ? tag + member : `${owners} ${tag}${member}`;
  return owners;
}

/** Only the store knows whether a keyed call is a replay, and any sale makes room for an addition. */
export function isCacheable({ verb, record, operations }: Job): boolean {
  return verb === 'charge' && !record && operations.every(({ cost }) => cost >= 0);
}

/** The option `cacheRefusals`. */
export class RefusalCache {
  readonly #entries: Cache<Entry[]> = new Cache(MAX_KEYS);
  readonly #runtime: Runtime;
  readonly #longestMs: number;
  readonly #changes: Changes;

  constructor(runtime: Runtime, longestMs: number, changes: Changes) {
    this.#runtime = runtime;
    this.#longestMs = longestMs;
    this.#changes = changes;
  }

  /** Refuses `job` as it was refused before, or else asks and remembers. */
  apply(job: Job, ask: (job: Job) => Eventually<Outcome>): Eventually<Outcome> {
    const owners = ownersOf(job);
    const askedAt = job.now ?? this.#runtime.now();
    const entry = this.#entries.get(owners)?.find((each) => isFor(each, job));
    if (entry && this.#holds(entry, askedAt)) return entry.refusal.after(askedAt - entry.answeredAt);

    const { mark } = this.#changes;
    return after(ask(job), (outcome) => {
      if (outcome.status !== 'refused') return outcome;
      const refusal = new Refusal(outcome.tallies);
      const endsAt = askedAt + Math.min(this.#longestMs, refusal.lastsMs);
      const made = {
        operations: job.operations,
        refusal,
        mark,
        askedAt,
        answeredAt: job.now ?? this.#runtime.now(),
        endsAt,
      };
      const others = this.#entries.get(owners)?.filter((each) => !isFor(each, job)) ?? [];
      // Set anew, so that a key that is still being refused is among the last to be dropped.
      this.#entries.delete(owners);
      this.#entries.keep(owners, [made, ...others.slice(0, CALLS_PER_KEY - 1)]);
      return outcome;
    });
  }

  #holds({ refusal, mark, askedAt, endsAt }: Entry, now: number): boolean {
    if (now < askedAt || now >= endsAt) return false;
    return !refusal.tallies.some((tally) => refuses(tally) && this.#changes.since(mark, tally.operation));
  }
}
