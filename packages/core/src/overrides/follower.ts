import type { Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import { keyOf, type Operation } from '../jobs/operation.js';
import type { Cursor, OverrideRecord, OverrideStore, Scope, Snapshot } from '../jobs/shared-stores.js';
import { Holding } from './holding.js';
import type { OverrideTable } from './table.js';

export interface FollowerOwner {
  readonly table: OverrideTable;
  /** Brings the table in line with these. */
  take(records: readonly OverrideRecord[], cleared: readonly Scope[]): void;
  failed(error: unknown): void;
}

const CHECK_EVERY_MS: number = 1000;
/** A change is promised to apply within two seconds, so a decision waits for a check rather than go by an older one. */
const STALE_AFTER_MS: number = 1900;
/** Shares of the timeout that a decision waits for a check. The first has a connection to open. */
const FIRST_PATIENCE: number = 0.75;
const PATIENCE: number = 0.5;

const idOf = ({ key, name }: Scope): string => (name === undefined ? key : `${key}:${name}`);

function scopesOf(operations: readonly Operation[]): Scope[] {
  const limits = operations.filter(({ policy }) => !policy.algorithm.isStock);
  return limits.flatMap((each) => [undefined, each.policy.name].map((name) => ({ key: keyOf(each), name })));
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
  #isChecking: boolean = false;
  /** The store has failed a check, or is slow over one, so no decision waits for it. */
  #isFailing: boolean = false;
  #failures: number = 0;
  /** While all is read anew: what the table had before, and no page has confirmed. */
  readonly #unconfirmed: Map<string, Scope> = new Map();
  /** The versions of this process's own changes, which an answer that was on its way must not undo. */
  readonly #written: Map<string, number> = new Map();

  constructor(store: OverrideStore, owner: FollowerOwner, runtime: Runtime, timeoutMs: number) {
    this.#store = store;
    this.#owner = owner;
    this.#runtime = runtime;
    this.#timeoutMs = timeoutMs;
    this.holding = new Holding(runtime, timeoutMs, () => this.#giveUp());
  }

  /** Starts a check if one is due, and says whether a decision must wait for it. No operations stand for any. */
  mustWait(operations: readonly Operation[]): boolean {
    const now = this.#runtime.now();
    if (now < this.#dueAt) return false;
    if (this.holding.isOn) return true;
    if (this.holding.deadline !== undefined) return false;
    if (operations.length > 0 && operations.every(({ policy }) => policy.algorithm.isStock)) return false;
    if (!this.#isChecking) this.#check(now);
    return !this.#isFailing && now - this.#currentAt >= STALE_AFTER_MS;
  }

  /** Makes the first check, unless it has been made. */
  start(): void {
    if (this.#dueAt === -Infinity && !this.#isChecking) this.#check(this.#runtime.now());
  }

  hold<Result>(operations: readonly Operation[], go: () => Eventually<Result>): Promise<Result> {
    return this.holding.add(operations, this.#cursor ? PATIENCE : FIRST_PATIENCE, go);
  }

  /** Takes a change that this process has stored, unless a check has seen it or a later one. */
  wrote(scope: Scope, { version, records, cleared }: Snapshot): void {
    if (version === this.#version && !this.#unconfirmed.has(idOf(scope))) return;
    if (this.#isChecking) this.#written.set(idOf(scope), version);
    this.#unconfirmed.delete(idOf(scope));
    this.#owner.take(records, cleared);
  }

  async #check(startedAt: number): Promise<void> {
    this.#isChecking = true;
    try {
      while (!(await this.#readPage())) await this.#serveHeld();
      this.#dueAt = this.#currentAt + CHECK_EVERY_MS;
      this.#isChecking = false;
      this.holding.release();
    } catch (error) {
      this.#failures++;
      this.#dueAt = startedAt + CHECK_EVERY_MS;
      this.#isChecking = false;
      this.#giveUp();
      if (this.#owner.table.size > 0) this.#owner.failed(error);
    }
    this.#written.clear();
  }

  /** A check that hangs stays in the client's queue, so each is given longer than the one before. */
  get #patienceMs(): number {
    return Math.max(this.#timeoutMs, CHECK_EVERY_MS) * 2 ** Math.min(this.#failures, 5);
  }

  /** Says whether it was the last. */
  async #readPage(): Promise<boolean> {
    const sentAt = this.#runtime.now();
    const page = await this.#store.read(this.#cursor, this.#patienceMs);
    this.#isFailing = false;
    this.#failures = 0;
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
    const count = calls.length;
    if (count === 0) return;
    const scopes = new Map(calls.flatMap(({ operations }) => scopesOf(operations)).map((each) => [idOf(each), each]));
    this.#take(await this.#store.find([...scopes.values()], this.#patienceMs));
    this.holding.release(count);
  }

  #take({ version, records, cleared }: Snapshot): void {
    const isNews = (scope: Scope): boolean => {
      if (this.#unconfirmed.size > 0) this.#unconfirmed.delete(idOf(scope));
      return this.#written.size === 0 || (this.#written.get(idOf(scope)) ?? 0) <= version;
    };
    this.#owner.take(records.filter(isNews), cleared.filter(isNews));
  }

  #giveUp(): void {
    this.#isFailing = true;
    this.holding.release();
  }
}
