import type { Key } from '../input/key.js';
import type { Cursor, OverrideRecord, OverrideStore, Scope } from '../jobs/shared-stores.js';
import { addressIdsIn, prefixOfAddress } from './addresses.js';
import { KeyFilter } from './key-filter.js';

const NONE: readonly OverrideRecord[] = [];
const LEAST_BETWEEN_SWEEPS: number = 1000;

/** The overrides that a process knows. */
export class OverrideTable {
  /** Of the overrides, some of which may have ended. */
  size: number = 0;
  /** By encoded key. */
  readonly #byKey: Map<string, readonly OverrideRecord[]> = new Map();
  /** It forgets no key, so each sweep makes a new one. */
  #filter: KeyFilter | undefined;
  /** How many bans of addresses there are, by the length of their prefix. */
  readonly #addressBans: Map<number, number> = new Map();
  #prefixes: readonly number[] = [];
  #additionsUntilSweep: number = LEAST_BETWEEN_SWEEPS;

  /** Those of a key, whose encoded form is `id`, and the bans of the addresses in it. Undefined for none. */
  covering(key: Key, id: string): readonly OverrideRecord[] | undefined {
    let records = this.#of(id);
    if (this.#prefixes.length === 0) return records;
    for (const address of addressIdsIn(key, this.#prefixes)) {
      const bans =
        address === id ? undefined : this.#of(address)?.filter(({ limit, isPause }) => limit === 0 && !isPause);
      if (bans?.length) records = records?.concat(bans) ?? bans;
    }
    return records;
  }

  get(scope: Scope): OverrideRecord | undefined {
    return this.#byKey.get(scope.key)?.find(({ name, isPause }) => name === scope.name && !isPause === !scope.isPause);
  }

  /** Stores `record`, or clears the scope. Says whether decisions may differ for it. */
  put(scope: Scope, record: OverrideRecord | undefined): boolean {
    const before = this.get(scope);
    if (!before && !record) return false;
    const others = (this.#byKey.get(scope.key) ?? NONE).filter((each) => each !== before);
    if (record) this.#byKey.set(scope.key, others.concat(record));
    else if (others.length > 0) this.#byKey.set(scope.key, others);
    else this.#byKey.delete(scope.key);
    if (!before) {
      this.#filter ??= new KeyFilter([]);
      this.#filter.add(scope.key);
      this.#additionsUntilSweep--;
    }
    this.size += (record ? 1 : 0) - (before ? 1 : 0);
    this.#countBans(scope.key, Number(record?.limit === 0) - Number(before?.limit === 0));
    return before?.limit !== record?.limit || before?.until !== record?.until;
  }

  all(): OverrideRecord[] {
    return [...this.#byKey.values()].flat();
  }

  /** In order of key and name. */
  inForce(now: number): OverrideRecord[] {
    const isBefore = (a: Scope, b: Scope): boolean =>
      a.key === b.key ? (a.name ?? '') < (b.name ?? '') : a.key < b.key;
    return this.all()
      .filter(({ until }) => until > now)
      .sort((a, b) => (isBefore(a, b) ? -1 : 1));
  }

  /** Drops those that have ended. */
  sweep(now: number): void {
    for (const record of this.all()) if (record.until <= now) this.put(record, undefined);
    this.#filter = new KeyFilter(this.#byKey.keys());
    this.#additionsUntilSweep = Math.max(LEAST_BETWEEN_SWEEPS, this.size);
  }

  /** Each sweep is paid for by the additions since the last. */
  sweepIfDue(now: number): void {
    if (this.#additionsUntilSweep <= 0) this.sweep(now);
  }

  #of(id: string): readonly OverrideRecord[] | undefined {
    return this.#filter?.mayHave(id) ? this.#byKey.get(id) : undefined;
  }

  #countBans(id: string, change: number): void {
    const prefix = change === 0 ? undefined : prefixOfAddress(id);
    if (prefix === undefined) return;
    const count = (this.#addressBans.get(prefix) ?? 0) + change;
    if (count > 0) this.#addressBans.set(prefix, count);
    else this.#addressBans.delete(prefix);
    this.#prefixes = [...this.#addressBans.keys()];
  }
}

/** Reads every override that a store has now. */
export async function readOverrides(store: OverrideStore): Promise<OverrideTable> {
  let table = new OverrideTable();
  for (let cursor: Cursor | undefined; ; ) {
    const { isFirst, isLast, records, cleared, next } = await store.read(cursor);
    if (isFirst) table = new OverrideTable();
    for (const record of records) table.put(record, record);
    for (const scope of cleared) table.put(scope, undefined);
    if (isLast) return table;
    cursor = next;
  }
}
