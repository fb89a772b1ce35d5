import { refusalOf, statusOf } from '../algorithms/figures.js';
import type { TallygateError } from '../base/errors.js';
import type { Decision, LimitStatus, Reason } from '../jobs/decision.js';
import type { IdempotencyRecord } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome, Status } from '../jobs/outcome.js';
import { followUps, refuses, type Tally } from '../jobs/tally.js';
import type { Costs } from './costs.js';
import type { DecisionRequest } from './events.js';
import { isSlot, type Plan } from './plan.js';
import { replayedId, reservationId, timesOf } from './reservation.js';
import { onReservation, type SettleResult, settle } from './settlement.js';
import type { Stores } from './stores.js';

const RETRY_OUTAGE_AFTER_MS: number = 1000;
/** Registered, so the ESM and CommonJS copies agree on it. */
const TALLIES: unique symbol = Symbol.for('tallygate.tallies');

/** What the store reported for a decision, or nothing if it is not one that a limiter gave. */
export function talliesOf(decision: Decision): readonly Tally[] | undefined {
  return (decision?.constructor as Partial<typeof PublicDecision> | undefined)?.[TALLIES]?.(decision as PublicDecision);
}

/** Why each limit of a decision refused it, which the decision's one `reason` cannot say. */
export function refusalsOf(decision: Decision): { name: string; reason: Reason }[] {
  return (talliesOf(decision) ?? [])
    .filter(refuses)
    .map((tally) => ({ name: tally.operation.policy.name, reason: refusalOf([tally]).reason }));
}

/** What a decision needs to know of its charge. */
interface Refundable {
  readonly tallies: readonly Tally[];
  refund(): Promise<void>;
}

/** What a caller sees of a charge. */
class PublicDecision implements Decision {
  allowed: boolean;
  declare reason?: Reason;
  retryAfterMs: number | null = null;
  degraded: boolean;
  replayed: boolean;
  limits: LimitStatus[];
  declare reservationId?: string;
  readonly #charge: Refundable;

  constructor(charge: Refundable, status: Status, degraded: boolean, limits: LimitStatus[]) {
    this.#charge = charge;
    this.allowed = status !== 'refused';
    this.degraded = degraded;
    this.replayed = status === 'replayed';
    this.limits = limits;
  }

  static [TALLIES](decision: PublicDecision): readonly Tally[] {
    return decision.#charge.tallies;
  }

  /** A getter, so that it can be destructured, and costs nothing until it is. */
  get refund(): () => Promise<void> {
    return () => this.#charge.refund();
  }
}

/** All that the plain path keeps of a charge that went through. */
class Admission implements Refundable {
  readonly #stores: Stores;
  readonly #operation: Operation;
  readonly #chargedAt: number;
  #refund: Promise<void> | undefined;

  constructor(stores: Stores, operation: Operation, chargedAt: number) {
    this.#stores = stores;
    this.#operation = operation;
    this.#chargedAt = chargedAt;
  }

  /** None refused it. */
  get tallies(): readonly Tally[] {
    return [];
  }

  refund(): Promise<void> {
    const operations = [{ ...this.#operation, chargedAt: this.#chargedAt }];
    this.#refund ??= this.#stores.run({ verb: 'refund', operations }).then(() => undefined);
    return this.#refund;
  }
}

export function admitted(stores: Stores, operation: Operation, tally: Tally): Decision {
  return new PublicDecision(new Admission(stores, operation, tally.now), 'ok', false, [statusOf(tally)]);
}

/** A decision with what it charged, so that it can be given back. */
export class Charge {
  readonly decision: Decision;
  readonly error: TallygateError | undefined;
  readonly #stores: Stores;
  readonly #plan: Plan;
  readonly #outcome: Outcome;
  #refund: Promise<void> | undefined;

  /** An outcome with no tallies is a ruling by `onStoreError`, made without counting. `error` is what led to it. */
  constructor(stores: Stores, plan: Plan, outcome: Outcome, error: TallygateError | undefined) {
    const { status, tallies, replay } = outcome;
    const degraded = error !== undefined;
    this.error = error;
    this.#stores = stores;
    this.#plan = plan;
    this.#outcome = outcome;
    const limits =
      tallies.length > 0 ? statusesOf(tallies) : plan.operations.map((each) => uncounted(each, status !== 'refused'));
    const decision: Decision = new PublicDecision(this, status, degraded, limits);
    this.decision = decision;

    if (!decision.allowed) {
      const { reason, retryAfterMs } = tallies.length > 0 ? refusalOf(tallies) : OUTAGE;
      decision.reason = reason;
      decision.retryAfterMs = retryAfterMs;
    } else if (replay) {
      // Across slots, a replay may have been judged before its record was found.
      for (const status of limits) status.allowed = true;
      if (replay.memo) decision.reservationId = replayedId(replay, this.reserved, degraded);
    } else if (plan.memo) {
      decision.reservationId = reservationId(plan.memo, timesOf(this.reserved, tallies), degraded);
      if (!degraded) for (const watcher of stores.events.watchers) watcher.reservation(this.reserved, 'opened');
    }
  }

  /** What was asked, for the `decision` event. */
  get request(): DecisionRequest {
    const limits = this.#plan.operations.map(({ policy, key, cost }) => ({ name: policy.name, key, cost }));
    return this.error ? { limits, error: this.error } : { limits };
  }

  /** What the store reported, for the response headers. */
  get tallies(): readonly Tally[] {
    return this.#outcome.tallies;
  }

  /** The entries that the reservation covers, in the order given. */
  get reserved(): readonly Operation[] {
    return this.#plan.reserved ?? [];
  }

  /** The store goes on with a refund that fails, so it is sent only once. */
  refund(): Promise<void> {
    const { operations, record, reservedRecord } = this.#plan;
    const others = operations.filter((each) => !this.reserved.includes(each));
    this.#refund ??= Promise.all([
      this.#close('cancel'),
      this.#giveBack(others, reservedRecord ? undefined : record),
    ]).then(() => undefined);
    return this.#refund;
  }

  /** Makes the estimate stand, while the reservation can still be settled or cancelled. */
  keep(): Promise<void> {
    return this.#close('keep');
  }

  /** Makes its holds and slots last their whole time again, and says whether any was open. */
  async renew(): Promise<boolean> {
    const { ticket, label, reservedRecord: record } = this.#plan;
    const operations = this.#charged(this.#plan.operations.filter(({ holdMs }) => holdMs > 0));
    if (!ticket) return false;
    const job = { verb: 'amend', renews: true, operations, ticket, label, record } as const;
    return (await onReservation(this.#stores, job, this.decision.degraded)).status === 'ok';
  }

  /** Like `limiter.settle`, and `'closed'` if the decision holds nothing. */
  async settle(costs: Costs | undefined): Promise<SettleResult> {
    const id = this.decision.reservationId;
    return id === undefined ? { status: 'closed' } : settle(this.#stores, id, costs);
  }

  freeSlots(): Promise<void> {
    return this.#giveBack(this.#plan.operations.filter(isSlot), undefined);
  }

  get #wasCharged(): boolean {
    return this.#outcome.status === 'ok' && this.#plan.verb !== 'peek' && this.tallies.length > 0;
  }

  #charged(planned: readonly Operation[]): Operation[] {
    return this.#wasCharged ? followUps(this.tallies.filter(({ operation }) => planned.includes(operation))) : [];
  }

  async #giveBack(planned: readonly Operation[], record: IdempotencyRecord | undefined): Promise<void> {
    const operations = this.#charged(planned);
    if (operations.length === 0 && !(record && this.#wasCharged)) return;
    await this.#stores.run(
      { verb: 'refund', operations, record, ticket: this.#plan.ticket, label: this.#plan.label },
      this.decision.degraded,
    );
  }

  async #close(verb: 'cancel' | 'keep'): Promise<void> {
    const { ticket, label, memo, reservedRecord: record } = this.#plan;
    const operations = this.#charged(this.reserved);
    const times = record && timesOf(this.reserved, this.tallies).join();
    if (!ticket) return;
    await onReservation(this.#stores, { verb, operations, record, ticket, label, memo, times }, this.decision.degraded);
  }
}

function statusesOf(tallies: readonly Tally[]): LimitStatus[] {
  return tallies.length === 1 ? [statusOf(tallies[0] as Tally)] : tallies.map(statusOf);
}

const OUTAGE: { reason: Reason; retryAfterMs: number } = { reason: 'store-error', retryAfterMs: RETRY_OUTAGE_AFTER_MS };

function uncounted({ policy, limit, lower }: Operation, allowed: boolean): LimitStatus {
  const capacity = policy.burst ?? limit - lower;
  const status = {
    name: policy.name,
    allowed,
    limit: capacity,
    used: 0,
    remaining: allowed ? capacity : 0,
    resetAfterMs: null,
  };
  return {
    ...status,
    ...(policy.holdMs > 0 && !policy.algorithm.isSlot && { held: 0 }),
    ...(policy.shadow && { shadow: true }),
    ...(policy.plan !== undefined && { plan: policy.plan }),
  };
}
