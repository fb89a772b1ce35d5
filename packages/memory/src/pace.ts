/** What `run` has started in the last window-length of time. Twin of lua/lib/pace.lua. */

import { MAX, paceRoomOf, type Tally } from '@tallygate/core';
import type { Entry } from './tables.js';

interface Start {
  readonly at: number;
  readonly amount: number;
}

export interface StoredPace extends Entry {
  readonly starts: readonly Start[];
}

/** Past this many units, the starts in each such part of a window share an entry, under the time of the last. */
const PARTS: number = 100;

/** One job's copy of the starts that still count. It keeps its tally's `paced` up to date. */
export class Pace {
  readonly isNew: boolean;
  #isChanged: boolean = false;
  readonly #tally: Tally;
  readonly #lengthMs: number;
  readonly #starts: Start[];

  constructor(tally: Tally, stored: StoredPace | undefined) {
    this.isNew = !stored;
    this.#tally = tally;
    this.#lengthMs = tally.operation.policy.lengthMs;
    this.#starts = stored?.starts.filter(({ at }) => at + this.#lengthMs > tally.now) ?? [];
    this.#total();
  }

  /** What to store, if anything has changed. */
  get changed(): StoredPace | undefined {
    if (!this.#isChanged) return undefined;
    const last = this.#starts.at(-1);
    return { starts: this.#starts, expiresAt: last ? last.at + this.#lengthMs : this.#tally.now, usedAt: 0 };
  }

  /** If the cost does not fit, notes when enough will have aged. */
  foresee(): void {
    let wanted = this.#tally.operation.cost - paceRoomOf(this.#tally);
    if (wanted <= 0) return;
    const last = this.#starts.find(({ amount }) => {
      wanted -= amount;
      return wanted <= 0;
    });
    this.#tally.fitsAt = last && last.at + this.#lengthMs;
  }

  /** Notes a start, or corrects the one that the operation follows up. */
  book(cost: number): void {
    const { operation, now, paced = 0 } = this.#tally;
    const starts = this.#starts;
    const at = operation.chargedAt ?? now;
    if (at + this.#lengthMs <= now) return;
    const partOf = (time: number): number => Math.floor(time / Math.ceil(this.#lengthMs / PARTS));
    let index = starts.findLastIndex((start) => start.at < at) + 1;
    const later = starts[index];
    if (!later && paced >= PARTS && partOf((starts[index - 1] as Start).at) === partOf(at)) index--;
    starts[index] = { at: later?.at ?? at, amount: Math.max(0, Math.min((starts[index]?.amount ?? 0) + cost, MAX)) };
    if (cost < 0 && starts[index]?.amount === 0) starts.splice(index, 1);
    this.#isChanged = true;
    this.#total();
  }

  #total(): void {
    const sum = this.#starts.reduce((total, { amount }) => total + amount, 0);
    this.#tally.paced = Math.min(sum, MAX);
  }
}
