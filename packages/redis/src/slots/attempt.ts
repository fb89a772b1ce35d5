/** One attempt at a time under a record's name, across all processes. The job `void` ends it. */
import type { Job, Outcome } from '@tallygate/core';
import { unavailable } from '../failures.js';
import { PROVISIONAL_MS } from '../wire/describe.js';
import type { Slots } from './steps.js';

const LONGEST_POLL_MS: number = 50;

/** Sends the job that `make` gives until it finds no attempt in its way. `rival` says whose that would be. */
export async function whenFree(make: () => Job, slots: Slots, rival: string): Promise<Outcome> {
  const { timers } = slots.context;
  const startedAt = timers.now();
  for (let tries = 1; ; tries++) {
    const job = make();
    const outcome = await slots.submit(job);
    if (outcome.status !== 'busy') return outcome;
    await new Promise<void>((resolve) => timers.after(Math.min(2 ** tries, LONGEST_POLL_MS), resolve));
    // A try with no time left to answer in would count against Redis.
    const { deadline = 0 } = job;
    if (deadline - timers.now() <= (deadline - startedAt) / 8)
      throw unavailable(`${rival} was still under way at the timeout`);
  }
}

/** Its own attempt keeps the others waiting for `lastsMs`, or until its deadline. */
export function beginAttempt(
  { record, ticket, now, deadline = 0 }: Pick<Job, 'record' | 'ticket' | 'now' | 'deadline'>,
  slots: Slots,
  rival: string,
  lastsMs?: number,
): Promise<Outcome> {
  function begin(): Job {
    const withinMs = lastsMs ?? Math.max(1, Math.ceil(deadline - slots.context.timers.now()));
    const facts = { withinMs, keptMs: lastsMs ?? withinMs + PROVISIONAL_MS };
    return { verb: 'begin', operations: [], record, ticket, now, deadline, facts };
  }
  return whenFree(begin, slots, rival);
}
