import type { Decision, LimitStatus, Reason } from '../model/decision.js';
import { followUps, type Operation, type Outcome, type Tally, type Verb } from '../model/job.js';
import { refusalOf, statusOf } from '../rules/figures.js';
import { isSlot, type Plan } from './plan.js';
import { reservationId } from './reservation.js';
import { closeHolds } from './settlement.js';
import type { Stores } from './stores.js';

const RETRY_OUTAGE_AFTER_MS: number = 1000;

/** A decision, which privately remembers what it charged so that it can give that back. */
export class Charge implements Decision {
  allowed: boolean;
  declare reason?: Reason;
  retryAfterMs: number | null = null;
  degraded: boolean;
  replayed: boolean;
  limits: LimitStatus[];
  declare reservationId?: string;

  readonly #stores: Stores;
  readonly #plan: Plan;
  readonly #outcome: Outcome;
  #refund: Promise<void> | undefined;

  /** An outcome with no tallies is a ruling by `onStoreError`, made without counting. */
  constructor(stores: Stores, plan: Plan, outcome: Outcome, degraded: boolean) {
    const { status, tallies, replay } = outcome;
    this.#stores = stores;
    this.#plan = plan;
    this.#outcome = outcome;
    this.allowed = status !== 'refused';
    this.degraded = degraded;
    this.replayed = status === 'replayed';
    this.limits =
      tallies.length > 0 ? tallies.map(statusOf) : plan.operations.map((each) => uncounted(each, this.allowed));

    if (!this.allowed) {
      const { reason, retryAfterMs } = tallies.length > 0 ? refusalOf(tallies) : OUTAGE;
      this.reason = reason;
      this.retryAfterMs = retryAfterMs;
    } else if (replay) {
      // Across slots, a replay may have been judged before its record was found.
      for (const status of this.limits) status.allowed = true;
      if (replay.memo) this.reservationId = reservationId(replay.memo, [replay.chargedAt], degraded);
    } else if (plan.memo) {
      const times = (plan.reserved ?? []).map((each) => tallies.find(({ operation }) => operation === each)?.now ?? 0);
      this.reservationId = reservationId(plan.memo, times, degraded);
    }
  }

  /** A failed refund may still have been applied, so it is never tried again. */
  refund(): Promise<void> {
    const { reserved = [], reservedOnce, once } = this.#plan;
    const others = this.#plan.operations.filter((each) => !reserved.includes(each));
    this.#refund ??= Promise.all([
      this.#followUp('cancel', reserved, reservedOnce),
      this.#followUp('refund', others, reservedOnce ? undefined : once),
    ]).then(() => undefined);
    return this.#refund;
  }

  /** What the store reported, for the response headers. */
  get tallies(): readonly Tally[] {
    return this.#outcome.tallies;
  }

  /** Makes the estimate stand, while the reservation can still be settled or cancelled. */
  keep(): Promise<void> {
    return this.#followUp('keep', this.#plan.reserved ?? [], this.#plan.reservedOnce);
  }

  freeSlots(): Promise<void> {
    return this.#followUp('refund', this.#plan.operations.filter(isSlot), undefined);
  }

  async #followUp(verb: Verb, planned: readonly Operation[], once: Plan['once']): Promise<void> {
    const { status, tallies } = this.#outcome;
    if (status !== 'ok' || this.#plan.verb === 'peek' || tallies.length === 0) return;
    const operations = followUps(planned.flatMap((each) => tallies.filter(({ operation }) => operation === each)));
    if (operations.length === 0 && !(once && verb === 'refund')) return;
    const job = { verb, operations, once, ticket: this.#plan.ticket };
    await (verb === 'refund' ? this.#stores.run(job, this.degraded) : closeHolds(this.#stores, job, this.degraded));
  }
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
  return policy.shadow ? { ...status, shadow: true } : status;
}
