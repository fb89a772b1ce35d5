/**
 * An amendment across slots. It is proposed to each follower, which then holds enough for either end, and committed by
 * the leader in one step. So it is whole wherever its process stops: see lua/lib/proposal.lua.
 */
import {
  type AmendJob,
  digest,
  type IdempotencyRecord,
  newTicket,
  type Operation,
  type Outcome,
  type Status,
} from '@tallygate/core';
import { PROVISIONAL_MS } from '../wire/describe.js';
import { beginAttempt } from './attempt.js';
import { amendedByOf, conclude } from './proposals.js';
import { CLOSED_OUTCOME, probe } from './reservation.js';
import { allEnded, finishAll, type Slots, split, talliesOf, unfinished } from './steps.js';

/** Below this, the script's JSON keeps a number exact. */
const ID_RANGE: number = 1e14;

function question(step: AmendJob, amendedBy?: number): AmendJob {
  return { ...step, record: undefined, role: 'leader', phase: 'ask', amendedBy };
}

/** Asks each slot whether the reservation is open there, and has room. The record's slot may have no entry to ask about. */
function ask(steps: readonly AmendJob[], slots: Slots): Promise<Outcome[]> {
  return Promise.all(steps.flatMap((step) => (step.operations.length > 0 ? slots.submit(question(step)) : [])));
}

function objectionIn(outcomes: readonly Outcome[]): Outcome | undefined {
  const all = (wanted: Status): boolean => outcomes.every(({ status }) => status === wanted);
  const any = (wanted: Status): boolean => outcomes.some(({ status }) => status === wanted);
  if (any('closed') || all('absent')) return CLOSED_OUTCOME;
  return any('refused') ? { status: 'refused', tallies: [] } : undefined;
}

async function amend(job: AmendJob, slots: Slots): Promise<Outcome> {
  const { deadline = 0 } = job;
  const { finisher } = slots;
  const steps = split({ ...job, amendment: 1 + Math.floor(slots.context.runtime.random() * (ID_RANGE - 1)) }, slots);
  const asked = await ask(steps, slots);
  const objection = objectionIn(asked);
  if (objection) return objection;

  const at = asked.findIndex(({ status }) => status !== 'absent');
  const [leader, followers] = [steps[at] as AmendJob, steps.toSpliced(at, 1)];
  // A slot whose key was reset may have made the last amendment, so its word is passed on to the one that leads now.
  let ruling = asked[0] as Outcome;
  for (const step of steps.slice(1, at + 1)) ruling = await slots.submit(question(step, amendedByOf(ruling)));

  const proposal = { role: 'follower', phase: 'propose', amendedBy: amendedByOf(ruling) } as const;
  const outcome = await allEnded(followers.map((step) => slots.submit({ ...step, ...proposal })))
    .then((answers) => objectionIn(answers) ?? slots.submit({ ...leader, role: 'leader', phase: 'commit' }))
    .catch(async (error: unknown) => {
      // Only the leader knows whether it has committed.
      const recovery = finisher.finish(probe(leader)).then((found) => conclude(followers, found, slots));
      await finisher.until(recovery, deadline);
      throw error;
    });
  // The leader's word stands even if this has to go on after the caller's deadline.
  const concluded = await finisher.until(conclude(followers, outcome, slots), deadline);
  // Its key was reset on the way, so the next slot leads.
  if (outcome.status === 'absent') return amend(job, slots);
  return (
    objectionIn([outcome]) ?? { status: 'ok', tallies: talliesOf(job.operations, [outcome, ...(concluded ?? [])]) }
  );
}

/** A renewal is the same whoever makes it, so it needs no turn. It gives nothing if it met a proposal. */
async function renew(job: AmendJob, slots: Slots): Promise<Outcome | undefined> {
  const objection = objectionIn(await ask(split(job, slots), slots));
  if (objection) return objection;
  const outcomes = await finishAll({ ...job, role: 'follower', phase: 'renew' }, slots, PROVISIONAL_MS);
  if (!outcomes) throw unfinished();
  if (outcomes.some(({ status }) => status === 'busy')) return undefined;
  return objectionIn(outcomes) ?? { status: 'ok', tallies: talliesOf(job.operations, outcomes) };
}

/** Names the attempt of whichever amendment is under way. It is in the first step's slot. */
function amendmentsOf({ operations, ticket }: AmendJob): IdempotencyRecord {
  return { tag: (operations[0] as Operation).tag, id: digest(`amend ${ticket}`), fingerprint: '', ttlMs: 1 };
}

/** Amendments take turns, since an entry has room for one proposal. A turn ends by its deadline, as its writes do. */
export async function amendAcross(job: AmendJob, slots: Slots): Promise<Outcome> {
  const { now, deadline = 0 } = job;
  const isRenewal = job.holdMs === undefined && job.operations.every(({ actual }) => actual === undefined);
  const renewed = isRenewal && (await renew(job, slots));
  if (renewed) return renewed;
  const turn = { record: amendmentsOf(job), ticket: newTicket(slots.context.runtime), now, finishing: true };
  try {
    await beginAttempt({ ...turn, deadline }, slots, 'another amend of this reservation');
    return await amend(job, slots);
  } finally {
    await slots.finisher.until(slots.finisher.finish({ ...turn, verb: 'void', operations: [] }), deadline);
  }
}
