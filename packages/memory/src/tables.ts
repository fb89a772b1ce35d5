import { TallygateError } from '@tallygate/core';
import type { Entry, Table } from './entry.js';
import { evict, poolsOf } from './eviction.js';

export type { Entry };

/** A window's table goes in one step when the window ends. */
interface ExpiringTable extends Table {
  earliestExpiry: number;
  latestExpiry: number;
  cursor: Iterator<[string, Entry]> | undefined;
}

const ENTRIES_PER_SWEEP: number = 20_000;
/** Past this much of `maxKeys`, the store notes who adds to it. */
const CROWDED: number = 0.9;
/** With more of the store than this taken by counters, limits would be forgotten almost as soon as they were counted. */
const MOST_FOR_COUNTERS: number = 0.9;

/** V8 keeps a piece of a longer string as a view of it, which would keep a whole header or body alive. */
function detached(text: string): string {
  return text.length < 13 ? text : Buffer.from(text, 'latin1').toString('latin1');
}

/** The memory store's keyspace: entries by path and owner, which expire, and whose number is bounded. */
export class Tables {
  readonly #tables: Map<string, ExpiringTable> = new Map();
  /** How many keys each share has added since the store became crowded. */
  readonly #added: Map<string, number> = new Map();
  readonly #maxKeys: number;
  readonly #onEvict: () => void;
  #size: number = 0;
  #uses: number = 0;

  constructor(maxKeys: number, onEvict: () => void) {
    this.#maxKeys = maxKeys;
    this.#onEvict = onEvict;
  }

  /** A mark for `makeRoom`: entries used after it are safe. */
  get uses(): number {
    return this.#uses;
  }

  get<Kind extends Entry>(path: string, owner: string, now: number): Kind | undefined {
    const entry = this.#tables.get(path)?.entries.get(owner);
    if (!entry || entry.expiresAt <= now) return undefined;
    entry.usedAt = ++this.#uses;
    return entry as Kind;
  }

  /** `share` says whom the entry counts against when the store is full. */
  set(path: string, owner: string, entry: Entry, durable: boolean, share: string = path): void {
    const table = this.#tables.get(path) ?? this.#open(path, share);
    entry.usedAt = ++this.#uses;
    if (share !== table.share) {
      entry.share = share;
      table.isMixed = true;
    }
    const before = table.entries.size;
    if (table.entries.set(detached(owner), entry).size > before) {
      if (this.#isCrowded) this.#added.set(share, (this.#added.get(share) ?? 0) + 1);
      this.#size++;
    }
    table.durable ||= durable;
    this.expireAt(path, entry, entry.expiresAt);
  }

  expireAt(path: string, entry: Entry, expiresAt: number): void {
    const table = this.#tables.get(path);
    entry.expiresAt = expiresAt;
    if (!table) return;
    table.earliestExpiry = Math.min(table.earliestExpiry, expiresAt);
    table.latestExpiry = Math.max(table.latestExpiry, expiresAt);
  }

  delete(path: string, owner: string): void {
    if (this.#tables.get(path)?.entries.delete(owner)) this.#size--;
  }

  /** Frees what has expired: ended tables whole, and up to `budget` entries of each other table. */
  sweep(now: number, budget: number = ENTRIES_PER_SWEEP): void {
    for (const [path, table] of this.#tables) {
      if (table.latestExpiry <= now || table.entries.size === 0) {
        this.#size -= table.entries.size;
        this.#tables.delete(path);
      } else if (table.earliestExpiry <= now) {
        for (let left = Math.min(budget, table.entries.size + 1); left > 0; left--) {
          table.cursor ??= table.entries.entries();
          const next = table.cursor.next();
          if (next.done) table.cursor = undefined;
          else if (next.value[1].expiresAt <= now) this.delete(path, next.value[0]);
        }
      }
    }
    if (!this.#isCrowded) this.#added.clear();
  }

  /** Makes room for `count` new entries, or throws. */
  makeRoom(count: number, now: number, mark: number, durable: boolean): void {
    if (this.tryRoom(count, now, mark, durable)) return;
    throw new TallygateError(
      'STORE_FULL',
      `the memory store holds ${this.#maxKeys} keys that it may not drop: raise maxKeys, reset old counters or use Redis`,
    );
  }

  /** Makes room for `count` new entries if it can, and says whether there is. */
  tryRoom(count: number, now: number, mark: number, durable: boolean): boolean {
    if (this.#size + count <= this.#maxKeys) return true;
    this.sweep(now);
    const excess = (): number => this.#size + count - this.#maxKeys;
    if (excess() > 0) this.#forget(excess, now, mark, durable);
    return excess() <= 0;
  }

  #forget(excess: () => number, now: number, mark: number, forCounter: boolean): void {
    const tables = [...this.#tables.values()];
    const counters = tables.filter(({ durable }) => durable);
    const others = tables.filter(({ durable }) => !durable);
    const mostAdded = [...this.#added.values()].reduce((most, added) => Math.max(most, added), 0);
    // A counter that fills the store has nothing of its own to give up, and may not take a limit's.
    const isRefused = forCounter
      ? counters.some(({ share }) => this.#added.get(share) === mostAdded)
      : counters.reduce((sum, { entries }) => sum + entries.size, 0) > this.#maxKeys * MOST_FOR_COUNTERS;
    if (isRefused) return;
    for (const pool of poolsOf(others, this.#added)) {
      while (excess() > 0) {
        const forgotten = evict(pool, Math.max(excess(), pool.batch), now, mark);
        if (forgotten === 0) break;
        this.#size -= forgotten;
        this.#onEvict();
      }
    }
  }

  get #isCrowded(): boolean {
    return this.#size >= this.#maxKeys * CROWDED;
  }

  #open(path: string, share: string): ExpiringTable {
    const table: ExpiringTable = {
      entries: new Map(),
      share,
      isMixed: false,
      durable: false,
      earliestExpiry: Infinity,
      latestExpiry: 0,
      cursor: undefined,
    };
    this.#tables.set(path, table);
    return table;
  }
}
