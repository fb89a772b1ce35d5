import { isUnavailable, messageOf, TallygateError } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { type Alarm, Alarms } from '../waiting/alarms.js';
import type { Backlog } from '../waiting/backlog.js';
import { Scheduler } from '../waiting/scheduler.js';
import { Signals } from '../waiting/signals.js';
import type { Wait } from '../waiting/wait.js';
import { type Ending, Waiter } from '../waiting/waiter.js';
import { Charge } from './charge.js';
import type { Request } from './plan.js';
import type { Stores } from './stores.js';

const MAX_WAITERS: number = 1_000_000;

/** What a caller makes of the last answer. */
export type Given<Extra, Result> = (charge: Charge, extra: Extra, operations: readonly Operation[]) => Result;

export interface WaitingOwner {
  readonly stores: Stores;
  readonly backlog: Backlog;
  attempt(operations: readonly Operation[], request: Request): Eventually<Charge>;
  /** Hears of each call's last answer. */
  note(charge: Charge, operations: readonly Operation[], request: Request): void;
}

interface Host extends WaitingOwner {
  ended(call: Call): void;
}

/** A waiter as the limiter knows it. */
class Call extends Waiter<Charge> {
  readonly request: Request;
  readonly mayWait: boolean;
  readonly signal: AbortSignal | undefined;
  readonly startedAt: number;
  /** Set if its wait has an end. */
  alarm: Alarm<Call> | undefined;
  resolve!: (call: Call) => void;
  readonly #host: Host;
  readonly #given: Given<never, unknown>;
  readonly #extra: unknown;

  constructor(
    host: Host,
    operations: readonly Operation[],
    request: Request,
    wait: Wait,
    given: Given<never, unknown>,
    extra: unknown,
  ) {
    super(operations, wait.priority ?? 0);
    this.request = request;
    this.mayWait = wait.maxWaitMs > 0;
    this.signal = wait.signal;
    this.startedAt = host.stores.runtime.now();
    this.#host = host;
    this.#given = given;
    this.#extra = extra;
  }

  get deadline(): number {
    return this.alarm?.at ?? Infinity;
  }

  /** Tells the listeners how it ended, and gives its caller's result. */
  conclude(): unknown {
    const { operations, request } = this;
    const { events, runtime } = this.#host.stores;
    const ending = this.ending as Ending<Charge>;
    if ('answer' in ending && events.listeners.decision.length > 0)
      events.emit('decision', ending.answer.decision, ending.answer.request);
    if (this.mayWait && events.listeners.wait.length > 0) {
      const fault = this.signal?.aborted ? 'aborted' : 'error';
      const status = 'error' in ending ? fault : ending.answer.decision.allowed ? 'allowed' : 'refused';
      const limits = operations.map(({ policy }) => policy.name);
      events.emit('wait', { limits, durationMs: runtime.now() - this.startedAt, status });
    }
    if ('error' in ending) throw ending.error;
    this.#host.note(ending.answer, operations, request);
    return this.#given(ending.answer, this.#extra as never, operations);
  }

  protected get isKeyed(): boolean {
    return this.request.idempotencyKey !== undefined;
  }

  protected attempt(fresh: boolean): Eventually<Charge> {
    return this.#host.attempt(this.operations, { ...this.request, isAttempt: true, fresh });
  }

  protected peek(): Eventually<Charge> {
    return this.#host.attempt(this.operations, { ...this.request, isAttempt: true, mode: 'peek' });
  }

  protected refuse(outcome: Outcome, error: TallygateError | undefined): Charge {
    return new Charge(
      this.#host.stores,
      { verb: 'charge', operations: this.operations, now: undefined },
      outcome,
      error,
    );
  }

  protected undo(charge: Charge): Promise<void> {
    return charge.refund().catch((error: unknown) => {
      // The store goes on trying after an outage.
      if (isUnavailable(error)) return;
      const message = `an aborted call stays charged: ${messageOf(error)}`;
      this.#host.stores.events.warnOnce({ code: 'CLEANUP_FAILED', message });
    });
  }

  protected onEnd(): void {
    this.#host.ended(this);
    this.resolve(this);
  }
}

function queueFull(): TallygateError {
  return new TallygateError(
    'QUEUE_FULL',
    `${MAX_WAITERS} calls are waiting, which is the most: take in less work while limiter.backlog() is long`,
  );
}

const conclude = (call: Call): unknown => call.conclude();

/** Makes the decisions that may wait: several attempts each, and one set of events. */
export class Waiting {
  readonly #host: Host;
  readonly #scheduler: Scheduler;
  readonly #deadlines: Alarms<Call>;
  readonly #signals: Signals<Call> = new Signals((call, error) => call.end({ error }));
  #size: number = 0;

  constructor(owner: WaitingOwner) {
    this.#host = { ...owner, ended: (call) => this.#ended(call) };
    this.#scheduler = new Scheduler(owner.stores.local);
    this.#deadlines = new Alarms(owner.stores.runtime, (call) => this.#scheduler.giveUp(call));
  }

  /** `given` and the listeners run in the caller's async context. */
  decide<Extra, Result>(
    operations: readonly Operation[],
    request: Request,
    wait: Wait,
    given: Given<Extra, Result>,
    extra: Extra,
  ): Promise<Result> {
    const call = new Call(this.#host, operations, request, wait, given, extra);
    const ended = new Promise<Call>((resolve) => {
      call.resolve = resolve;
    });
    this.#enter(call, wait);
    return ended.then(conclude) as Promise<Result>;
  }

  close(): void {
    this.#scheduler.close();
  }

  #enter(call: Call, { maxWaitMs, signal }: Wait): void {
    if (call.mayWait) this.#count(call, 1);
    if (signal?.aborted) call.end({ error: signal.reason });
    else if (this.#size > MAX_WAITERS) call.end({ error: queueFull() });
    if (call.ending) return;

    if (signal) this.#signals.add(signal, call);
    if (!call.mayWait) {
      this.#scheduler.askOnce(call);
      return;
    }
    if (maxWaitMs < Infinity) call.alarm = this.#deadlines.set(call.startedAt + maxWaitMs, call);
    this.#scheduler.add(call);
    // Work cannot start while its caller is still adding jobs, so it must not be counted as started yet.
    if (!call.request.runsWork) this.#scheduler.start();
  }

  #ended(call: Call): void {
    if (call.signal) this.#signals.delete(call.signal, call);
    if (!call.mayWait) return;
    this.#deadlines.clear(call.alarm);
    this.#scheduler.delete(call);
    this.#count(call, -1);
  }

  #count({ operations }: Call, change: 1 | -1): void {
    this.#size += change;
    this.#host.backlog.count(operations, 'waiting', change);
  }
}
