import { Cache, type Policy } from '@tallygate/core';
import { type Entry, MAX_FOLDED_COST } from '../batching/batch.js';
import type { WireJob } from './format.generated.js';

/** Chooses the file of lua/shortcuts that a job tries first. A shortcut changes no result, and only saves time. */
export class Shortcut {
  /** Limits that have been seen to store more than a count. Adding to such a value is an error that Redis reports. */
  readonly #notPlain: Cache<true> = new Cache(1000);

  choose({ job, allHolds }: Entry): WireJob['shortcut'] {
    if (job.verb !== 'charge' || job.ticket || job.step || allHolds || job.operations.length === 0) return false;
    let adds = true;
    for (const operation of job.operations) {
      const { policy, cost, limit } = operation;
      if (
        policy.shadow ||
        policy.isPaced ||
        policy.marks ||
        policy.hasCredit ||
        policy.listsPeriods ||
        policy.window?.campaign ||
        policy.ttlMs > 0 ||
        cost === 0 ||
        Math.abs(cost) > MAX_FOLDED_COST
      )
        return false;
      // A line cannot be taken back, so nothing that may refuse can follow it.
      if (policy.journal && operation !== job.operations.at(-1)) return false;
      adds &&= policy.algorithm.isPlainCount && !policy.blockFor && !policy.holdMs && cost <= limit;
      adds &&= policy.journal || !policy.retainMs;
      adds &&= this.#notPlain.size === 0 || !this.#notPlain.has(policy.path);
    }
    return adds ? '"add"' : '"read"';
  }

  avoid({ path }: Policy): void {
    if (!this.#notPlain.has(path)) this.#notPlain.keep(path, true);
  }
}
