/** One attempt at a time under a record's name, across all processes. The job `void` ends it. */
import type { Job, Outcome } from '@tallygate/core';
import { unavailable } from '../failures.js';
import { PROVISIONAL_MS } from '../wire/describe.js';
import type { Slots } from './steps.js';

const LONGEST_POLL_MS: number = 50;

/** Waits until no attempt is in its way, and keeps the others waiting until its deadline. `rival` says whose that would be. */
export async function beginAttempt(
  { record, ticket, now, finishing, deadline = 0 }: Pick<Job, 'record' | 'ticket' | 'now' | 'finishing' | 'deadline'>,
  slots: Slots,
  rival: string,
): Promise<Outcome> {
  const { runtime } = slots.context;
  const startedAt = runtime.now();
  for (let tries = 1; ; tries++) {
    const withinMs = Math.max(1, Math.ceil(deadline - runtime.now()));
    const facts = { withinMs, keptMs: withinMs + PROVISIONAL_MS };
    const outcome = await slots.submit({
      verb: 'begin',
      operations: [],
      record,
      ticket,
      now,
      finishing,
      deadline,
      facts,
    });
    if (outcome.status !== 'busy') return outcome;
    await new Promise<void>((resolve) => runtime.after(Math.min(2 ** tries, LONGEST_POLL_MS), resolve));
    // A try with no time left to answer in would count against Redis.
    if (deadline - runtime.now() <= (deadline - startedAt) / 8)
      throw unavailable(`${rival} was still under way at the timeout`);
  }
}
