import { messageOf, type Warning } from '../base/errors.js';
import type { Runtime, Timer } from '../base/runtime.js';
import { MINUTE, SECOND } from '../input/duration.js';
import type { Operation } from '../jobs/operation.js';
import type { Definition, InsightStore } from '../jobs/shared-stores.js';
import type { Tally } from '../jobs/tally.js';
import { Activity } from './activity.js';
import { definitionFor, mergeDefinitions } from './definition.js';

/** One limit or counter, as it was called last and as all its calls agree. */
interface Seen {
  latest: Operation;
  definition: Definition;
  publishedAt: number;
  isUsed: boolean;
}

const MAX_DEFINITIONS: number = 1000;
/** What one round publishes at most. The rest waits for the next. */
const DEFINITIONS_PER_ROUND: number = 100;
const REPUBLISH_AFTER_MS: number = MINUTE;

function isAlike(a: Operation, b: Operation): boolean {
  return a.policy === b.policy && a.limit === b.limit && a.lower === b.lower && !a.member === !b.member;
}

/** Only its definition tells the command that a window which has ended is a record to keep. */
export function isRetained({ policy }: Operation): boolean {
  return policy.retainMs > 0 && policy.window !== undefined;
}

/** How long a key that is written now may last. */
function lifeOf({ policy: { window, retainMs } }: Operation, now: number): number {
  if (retainMs > 0 && window?.campaign) return Math.max(0, window.campaign.until - now) + retainMs;
  const span = retainMs > 0 ? window?.spanAt(now) : undefined;
  return span ? span.end - span.start + retainMs : 0;
}

/**
 * What a process has seen, published a second later. A fault loses some of it, and no more. Without the option
 * `insights`, it is only the definitions of retained windows.
 */
export class Insights {
  seesAll: boolean;
  readonly #store: InsightStore;
  readonly #runtime: Runtime;
  readonly #warn: (warning: Warning) => void;
  /** By path. Algorithms that share one have an entry each. */
  readonly #seen: Map<string, Seen[]> = new Map();
  readonly #activity: Activity = new Activity();
  #timer: Timer | undefined;
  #publishing: Promise<void> | undefined;
  #isClosed: boolean = false;

  constructor(store: InsightStore, seesAll: boolean, runtime: Runtime, warn: (warning: Warning) => void) {
    this.#store = store;
    this.seesAll = seesAll;
    this.#runtime = runtime;
    this.#warn = warn;
  }

  /** `operations` are as the caller gave them. A shadow limit counts the refusals that it would have made. */
  note(operations: readonly Operation[], tallies: readonly Tally[]): void {
    for (const operation of operations) this.#see(operation);
    if (!this.seesAll) return;
    this.#activity.note(tallies);
    this.#schedule();
  }

  /** Publishes the definitions that are due, since the process may be frozen before its timer fires. */
  async flush(): Promise<void> {
    if (!this.#isClosed) await Promise.all([this.#publishing, this.#define().catch(this.#failed)]);
  }

  async publish(): Promise<void> {
    await Promise.all([this.#define(), ...this.#activity.publish(this.#store)]).catch(this.#failed);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer?.close();
    await Promise.all([this.#publishing, this.publish()]);
  }

  #see(operation: Operation): void {
    const { path, algorithm } = operation.policy;
    const known = this.#seen.get(path);
    const seen = known?.find(({ latest }) => latest.policy.algorithm === algorithm);
    if (!seen) {
      if (this.#seen.size >= MAX_DEFINITIONS || !(this.seesAll || isRetained(operation))) return;
      const first = { latest: operation, definition: definitionFor(operation), publishedAt: -Infinity, isUsed: true };
      this.#seen.set(path, [...(known ?? []), first]);
      if (isRetained(operation)) this.#schedule(0);
      return;
    }
    seen.isUsed = true;
    this.#schedule();
    if (isAlike(seen.latest, operation)) return;
    // Plans differ in their limit from call to call, which is news only once.
    const isOldNews =
      seen.definition.varies?.includes('limit') && isAlike(seen.latest, { ...operation, limit: seen.latest.limit });
    if (isOldNews) return;
    const merged = mergeDefinitions(seen.definition, definitionFor(operation));
    if (merged.varies?.length !== seen.definition.varies?.length) seen.publishedAt = -Infinity;
    seen.latest = operation;
    seen.definition = merged;
  }

  #schedule(afterMs: number = SECOND): void {
    if (this.#timer || this.#isClosed) return;
    this.#timer = this.#runtime
      .after(afterMs, async () => {
        this.#publishing = this.publish();
        await this.#publishing;
        this.#timer = undefined;
        if (!this.#activity.isEmpty || this.#dueDefinitions().length > 0) this.#schedule();
      })
      .unref();
  }

  #dueDefinitions(): Seen[] {
    const dueAt = this.#runtime.now() - REPUBLISH_AFTER_MS;
    return [...this.#seen.values()].flat().filter(({ isUsed, publishedAt }) => isUsed && publishedAt <= dueAt);
  }

  async #define(): Promise<void> {
    const due = this.#dueDefinitions().slice(0, DEFINITIONS_PER_ROUND);
    if (due.length === 0) return;
    for (const seen of due) Object.assign(seen, { isUsed: false, publishedAt: this.#runtime.now() });
    const definitions = due.map(({ definition }) => definition);
    await this.#store
      .define(definitions, Math.max(...due.map(({ latest }) => lifeOf(latest, this.#runtime.wallClock()))))
      .catch((error: unknown) => {
        for (const seen of due) seen.publishedAt = -Infinity;
        throw error;
      });
  }

  readonly #failed = (error: unknown): void =>
    this.#warn({
      code: 'INSIGHTS_FAILED',
      message: `what support needs to know was not published: ${messageOf(error)}`,
    });
}
