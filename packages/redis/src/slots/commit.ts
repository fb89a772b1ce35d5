/** Commits a job across slots: makes attempts until one is made or stopped for good, and gives the outcome of the whole. */
import {
  digest,
  isOnReservation,
  type Job,
  type Operation,
  type Outcome,
  type ReservationJob,
  type Status,
  sleep,
  valueIdOf,
} from '@tallygate/core';
import type { OnUnheard } from '../batching/batch.js';
import { unavailable } from '../failures.js';
import { type Answer, Attempt } from './attempt.js';
import { finishCharge, finishEnding } from './released.js';
import { type Slots, split, talliesOf } from './steps.js';

/** The "no" that an attempt may be given must outlast it by far, however long `timeout` is. */
const LONGEST_DECISION_MS: number = 10_000;
const LONGEST_PAUSE_MS: number = 50;
/** What another call has done for good is the answer, whatever else was in the way. */
const WEIGHTIEST_FIRST: readonly Status[] = ['replayed', 'mismatch', 'busy', 'closed', 'barred', 'refused'];

/** Calls with one idempotency key or on one reservation take turns, as do those that set every shard of a counter. */
function guardsOf({ verb, ticket, record, operations }: Job): string | undefined {
  if (verb === 'set' || verb === 'create' || verb === 'reset') return digest(valueIdOf(operations[0] as Operation));
  return [ticket, record?.id].filter(Boolean).join() || undefined;
}

function objectionIn(answers: readonly Answer[]): Outcome {
  const outcomes = answers.map(({ outcome }) => outcome);
  const ended = outcomes.find(({ status, ending }) => status === 'closed' && ending);
  const weightiest = WEIGHTIEST_FIRST.flatMap((wanted) => outcomes.filter(({ status }) => status === wanted));
  // An order that is paid must not be reported as one that has lapsed.
  const paid = weightiest[0]?.status === 'barred' && weightiest.find(({ ending }) => ending?.by === 'settle');
  return ended ?? (paid || (weightiest[0] as Outcome));
}

/** A slot whose keys were reset knows nothing of a reservation, and takes part only on the word of one that does. */
function told(job: ReservationJob, answers: readonly Answer[]): ReservationJob | undefined {
  const tallies = answers.flatMap(({ outcome }) => outcome.tallies);
  const known = Math.max(0, ...tallies.map(({ standing = 0 }) => standing));
  return known && !job.known ? { ...job, known, amendedBy: tallies[0]?.amendedBy } : undefined;
}

/** A trial earns no lock-out and fires no mark. So what it found short is judged again, now that this is no replay. */
async function judgeAgain(tried: readonly Answer[], { finisher, submit }: Slots): Promise<Outcome[]> {
  const judged = tried.flatMap(({ step: { now, deadline }, outcome }) => {
    const operations = outcome.tallies.flatMap(({ verdict, operation }) =>
      verdict === 'short' && (operation.policy.blockFor || operation.policy.marks) ? operation : [],
    );
    if (operations.length === 0) return [];
    return finisher.until(submit({ verb: 'refuse', operations, now, deadline, finishing: true }), deadline ?? 0);
  });
  return (await Promise.all(judged)).flatMap((outcome) =>
    outcome ? { ...outcome, tallies: outcome.tallies.filter(({ verdict }) => verdict !== 'fits') } : [],
  );
}

/** With `isAway`, the record is stored in its own place and not the usual one. */
function stepsOf(job: Job, isAway: boolean, slots: Slots): Job[] {
  const steps = split(job, slots);
  if (job.verb !== 'charge' || steps.filter(({ record }) => record).length < 2) return steps;
  return steps.map((step) => {
    const { record } = step;
    return record && (record.tag === job.record?.tag) === isAway ? { ...step, record: { ...record, ttlMs: 0 } } : step;
  });
}

export async function commit(
  given: Job,
  slots: Slots,
  onUnheard: OnUnheard | undefined,
  isAway: boolean = false,
): Promise<Outcome> {
  const { runtime } = slots.context;
  const startedAt = runtime.now();
  const deadline = Math.min(given.deadline ?? 0, startedAt + LONGEST_DECISION_MS);
  let job: Job = { ...given, deadline };
  for (let tries = 1; ; tries++) {
    const { isMade, answers, wasAsked } = await new Attempt(job, stepsOf(job, isAway, slots), guardsOf(job), slots).run(
      onUnheard,
    );
    const outcomes = answers.map(({ outcome }) => outcome);
    const { status, replay, ending } = isMade ? (outcomes[0] as Outcome) : objectionIn(answers);
    const again = status === 'closed' && !ending && isOnReservation(job) && told(job, answers);
    if (again) job = again;
    else if (status === 'busy') {
      await sleep(runtime, runtime.random() * Math.min(2 ** tries, LONGEST_PAUSE_MS));
      // A try with no time left to answer in would count against Redis.
      if (deadline - runtime.now() <= (deadline - startedAt) / 8)
        throw unavailable(
          'another call with this idempotencyKey, or on this reservation, was still under way at the timeout',
        );
    } else {
      if (replay) await finishCharge(job, replay, slots);
      else if (ending && status === 'closed') await finishEnding(ending, job, answers, slots);
      else outcomes.push(...(await judgeAgain(wasAsked ? answers : answers.slice(1), slots)));
      return { status, replay, ending, tallies: talliesOf(job.operations, outcomes) };
    }
  }
}
