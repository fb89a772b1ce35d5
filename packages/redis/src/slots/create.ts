import { type AdjustJob, DAY, digest, newTicket, type Operation, type Outcome } from '@tallygate/core';
import { inParallel, type Slots, unfinished } from './steps.js';

/** As long as a retry of the set-up may come. The record goes as soon as every shard is there. */
const RECORD_MS: number = DAY;

/**
 * Sets up a sharded counter unless it exists. Its first shard rules between racing calls, and records the winner's
 * shares, so that any later call can make the shards that the winner did not get to.
 */
export async function createAcross(job: AdjustJob, slots: Slots): Promise<Outcome> {
  const { operations, now, deadline } = job;
  const [first, ...others] = operations as [Operation, ...Operation[]];
  const record = { tag: first.tag, id: digest(`create ${first.policy.path}`), fingerprint: 'create', ttlMs: RECORD_MS };
  const { tallies } = await inParallel({ verb: 'peek', operations, now, deadline }, slots);
  const exists = tallies.some(({ found }) => found);
  const ticket = newTicket(slots.context.runtime);
  const memo = JSON.stringify(others.map(({ cost }) => cost));
  const ruling = await slots.submit({ ...job, operations: exists ? [] : [first], record, ticket, memo });
  if (ruling.status === 'refused') return { status: 'refused', tallies };

  const shares = JSON.parse(ruling.replay?.memo ?? memo) as number[];
  const made = Promise.all(
    others.map((shard, index) =>
      slots.finisher.finish({ ...job, operations: [{ ...shard, cost: shares[index] ?? 0 }] }),
    ),
  ).then(async (outcomes) => {
    await slots.finisher.finish({
      verb: 'refund',
      operations: [],
      now,
      record,
      ticket: ruling.replay?.ticket ?? ticket,
    });
    return outcomes;
  });
  const outcomes = await slots.finisher.until(made, deadline ?? 0);
  if (!outcomes) throw unfinished();
  return {
    status: ruling.replay ? 'refused' : 'ok',
    tallies: [ruling, ...outcomes].flatMap((outcome) => outcome.tallies),
  };
}
