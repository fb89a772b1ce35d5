/**
 * A reservation across slots. The first step that knows of it leads: it rules, and notes its ruling with the costs. The
 * others follow, each safely more than once, so whoever meets that note can finish what its writer left.
 */
import {
  type AmendJob,
  type CloseJob,
  emptyTally,
  isUnavailable,
  newTicket,
  type Outcome,
  PROVISIONAL,
  type ReservationJob,
} from '@tallygate/core';
import { isUnheard } from '../failures.js';
import { Holding } from './holding.js';
import { amendedByOf, conclude } from './proposals.js';
import { type Slots, split, talliesOf, unfinished } from './steps.js';

export const CLOSED_OUTCOME: Outcome = { status: 'closed', tallies: [] };

/** Changes nothing, and tells whether the reservation is open, or how it ended. */
export function probe({ operations, ticket, now, deadline, label }: ReservationJob): AmendJob {
  const unchanged = operations.map((each) => ({ ...each, actual: undefined }));
  return {
    verb: 'amend',
    extends: false,
    phase: 'ask',
    role: 'leader',
    operations: unchanged,
    ticket,
    now,
    deadline,
    label,
  };
}

/** The job that does as an earlier ruling says. */
function ruledBy(job: CloseJob, { by, memo = '{}', amendedBy }: NonNullable<Outcome['ending']>): CloseJob {
  const {
    costs = [],
    late,
    cover,
  } = JSON.parse(memo) as Pick<CloseJob, 'late' | 'cover'> & { costs?: (number | null)[] };
  const operations = job.operations.map((each, index) => ({ ...each, actual: costs[index] ?? undefined }));
  return by === 'lapse'
    ? { ...job, verb: 'settle', late: 'refuse', amendedBy }
    : { ...job, verb: by, operations, late, cover, amendedBy };
}

/** A step that was made before has no tallies, but its note says what a counter could not give. */
function asFirstMade({ operations }: CloseJob, outcome: Outcome): Outcome {
  const amounts = outcome.ending?.uncollected?.split(',');
  if (!amounts) return outcome;
  const tallies = operations.map((operation, index) => {
    const at = operation.chargedAt ?? 0;
    return { ...emptyTally(operation, operation.policy.periodAt(at), at), uncollected: Number(amounts[index]) };
  });
  return { ...outcome, tallies };
}

/** Runs every step but the leader's. */
async function follow(job: CloseJob, leader: number, slots: Slots): Promise<Outcome[]> {
  const steps = split(job, slots).filter((_, index) => index !== leader);
  const finished = Promise.all(steps.map((step) => slots.finisher.finish({ ...step, role: 'follower' })));
  finished.catch(() => undefined);
  // An error of its own, such as lost holds, says more than a timeout.
  const outcomes = await slots.finisher.until(
    finished.catch((error: unknown) => ({ error })),
    job.deadline ?? 0,
  );
  if (Array.isArray(outcomes)) return outcomes.map((outcome, index) => asFirstMade(steps[index] as CloseJob, outcome));
  throw outcomes?.error ?? unfinished();
}

/** If a leader that was not heard has ruled after all, the others must follow it. */
async function lead(job: CloseJob, step: CloseJob, index: number, slots: Slots): Promise<Outcome> {
  const memo = JSON.stringify({ costs: job.operations.map(({ actual }) => actual), late: job.late, cover: job.cover });
  try {
    return await slots.submit({ ...step, role: 'leader', memo });
  } catch (error) {
    const finish = ({ ending }: Outcome): unknown => ending && follow(ruledBy(job, ending), index, slots);
    if (isUnheard(error))
      slots.finisher
        .finish(probe(step))
        .then(finish)
        .catch(() => undefined);
    throw error;
  }
}

/** Holds what every counter would have to give, so that a late settlement takes all of it or none. */
async function coverFor(job: CloseJob, cover: string, slots: Slots): Promise<Holding> {
  const asked = split({ ...job, record: undefined, role: 'follower', late: 'ask' }, slots);
  const operations = talliesOf(job.operations, await Promise.all(asked.map(slots.submit))).flatMap(
    ({ operation, estimate = 0 }) =>
      operation.policy.algorithm.isStock && estimate > 0 ? { ...operation, cost: estimate } : [],
  );
  return new Holding({ verb: 'charge', operations, now: job.now, deadline: job.deadline }, cover, slots);
}

async function settleLate(job: CloseJob, slots: Slots): Promise<Outcome> {
  const ticket = newTicket(slots.context.runtime);
  const holding = await coverFor(job, ticket, slots);
  try {
    const late = (await holding.take()) ? 'take' : 'refuse';
    const outcome = await closeAcross({ ...job, late, cover: PROVISIONAL + ticket }, slots);
    if (outcome.status === 'closed') await holding.giveBack();
    return outcome;
  } catch (error) {
    // The steps that are still to come need their cover, and whatever is left of it lapses.
    if (!isUnavailable(error)) await holding.giveBack();
    throw error;
  }
}

export async function closeAcross(job: CloseJob, slots: Slots): Promise<Outcome> {
  const steps = split(job, slots);
  let { amendedBy } = job;
  for (const [index, step] of steps.entries()) {
    if (step.operations.length === 0) break;
    const outcome = await lead(job, { ...step, amendedBy }, index, slots);
    amendedBy = amendedByOf(outcome);
    if (outcome.status === 'absent') continue;
    const ruled = { ...job, amendedBy };
    if (outcome.status === 'lapsed') return settleLate(ruled, slots);
    if (outcome.status !== 'closed') {
      const tallies = talliesOf(job.operations, [outcome, ...(await follow(ruled, index, slots))]);
      return { status: outcome.status, tallies };
    }
    if (outcome.ending) await follow(ruledBy(job, outcome.ending), index, slots);
    // It has lapsed, but an amendment that died may keep the others held.
    else await slots.finisher.until(conclude(steps.toSpliced(index, 1), outcome, slots), job.deadline ?? 0);
    return outcome;
  }
  return CLOSED_OUTCOME;
}
