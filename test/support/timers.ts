import { randomBytes } from 'node:crypto';
import { Engine, limiterOn, parseOptions } from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { openRedis } from '@tallygate/redis';

/** A runtime whose clock and timers are moved by hand. */
export class ManualTimers {
  time = 1000;
  ticks = [];
  turnEnds = [];
  pending = new Set<{ at: number; task: () => void; keepsAlive: boolean }>();

  now = () => this.time;
  wallClock = () => Date.now();
  random = Math.random;
  randomBytes = randomBytes;
  nextTick = (task) => this.ticks.push(task);
  endOfTurn = (task) => this.turnEnds.push(task);

  after(delayMs, task) {
    const timer = { at: this.time + delayMs, task, keepsAlive: true };
    this.pending.add(timer);
    return {
      ref: () => Object.assign(timer, { keepsAlive: true }),
      unref: () => Object.assign(timer, { keepsAlive: false }),
      close: () => this.pending.delete(timer),
    };
  }

  tick() {
    while (this.ticks.length > 0) this.ticks.shift()();
  }

  endTurn() {
    this.tick();
    for (const task of this.turnEnds.splice(0)) task();
  }

  /** Keeps the turns going until `pending` settles, and moves the time by `stepMs` in each. */
  async during(pending, stepMs = 0) {
    const turns = setInterval(() => this.advance(stepMs), 1);
    return pending.finally(() => clearInterval(turns));
  }

  /** Runs each timer that falls due, at its own time and in a turn of its own. */
  advance(ms) {
    const end = this.time + ms;
    for (;;) {
      this.endTurn();
      const [next] = [...this.pending].sort((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      this.pending.delete(next);
      this.time = Math.max(this.time, next.at);
      next.task();
    }
    this.time = end;
  }
}

/** A limiter whose transport runs on `timers`. */
export function limiterWith(timers, redis, options = {}) {
  const main = (settings, events) => openRedis(redis)({ ...settings, runtime: timers }, events);
  return limiterOn(new Engine(parseOptions(options), { main, standIn: openMemory }));
}
