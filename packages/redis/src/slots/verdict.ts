/** A verdict says yes to an attempt, and has the jobs that finish it, so any process can. docs/stored-format.md has its form. */
import { type Job, type Operation, Policy, pack, unpack } from '@tallygate/core';
import { reachedAt, type Slots } from './steps.js';

/** The `apply` of each slot that has an intent, and last the `forget` of the slot that decides. */
export type Plan = readonly Job[];

export interface Verdict {
  /** When it was given, and how it found a reservation to stand. */
  readonly at: number;
  readonly known: number;
  readonly plan: Plan;
}

type StoredOperation = [packed: unknown[], chargedAt: number | null, actual: number | null, ttlMs: number];

/** The fields of a job that are stored, beside its operations. Their names are part of the format. */
const FIELDS: readonly string[] = [
  ...['verb', 'as', 'label', 'ticket', 'record', 'memo', 'times', 'parts', 'step'],
  ...['holdMs', 'by', 'amendedBy', 'includesHeld', 'unheard'],
];

function writeOperation(operation: Operation): StoredOperation {
  return [pack(operation), operation.chargedAt ?? null, operation.actual ?? null, operation.policy.ttlMs];
}

function readOperation([packed, chargedAt, actual, ttlMs]: StoredOperation, at: number): Operation {
  const operation = unpack(packed, chargedAt ?? at);
  return { ...operation, policy: new Policy({ ...operation.policy, ttlMs }), actual: actual ?? undefined };
}

export function writePlan(plan: Plan): string {
  return JSON.stringify(
    plan.map((job) => {
      const stored: Record<string, unknown> = { operations: job.operations.map(writeOperation) };
      for (const field of FIELDS) stored[field] = job[field as keyof Job];
      return stored;
    }),
  );
}

function readVerdict(text: string): Verdict {
  const [start = '', at, known] = /^(\d+) (\d) /.exec(text) ?? [];
  const stored = JSON.parse(text.slice(start.length)) as (Job & { operations: StoredOperation[] })[];
  const plan = stored.map((job) => ({
    ...job,
    operations: job.operations.map((each: StoredOperation) => readOperation(each, Number(at))),
  }));
  return { at: Number(at), known: Number(known), plan };
}

/** Applies every intent, and resolves once that is done. The verdict goes after them. */
export async function carryOut(
  { at, known, plan }: Verdict,
  now: number | undefined,
  { finisher }: Slots,
): Promise<void> {
  const fill = (times: string | undefined): string | undefined => times?.replaceAll('*', String(at));
  await Promise.all(
    plan
      .slice(0, -1)
      .map((job) => finisher.finish({ ...job, now, known, times: fill(job.times), parts: fill(job.parts) } as Job)),
  );
  const { operations, step } = plan.at(-1) as Job;
  const marked = reachedAt(operations, at);
  const forgotten = finisher.finish({ verb: 'forget', operations: marked, now, step: step && { ...step, asOf: at } });
  // After a reset, the verdict's mark is all that keeps its key, which the caller expects to be gone.
  if (plan[0]?.verb === 'reset') await forgotten;
}

/** Ends an attempt as its deciding slot says. If that has no verdict it never will have, and `drops` are sent. */
export async function conclude(
  intent: string,
  decider: string,
  drops: readonly Job[],
  now: number | undefined,
  slots: Slots,
): Promise<void> {
  const { text } = await slots.finisher.finish({ verb: 'verdict', operations: [], now, step: { intent, decider } });
  if (text) await carryOut(readVerdict(text), now, slots);
  else await Promise.all(drops.map((job) => slots.finisher.finish(job)));
}
