/** Learns from its receipt what became of a call whose reply was lost. */
import type { Outcome } from '@tallygate/core';
import type { Entry, Waiter } from '../batching/batch.js';
import type { LostCall } from '../batching/call.js';
import { serialOf } from '../batching/receipts.js';
import type { Context } from '../context.js';
import { unavailable } from '../failures.js';
import { parseReply } from '../transport/batch-script.js';
import { decode } from '../wire/decode.js';
import type { Finisher } from './finisher.js';

const ignore = (): void => undefined;

async function outcomesOf(call: LostCall, finisher: Finisher, context: Context): Promise<Map<Waiter, Outcome>> {
  const { encoded, keptUntil } = call;
  const receipt = { ...call.receipt, serial: serialOf(call.receipt) };
  const { text } = await finisher.finish({ verb: 'recall', operations: [], now: undefined, receipt });
  const reply = parseReply(text);
  if (!reply && (text !== undefined || context.runtime.now() > keptUntil))
    throw unavailable('Redis no longer knows whether it applied a call');

  const outcomes = new Map<Waiter, Outcome>();
  const listening = (entry: Entry): Entry => ({
    ...entry,
    waiters: entry.waiters.map((waiter) => ({
      ...waiter,
      resolve: (own) => outcomes.set(waiter, own),
      reject: ignore,
    })),
  });
  const runs = encoded.runs.map((run) => ({ ...run, entries: run.entries.map(listening) }));
  if (reply && reply.length > 1) decode({ ...encoded, runs }, reply, context.shortcut, ignore);
  return outcomes;
}

export function recall(call: LostCall, finisher: Finisher, context: Context): void {
  const outcomes = outcomesOf(call, finisher, context);
  outcomes.catch(ignore);
  for (const { job, waiters } of call.encoded.runs.flatMap(({ entries }) => entries)) {
    for (const waiter of waiters) {
      waiter.onUnheard?.(
        { ...job, operations: waiter.operations },
        outcomes.then((found) => found.get(waiter)),
      );
    }
  }
}
