/**
 * An amendment across slots. It is proposed to each follower, which then holds enough for either end, and committed by
 * the leader in one step. So it is whole wherever its process stops: see lua/lib/proposal.lua.
 */
import { randomInt } from 'node:crypto';
import {
  type AmendJob,
  digest,
  type IdempotencyRecord,
  newTicket,
  type Operation,
  type Outcome,
} from '@tallygate/core';
import { beginAttempt } from './attempt.js';
import { amendedByOf, CLOSED_OUTCOME, probe } from './reservation.js';
import { allEnded, type Slots, split, talliesOf } from './steps.js';

/** Below this, the script's JSON keeps a number exact. */
const ID_RANGE: number = 1e14;

/** The record is renewed only once the amendment is made, and its slot may have nothing else to do. */
function beforeCommit(steps: readonly AmendJob[], fields: Partial<AmendJob>): AmendJob[] {
  return steps.flatMap((step) => (step.operations.length > 0 ? { ...step, ...fields, record: undefined } : []));
}

function objectionIn(outcomes: readonly Outcome[]): Outcome | undefined {
  if (outcomes.some(({ status }) => status === 'closed')) return CLOSED_OUTCOME;
  return outcomes.some(({ status }) => status === 'refused') ? { status: 'refused', tallies: [] } : undefined;
}

function conclude(followers: readonly AmendJob[], isMade: boolean, { finisher }: Slots): Promise<Outcome[]> {
  const fields = { role: 'follower', phase: 'conclude' } as const;
  const steps = isMade
    ? followers.map((step) => ({ ...step, ...fields, amendedBy: step.amendment }))
    : beforeCommit(followers, fields);
  return Promise.all(steps.map((step) => finisher.finish(step)));
}

/** After an error, only the leader knows whether it committed. If it is no longer open, whoever closes it concludes. */
async function recover(leader: AmendJob, followers: readonly AmendJob[], slots: Slots): Promise<void> {
  const outcome = await slots.finisher.finish(probe(leader));
  if (outcome.status === 'ok') await conclude(followers, amendedByOf(outcome) === leader.amendment, slots);
}

async function amend(job: AmendJob, slots: Slots): Promise<Outcome> {
  const { deadline = 0 } = job;
  const steps = split({ ...job, amendment: randomInt(1, ID_RANGE) }, slots);
  const asked = await Promise.all(beforeCommit(steps, { role: 'leader', phase: 'ask' }).map(slots.submit));
  const at = asked.findIndex(({ status }) => status !== 'absent');
  const objection = at < 0 ? CLOSED_OUTCOME : objectionIn(asked);
  if (objection) return objection;

  const [leader, followers] = [steps[at] as AmendJob, steps.toSpliced(at, 1)];
  const amendedBy = amendedByOf(asked[at] as Outcome);
  const proposals = beforeCommit(followers, { role: 'follower', phase: 'propose', amendedBy });
  const outcome = await allEnded(proposals.map(slots.submit))
    .then((answers) => objectionIn(answers) ?? slots.submit({ ...leader, role: 'leader', phase: 'commit' }))
    .catch(async (error: unknown) => {
      await slots.finisher.until(recover(leader, followers, slots), deadline);
      throw error;
    });
  // The leader's word stands even if this has to go on after the caller's deadline.
  const concluded = await slots.finisher.until(conclude(followers, outcome.status === 'ok', slots), deadline);
  // Its key was reset on the way, so the next slot leads.
  if (outcome.status === 'absent') return amend(job, slots);
  if (outcome.status !== 'ok') return objectionIn([outcome]) as Outcome;
  return { status: 'ok', tallies: talliesOf(job.operations, [outcome, ...(concluded ?? [])]) };
}

/** Names the attempt of whichever amendment is under way. It is in the first step's slot. */
function amendmentsOf({ operations, ticket }: AmendJob): IdempotencyRecord {
  return { tag: (operations[0] as Operation).tag, id: digest(`amend ${ticket}`), fingerprint: '', ttlMs: 1 };
}

/** Amendments take turns, since an entry has room for one proposal. A turn ends by its deadline, as its writes do. */
export async function amendAcross(job: AmendJob, slots: Slots): Promise<Outcome> {
  const { now, deadline = 0 } = job;
  const turn = { record: amendmentsOf(job), ticket: newTicket(), now };
  try {
    await beginAttempt({ ...turn, deadline }, slots, 'another amend of this reservation');
    return await amend(job, slots);
  } finally {
    await slots.finisher.until(slots.finisher.finish({ ...turn, verb: 'void', operations: [] }), deadline);
  }
}
