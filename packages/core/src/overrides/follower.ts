import { messageOf, TallygateError } from '../base/errors.js';
import type { Runtime } from '../base/runtime.js';
import type { Operation } from '../jobs/operation.js';
import type { Cursor, OverrideRecord, OverrideStore, Scope, Snapshot } from '../jobs/shared-stores.js';
import { addressIdsIn, EVERY_PREFIX } from './addresses.js';
import { type Go, type Group, type Held, Holding } from './holding.js';
import { isOverridable, type Payer } from './payer.js';
import type { OverrideTable } from './table.js';

export interface FollowerOwner {
  readonly table: OverrideTable;
  /** Brings the table in line with these. */
  take(records: readonly OverrideRecord[], cleared: readonly Scope[]): void;
  /** A check has failed, and decisions go by what was read before it. */
  failed(error: unknown): void;
  /** The store answers, but its overrides have never been read, so a decision has failed with `error`. */
  unread(error: TallygateError): void;
  /** Asks the store for nothing. It fails as a decision with this deadline would. */
  ping(deadline: number): unknown;
}

const CHECK_EVERY_MS: number = 1000;
/** A change is promised to apply within two seconds, so a decision waits for a check rather than go by an older one. */
const STALE_AFTER_MS: number = 1900;
/** Shares of the timeout after which a check is taken to be slow. The first has a connection to open. */
const FIRST_PATIENCE: number = 0.75;
const PATIENCE: number = 0.5;

const idOf = ({ key, name, isPause }: Scope): string =>
  name === undefined ? key : `${key}${isPause ? '~' : ':'}${name}`;

function scopesOf({ key, id, name }: Payer): Scope[] {
  const overrides = [id, ...addressIdsIn(key, EVERY_PREFIX)].flatMap((each) => [
    { key: each, name: undefined },
    { key: each, name },
  ]);
  return [...overrides, { key: id, name, isPause: true }];
}

function unreadError(cause: unknown): TallygateError {
  const why = cause === undefined ? 'Redis has not sent them within the timeout' : messageOf(cause);
  return new TallygateError('STORE_UNAVAILABLE', `the overrides are not read yet, so bans are not known: ${why}`);
}

/** Keeps a table in step with a store. Only decisions start a check, so an idle process sends nothing. */
export class Follower {
  readonly holding: Holding;
  readonly #store: OverrideStore;
  readonly #owner: FollowerOwner;
  readonly #runtime: Runtime;
  readonly #timeoutMs: number;
  #cursor: Cursor | undefined;
  /** The table has every change up to this version. */
  #version: number = 0;
  /** When the last check that got to the end was sent. */
  #currentAt: number = -Infinity;
  #dueAt: number = -Infinity;
  /** The check that is under way. It never rejects. */
  #checking: Promise<void> | undefined;
  /** How many checks in a row have failed, and why the last did. */
  #failures: number = 0;
  #lastError: unknown;
  /** While all is read anew: what the table had before, and no page has confirmed. */
  readonly #unconfirmed: Map<string, Scope> = new Map();
  /** The versions of this process's own changes, which an answer that was on its way must not undo. */
  readonly #written: Map<string, number> = new Map();

  constructor(store: OverrideStore, owner: FollowerOwner, runtime: Runtime, timeoutMs: number) {
    this.#store = store;
    this.#owner = owner;
    this.#runtime = runtime;
    this.#timeoutMs = timeoutMs;
    this.holding = new Holding(runtime, timeoutMs, (group) => this.#onImpatient(group));
  }

  get isDue(): boolean {
    return this.#runtime.now() >= this.#dueAt;
  }

  /** Starts a check if one is due, and says whether a decision must wait for it. No operations stand for any. */
  mustWait(operations: readonly Operation[]): boolean {
    const now = this.#runtime.now();
    if (now < this.#dueAt) return false;
    if (this.holding.isOn) return true;
    if (this.holding.deadline !== undefined) return false;
    if (operations.length > 0 && !operations.some(isOverridable)) return false;
    this.#check();
    return !this.#hasRead || (this.#failures === 0 && now - this.#currentAt >= STALE_AFTER_MS);
  }

  /** Makes the first check, unless it has been made. */
  start(): void {
    if (!this.#hasRead && this.#failures === 0) this.#check();
  }

  hold<Result>(payers: Held['payers'], go: Go<Result>): Promise<Result> {
    return this.holding.add(payers, this.#hasRead ? PATIENCE : this.#failures > 0 ? 0 : FIRST_PATIENCE, go);
  }

  /** Takes a change that this process has stored, unless a check has seen it or a later one. */
  wrote(scope: Scope, { version, records, cleared }: Snapshot): void {
    if (version === this.#version && !this.#unconfirmed.has(idOf(scope))) return;
    if (this.#checking) this.#written.set(idOf(scope), version);
    this.#unconfirmed.delete(idOf(scope));
    this.#owner.take(records, cleared);
  }

  get #hasRead(): boolean {
    return this.#currentAt > -Infinity;
  }

  #check(): Promise<void> {
    this.#checking ??= this.#readAll(this.#runtime.now());
    return this.#checking;
  }

  async #readAll(startedAt: number): Promise<void> {
    try {
      while (!(await this.#readPage())) await this.#serveHeld();
      this.#dueAt = this.#currentAt + CHECK_EVERY_MS;
    } catch (error) {
      this.#failures++;
      this.#lastError = error;
      // Until they have been read, no decision can be made, so each may try again.
      if (this.#hasRead) this.#dueAt = startedAt + CHECK_EVERY_MS;
    }
    this.#checking = undefined;
    this.#written.clear();
    if (this.#failures === 0) this.holding.release();
    else {
      this.holding.hurry();
      if (this.#hasRead && this.#owner.table.size > 0) this.#owner.failed(this.#lastError);
    }
  }

  /** Overrides that are old are better than a store error, but to have none is to know of no ban. */
  #onImpatient(group: Group): void {
    if (this.#hasRead) this.holding.release(group.calls);
    else this.#awaitFirstRead(group);
  }

  /** The ping takes the place of the decisions, so that an outage is named, failed fast and mended like any other. */
  async #awaitFirstRead(group: Group): Promise<void> {
    try {
      await this.#owner.ping(group.deadline);
    } catch (error) {
      this.holding.release(group.calls, error);
    }
    const fail = (): void => {
      if (group.calls.size === 0) return;
      const error = unreadError(this.#lastError);
      this.#owner.unread(error);
      this.holding.release(group.calls, error);
    };
    if (group.calls.size === 0) return;
    this.holding.wake(group, group.deadline, fail);
    await this.#check();
    fail();
  }

  /** A check that hangs stays in the client's queue, so each is given longer than the one before. */
  get #patienceMs(): number {
    return Math.max(this.#timeoutMs, CHECK_EVERY_MS) * 2 ** Math.min(this.#failures, 5);
  }

  /** Says whether it was the last. */
  async #readPage(): Promise<boolean> {
    const sentAt = this.#runtime.now();
    const page = await this.#store.read(this.#cursor, this.#patienceMs);
    this.#failures = 0;
    this.#lastError = undefined;
    this.#cursor = page.next;
    if (page.isFirst) for (const record of this.#owner.table.all()) this.#unconfirmed.set(idOf(record), record);
    this.#take(page);
    if (!page.isLast) return false;
    this.#take({ version: page.version, records: [], cleared: [...this.#unconfirmed.values()] });
    this.#unconfirmed.clear();
    this.#version = page.version;
    this.#currentAt = sentAt;
    return true;
  }

  /** To read many overrides takes longer than a decision may, so meanwhile each has its own looked up. */
  async #serveHeld(): Promise<void> {
    const { calls } = this.holding;
    if (calls.length === 0) return;
    const scopes = new Map(
      calls.flatMap(({ payers = [] }) => payers.flatMap(scopesOf)).map((each) => [idOf(each), each]),
    );
    this.#take(await this.#store.find([...scopes.values()], this.#patienceMs));
    this.holding.release(calls);
  }

  #take({ version, records, cleared }: Snapshot): void {
    const isNews = (scope: Scope): boolean => {
      if (this.#unconfirmed.size > 0) this.#unconfirmed.delete(idOf(scope));
      return this.#written.size === 0 || (this.#written.get(idOf(scope)) ?? 0) <= version;
    };
    this.#owner.take(records.filter(isNews), cleared.filter(isNews));
  }
}
