import { Cache } from '@tallygate/core';
import { JOBS_PER_KEY } from '../batching/batch.js';
import type { Call } from '../batching/call.js';
import { Queue } from './queue.js';

class Flood extends Queue<Call> {
  /** Some of its jobs are in a batch that has not become a call yet. */
  gathering: boolean = false;
}

/** The calls that wait for their turn at one server: finishing work first, and each flooded key in a queue of its own. */
export class Backlog {
  /** Of all its calls together. */
  load: number = 0;
  readonly #finishing: Queue<Call> = new Queue();
  readonly #ordinary: Queue<Call> = new Queue();
  readonly #floods: Map<string, Flood> = new Map();
  /** How many of each key's jobs are bound for the ordinary queue. They are counted only while the server is busy. */
  readonly #counts: Map<string, number> = new Map();
  readonly #pastFloods: Cache<true> = new Cache(1000);
  #floodsTurn: boolean = false;

  /** Whether a call that is neither finishing work nor part of a flood would have to wait behind another. */
  get hasLine(): boolean {
    return this.#ordinary.load + this.#finishing.load > 0;
  }

  get hasFloods(): boolean {
    return this.#floods.size > 0;
  }

  /** The newest call that may be shed. */
  get newest(): Call | undefined {
    return this.#ordinary.last ?? this.#floods.values().next().value?.last;
  }

  /** Whether the key's next job belongs to a flood. Once one does, all do until it has drained, which keeps their order. */
  divertsToFlood(owners: string): boolean {
    if (!this.#floods.has(owners) && (this.#counts.get(owners) ?? 0) < JOBS_PER_KEY) return false;
    this.#floodOf(owners).gathering = true;
    return true;
  }

  get hadFloods(): boolean {
    return this.#pastFloods.size > 0;
  }

  /** Whether the key has flooded since the server was last idle. Its first calls may end after the flood has drained. */
  hadFlood(owners: string): boolean {
    return this.#floods.has(owners) || this.#pastFloods.has(owners);
  }

  forgetFloods(): void {
    if (this.load === 0 && this.#floods.size === 0 && this.hadFloods) this.#pastFloods.clear();
  }

  count(owners: string): void {
    this.#counts.set(owners, (this.#counts.get(owners) ?? 0) + 1);
  }

  push(call: Call): void {
    this.load += call.load;
    if (call.flood !== undefined) {
      const flood = this.#floodOf(call.flood);
      flood.gathering = false;
      flood.push(call);
    } else (call.finishing ? this.#finishing : this.#ordinary).push(call);
  }

  /** The call waits no longer, if it ever did. */
  delete(call: Call): void {
    const { queue } = call;
    if (queue) this.load -= call.load;
    queue?.delete(call);
    if (call.flood !== undefined) {
      const flood = this.#floods.get(call.flood);
      // A call that fails without having waited may be the batch that was gathering.
      if (flood && !queue) flood.gathering = false;
      if (flood?.load === 0 && !flood.gathering) this.#floods.delete(call.flood);
    } else if (call.lane === 'ordinary' && this.#counts.size > 0) {
      for (const owners of call.owners()) {
        const count = this.#counts.get(owners) ?? 0;
        if (count > 1) this.#counts.set(owners, count - 1);
        else this.#counts.delete(owners);
      }
    }
  }

  /** The call to send next. Floods take turns with each other, and together with the ordinary queue. */
  next(mayFlood: boolean): Call | undefined {
    if (this.#finishing.first) return this.#finishing.first;
    this.#floodsTurn = !this.#floodsTurn;
    const ordinary = this.#ordinary.first;
    if (!mayFlood || this.#floods.size === 0 || (ordinary && !this.#floodsTurn)) return ordinary;
    const [owners, flood] = this.#floods.entries().next().value as [string, Flood];
    this.#floods.delete(owners);
    this.#floods.set(owners, flood);
    return this.#counts.has(owners) ? ordinary : (flood.first ?? ordinary);
  }

  /** Gives up `excess` load: the newest of the longest floods, and only then the newest of the others. */
  trim(excess: number, shed: (call: Call) => void): void {
    const target = this.load - excess;
    const floods = [...this.#floods.values()].sort((a, b) => b.load - a.load);
    let level = 0;
    let sum = 0;
    for (const [index, { load }] of floods.entries()) {
      sum += load;
      level = Math.max(level, (sum - excess) / (index + 1));
    }
    for (const flood of floods) while (flood.last && flood.load > level) shed(flood.last);
    while (this.#ordinary.last && this.load > target) shed(this.#ordinary.last);
  }

  #floodOf(owners: string): Flood {
    let flood = this.#floods.get(owners);
    if (!flood) {
      flood = new Flood();
      this.#pastFloods.keep(owners, true);
      this.#floods.set(owners, flood);
    }
    return flood;
  }
}
