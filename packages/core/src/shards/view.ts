import type { Runtime } from '../base/runtime.js';
import type { Job, Store } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import { algorithmOf, emptyTally, isMissing, type Tally } from '../jobs/tally.js';
import { readShards } from './shares.js';

/** For how long a read guides sales, which bounds how much of other processes' work a reported value can miss. */
const FRESH_MS: number = 100;
/** So many sales in a row read the shards first, so a key that is not busy reports exact values. */
const QUIET_SALES: number = 4;

interface Reading {
  /** How many sales had arrived when it began. */
  readonly after: number;
  readonly deadline: number;
  readonly shards: Promise<readonly Tally[]>;
}

/** What this process last saw of one key's shards. It only says where to try: the shard itself decides each sale. */
export class View {
  readonly #store: Store;
  readonly #runtime: Runtime;
  readonly #whole: Operation;
  #shards: readonly Tally[] = [];
  #values: number[] = [];
  #total: number = 0;
  /** Each value, less the sales that are on their way to it. */
  #rooms: number[] = [];
  #readAt: number = -Infinity;
  #readAtInjected: number = 0;
  #reading: Reading | undefined;
  #sales: number = 0;
  #quietSales: number = 0;
  /** Sales go to one shard until it answers, so that those of one turn fold, and then to the next. */
  #current: number;
  #hasAnswered: boolean = false;

  constructor(store: Store, runtime: Runtime, whole: Operation) {
    this.#store = store;
    this.#runtime = runtime;
    this.#whole = whole;
    this.#current = Math.floor(runtime.random() * whole.policy.shards);
  }

  /** Two definitions of a counter may share its name. */
  serves({ policy, limit }: Operation): boolean {
    const own = this.#whole;
    return own.limit === limit && own.policy.shards === policy.shards && own.policy.mustExist === policy.mustExist;
  }

  /** Counts a sale, and returns its number. */
  arrive(): number {
    return ++this.#sales;
  }

  /** Whether a sale may go by what was read before it came. */
  isTrusted({ now = 0 }: Job, time: number): boolean {
    if (this.#quietSales++ < QUIET_SALES) return false;
    const ageMs = Math.max(time - this.#readAt, Math.abs(now - this.#readAtInjected));
    if (ageMs > 2 * FRESH_MS && !this.#reading) this.#quietSales = 1;
    return ageMs < FRESH_MS;
  }

  distrust(): void {
    this.#rooms = [];
  }

  /** Sets the cost aside on a shard that seems to have it, and returns that shard's index. */
  claim(cost: number): number | undefined {
    const rooms = this.#rooms;
    const first = this.#current + Number(this.#hasAnswered);
    for (let step = 0; step < rooms.length; step++) {
      const index = (first + step) % rooms.length;
      const left = (rooms[index] as number) - cost;
      if (left < 0) continue;
      rooms[index] = left;
      this.#current = index;
      this.#hasAnswered = false;
      return index;
    }
    return undefined;
  }

  operationOn(index: number, whole: Operation): Operation {
    const { tag, limit } = (this.#shards[index] as Tally).operation;
    return { ...whole, tag, limit };
  }

  /** Takes in a shard's answer to a sale, and returns the whole counter's tally. */
  sold(index: number, { operation, value, applied, period, now }: Tally, whole: Operation): Tally {
    this.#total += value - (this.#values[index] as number);
    this.#values[index] = value;
    if (value < (this.#rooms[index] ?? 0)) this.#rooms[index] = value;
    if (index === this.#current) this.#hasAnswered = true;
    const tally = emptyTally(whole, period, now);
    tally.found = true;
    tally.value = this.#total;
    tally.applied = applied;
    tally.drawn = [operation];
    return tally;
  }

  /** The read under way, if it began before this sale came and will end by its deadline. */
  earlierRead(sale: number, deadline: number): Promise<unknown> | undefined {
    const reading = this.#reading;
    return reading && reading.after < sale && reading.deadline <= deadline ? reading.shards : undefined;
  }

  /** The shards, by a read that began after the sale came. Sales share one where they can. */
  read(sale: number, job: Job, deadline: number): Promise<readonly Tally[]> {
    const reading = this.#reading;
    if (reading && reading.after >= sale && reading.deadline <= deadline) {
      // It may have failed for want of time that this sale still has.
      return reading.shards.catch(() => readShards(this.#store, this.#whole, job));
    }
    const startedAt = this.#runtime.now();
    const shards = readShards(this.#store, this.#whole, job);
    const ended = (): void => {
      if (this.#reading?.shards === shards) this.#reading = undefined;
    };
    this.#reading = { after: this.#sales, deadline, shards };
    shards.then((tallies) => {
      ended();
      if (startedAt >= this.#readAt) this.#see(tallies, startedAt, job);
    }, ended);
    return shards;
  }

  #see(shards: readonly Tally[], readAt: number, { now = 0 }: Job): void {
    this.#shards = shards;
    this.#values = shards.map(({ value }) => value);
    this.#total = this.#values.reduce((total, value) => total + value, 0);
    this.#rooms = shards.some(isMissing) ? [] : shards.map((shard) => algorithmOf(shard).room(shard));
    this.#readAt = readAt;
    this.#readAtInjected = now;
  }
}
