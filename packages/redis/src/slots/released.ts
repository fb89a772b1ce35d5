/** Format 1 has two more things that a process may have left unfinished across slots. Whoever meets one finishes it. */
import { isOnReservation, type Job, type Outcome, type Replay, sharesUsage } from '@tallygate/core';
import type { Answer } from './attempt.js';
import { type Slots, split } from './steps.js';

type Held = [path: string, tag: string, member: string, cost: number, chargedAt: number];

function finishAll(jobs: readonly Job[], { deadline = 0 }: Job, { finisher }: Slots): Promise<unknown> {
  return finisher.until(Promise.all(jobs.map((job) => finisher.finish(job))), deadline);
}

/** A record with `steps` stands for holds that were still to be made final. Each is applied as an intent is. */
export async function finishCharge(job: Job, { steps, ticket }: Replay, slots: Slots): Promise<void> {
  if (!steps || !ticket || job.verb !== 'charge') return;
  const models = [...job.operations, ...(job.wholes ?? [])];
  const applies = (JSON.parse(steps) as Held[]).flatMap(([path, tag, member, cost, chargedAt]): Job | [] => {
    const alike = models.filter((each) => each.policy.path === path && each.member === member);
    // A retry may have chosen other shards.
    const model = alike.find((each) => each.tag === tag) ?? alike.at(-1);
    const step = { phase: 'apply', intent: ticket, asOf: chargedAt } as const;
    return model ? { ...job, operations: [{ ...model, tag, cost, chargedAt }], ticket, record: undefined, step } : [];
  });
  await finishAll(applies, job, slots);
}

/** A reservation may have ended in its first slot alone, whose note then has the costs for the others. */
export async function finishEnding(
  ending: NonNullable<Outcome['ending']>,
  job: Job,
  answers: readonly Answer[],
  slots: Slots,
): Promise<void> {
  const { by, memo, amendedBy } = ending;
  if (!memo || !isOnReservation(job)) return;
  const { costs = [] } = JSON.parse(memo) as { costs?: (number | null)[] };
  const open = answers.flatMap(({ step, outcome }) => (outcome.ending ? [] : step.operations));
  const operations = job.operations
    .map((each, index) => ({ ...each, actual: costs[index] ?? undefined }))
    .filter((each) => open.some((other) => sharesUsage(each, other)));
  if (operations.length === 0) return;
  const rest = {
    ...job,
    verb: by === 'settle' ? by : 'cancel',
    by,
    known: 1,
    amendedBy,
    operations,
    record: undefined,
  } as const;
  await finishAll(split(rest, slots), job, slots);
}
