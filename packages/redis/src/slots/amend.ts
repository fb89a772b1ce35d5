/** An amendment across slots. They take turns, or each slot could end with another's costs. */
import { type AmendJob, newTicket, type Outcome, PROVISIONAL } from '@tallygate/core';
import { PROVISIONAL_MS } from '../wire/describe.js';
import { beginAttempt } from './attempt.js';
import { Holding } from './holding.js';
import { amendmentsOf, CLOSED_OUTCOME, probe } from './reservation.js';
import { type Slots, split, talliesOf, unfinished } from './steps.js';

/** What grows is held on every slot first, so a refusal changes nothing. The steps that follow are added to `steps`. */
async function amend(job: AmendJob, slots: Slots, steps: Promise<Outcome>[]): Promise<Outcome> {
  const { now, deadline = 0 } = job;
  const found = await Promise.all(split(probe(job), slots).map(slots.submit));
  if (found.some(({ status }) => status === 'closed') || found.every(({ status }) => status === 'absent'))
    return CLOSED_OUTCOME;

  const asking = resizes(job) ? split({ ...job, record: undefined, role: 'follower', asks: true }, slots) : [];
  const asked = await Promise.all(asking.map(slots.submit));
  const objection = asked.find(({ status }) => status !== 'ok');
  if (objection) return objection;
  const operations = talliesOf(job.operations, asked).flatMap(({ operation, estimate = 0 }) =>
    estimate > 0 ? { ...operation, cost: estimate } : [],
  );
  const ticket = newTicket();
  const holding = new Holding({ verb: 'charge', operations, now, deadline }, ticket, slots);
  const fits = await holding.take().catch((error: unknown) => holding.giveBack().then(() => Promise.reject(error)));
  const ruled = fits ? split({ ...job, role: 'follower', cover: PROVISIONAL + ticket }, slots) : [];
  steps.push(...ruled.map((step) => slots.finisher.finish(step, PROVISIONAL_MS)));
  const outcomes = await slots.finisher.until(Promise.all(steps), deadline);
  if (!outcomes) throw unfinished();
  // The steps have used up the cover, unless another call ended the reservation first.
  await holding.giveBack();
  if (!fits) return { status: 'refused', tallies: [] };
  return (
    outcomes.find(({ status }) => status !== 'ok') ?? { status: 'ok', tallies: talliesOf(job.operations, outcomes) }
  );
}

function resizes({ operations }: AmendJob): boolean {
  return operations.some(({ actual }) => actual !== undefined);
}

export async function amendAcross(job: AmendJob, slots: Slots): Promise<Outcome> {
  const steps: Promise<Outcome>[] = [];
  // A renewal is the same whoever makes it.
  if (!resizes(job) && job.holdMs === undefined) return amend(job, slots, steps);
  const { now, deadline = 0 } = job;
  const turn = { record: amendmentsOf(job), ticket: newTicket(), now };
  // The steps start by the deadline, and the last try of one takes up to a timeout more.
  const lastsMs = PROVISIONAL_MS + 2 * slots.context.timeoutMs;
  try {
    await beginAttempt({ ...turn, deadline }, slots, 'another amend of this reservation', lastsMs);
    return await amend(job, slots, steps);
  } finally {
    // A step that is still being repeated must not land after the next amendment's.
    const ended = Promise.allSettled(steps).then(() =>
      slots.finisher.finish({ ...turn, verb: 'void', operations: [] }, PROVISIONAL_MS),
    );
    await slots.finisher.until(ended, deadline);
  }
}
