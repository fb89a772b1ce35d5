import { isUnavailable } from '../base/errors.js';
import type { Runtime } from '../base/runtime.js';
import type { OverrideChange, OverrideRecord, OverrideStore, Scope } from '../jobs/shared-stores.js';
import type { Payer } from './payer.js';
import { OverrideTable } from './table.js';

const RETRY_AFTER_MS: number = 250;

export interface PausesOwner {
  readonly stored: OverrideTable;
  readonly shared: OverrideStore | undefined;
  now(): number;
  change(change: OverrideChange): Promise<void>;
  changed(keys: string[]): void;
}

function scopeOf({ id, name }: Payer): Scope {
  return { key: id, name, isPause: true };
}

/** Pauses are kept and spread with the overrides, but hold in their own process before the store has them. */
export class Pauses {
  readonly unstored: OverrideTable = new OverrideTable();
  readonly #runtime: Runtime;
  readonly #owner: PausesOwner;

  constructor(runtime: Runtime, owner: PausesOwner) {
    this.#runtime = runtime;
    this.#owner = owner;
  }

  now(): number {
    return this.#owner.now();
  }

  leftMs(payer: Payer): number {
    const ends = [this.unstored, this.#owner.stored].map((table) => table.get(scopeOf(payer))?.until ?? 0);
    return Math.max(0, Math.max(...ends) - this.now());
  }

  /** If the store is unavailable it rejects, but the pause holds here, and is offered again until it is stored or over. */
  async lengthen(payer: Payer, forMs: number): Promise<void> {
    const scope = scopeOf(payer);
    const record: OverrideRecord = { ...scope, limit: 0, until: this.now() + forMs, note: undefined };
    if ((this.unstored.get(scope)?.until ?? 0) >= record.until) return;
    this.unstored.put(scope, record);
    this.#owner.changed([scope.key]);
    await this.#store(scope, record, forMs);
  }

  /** It looks before it writes, since a first write makes every process start to follow the overrides. */
  async lift(payer: Payer): Promise<void> {
    const scope = scopeOf(payer);
    const { stored, shared } = this.#owner;
    const wasUnstored = this.unstored.put(scope, undefined);
    if (wasUnstored) this.#owner.changed([scope.key]);
    if (wasUnstored || stored.get(scope) || (await shared?.find([scope]))?.records.length)
      await this.#owner.change(scope);
  }

  async #store(scope: Scope, record: OverrideRecord, forMs: number): Promise<void> {
    const isCurrent = (): boolean => this.unstored.get(scope) === record;
    const startedAt = this.#runtime.now();
    const again = (): void => {
      const leftMs = Math.round(startedAt + forMs - this.#runtime.now());
      if (isCurrent()) this.#store(scope, record, leftMs).catch(() => undefined);
    };
    try {
      if (forMs > 0) await this.#owner.change({ ...scope, to: { limit: 0, forMs, note: undefined } });
    } catch (error) {
      if (isUnavailable(error)) this.#runtime.after(RETRY_AFTER_MS, again).unref();
      else if (isCurrent()) this.unstored.put(scope, undefined);
      throw error;
    }
    if (isCurrent()) this.unstored.put(scope, undefined);
  }
}
