/** Runs a job whose keys span Cluster slots as one step for each slot. It never admits too many. */
import { setTimeout as sleep } from 'node:timers/promises';
import { TallygateError } from '../model/errors.js';
import { followUps, type Job, type Operation, type Outcome, type Tally } from '../model/job.js';

export interface Slots {
  readonly timeoutMs: number;
  slotOf(tag: string): number;
  submit(job: Job): Promise<Outcome>;
  undoFailed(error: unknown): void;
}

/** The steps in the order of their first operations. A charge writes its idempotency record last, once all else has passed. */
function split(job: Job, slots: Slots, deadline: number): Job[] {
  const groups = new Map<number, Operation[]>();
  for (const operation of job.operations) {
    const slot = slots.slotOf(operation.tag);
    groups.set(slot, [...(groups.get(slot) ?? []), operation]);
  }
  const onceSlot = job.once && slots.slotOf(job.once.tag);
  if (onceSlot !== undefined) {
    const operations = groups.get(onceSlot) ?? [];
    if (job.verb === 'charge') groups.delete(onceSlot);
    groups.set(onceSlot, operations);
  }
  return [...groups].map(([slot, operations]) => ({
    ...job,
    operations,
    deadline,
    once: slot === onceSlot ? job.once : undefined,
  }));
}

function merge(job: Job, outcomes: readonly Outcome[]): Outcome {
  const all = outcomes.flatMap(({ tallies }) => tallies);
  const tallies = job.operations.flatMap((operation) => all.find((tally) => tally.operation === operation) ?? []);
  const ruling = outcomes.find(({ replay }) => replay) ?? outcomes.find(({ status }) => status !== 'ok');
  return { status: ruling?.status ?? 'ok', tallies, replay: ruling?.replay };
}

/** Gives back what `charged` took. It has a whole timeout of its own, but the caller waits only until `deadline`. */
async function undo(job: Job, charged: readonly Outcome[], slots: Slots, deadline: number): Promise<Outcome[]> {
  const undoing = charged.map(async (outcome): Promise<Outcome> => {
    const operations = followUps(outcome.tallies);
    if (operations.length === 0) return outcome;
    const { tallies } = await slots.submit({ verb: 'refund', operations, now: job.now, ticket: job.ticket });
    const restored = [...tallies];
    const restore = (tally: Tally): Tally =>
      tally.verdict === 'fits' ? { ...tally, value: (restored.shift() as Tally).value, applied: 0 } : tally;
    return { ...outcome, tallies: outcome.tallies.map(restore) };
  });
  const done = new AbortController();
  const late = sleep(Math.max(0, deadline - performance.now()), [...charged], { signal: done.signal });
  const undone = Promise.all(undoing).catch((error: unknown) => {
    slots.undoFailed(error);
    return [...charged];
  });
  return Promise.race([undone, late]).finally(() => done.abort());
}

async function charge(job: Job, steps: readonly Job[], slots: Slots, deadline: number): Promise<Outcome> {
  const charged: Outcome[] = [];
  for (const step of steps) {
    const outcome = await slots.submit(step).catch(async (error: unknown) => {
      // If the record was written after all, a retry is answered as a replay, so what it stands for must stay.
      const mayBeRecorded = step.once && error instanceof TallygateError && error.code === 'STORE_UNAVAILABLE';
      if (!mayBeRecorded) await undo(job, charged, slots, deadline);
      throw error;
    });
    if (outcome.status !== 'ok') {
      const rest = steps.slice(charged.length + 1).map((later) => slots.submit({ ...later, decided: true }));
      const [undone, ...others] = await Promise.all([undo(job, charged, slots, deadline), ...rest]);
      return merge(job, [...undone, outcome, ...others]);
    }
    charged.push(outcome);
  }
  return merge(job, charged);
}

/** The first slot decides for all, so that of two racing jobs only one goes on. */
async function follow(job: Job, [first, ...rest]: readonly Job[], slots: Slots): Promise<Outcome> {
  const outcome = await slots.submit(first as Job);
  if (outcome.status !== 'ok') return outcome;
  const others = await Promise.all(rest.map((step) => slots.submit({ ...step, decided: true })));
  return { ...merge(job, [outcome, ...others]), status: 'ok' };
}

export async function acrossSlots(job: Job, slots: Slots): Promise<Outcome> {
  const deadline = job.deadline ?? performance.now() + slots.timeoutMs;
  const steps = split(job, slots, deadline);
  if (job.verb === 'charge') return charge(job, steps, slots, deadline);
  if (['settle', 'cancel', 'keep', 'create'].includes(job.verb)) return follow(job, steps, slots);
  return merge(job, await Promise.all(steps.map((step) => slots.submit(step))));
}
