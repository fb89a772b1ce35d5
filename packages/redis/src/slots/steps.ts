import {
  type IdempotencyRecord,
  isOnReservation,
  type Job,
  type Operation,
  type Outcome,
  stockFirst,
  type Tally,
} from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import type { Finisher, Submit } from '../endings/finisher.js';
import type { Health } from '../transport/health.js';
import type { Lagging } from './lagging.js';
import { placesOf } from './records.js';

/** What the work across slots needs of the store. */
export interface Slots {
  readonly context: Context;
  readonly finisher: Finisher;
  readonly lagging: Lagging;
  slotOf(tag: string): Slot;
  /** Of the server of each operation. */
  healthOf(job: Job): Health[];
  /** Sends a job whose keys are in one slot. */
  readonly submit: Submit;
}

interface Part {
  readonly operations: Operation[];
  record: IdempotencyRecord | undefined;
}

/**
 * The deciding slot has a value, by which readers find its verdict. That is the one with the record, where a retry of any
 * release meets the first call, or else stock, so that nothing is set aside on what buyers compete for. A reservation has
 * the same one all its life.
 */
function deciderOf(job: Job): string {
  const { operations, record } = job;
  const withRecord = isOnReservation(job) ? undefined : operations.find(({ tag }) => tag === record?.tag);
  return (withRecord ?? stockFirst(operations)[0] ?? (record as IdempotencyRecord)).tag;
}

/** One step for each slot, and first that which decides. */
export function split<Some extends Job>(job: Some, { slotOf }: Slots): Some[] {
  const parts = new Map<Slot, Part>();
  const partOf = (tag: string): Part => {
    const slot = slotOf(tag);
    if (!parts.has(slot)) parts.set(slot, { operations: [], record: undefined });
    return parts.get(slot) as Part;
  };
  partOf(deciderOf(job));
  for (const operation of job.operations) partOf(operation.tag).operations.push(operation);
  for (const place of job.record ? placesOf(job.record) : []) partOf(place.tag).record ??= place;
  return Array.from(parts.values(), (part) => ({ ...job, ...part }));
}

/** The tallies of several steps, in the order of `operations`. Of two for one operation, the later counts. */
export function talliesOf(operations: readonly Operation[], outcomes: readonly Outcome[]): Tally[] {
  const found = new Map<Operation, Tally>();
  for (const { tallies } of outcomes) for (const tally of tallies) found.set(tally.operation, tally);
  return operations.flatMap((operation) => found.get(operation) ?? []);
}

/** Runs the steps at once. It is for work that leaves nothing amiss if only a part is done. */
export async function inParallel(job: Job, slots: Slots): Promise<Outcome> {
  const outcomes = await Promise.all(split(job, slots).map((step) => slots.submit(step)));
  return {
    status: outcomes.find(({ status }) => status !== 'ok')?.status ?? 'ok',
    tallies: talliesOf(job.operations, outcomes),
  };
}

/** The figures of `tally`, as they stand now that its charge has been given back. */
export function afterUndo(tally: Tally, undone: Tally | undefined): Tally {
  const { value, found, startedAt, part, expiresAt, ttlEndsAt, held, paced = tally.paced } = undone ?? tally;
  const { fromRollover, fromCredits, fromOverage, inPacks, claimed } = undone ?? tally;
  const credit = tally.operation.policy.hasCredit && { fromRollover, fromCredits, fromOverage, inPacks, claimed };
  return { ...tally, ...credit, value, found, startedAt, part, expiresAt, ttlEndsAt, held, paced, applied: 0 };
}

/** The operations, in the periods that a step reached `at` that time. */
export function reachedAt(operations: readonly Operation[], at: number | undefined): Operation[] {
  return operations.map((each) => ({ ...each, chargedAt: each.chargedAt ?? at }));
}
