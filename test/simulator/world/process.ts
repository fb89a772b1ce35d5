import { Engine, type Limiter, limiterOn, parseOptions, type Runtime } from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { openRedis } from '@tallygate/redis';
import { type Clock, EPOCH, HOUR, SECOND } from './clock';
import type { Network } from './network';
import type { Random } from './random';

/** The default. */
export const TIMEOUT_MS = SECOND;
/** A turn of the event loop takes some time, or a loop of them would stop the clock. */
const TURN_MS = 0.01;

/** An app's process: a real limiter, whose time, timers, chance and client are the simulator's. */
export class Process {
  readonly name: string;
  readonly limiter: Limiter;
  /** By the address of their node. */
  readonly connections = new Map<string, { stream: object }>();
  /** Resolves if it is killed. */
  readonly death: Promise<void>;
  isRunning = true;
  wasKilled = false;
  /** No fault befalls its calls. */
  isSheltered = false;
  /** It has been frozen, or has had a store error. */
  wasTroubled = false;
  readonly #clock: Clock;
  #frozenUntil = 0;
  #died: () => void;

  constructor(name: string, network: Network, random: Random) {
    this.name = name;
    this.#clock = network.clock;
    this.death = new Promise((resolve) => {
      this.#died = resolve;
    });
    const settings = parseOptions({ partitions: network.store.layout.partitions }, this.#runtime(random));
    // What `createLimiter` does, but for the runtime.
    this.limiter = limiterOn(new Engine(settings, { main: openRedis(network.clientFor(this)), standIn: openMemory }))
      .on('warning', ({ code }) => this.#clock.note(`${name} warns ${code}`))
      .on('storeError', () => {
        this.wasTroubled = true;
      });
  }

  /** Runs `task` in this process: late if it is frozen, and never if it has ended. */
  after(delayMs: number, task: () => void) {
    this.#clock.after(delayMs, () => {
      const leftMs = this.#frozenUntil - this.#clock.now;
      if (leftMs > 0) this.after(leftMs + TURN_MS, task);
      else if (this.isRunning) task();
    });
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  freeze(until: number) {
    this.#frozenUntil = until;
    this.wasTroubled = true;
  }

  /** As by `kill -9`. What it has sent still arrives. */
  kill() {
    if (!this.isRunning) return;
    this.#clock.note(`${this.name} dies`);
    this.isRunning = false;
    this.wasKilled = true;
    this.#died();
  }

  #runtime(random: Random): Runtime {
    // No process agrees with Redis, or with another, about the time.
    const uptimeMs = random.between(0, HOUR);
    const skewMs = random.between(-5 * SECOND, 5 * SECOND);
    return {
      now: () => uptimeMs + this.#clock.now,
      wallClock: () => Math.floor(EPOCH + skewMs + this.#clock.now),
      nextTick: (task) => process.nextTick(() => this.isRunning && task()),
      endOfTurn: (task) => this.after(TURN_MS, task),
      after: (delayMs, task) => this.#timer(delayMs, task, false),
      every: (periodMs, task) => this.#timer(periodMs, task, true),
      random: () => random.fraction(),
      randomBytes: (count) => random.bytes(count),
    };
  }

  #timer(delayMs: number, task: () => void, repeats: boolean) {
    let isSet = true;
    const set = () =>
      this.after(Math.max(1, delayMs), () => {
        if (!isSet) return;
        if (repeats) set();
        task();
      });
    set();
    const close = () => {
      isSet = false;
    };
    const timer = { ref: () => timer, unref: () => timer, close };
    return timer;
  }
}
