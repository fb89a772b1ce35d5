import type { Operation } from '../jobs/operation.js';

/** The calls of this process on the limits or counters of one name. */
export interface BacklogEntry {
  name: string;
  /** Calls that may wait, and have not been answered. */
  waiting: number;
  /** Calls of `run` whose work is under way. */
  running: number;
}

export type BacklogState = 'waiting' | 'running';

/** Counts calls by name. A name with none has no entry. */
export class Backlog {
  /** They hear of every change. */
  readonly listeners: Set<(name: string, state: BacklogState, change: number) => void> = new Set();
  readonly #entries: Map<string, BacklogEntry> = new Map();

  count(operations: readonly Operation[], state: BacklogState, change: 1 | -1): void {
    for (const [index, { policy }] of operations.entries()) {
      const { name } = policy;
      if (operations.findIndex((each) => each.policy.name === name) < index) continue;
      const entry = this.#entries.get(name) ?? { name, waiting: 0, running: 0 };
      entry[state] += change;
      if (entry.waiting + entry.running > 0) this.#entries.set(name, entry);
      else this.#entries.delete(name);
      for (const listener of this.listeners) listener(name, state, change);
    }
  }

  /** In order of name. */
  list(): BacklogEntry[] {
    return Array.from(this.#entries.values(), (entry) => ({ ...entry })).sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
