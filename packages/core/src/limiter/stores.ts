import { closedError, isFlood, TallygateError, type Warning } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import { Insights, isRetained } from '../insights/insights.js';
import type { Job, Store, Untimed } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { PlainCharge, type PlainReader } from '../jobs/plain-charge.js';
import type { InsightStore } from '../jobs/shared-stores.js';
import { isLeased } from '../local/leases.js';
import { Local } from '../local/local.js';
import { Overrides } from '../overrides/overrides.js';
import type { Payer } from '../overrides/payer.js';
import { Sharding } from '../shards/sharding.js';
import type { Events } from './events.js';
import type { Settings } from './options.js';

export type OpenStore = (settings: Settings, events: Events) => Store;

export interface StoreOpeners {
  readonly main: OpenStore;
  /** A store that answers at once. It is opened at the first outage that needs it. */
  readonly standIn: OpenStore;
}

const itself = (outcome: Outcome): Outcome => outcome;

/**
 * A limiter's store, and the memory that stands in for it during an outage. A job reaches the store through up to three
 * wrappers: `Local`, `Sharding` and that of the overrides. A plain charge that concerns none of them goes straight there.
 */
export class Stores {
  readonly #settings: Settings;
  readonly runtime: Runtime;
  readonly events: Events;
  readonly overrides: Overrides;
  /** Why a request that failed with this error was shed, if it was. */
  readonly shedFor: (error: unknown) => 'hot-key' | 'overload' | undefined;
  /** As it was opened, for the plain path and for what support reads beside its jobs. */
  readonly bare: Store;
  readonly #ruled: Store;
  readonly #openStandIn: OpenStore;
  /** Work that the store cannot wait for by itself: a job between two of its steps, or what follows a response. */
  readonly #pending: Set<Promise<unknown>> = new Set();
  /** Work that is waiting for a timer. `flush` and `close` start it now. */
  readonly postponed: Set<() => Promise<unknown>> = new Set();
  /** Other processes may use the store too. */
  readonly isRemote: boolean;
  /** Made when a lease, a waiter or `cacheRefusals` first needs it. */
  #local: Local | undefined;
  /** Made for the first counter. */
  #sharding: Sharding | undefined;
  #insights: Insights | undefined;
  readonly #openInsights: () => Insights | undefined;
  #standIn: Store | undefined;
  #closing: Promise<void> | undefined;
  #isClosed: boolean = false;

  constructor(settings: Settings, events: Events, open: StoreOpeners) {
    this.#settings = settings;
    this.runtime = settings.runtime;
    this.events = events;
    this.#openStandIn = open.standIn;
    const main = open.main(settings, events);
    const warn = (warning: Warning): void => events.warnOnce(warning);
    this.overrides = new Overrides(main.overrides, {
      runtime: this.runtime,
      timeoutMs: settings.timeoutMs,
      now: () => this.now(),
      changed: (keys) => this.forget(keys),
      warn,
      ping: (deadline) => main.apply({ verb: 'peek', operations: [], now: undefined, deadline }),
    });
    this.#openInsights = () => main.insights && new Insights(main.insights, settings.insights, this.runtime, warn);
    if (settings.insights) this.#insights = this.#openInsights();
    this.shedFor = (error) => (isFlood(error) ? 'hot-key' : main.wasShed?.(error) ? 'overload' : undefined);
    this.bare = main;
    this.#ruled = this.overrides.around(main);
    this.isRemote = open.main !== open.standIn;
    if (settings.cacheRefusalsMs > 0) this.#local = this.#openLocal();
  }

  get local(): Local {
    this.#local ??= this.#openLocal();
    return this.#local;
  }

  /** Who is to hear of these operations, if anyone. */
  insightsFor(operations: readonly Operation[]): Insights | undefined {
    if (!this.#insights && this.isRemote && operations.some(isRetained)) this.#insights = this.#openInsights();
    return this.#insights;
  }

  /** Does what the option `insights` does. A store that publishes none has them kept in `local`. */
  turnOnInsights(local: InsightStore): Insights {
    this.#insights ??= this.#openInsights() ?? new Insights(local, true, this.runtime, () => undefined);
    this.#insights.seesAll = true;
    return this.#insights;
  }

  /** The injected clock's time, if there is one. */
  now(): number | undefined {
    return this.#settings.clock?.();
  }

  /** That, or else the time of this machine. */
  localNow(): number {
    return this.now() ?? this.runtime.wallClock();
  }

  /** A `fresh` job is not answered from the cached refusals. */
  apply(job: Job, fresh: boolean = false): Eventually<Outcome> {
    if (this.overrides.isHolding) return this.#applyInTurn(job, fresh);
    // While it closes, a call that was under way may still have to give its charge back.
    if (this.#closing && (this.#isClosed || (job.verb !== 'refund' && job.verb !== 'cancel'))) throw closedError();
    return this.#local || job.operations.some(isLeased) ? this.local.apply(job, fresh) : this.#send(job);
  }

  /** The plain path: charges one operation with no wrapper in between. It returns nothing, and does nothing, if it cannot. */
  chargePlain<Result>(operation: Operation, reader: PlainReader<Result>): Eventually<Result> | undefined {
    const main = this.bare;
    if (!this.#isPlain(operation) || !this.overrides.spares(operation)) return undefined;
    if (main.charge) {
      const now = this.now();
      const charge = new PlainCharge(operation, now, reader);
      const result = charge.result();
      main.charge(operation, now, charge);
      return result;
    }
    const tally = main.admit?.(operation, this.now());
    return tally && reader.admit(operation, tally);
  }

  /**
   * Says that the rules of these encoded keys, or of all, may have changed: their leases go back, their cached refusals
   * are dropped and their waiters ask again.
   */
  forget(keys?: Iterable<string>): void {
    this.#local?.forget(keys && new Set(keys));
  }

  applyToStandIn(job: Job): Outcome {
    this.#standIn ??= this.overrides.around(this.#openStandIn(this.#settings, this.events));
    const standIn = this.#standIn;
    return (this.#local ? this.#local.watch(job, () => standIn.apply(job)) : standIn.apply(job)) as Outcome;
  }

  /** Runs a job that is not a decision: a fault is reported and thrown, whatever `onStoreError` says. */
  run(job: Untimed, degraded: boolean = false): Promise<Outcome> {
    return this.runAs(job, itself, undefined, degraded);
  }

  /** `run`, with what `read` makes of the outcome, which spares its caller a promise. `failed` hears of any fault. */
  runAs<Result>(
    job: Untimed,
    read: (outcome: Outcome) => Result,
    failed?: () => void,
    degraded: boolean = false,
  ): Promise<Result> {
    const fail = (error: unknown): Promise<never> => {
      this.report(error, []);
      failed?.();
      return Promise.reject(error);
    };
    try {
      this.overrides.prepare();
      // A copy with one more field would cost as much as all the rest of a call.
      const timed = Object.assign(job, { now: this.now() });
      return Promise.resolve(degraded ? this.applyToStandIn(timed) : this.apply(timed)).then(read, fail);
    } catch (error) {
      return fail(error);
    }
  }

  /** Runs `work` once the overrides of `payers` are known. If they cannot be, that is reported and thrown. */
  withOverrides<Result>(payers: readonly Payer[], work: () => Eventually<Result>): Eventually<Result> {
    return this.overrides.whenKnown(payers, work, this.#fail);
  }

  report(error: unknown, limits: string[]): void {
    if (isOutage(error) || (error instanceof TallygateError && error.code === 'CORRUPT_VALUE')) {
      this.events.emit('storeError', error as TallygateError, limits);
    }
  }

  /** Has `flush` and `close` wait for `work`. */
  track(work: Promise<unknown>): void {
    const done = (): boolean => this.#pending.delete(work);
    this.#pending.add(work);
    work.then(done, done);
  }

  async flush(): Promise<void> {
    for (const start of this.postponed) this.track(start());
    if (this.#insights) this.track(this.#insights.flush());
    await Promise.allSettled(this.#pending);
  }

  close(): Promise<void> {
    if (!this.#closing) for (const start of this.postponed) this.track(start());
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    this.overrides.close();
    this.#local?.close();
    if (this.#insights) this.track(this.#insights.close());
    while (this.#pending.size > 0) await Promise.allSettled(this.#pending);
    this.#isClosed = true;
    await this.#ruled.close();
    await this.#standIn?.close();
  }

  readonly #fail = (error: unknown): never => {
    this.report(error, []);
    throw error;
  };

  #applyInTurn(job: Job, fresh: boolean): Eventually<Outcome> {
    return this.overrides.inTurn(() => this.apply(job, fresh));
  }

  #openLocal(): Local {
    return new Local(
      {
        runtime: this.runtime,
        timeoutMs: this.#settings.timeoutMs,
        isRemote: this.isRemote,
        now: () => this.now(),
        send: (job) => this.#send(job),
        track: (work) => this.track(work),
        warn: (warning) => this.events.warnOnce(warning),
      },
      this.#settings.cacheRefusalsMs,
    );
  }

  #isPlain(operation: Operation): boolean {
    const { policy } = operation;
    if (!policy.isPlain || policy.lease > 0 || operation.holdMs > 0 || this.#closing) return false;
    // A listener must run in the asynchronous context of its caller, which only a promise of its own carries.
    if (this.events.areRequestsHeard || this.#insights) return false;
    return !(this.#local?.concerns(operation) || this.#shardingFor(operation)?.concerns(operation));
  }

  #shardingFor({ policy }: Operation): Sharding | undefined {
    if (this.#sharding || !policy.algorithm.isStock) return this.#sharding;
    this.#sharding = new Sharding(this.#ruled, {
      runtime: this.runtime,
      timeoutMs: this.#settings.timeoutMs,
      isRemote: this.isRemote,
      deadline: () => this.overrides.deadline,
      track: (work) => this.track(work),
    });
    return this.#sharding;
  }

  #send(job: Job): Eventually<Outcome> {
    if (this.#isClosed) throw closedError();
    for (const operation of job.operations) this.#shardingFor(operation);
    return (this.#sharding ?? this.#ruled).apply(job);
  }
}

/** The faults that `onStoreError` decides. */
export function isOutage(error: unknown): boolean {
  return error instanceof TallygateError && (error.code === 'STORE_UNAVAILABLE' || error.code === 'STORE_FULL');
}
