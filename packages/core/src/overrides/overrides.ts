import { closedError, messageOf, quote, type Warning } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import type { Key } from '../input/key.js';
import type { Job, Store } from '../jobs/job.js';
import { keyOf, type Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { Policy } from '../jobs/policy.js';
import type { OverrideChange, OverrideRecord, OverrideStore, Scope } from '../jobs/shared-stores.js';
import { Follower, type FollowerOwner } from './follower.js';
import type { Go } from './holding.js';
import { MAX_OVERRIDES, tooManyOverrides } from './override.js';
import { Pauses } from './pauses.js';
import { isOverridable, type Payer, payerOf } from './payer.js';
import { applyRuled, bannedUntilOf, needsRuling, overridden } from './rules.js';
import { OverrideTable, readOverrides } from './table.js';

export interface OverridesOwner {
  readonly runtime: Runtime;
  readonly timeoutMs: number;
  /** The injected clock's time, if there is one. */
  now(): number | undefined;
  /** The overrides of these encoded keys have changed. */
  changed(keys: string[]): void;
  warn(warning: Warning): void;
  readonly ping: FollowerOwner['ping'];
}

/** A limiter's overrides. Without a shared store, its table is all that there is. */
export class Overrides {
  readonly pauses: Pauses;
  readonly #table: OverrideTable = new OverrideTable();
  readonly #owner: OverridesOwner;
  readonly #shared: OverrideStore | undefined;
  readonly #follower: Follower | undefined;
  /** Once it is, a job may have an operation that a store cannot take. */
  #hasOverridden: boolean = false;
  #isClosed: boolean = false;

  constructor(shared: OverrideStore | undefined, owner: OverridesOwner) {
    this.#owner = owner;
    this.#shared = shared;
    const failed = (error: unknown): void => {
      if (this.#isClosed) return;
      owner.warn({ code: 'OVERRIDES_STALE', message: `decisions go by the overrides last read: ${messageOf(error)}` });
    };
    const follower: FollowerOwner = {
      table: this.#table,
      take: (...news) => this.#take(...news),
      failed,
      unread: ({ message }) => owner.warn({ code: 'STORE_OUTAGE', message }),
      ping: owner.ping,
    };
    this.#follower = shared && new Follower(shared, follower, owner.runtime, owner.timeoutMs);
    this.pauses = new Pauses(owner.runtime, {
      stored: this.#table,
      shared,
      now: () => this.#now(),
      change: (change) => this.change(change),
      changed: owner.changed,
    });
  }

  /** Whether a decision must go through `whenCurrent`, since the overrides have not been read lately. */
  mustWait(operations: readonly Operation[]): boolean {
    return this.#follower !== undefined && !this.#isClosed && this.#follower.mustWait(operations);
  }

  /** Whether an operation can be decided now, as it is. */
  spares(operation: Operation): boolean {
    const follower = this.#follower;
    if (follower?.holding.isInUse) return false;
    if (!isOverridable(operation)) return true;
    if (follower?.isDue) return false;
    return (
      (this.#table.size === 0 && this.pauses.unstored.size === 0) || !this.#covering(operation.key, keyOf(operation))
    );
  }

  whenCurrent<Result>(operations: readonly Operation[], decide: Go<Result>): Promise<Result> {
    const payers = operations.filter(isOverridable).map(payerOf);
    return (this.#follower as Follower).hold(payers.length > 0 ? payers : undefined, decide);
  }

  /** A limiter that is in use will decide soon, and then need not wait. */
  prepare(): void {
    if (!this.#isClosed) this.#follower?.start();
  }

  /** Runs `work` once the overrides of `payers` are known, or `fail` if they cannot be. */
  whenKnown<Result>(
    payers: readonly Payer[],
    work: () => Eventually<Result>,
    fail: (error: unknown) => Eventually<Result>,
  ): Eventually<Result> {
    if (!this.mustWait([])) return work();
    return (this.#follower as Follower).hold(payers, (fault) => (fault ? fail(fault) : work()));
  }

  /** Runs `work` after the decisions that wait, which keeps calls in the order in which they were made. */
  inTurn<Result>(work: () => Eventually<Result>): Eventually<Result> {
    return this.#follower?.holding.isOn ? this.#follower.hold(undefined, () => work()) : work();
  }

  /** The same list, unless one of its keys has an override. */
  on(operations: readonly Operation[]): readonly Operation[] {
    if (this.#table.size === 0 && this.pauses.unstored.size === 0) return operations;
    for (const each of operations) if (this.#covering(each.key, keyOf(each))) return this.#override(operations);
    return operations;
  }

  /** How long a ban of the payer still lasts, or 0. It is for a caller that applies the limit by itself. */
  bannedForMs({ key, id, name }: Payer): number {
    const records = this.#covering(key, id);
    if (!records) return 0;
    const now = this.#now();
    return (bannedUntilOf(records, name, now) ?? now) - now;
  }

  /** The store as it honours bans, and the time that a call has already waited. */
  around(store: Store): Store {
    const send = (job: Job): Eventually<Outcome> => store.apply(job);
    const apply = (given: Job): Eventually<Outcome> => {
      const { deadline } = this;
      const job =
        deadline === undefined ? given : { ...given, deadline: Math.min(deadline, given.deadline ?? Infinity) };
      return this.#hasOverridden && job.operations.some(needsRuling) ? applyRuled(job, send) : store.apply(job);
    };
    return { apply, close: () => store.close() };
  }

  /** Set while a call that has waited is let go. */
  get deadline(): number | undefined {
    return this.#follower?.holding.deadline;
  }

  get isHolding(): boolean {
    return this.#follower?.holding.isOn === true;
  }

  async change(change: OverrideChange): Promise<void> {
    if (this.#isClosed) throw closedError();
    const { to, ...scope } = change;
    if (this.#shared) {
      const stored = await this.#shared.write(change, this.#owner.now());
      this.#follower?.wrote(change, stored);
    } else if (to) {
      const isFull = (): boolean => this.#table.size >= MAX_OVERRIDES && !this.#table.get(change);
      if (isFull()) this.#table.sweep(this.#now());
      if (isFull()) throw tooManyOverrides();
      const until = Math.max(this.#now() + to.forMs, (scope.isPause && this.#table.get(scope)?.until) || 0);
      this.#take([{ ...scope, limit: to.limit, until, note: to.note }], []);
    } else this.#take([], [change]);
  }

  /** Those in force on a key, as a decision would find them. */
  of({ key, id }: Pick<Payer, 'key' | 'id'>): OverrideRecord[] {
    return (this.#covering(key, id) ?? []).filter(({ until }) => until > this.#now());
  }

  /** Asks the store, since the table may be a second or two behind it. */
  async find(scopes: readonly Scope[]): Promise<OverrideRecord[]> {
    const records =
      (await this.#shared?.find(scopes))?.records ?? scopes.flatMap((each) => this.#table.get(each) ?? []);
    return records.filter(({ until }) => until > this.#now());
  }

  async list(): Promise<OverrideRecord[]> {
    if (this.#isClosed) throw closedError();
    const table = this.#shared ? await readOverrides(this.#shared) : this.#table;
    return table.inForce(this.#now()).filter(({ isPause }) => !isPause);
  }

  close(): void {
    this.#isClosed = true;
  }

  #now(): number {
    return this.#owner.now() ?? this.#shared?.now() ?? this.#owner.runtime.wallClock();
  }

  #take(records: readonly OverrideRecord[], cleared: readonly Scope[]): void {
    const changed = [
      ...records.filter((record) => this.#table.put(record, record)),
      ...cleared.filter((scope) => this.#table.put(scope, undefined)),
    ];
    if (changed.length === 0) return;
    this.#table.sweepIfDue(this.#now());
    this.#owner.changed(changed.map(({ key }) => key));
  }

  #covering(key: Key, id: string): readonly OverrideRecord[] | undefined {
    const records = this.#table.covering(key, id);
    const own = this.pauses.unstored.size > 0 ? this.pauses.unstored.covering(key, id) : undefined;
    return own ? own.concat(records ?? []) : records;
  }

  #override(operations: readonly Operation[]): Operation[] {
    const now = this.#now();
    this.#hasOverridden = true;
    return operations.map((each) =>
      overridden(each, this.#covering(each.key, keyOf(each)) ?? [], now, this.#warnOfCap),
    );
  }

  readonly #warnOfCap = ({ name, algorithm }: Policy): void =>
    this.#owner.warn({
      code: 'IGNORED_OPTION',
      message: `an override of ${quote(name)} counts as ${algorithm.maxLimit}, the most for ${algorithm.name}: give Infinity, or use "sliding"`,
    });
}
