/**
 * A charge across slots: hold on each, then confirm. With an idempotency key, its record is the point of no return:
 * the attempt begins there, so that copies wait for each other, and commits there once every slot holds its part.
 */

import { newTicket, type Operation, type Outcome, quote, type SpendJob, timesOf } from '@tallygate/core';
import { isUnheard, unavailable } from '../failures.js';
import { beginAttempt } from './attempt.js';
import { FINISH_WITHIN_MS } from './finisher.js';
import { confirm, giveBack, Holding } from './holding.js';
import { readSteps, writeSteps } from './step-list.js';
import { inParallel, type Slots } from './steps.js';
import type { Voids } from './voids.js';

/**
 * Answers a retry from its record. The process that wrote that may have died before it confirmed, so this confirms too,
 * for as long as the notes of an earlier confirmation are sure to be there.
 */
async function answerRetry(job: SpendJob, { status, replay }: Outcome, slots: Slots): Promise<Outcome> {
  const { operations, now, deadline } = job;
  const withinMs = FINISH_WITHIN_MS - (replay?.ageMs ?? Infinity);
  if (status === 'replayed' && replay?.ticket && replay.steps && withinMs > 0) {
    await confirm({ ...job, operations: readSteps(replay.steps, job) }, replay.ticket, slots, withinMs);
  }
  return { status, replay, tallies: (await inParallel({ verb: 'peek', operations, now, deadline }, slots)).tallies };
}

/** Waits for another attempt with the key to end. Returns the record's outcome if there is one by then. */
async function begin(job: SpendJob, slots: Slots): Promise<Outcome | undefined> {
  const outcome = await beginAttempt(job, slots, 'another call with this idempotencyKey');
  const { earlier } = outcome;
  if (earlier?.ticket) {
    const operations = job.operations.map((each) => ({ ...each, chargedAt: earlier.at }));
    await giveBack({ ...job, operations }, earlier.ticket, slots);
  }
  return outcome.replay && outcome;
}

function commit(job: SpendJob, holding: Holding, slots: Slots): Promise<Outcome> {
  const { record, ticket, memo, now, deadline, reserved = [] } = job;
  const { tallies, held } = holding;
  const facts = {
    value: String(tallies[0]?.value ?? 0),
    applied: String(tallies[0]?.applied ?? 0),
    times: timesOf(reserved, tallies).join(),
    steps: writeSteps(held),
  };
  return slots.submit({ verb: 'commit', operations: [], record, ticket, memo, now, deadline, facts });
}

async function chargeOnce(job: SpendJob, holding: Holding, slots: Slots, voids: Voids): Promise<Outcome> {
  const { record, ticket, now, deadline = 0 } = job;
  const earlier = await begin(job, slots).catch((error: unknown) => {
    // It may have been answered from a record whose own caller never heard either.
    if (isUnheard(error)) voids.add({ ...job, operations: [] });
    throw error;
  });
  if (earlier) return answerRetry(job, earlier, slots);
  const abandon = async (): Promise<void> => {
    const ended = slots.finisher.finish({ verb: 'void', operations: [], record, ticket, now });
    await Promise.all([holding.giveBack(), slots.finisher.until(ended, deadline)]);
  };
  const fits = await holding.take().catch((error: unknown) => abandon().then(() => Promise.reject(error)));
  if (!fits) {
    await abandon();
    return { status: 'refused', tallies: holding.tallies };
  }
  const outcome = await commit(job, holding, slots).catch((error: unknown) => {
    // If the record was written after all and a retry has been answered from it, that retry confirms the holds.
    voids.add({ ...job, operations: [] }, () => holding.giveBack());
    throw error;
  });
  if (outcome.status === 'ok') {
    await holding.confirm();
    return { status: 'ok', tallies: holding.tallies };
  }
  await holding.giveBack();
  if (outcome.replay) return answerRetry(job, outcome, slots);
  throw unavailable('the call took so long that a retry with its idempotencyKey has taken its place');
}

/** In one slot, a transfer keeps the total whatever becomes of its process. Here only a retry can see to that. */
function warnOfTransfer({ operations }: SpendJob, slots: Slots): void {
  const name = quote((operations[0] as Operation).policy.name);
  const message = `a transfer on ${name} spans slots and has no idempotencyKey, so it stays half done if its process dies between the two sides: give it one to retry with, or give the counter a partition`;
  slots.context.events.warnOnce({ code: 'TRANSFER_ACROSS_SLOTS', message });
}

export async function chargeAcross(job: SpendJob, slots: Slots, voids: Voids): Promise<Outcome> {
  const holding = new Holding(job, job.ticket ?? newTicket(slots.context.runtime), slots);
  if (job.record) return chargeOnce(job, holding, slots, voids);
  if (job.as === 'transfer') warnOfTransfer(job, slots);
  const fits = await holding.take().catch((error: unknown) => holding.giveBack().then(() => Promise.reject(error)));
  await (fits ? holding.confirm() : holding.giveBack());
  return { status: fits ? 'ok' : 'refused', tallies: holding.tallies };
}
