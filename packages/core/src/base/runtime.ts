import { randomBytes } from 'node:crypto';
// Not the global ones, which an app's tests may fake: running all of their timers would never end.
import { performance } from 'node:perf_hooks';
import { nextTick } from 'node:process';
import { setImmediate, setInterval, setTimeout } from 'node:timers';

export interface Timer {
  /** A timer that is set keeps the process alive, until `unref`. */
  ref(): Timer;
  unref(): Timer;
  close(): void;
}

/** All that a limiter knows of time and chance. It is passed in, so that the simulator can replay a run from a seed. */
export interface Runtime {
  /** Monotonic milliseconds. Every deadline is a reading of this. */
  now(): number;
  /** Epoch milliseconds, for when the store's own time is not to be had. */
  wallClock(): number;
  /** Runs `task` before any more I/O. */
  nextTick(task: () => void): void;
  /** Runs `task` once this turn of the event loop has read its sockets. */
  endOfTurn(task: () => void): void;
  after(delayMs: number, task: () => void): Timer;
  every(periodMs: number, task: () => void): Timer;
  /** From 0 up to 1, to spread load. */
  random(): number;
  /** For names that no one else may choose or guess. It is a Buffer, whose type users may not have. */
  randomBytes(count: number): { toString(encoding: 'hex' | 'base64url'): string };
}

export const NODE_RUNTIME: Runtime = {
  now: () => performance.now(),
  wallClock: () => Date.now(),
  nextTick: (task) => nextTick(task),
  endOfTurn: (task) => setImmediate(task),
  after: (delayMs, task) => setTimeout(task, delayMs),
  every: (periodMs, task) => setInterval(task, periodMs),
  random: () => Math.random(),
  randomBytes: (count) => randomBytes(count),
};

export function sleep(runtime: Runtime, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.after(delayMs, resolve));
}
