/** Twin of lua/console.lua and lua/insights.lua, for a limiter without Redis. */
import {
  countsOf,
  type InsightStore,
  MINUTE,
  type OpenHold,
  type Ranking,
  type Runtime,
  rankingKey,
  type Store,
  type Tally,
  type Traffic,
  trafficKey,
} from '@tallygate/core';
import type { Index, Probe, Records, Scored } from './records.js';

const MAX_ENTRIES: number = 10_000;
const MAX_COUNTS: number = 1000;

export class MemoryRecords implements Records, InsightStore {
  readonly #store: Store;
  readonly #head: string;
  readonly #runtime: Runtime;
  readonly #sets: Map<string, Map<string, number>> = new Map();
  readonly #expiries: Map<string, number> = new Map();
  /** Oldest first. */
  readonly #entries: Map<string, { text: string; id: string; indexes: readonly Index[] }> = new Map();
  #serial: number = 0;

  constructor(store: Store, head: string, runtime: Runtime) {
    this.#store = store;
    this.#head = head;
    this.#runtime = runtime;
  }

  /** No other process could read them. */
  async define(): Promise<void> {}

  async rank(ranking: Ranking, name: string, sums: readonly Readonly<Scored>[]): Promise<void> {
    this.#count(rankingKey(this.#head, ranking, name, this.#runtime.wallClock()), 16 * MINUTE, sums);
  }

  async countTraffic(traffic: readonly Traffic[]): Promise<void> {
    for (const [key, expiresAt] of this.#expiries) {
      if (expiresAt <= this.#runtime.now() && this.#expiries.delete(key)) this.#sets.delete(key);
    }
    for (const minute of traffic) this.#count(trafficKey(this.#head, minute.at), 62 * MINUTE, countsOf(minute));
  }

  async get(keys: string[]): Promise<(string | undefined)[]> {
    return keys.map((key) => this.#entries.get(key)?.text);
  }

  async score(keys: string[], member: string): Promise<number[]> {
    return keys.map((key) => this.#sets.get(key)?.get(member) ?? 0);
  }

  async highest(keys: string[], most: number, below: number = Infinity): Promise<Scored[][]> {
    return keys.map((key) => this.#highest(key, most, below));
  }

  async add(key: string, id: string, text: string, indexes: readonly Index[]): Promise<string> {
    const stored = this.#entries.get(key);
    if (stored) return stored.text;
    this.#entries.set(key, { text, id, indexes });
    this.#serial++;
    for (const index of indexes) this.#setAt(index.key).set(id, this.#serial);
    if (this.#entries.size > MAX_ENTRIES) await this.remove(this.#entries.keys().next().value as string);
    return text;
  }

  async replace(key: string, text: string): Promise<void> {
    const stored = this.#entries.get(key);
    if (stored) stored.text = text;
  }

  async remove(key: string): Promise<void> {
    const { id = '', indexes = [] } = this.#entries.get(key) ?? {};
    this.#entries.delete(key);
    for (const index of indexes) {
      const set = this.#sets.get(index.key);
      if (set?.delete(id) && set.size === 0) this.#sets.delete(index.key);
    }
  }

  async holds({ operation, now }: Tally, most: number): Promise<OpenHold[]> {
    return this.#store.holdsOf?.(operation, now, most) ?? [];
  }

  async probe(): Promise<Probe[]> {
    return [];
  }

  #setAt(key: string): Map<string, number> {
    if (!this.#sets.has(key)) this.#sets.set(key, new Map());
    return this.#sets.get(key) as Map<string, number>;
  }

  #highest(key: string, most: number, below: number): Scored[] {
    const under = [...(this.#sets.get(key) ?? [])].filter(([, score]) => score < below);
    return under.sort(([, a], [, b]) => b - a).slice(0, most);
  }

  #count(key: string, ttlMs: number, sums: readonly Readonly<Scored>[]): void {
    const set = this.#setAt(key);
    for (const [member, sum] of sums) set.set(member, (set.get(member) ?? 0) + sum);
    if (set.size > MAX_COUNTS) this.#sets.set(key, new Map(this.#highest(key, MAX_COUNTS, Infinity)));
    this.#expiries.set(key, this.#runtime.now() + ttlMs);
  }
}
