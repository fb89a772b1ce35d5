import type { Redis } from 'ioredis';
import { Clock, HOUR, MINUTE, SECOND } from './clock';
import { Network } from './network';
import { Process } from './process';
import type { Random } from './random';
import { type Layout, Store } from './store';

const FLEET = 3;

/** Pauses that race a call, follow it, outlast a timeout, outlast a short hold, and outlast a limiter's patience. */
const PAUSES_MS = [0, 5, 5, 2 * SECOND, 2 * SECOND, 40 * SECOND, 4 * MINUTE];

/** Redis, a network and the processes of one run. */
export class World {
  readonly clock = new Clock();
  readonly random: Random;
  readonly store: Store;
  readonly network: Network;
  readonly #processes: Process[] = [];
  readonly #fleet: Promise<Process>[] = [];

  constructor(redis: Redis, random: Random, layout: Layout) {
    this.random = random;
    this.store = new Store(redis, this.clock, random.fork('store'), layout);
    this.network = new Network(this.clock, this.store, random.fork('network'));
  }

  /** A new process. Unless it is `cold`, it has met Redis, and with no fault. */
  async start({ cold = false } = {}) {
    const name = `p${this.#processes.length}`;
    const process = new Process(name, this.network, this.random.fork(name));
    this.#processes.push(process);
    if (cold) return process;
    process.isSheltered = true;
    // A node may be in the middle of an outage.
    await process.limiter.ready().catch(() => {});
    process.isSheltered = false;
    return process;
  }

  /** One of a few, each of which is replaced when it dies. */
  async anyProcess(): Promise<Process> {
    const place = this.random.integer(0, FLEET - 1);
    this.#fleet[place] ??= this.start({ cold: this.random.chance(0.15) });
    const starting = this.#fleet[place];
    const process = await starting;
    if (process.isRunning) return process;
    if (this.#fleet[place] === starting) this.#fleet[place] = undefined;
    return this.anyProcess();
  }

  /** Ends every process, with no chance to tidy up. They count as having lived. */
  stopAll() {
    for (const process of this.#processes) process.isRunning = false;
  }

  /** Anything from no time to some minutes. */
  pause() {
    return this.clock.sleep(this.random.between(0, this.random.pick(PAUSES_MS)));
  }

  /** As `pause`, or now and then for hours. */
  longPause() {
    return this.random.chance(0.1) ? this.clock.sleep(this.random.between(0, 3 * HOUR)) : this.pause();
  }

  /** Runs so many callers side by side, each after a pause. */
  async crowd(count: number, caller: () => Promise<unknown>) {
    await Promise.all(Array.from({ length: count }, () => this.pause().then(caller)));
  }
}
