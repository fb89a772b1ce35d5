import { isFlood, type TallygateError } from '../base/errors.js';
import { type Eventually, isPending } from '../base/eventually.js';
import type { Decision } from '../jobs/decision.js';
import { checkDistinct, type Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { PlainReader } from '../jobs/plain-charge.js';
import { isBanned } from '../overrides/rules.js';
import { Backlog } from '../waiting/backlog.js';
import type { Wait } from '../waiting/wait.js';
import { admitted, Charge } from './charge.js';
import { Events } from './events.js';
import { mismatch } from './idempotency.js';
import type { OnStoreError, Settings } from './options.js';
import { type Plan, planFor, type Request } from './plan.js';
import { isOutage, type StoreOpeners, Stores } from './stores.js';
import { type Given, Waiting } from './waiting.js';

/** Where a limiter keeps its engine. It is a registered symbol, so the ESM and CommonJS copies agree on it. */
export const ENGINE: unique symbol = Symbol.for('tallygate.engine');

export const CONSUME: Request = { mode: 'consume' };

export const decisionOf = ({ decision }: Charge): Decision => decision;
const itself = (charge: Charge): Charge => charge;

function isPlain({ mode, idempotencyKey, onStoreError, wait }: Request): boolean {
  return mode === 'consume' && idempotencyKey === undefined && !onStoreError && !wait;
}

/** Makes decisions from parsed operations, for the limiter's methods and for the middleware. */
export class Engine {
  readonly settings: Settings;
  readonly events: Events = new Events();
  readonly stores: Stores;
  readonly backlog: Backlog = new Backlog();
  #waiting: Waiting | undefined;
  readonly #chargeReader: PlainReader<Charge> = {
    admit: (operation, tally) => {
      const outcome = { status: 'ok', tallies: [{ ...tally, operation, applied: operation.cost }] } as const;
      return this.#conclude({ verb: 'charge', operations: [operation], now: undefined }, CONSUME, outcome);
    },
    read: (job, outcome) => this.#conclude(job, CONSUME, outcome),
    recover: (job, error) => this.#degrade(job, CONSUME, error),
  };
  readonly #decisionReader: PlainReader<Decision> = {
    admit: (operation, tally) => admitted(this.stores, operation, tally),
    read: (job, outcome) => this.#conclude(job, CONSUME, outcome).decision,
    recover: (job, error) => this.#degrade(job, CONSUME, error).decision,
  };

  constructor(settings: Settings, open: StoreOpeners) {
    this.settings = settings;
    this.stores = new Stores(settings, this.events, open);
  }

  decide(operations: readonly Operation[], request: Request): Eventually<Charge> {
    const plain =
      operations.length === 1 &&
      isPlain(request) &&
      this.stores.chargePlain(operations[0] as Operation, this.#chargeReader);
    return plain || this.decideAs(operations, request, itself);
  }

  /** `limiter.consume` of one limit with no options, which takes the plain path if it can. */
  consume(operation: Operation): Eventually<Decision> {
    return this.stores.chargePlain(operation, this.#decisionReader) ?? this.decideAs([operation], CONSUME, decisionOf);
  }

  /** Gives what `given` makes of the charge, which spares its caller a promise. */
  decideAs<Result>(
    operations: readonly Operation[],
    request: Request,
    given: (charge: Charge) => Result,
  ): Eventually<Result> {
    if (request.wait) return this.waitFor(operations, request, request.wait, given, undefined);
    checkDistinct(operations);
    const pick = this.stores.insightsFor(operations) ? this.#noting(operations, request, given) : given;
    return this.#attempt(operations, request, pick);
  }

  /** `decideAs` for a call that may wait. With `wait` and `extra` apart, a million can share one `request` and `given`. */
  waitFor<Extra, Result>(
    operations: readonly Operation[],
    request: Request,
    wait: Wait,
    given: Given<Extra, Result>,
    extra: Extra,
  ): Promise<Result> {
    checkDistinct(operations);
    this.#waiting ??= new Waiting({
      stores: this.stores,
      backlog: this.backlog,
      attempt: (...call) => this.#attempt(...call, itself),
      note: (charge, ...call) => this.#noting(...call, itself)(charge),
    });
    return this.#waiting.decide(operations, request, wait, given, extra);
  }

  /** Has `limiter.flush` wait for `work`. */
  track(work: Promise<unknown>): void {
    this.stores.track(work);
  }

  close(): Promise<void> {
    this.#waiting?.close();
    return Promise.resolve(this.stores.overrides.inTurn(() => this.stores.close()));
  }

  #noting<Result>(operations: readonly Operation[], { mode }: Request, pick: (charge: Charge) => Result): typeof pick {
    return (charge) => {
      this.stores
        .insightsFor(operations)
        ?.note(operations, mode === 'peek' || charge.decision.replayed ? [] : charge.tallies);
      return pick(charge);
    };
  }

  #attemptLater<Result>(
    operations: readonly Operation[],
    request: Request,
    pick: (charge: Charge) => Result,
  ): Promise<Result> {
    // An injected clock is read when the call is made, however long it waits.
    const now = this.stores.now();
    const { overrides } = this.stores;
    return overrides.whenCurrent(operations, (fault) =>
      fault
        ? pick(this.#degrade(planFor(overrides.on(operations), request, now, this.settings), request, fault))
        : this.#attempt(operations, request, pick, now),
    );
  }

  #attempt<Result>(
    operations: readonly Operation[],
    request: Request,
    pick: (charge: Charge) => Result,
    now?: number,
  ): Eventually<Result> {
    const { overrides } = this.stores;
    if (overrides.mustWait(operations)) return this.#attemptLater(operations, request, pick);
    const plan = planFor(overrides.on(operations), request, now ?? this.stores.now(), this.settings);
    let outcome: Eventually<Outcome>;
    try {
      outcome = this.stores.apply(plan, request.fresh);
    } catch (error) {
      return pick(this.#degrade(plan, request, error));
    }
    if (!isPending(outcome)) return pick(this.#conclude(plan, request, outcome));
    return outcome.then(
      (settled) => pick(this.#conclude(plan, request, settled)),
      (error: unknown) => pick(this.#degrade(plan, request, error)),
    );
  }

  #conclude(plan: Plan, request: Request, outcome: Outcome, error?: TallygateError): Charge {
    if (outcome.status === 'mismatch') throw mismatch();
    const charge = new Charge(this.stores, plan, outcome, error);
    if (this.events.listeners.decision.length > 0 && plan.verb !== 'peek' && !request.isAttempt)
      this.events.emit('decision', charge.decision, charge.request);
    return charge;
  }

  #degrade(plan: Plan, request: Request, error: unknown): Charge {
    this.stores.report(error, plan.verb === 'peek' ? [] : plan.operations.map(({ policy }) => policy.name));
    if (!isOutage(error)) throw error;
    const wanted = isFlood(error) ? 'deny' : (request.onStoreError ?? this.settings.onStoreError);
    const choice = chooseFor(plan.operations, wanted);
    const outcome: Outcome =
      choice === 'memory'
        ? this.stores.applyToStandIn(plan)
        : { status: choice === 'allow' ? 'ok' : 'refused', tallies: [] };
    return this.#conclude(plan, request, outcome, error as TallygateError);
  }
}

/** Stock cannot be guessed at, a ban needs no store, and a shadow limit refuses no one. */
function chooseFor(operations: readonly Operation[], wanted: OnStoreError): OnStoreError {
  if (operations.some(({ policy }) => policy.algorithm.isStock)) return 'deny';
  if (operations.some(isBanned)) return 'memory';
  return wanted === 'deny' && operations.every(({ policy }) => policy.shadow) ? 'allow' : wanted;
}
