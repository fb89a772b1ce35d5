/** The verbs on a reservation, by its id. */

import { invalid, show, TallygateError } from '../base/errors.js';
import { type Duration, parseDuration } from '../input/duration.js';
import { checkFields } from '../input/values.js';
import type { ReservationJob, Untimed } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { ClosedBy, Outcome } from '../jobs/outcome.js';
import { LATE_MS } from '../jobs/policy.js';
import { payerOf } from '../overrides/payer.js';
import { type Costs, withCosts } from './costs.js';
import { isReservable, isSlot } from './plan.js';
import { parseReservation, stockFirst } from './reservation.js';
import type { Stores } from './stores.js';
import type { ReservationStatus } from './watcher.js';

/** What `settle` did. */
export interface SettleResult {
  /** `'closed'`: it had ended, or can no longer be paid, and nothing was charged. */
  status: 'settled' | 'closed';
  /** How a closed reservation ended. One that ended in time is remembered only with `settleWithin`. */
  closedBy?: ClosedBy | 'unknown';
  /** Its hold had lapsed, and the real costs were taken afresh. */
  late?: true;
  /** When a counter's bound stopped part of a cost: how much, for each held entry. */
  uncollected?: number[];
}

/** What `cancel` did. */
export interface CancelResult {
  /** `'closed'`: it had ended or lapsed, and nothing was changed. */
  status: 'cancelled' | 'closed';
  /** How a closed reservation ended. One that ended in time is remembered only with `settleWithin`. */
  closedBy?: ClosedBy | 'unknown';
}

/** What `amend` is to change. */
export interface Amendment {
  /** The hold ends this long from now. */
  hold?: Duration;
  /** The new estimates. */
  costs?: Costs;
}

/** What `amend` did. */
export interface AmendResult {
  /** `'refused'`: an entry had no room to grow. `'closed'`: it had ended or lapsed. Neither changes anything. */
  status: 'amended' | 'refused' | 'closed';
}

const AMEND_FIELDS: ReadonlySet<string> = new Set<keyof Amendment>(['hold', 'costs']);
const CLOSED: Outcome = { status: 'closed', tallies: [] };

/** A job on a whole reservation. One that `renews` makes each hold last for its own time again. */
type WholeJob = Untimed<ReservationJob> & { readonly renews?: boolean };

function isBinding(operation: Operation): boolean {
  return isReservable(operation) && !operation.policy.shadow;
}

/** The console cancels a reservation through one entry, and only its id names the others. If this fails, they lapse. */
async function freeTheRest(stores: Stores, job: Untimed<ReservationJob>, degraded: boolean): Promise<void> {
  const { operations, ticket, label } = job;
  const free = async (each: Operation): Promise<Outcome> =>
    stores.run({ verb: 'cancel', operations: [each], ticket, label, by: 'cancel' }, degraded);
  await Promise.allSettled(operations.map(free));
}

/** A reservation that cannot be paid is ended, so that it holds nothing and the next call is told the same. */
async function runOn(stores: Stores, job: Untimed<ReservationJob>, degraded: boolean): Promise<Outcome> {
  const { status, ending, tallies } = await stores.run(job, degraded);
  if (status === 'late' && job.verb === 'cancel') return { ...CLOSED, ending: { by: 'lapse' } };
  if (status === 'closed' && ending?.by === 'cancel' && job.operations.length > 1)
    await freeTheRest(stores, job, degraded);
  if (status !== 'barred') return { status, ending, tallies };
  const ended = await stores.run({ ...job, verb: 'cancel', by: ending?.by }, degraded);
  return ended.status === 'closed' ? ended : { ...CLOSED, ending };
}

/**
 * A reservation's enforced holds change as one, and the outcome is theirs. A slot lapses at a time of
 * its own and a shadow limit may hold nothing, so each of those is changed by itself.
 */
async function applyTo(stores: Stores, job: WholeJob, degraded: boolean): Promise<Outcome> {
  const binding = stockFirst(job.operations.filter(isBinding));
  const run = (operations: readonly Operation[], decides: boolean): Promise<Outcome> => {
    const renewal = job.renews && { holdMs: operations[0]?.holdMs };
    return runOn(stores, { ...job, ...renewal, operations, record: decides ? job.record : undefined }, degraded);
  };
  const runLoose = (): Promise<Outcome[]> =>
    Promise.all(job.operations.flatMap((each) => (isBinding(each) ? [] : run([each], binding.length === 0))));
  if (binding.length === job.operations.length) return binding.length > 0 ? run(binding, true) : CLOSED;
  if (binding.length === 0) {
    const outcomes = await runLoose();
    return outcomes.find(({ status }) => status !== 'closed') ?? (outcomes[0] as Outcome);
  }
  if (job.verb !== 'amend') return (await Promise.all([run(binding, true), runLoose()]))[0];
  const outcome = await run(binding, true);
  // A slot whose work goes on is renewed, though the estimate beside it has been settled.
  if (outcome.status === 'refused' || (outcome.status === 'closed' && job.holdMs !== undefined)) return outcome;
  await runLoose();
  return outcome;
}

/** Whether it is too late to tell a reservation that lapsed from one that was settled. */
function isForgotten(stores: Stores, { chargedAt = 0, holdMs, settleWithinMs = LATE_MS }: Operation): boolean {
  return stores.localNow() >= chargedAt + holdMs + settleWithinMs;
}

/** Nothing for a repeat, or for the clean-up of a reservation that has ended. */
function endingOf(
  stores: Stores,
  { verb, operations }: WholeJob,
  { status, ending }: Outcome,
): ReservationStatus | undefined {
  if (status !== 'closed')
    return verb === 'cancel' ? 'cancelled' : verb === 'keep' ? 'kept' : status === 'late' ? 'late' : 'settled';
  const isMissed = ending ? ending.by === 'lapse' : operations.some((each) => isForgotten(stores, each));
  return verb === 'settle' && isMissed ? 'missed' : undefined;
}

/** Runs a verb on a reservation, and tells the watchers if that ended it. */
export function onReservation(stores: Stores, job: WholeJob, degraded: boolean): Promise<Outcome> {
  const { watchers } = stores.events;
  const outcome = applyTo(stores, job, degraded);
  if (watchers.size === 0 || degraded || job.verb === 'amend') return outcome;
  const tell = (status: ReservationStatus | undefined): void => {
    if (status) for (const watcher of watchers) watcher.reservation(job.operations, status);
  };
  outcome.then(
    (settled) => tell(endingOf(stores, job, settled)),
    () => tell('error'),
  );
  return outcome;
}

function closedResult({ ending }: Outcome): { status: 'closed'; closedBy: ClosedBy | 'unknown' } {
  return { status: 'closed', closedBy: ending?.by ?? 'unknown' };
}

export async function settle(stores: Stores, id: unknown, costs: unknown): Promise<SettleResult> {
  const { degraded, ...reservation } = parseReservation(id);
  const operations = withCosts(reservation.operations, costs);
  const outcome = await onReservation(stores, { ...reservation, verb: 'settle', operations }, degraded);
  if (outcome.status === 'closed') return closedResult(outcome);
  const result: SettleResult = outcome.status === 'late' ? { status: 'settled', late: true } : { status: 'settled' };
  if (outcome.tallies.some(({ uncollected }) => uncollected)) {
    result.uncollected = operations.map(
      (each) => outcome.tallies.find(({ operation }) => operation === each)?.uncollected ?? 0,
    );
  }
  return result;
}

export async function cancel(stores: Stores, id: unknown): Promise<CancelResult> {
  const { degraded, ...reservation } = parseReservation(id);
  const outcome = await onReservation(stores, { ...reservation, verb: 'cancel' }, degraded);
  return outcome.status === 'closed' ? closedResult(outcome) : { status: 'cancelled' };
}

export async function amend(stores: Stores, id: unknown, amendment: Amendment): Promise<AmendResult> {
  const { degraded, record, ...reservation } = parseReservation(id);
  checkFields('amend', amendment, AMEND_FIELDS);
  const { hold, costs } = amendment;
  if (hold === undefined && costs === undefined)
    throw new TallygateError('INVALID_OPTION', 'amend has nothing to change: give hold, costs or both');
  const holdMs = hold === undefined ? undefined : parseDuration('hold', hold);
  const resized = withCosts(reservation.operations, costs);
  // Growth is a new charge, so it is judged by any ban or limit that the key has been given since.
  const loading = costs !== undefined && stores.withOverrides(resized.map(payerOf), () => undefined);
  if (loading) await loading;
  const ruled = costs === undefined ? resized : stores.overrides.on(resized);
  const operations = resized.map((each, index) => ({
    ...each,
    limit: ruled[index]?.limit ?? each.limit,
    bannedUntil: ruled[index]?.bannedUntil,
  }));
  // Slots are not changed in one step with the rest, so new costs could not be all or nothing.
  const slot =
    operations.length > 1 && operations.find((each) => isSlot(each) && (each.actual ?? each.cost) !== each.cost);
  if (slot)
    throw invalid(
      'costs',
      costs,
      `would resize the slots of ${show(slot.policy.name)}: leave those as they are`,
      'INVALID_AMOUNT',
    );
  // While it is open, a reservation is remembered under its idempotency key for as long as it is held.
  const job = { ...reservation, verb: 'amend', operations, holdMs, record: holdMs ? record : undefined } as const;
  const { status } = await onReservation(stores, job, degraded);
  return { status: status === 'ok' ? 'amended' : status === 'refused' ? 'refused' : 'closed' };
}
