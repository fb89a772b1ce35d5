/** Learns from its receipt what became of a call whose reply was lost. */
import type { Caller, Outcome } from '@tallygate/core';
import type { Entry } from '../batching/batch.js';
import type { LostCall } from '../batching/call.js';
import { serialOf } from '../batching/receipts.js';
import type { Context } from '../context.js';
import { unavailable } from '../failures.js';
import { parseReply } from '../transport/batch-script.js';
import { decode } from '../wire/decode.js';
import type { Finisher } from './finisher.js';

const ignore = (): void => undefined;

async function outcomesOf(call: LostCall, finisher: Finisher, context: Context): Promise<Map<Caller, Outcome>> {
  const { encoded, keptUntil } = call;
  const receipt = { ...call.receipt, serial: serialOf(call.receipt) };
  const { text } = await finisher.finish({ verb: 'recall', operations: [], now: undefined, receipt });
  const reply = parseReply(text && JSON.parse(text));
  if (!reply && (text !== undefined || context.runtime.now() > keptUntil))
    throw unavailable('Redis no longer knows whether it applied a call');

  const outcomes = new Map<Caller, Outcome>();
  const listening = (entry: Entry): Entry => ({
    ...entry,
    waiters: entry.waiters.map((waiter) => ({
      operations: waiter.operations,
      resolve: (own) => outcomes.set(waiter, own),
      reject: ignore,
    })),
  });
  const heard = { ...encoded, entries: encoded.entries.map(listening) };
  if (reply && reply.length > 1) decode(heard, reply, context.encoder.plain, { resubmit: ignore }, 0, Infinity);
  return outcomes;
}

export function recall(call: LostCall, finisher: Finisher, context: Context): void {
  const outcomes = outcomesOf(call, finisher, context);
  outcomes.catch(ignore);
  for (const { job, waiters, onUnheard } of call.encoded.entries) {
    for (const waiter of waiters) {
      onUnheard?.(
        { ...job, operations: waiter.operations },
        outcomes.then((found) => found.get(waiter)),
      );
    }
  }
}
