import { type Caller, isOnReservation, type Job, type Operation, type Outcome } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';

/**
 * Is told, before its job fails, that the job may have been applied all the same. `fate` gives the outcome if it was, and
 * rejects if that cannot be learned.
 */
export type OnUnheard = (job: Job, fate: Promise<Outcome | undefined>) => void;

/** A busy server's jobs are gathered apart by lane. A `flood` call has the jobs of one key. */
export type Lane = 'finishing' | 'ordinary' | 'flood';

/** One job on its way to the script, with a waiter for each equal job that was folded into it. */
export interface Entry {
  readonly job: Job;
  readonly waiters: Caller[];
  readonly onUnheard: OnUnheard | undefined;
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
/** Among more, it takes longer to look for an entry's shape than that saves. */
const MOST_SHAPES: number = 16;
/** Folded costs must add up exactly. */
export const MAX_FOLDED_COST: number = 2 ** 32;

/** A key with more jobs waiting than this is flooded, and the rest of its jobs wait apart. */
export const JOBS_PER_KEY: number = 32;

/** Puts the entries of each shape together, for a batch whose order does not matter. The script reads a shape once. */
export function byShape(entries: readonly Entry[]): readonly Entry[] {
  const groups: Entry[][] = [];
  for (const entry of entries) {
    const group = groups.find((each) => sameShape((each[0] as Entry).job, entry.job));
    if (group) group.push(entry);
    else if (groups.push([entry]) > MOST_SHAPES) return entries;
  }
  return groups.length === 1 ? entries : ([] as Entry[]).concat(...groups);
}

export function createEntry(job: Job, waiter: Caller, onUnheard: OnUnheard | undefined): Entry {
  return { job, waiters: [waiter], onUnheard, allHolds: false, misses: 0, lagMs: 0, backlogs: 0, patient: false };
}

/** Work that ends what an earlier job began. To give it up would waste that job, or leave its charge behind. */
export function isFinishing(job: Job): boolean {
  return job.finishing ?? (job.verb === 'refund' || isOnReservation(job));
}

/** The job's own hash tag. On Cluster all its keys are in that tag's slot. */
export function tagOf(job: Job): string {
  const { operations, record, step } = job;
  return operations[0]?.tag ?? record?.tag ?? step?.decider ?? ((job.verb === 'recall' && job.receipt?.tag) || '~');
}

/** What a flood is told by. It takes in every key, or one user's flood would be that of all who share a second limit. */
export function ownersOf(job: Job): string {
  const first = tagOf(job);
  let owners = first;
  for (const { tag, member } of job.operations) if (tag !== first || member) owners += ` ${tag}${member}`;
  return owners;
}

/** Whether the script can apply many copies as one, and each caller's tally can be told from the result. */
function isRepeatable({ policy, cost, limit }: Operation): boolean {
  const saturates = limit === Infinity && !policy.algorithm.isStock;
  return !policy.shadow && !policy.keepsBooks && !saturates && Math.abs(cost) <= MAX_FOLDED_COST;
}

function sameTerms(a: Operation, b: Operation): boolean {
  if (a.policy !== b.policy || a.cost !== b.cost || a.limit !== b.limit || a.lower !== b.lower) return false;
  return a.chargedAt === b.chargedAt && a.opened === b.opened;
}

function isRepeatOf(earlier: Operation, later: Operation): boolean {
  return (
    earlier.tag === later.tag && earlier.member === later.member && sameTerms(earlier, later) && isRepeatable(later)
  );
}

/** Whether two jobs differ in nothing but their keys. */
export function sameShape(a: Job, b: Job): boolean {
  if (a.verb !== b.verb || a.now !== b.now || a.ticket || b.ticket || a.step || b.step) return false;
  // The other verbs have details of their own, and are too rare to be worth comparing.
  if ((a.verb !== 'charge' && a.verb !== 'peek' && a.verb !== 'clamp') || a.label !== b.label || a.as !== b.as)
    return false;
  if (a.operations.length !== b.operations.length) return false;
  for (let index = 0; index < a.operations.length; index++) {
    if (!sameTerms(a.operations[index] as Operation, b.operations[index] as Operation)) return false;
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

/** The jobs that are gathered for one script call, all of one slot and one lane. */
export class Batch {
  readonly id: Slot;
  readonly slot: Slot;
  readonly lane: Lane;
  /** Of the topology by which it is gathered. */
  readonly version: number;
  /** That of a job with several steps, or of an earlier call. Without one, it has the whole timeout. */
  readonly sharedDeadline: number | undefined;
  entries: Entry[] = [];
  /** How many limits and counters the script decides for it. */
  load: number = 0;
  /** How many callers wait for it. */
  size: number = 0;
  /** It has finishing work in it, so it goes first and is never shed. */
  finishing: boolean = false;
  /** Someone wants to know what became of a job even if its reply is lost, or receipts would pile up on a best-seller. */
  reusesReceipt: boolean = false;
  /** Its jobs may depend on each other, and so must be applied as they came. */
  hasOrder: boolean = false;
  /**
   * The latest entry to touch each tag. Folding into an earlier one would reorder work on that tag.
   * On Cluster most batches have one entry, so the map is made only for a second.
   */
  #latest: Map<string, Entry> | undefined;
  #weight: number = 0;

  constructor(id: Slot, slot: Slot, lane: Lane, version: number, sharedDeadline: number | undefined) {
    this.id = id;
    this.slot = slot;
    this.lane = lane;
    this.version = version;
    this.sharedDeadline = sharedDeadline;
  }

  get full(): boolean {
    return this.#weight >= MAX_WEIGHT;
  }

  /** Adds the waiter to an equal job, if there is one that it can join. */
  fold(job: Job, waiter: Caller, onUnheard: OnUnheard | undefined): boolean {
    const entry = this.#latest ? this.#latest.get(tagOf(job)) : this.entries[0];
    if (!entry || entry.onUnheard !== onUnheard) return false;
    if (!(job.verb === 'charge' || job.verb === 'peek') || !sameShape(entry.job, job)) return false;
    for (let index = 0; index < job.operations.length; index++) {
      const operation = job.operations[index] as Operation;
      if (!isRepeatOf(entry.job.operations[index] as Operation, operation)) return false;
      if (index > 0 && this.#latest && this.#latest.get(operation.tag) !== entry) return false;
    }
    return this.#join(entry, waiter);
  }

  /** `fold`, for the charge of one plain operation. */
  repeat(operation: Operation, now: number | undefined, waiter: Caller, onUnheard: OnUnheard | undefined): boolean {
    const entry = this.#latest ? this.#latest.get(operation.tag) : this.entries[0];
    if (!entry || entry.onUnheard !== onUnheard) return false;
    const { verb, operations, now: itsNow, ticket, step } = entry.job;
    if (verb !== 'charge' || operations.length !== 1 || itsNow !== now || ticket || step) return false;
    return isRepeatOf(operations[0] as Operation, operation) && this.#join(entry, waiter);
  }

  /** Returns the load that it adds. */
  add(entry: Entry): number {
    const { job } = entry;
    const load = Math.max(1, job.operations.length);
    this.load += load;
    this.size += entry.waiters.length;
    this.#weight += weightOf(job);
    this.finishing ||= isFinishing(job);
    if (entry.onUnheard || (job.step && job.operations.length > 0)) this.reusesReceipt = true;
    const first = this.entries[0];
    if (first) {
      if (!this.#latest) this.#touch(first);
      this.#touch(entry);
      this.entries.push(entry);
    } else this.entries = [entry];
    return load;
  }

  #touch(entry: Entry): void {
    const { operations, ticket, step } = entry.job;
    this.#latest ??= new Map();
    const before = this.#latest.size;
    for (const { tag } of operations) this.#latest.set(tag, entry);
    // Only a job of one operation is sure to touch no tag that an earlier one did.
    if (this.#latest.size === before || operations.length > 1 || ticket || step) this.hasOrder = true;
  }

  #join(entry: Entry, waiter: Caller): true {
    entry.waiters.push(waiter);
    this.size++;
    return true;
  }

  /** A client may keep an unanswered call for as long as an outage lasts, so it is left holding nothing. */
  protected empty(): readonly Entry[] {
    const { entries } = this;
    this.entries = [];
    this.#latest = undefined;
    return entries;
  }
}
