import type { Job, Operation, Outcome } from '@tallygate/core';

/**
 * Is told, before its job fails, that the job may have been applied all the same. `fate` gives the outcome if it was, and
 * rejects if that cannot be learned.
 */
export type OnUnheard = (job: Job, fate: Promise<Outcome | undefined>) => void;

export interface Waiter {
  /** Its own, though it was folded into an equal job: callers find a tally by its operation. */
  readonly operations: readonly Operation[];
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
  readonly onUnheard: OnUnheard | undefined;
}

/** One job on its way to the script, with a waiter for each equal job that was folded into it. */
export interface Entry {
  readonly job: Job;
  readonly waiters: Waiter[];
  /** Declare every holds key: the script met holds on a limit that was given here without `hold`. */
  allHolds: boolean;
  /** How often the job reached the server outside the period that it was planned for, and how late it last was. */
  misses: number;
  lagMs: number;
  /** How often it met more lapsed holds or aged entries than one call may read. */
  backlogs: number;
  /** It has met overdue intents that could not be finished in time, and now goes on beside them. */
  patient: boolean;
}

/** At this weight a call is closed, so that it never holds Redis for long. */
const MAX_WEIGHT: number = 64;
/** Folded costs must add up exactly. */
export const MAX_FOLDED_COST: number = 2 ** 32;

export function createEntry(job: Job, waiter: Waiter): Entry {
  return { job, waiters: [waiter], allHolds: false, misses: 0, lagMs: 0, backlogs: 0, patient: false };
}

/** The job's own hash tag. On Cluster all its keys are in that tag's slot. */
export function tagOf(job: Job): string {
  const { operations, record, step } = job;
  return operations[0]?.tag ?? record?.tag ?? step?.decider ?? ((job.verb === 'recall' && job.receipt?.tag) || '~');
}

/** Whether the script can apply many copies as one, and each caller's tally can be told from the result. */
function isRepeatable({ policy, cost, limit }: Operation): boolean {
  const saturates = limit === Infinity && !policy.algorithm.isStock;
  return !policy.shadow && !policy.keepsBooks && !saturates && Math.abs(cost) <= MAX_FOLDED_COST;
}

/** Whether two jobs differ in nothing but their keys. */
export function sameShape(a: Job, b: Job): boolean {
  if (a.verb !== b.verb || a.now !== b.now || a.ticket || b.ticket || a.step || b.step) return false;
  // The other verbs have details of their own, and are too rare to be worth comparing.
  if ((a.verb !== 'charge' && a.verb !== 'peek' && a.verb !== 'clamp') || a.label !== b.label || a.as !== b.as)
    return false;
  if (a.operations.length !== b.operations.length) return false;
  for (let index = 0; index < a.operations.length; index++) {
    const x = a.operations[index] as Operation;
    const y = b.operations[index] as Operation;
    if (x.policy !== y.policy || x.cost !== y.cost || x.limit !== y.limit || x.lower !== y.lower) return false;
    if (x.chargedAt !== y.chargedAt || x.opened !== y.opened) return false;
  }
  return true;
}

/** Roughly how long the script takes over a job. */
function weightOf({ operations, ticket, record, step, verb }: Job): number {
  let weight = verb === 'journal' || verb === 'packs' ? MAX_WEIGHT / 4 : record ? 1 : 0;
  for (const { policy } of operations)
    weight += Math.max(policy.algorithm.weight, ticket ? 2 : 1) + (policy.marks || (policy.journal && ticket) ? 1 : 0);
  return step ? 2 * weight + 1 : weight;
}

export function isWatching({ onUnheard }: Waiter): boolean {
  return onUnheard !== undefined;
}

function touch(latest: Map<string, Entry>, entry: Entry): Map<string, Entry> {
  for (const { tag } of entry.job.operations) latest.set(tag, entry);
  return latest;
}

/** The jobs of one script call. */
export class Batch {
  /** Without one, the call has the whole timeout. */
  readonly deadline: number | undefined;
  entries: Entry[] = [];
  /** Someone wants to know what became of a job even if its reply is lost, or receipts would pile up on a best-seller. */
  reusesReceipt: boolean = false;
  /**
   * The latest entry to touch each tag. Folding into an earlier one would reorder work on that tag.
   * On Cluster most batches have one entry, so the map is made only for a second.
   */
  #latest: Map<string, Entry> | undefined;
  #weight: number = 0;

  constructor(deadline: number | undefined) {
    this.deadline = deadline;
  }

  get full(): boolean {
    return this.#weight >= MAX_WEIGHT;
  }

  /** Adds the waiter to an equal job, if there is one that it can join. */
  fold(job: Job, waiter: Waiter): boolean {
    const entry = this.#latest ? this.#latest.get(tagOf(job)) : this.entries[0];
    if (!entry || !(job.verb === 'charge' || job.verb === 'peek') || !sameShape(entry.job, job)) return false;
    for (let index = 0; index < job.operations.length; index++) {
      const operation = job.operations[index] as Operation;
      const { tag, member } = entry.job.operations[index] as Operation;
      if (operation.tag !== tag || operation.member !== member || !isRepeatable(operation)) return false;
      if (index > 0 && this.#latest && this.#latest.get(tag) !== entry) return false;
    }
    entry.waiters.push(waiter);
    if (waiter.onUnheard) this.reusesReceipt = true;
    return true;
  }

  add(entry: Entry): void {
    this.#weight += weightOf(entry.job);
    if (entry.waiters.some(isWatching) || (entry.job.step && entry.job.operations.length > 0))
      this.reusesReceipt = true;
    const first = this.entries[0];
    if (!first) {
      this.entries = [entry];
      return;
    }
    this.#latest ??= touch(new Map(), first);
    touch(this.#latest, entry);
    this.entries.push(entry);
  }
}
