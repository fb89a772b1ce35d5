import type { Job, Operation, Outcome, Tally, TallygateError } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import { unavailable } from '../failures.js';
import type { Health } from '../transport/health.js';
import type { Finisher } from './finisher.js';

/** What the work across slots needs of the store. */
export interface Slots {
  readonly context: Context;
  readonly finisher: Finisher;
  slotOf(tag: string): Slot;
  /** Of the server of each operation. */
  healthOf(job: Job): Health[];
  /** Sends a job whose keys are in one slot. */
  submit(job: Job): Promise<Outcome>;
}

/** One step for each slot, in the order of their first operations. The record goes with the step of its own slot. */
export function split<Some extends Job>(job: Some, slots: Slots): Some[] {
  const groups = new Map<Slot, Operation[]>();
  for (const operation of job.operations) {
    const slot = slots.slotOf(operation.tag);
    if (!groups.get(slot)?.push(operation)) groups.set(slot, [operation]);
  }
  const recordSlot = job.record && slots.slotOf(job.record.tag);
  if (recordSlot !== undefined) groups.set(recordSlot, groups.get(recordSlot) ?? []);
  const steps: Some[] = [];
  for (const [slot, operations] of groups) {
    steps.push(job.record && slot !== recordSlot ? { ...job, operations, record: undefined } : { ...job, operations });
  }
  return steps;
}

/** The tallies of several steps, in the order of `operations`. */
export function talliesOf(operations: readonly Operation[], outcomes: readonly Outcome[]): Tally[] {
  const found = new Map<Operation, Tally>();
  for (const { tallies } of outcomes) for (const tally of tallies) found.set(tally.operation, tally);
  const ordered: Tally[] = [];
  for (const operation of operations) {
    const tally = found.get(operation);
    if (tally) ordered.push(tally);
  }
  return ordered;
}

/** Runs the steps at once. It is for work that leaves nothing amiss if only a part is done, or that a retry mends. */
export async function inParallel(job: Job, slots: Slots): Promise<Outcome> {
  const outcomes = await Promise.all(split(job, slots).map(slots.submit));
  return {
    status: outcomes.find(({ status }) => status !== 'ok')?.status ?? 'ok',
    tallies: talliesOf(job.operations, outcomes),
  };
}

/** Like `Promise.all`, but it fails only once every step has ended, so that none lands after it is taken back. */
export async function allEnded<Result>(steps: readonly Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(steps);
  return Promise.all(steps);
}

/** Has every step finished, and waits for that until the job's deadline. */
export function finishAll(job: Job, slots: Slots, withinMs?: number): Promise<Outcome[] | undefined> {
  const steps = split(job, slots).map((step) => slots.finisher.finish(step, withinMs));
  return slots.finisher.until(Promise.all(steps), job.deadline ?? 0);
}

export function unfinished(): TallygateError {
  return unavailable(
    'a slot has not answered yet: the limiter goes on trying it, and the same call again finishes it too',
  );
}

/** The figures of `tally`, as they stand now that its charge has been given back. */
export function afterUndo(tally: Tally, undone: Tally | undefined): Tally {
  const { value, found, startedAt, part, expiresAt, held } = undone ?? tally;
  return { ...tally, value, found, startedAt, part, expiresAt, held, applied: 0 };
}
