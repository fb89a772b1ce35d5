/** Corrections to one key of a limit. */

import { invalid } from '../base/errors.js';
import { sleep } from '../base/runtime.js';
import { checkFields } from '../input/values.js';
import { type Operation, parseCost } from '../jobs/operation.js';
import { Policy } from '../jobs/policy.js';
import { WITNESSED_FOR_MS, witnessOf } from '../local/witness.js';
import { payerOf } from '../overrides/payer.js';
import type { Engine } from './engine.js';
import { mismatch, recordFor } from './idempotency.js';
import { newTicket } from './reservation.js';

const FIELDS: ReadonlySet<string> = new Set(['idempotencyKey']);

const ADVICE = {
  grant: 'has no window to last for: raise the limit, or add to the counter',
  release: 'cannot tell which usage to give back: refund its decision, or add to the counter',
} as const;

/** A campaign can be corrected before it opens, and after it ends. */
function inCampaign(operation: Operation): Operation {
  const campaign = operation.policy.window?.campaign;
  return campaign ? { ...operation, chargedAt: campaign.from } : operation;
}

export async function adjust(
  { stores, settings }: Engine,
  verb: 'grant' | 'release',
  limit: Operation,
  amount: unknown,
  options: { idempotencyKey?: unknown } = {},
): Promise<void> {
  const { name, grants, releases } = limit.policy.algorithm;
  if (!(verb === 'grant' ? grants : releases)) throw invalid(`${verb} on`, name, ADVICE[verb]);
  checkFields(verb, options, FIELDS);
  const operations = [{ ...inCampaign(limit), cost: parseCost(amount, 'amount') }];
  // An order may be charged, topped up and returned under one key.
  const record = recordFor(operations, options.idempotencyKey, settings.idempotencyTtlMs, `${verb} `);
  const { status } = await stores.run({ verb, operations, record, ticket: record && newTicket(stores.runtime) });
  if (status === 'mismatch') throw mismatch();
}

/** Other processes may hold leases, whether or not this call names one. It ends only once they spend those no more. */
export async function reset({ stores }: Engine, given: Operation): Promise<void> {
  const operation = inCampaign(given);
  if (!stores.isRemote || !operation.policy.algorithm.leases || operation !== given) {
    await stores.run({ verb: 'reset', operations: [operation] });
    return;
  }
  const witness = witnessOf(operation);
  // It shares the reset's round trip, and leaves the reset to report a fault.
  const mayBeLeased = Promise.resolve(stores.apply({ verb: 'peek', operations: [witness], now: stores.now() })).then(
    ({ tallies }) => tallies[0]?.value !== 0,
    () => true,
  );
  await stores.run({ verb: 'reset', operations: [operation, witness] });
  if (await mayBeLeased) await sleep(stores.runtime, WITNESSED_FOR_MS);
}

export async function unblock(engine: Engine, operation: Operation): Promise<void> {
  const { policy } = operation;
  if (policy.algorithm.isStock)
    throw invalid('unblock on', policy.name, 'is not valid: a counter has no lock-out, so give a limit');
  // The block is named after the limit, and is found whether or not this call repeats `blockFor`.
  const blocking = policy.blockFor ? policy : new Policy({ ...policy, blockFor: [1] });
  await Promise.all([
    engine.stores.run({ verb: 'unblock', operations: [{ ...operation, policy: blocking }] }),
    engine.stores.overrides.pauses.lift(payerOf(operation)),
  ]);
}
