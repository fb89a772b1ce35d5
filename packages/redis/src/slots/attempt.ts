/** One attempt at a time under a record's name, across all processes. The job `void` ends it. */
import type { Job, Outcome } from '@tallygate/core';
import { unavailable } from '../failures.js';
import { PROVISIONAL_MS } from '../wire/describe.js';
import type { Slots } from './steps.js';

const LONGEST_POLL_MS: number = 50;

/** Waits for any other attempt to end. Its own keeps the others waiting for `lastsMs`, or until its deadline. */
export async function beginAttempt(
  { record, ticket, now, deadline = 0 }: Pick<Job, 'record' | 'ticket' | 'now' | 'deadline'>,
  slots: Slots,
  rival: string,
  lastsMs?: number,
): Promise<Outcome> {
  const { timers, timeoutMs } = slots.context;
  for (let tries = 1; ; tries++) {
    const withinMs = lastsMs ?? Math.max(1, Math.ceil(deadline - timers.now()));
    const facts = { withinMs, keptMs: lastsMs ?? withinMs + PROVISIONAL_MS };
    const outcome = await slots.submit({ verb: 'begin', operations: [], record, ticket, now, deadline, facts });
    if (outcome.status !== 'busy') return outcome;
    await new Promise<void>((resolve) => timers.after(Math.min(2 ** tries, LONGEST_POLL_MS), resolve));
    // A try with no time left to answer in would count against Redis.
    if (deadline - timers.now() < timeoutMs / 8) throw unavailable(`${rival} was still under way at the timeout`);
  }
}
