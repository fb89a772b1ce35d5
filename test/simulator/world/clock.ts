import { setImmediate as microtasksDone } from 'node:timers/promises';
import { ensure } from './violation';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Just after an hour, a month and a window of 30 days have begun, so that no run sees one end. */
export const EPOCH = Date.parse('2027-07-01T00:00:10Z');
const MAX_EVENTS = 300_000;

/** Virtual time. One event runs at a time, with all the promises that it settles, and the clock jumps to the next. */
export class Clock {
  /** Milliseconds since the run began. */
  now = 0;
  /** What has happened, a line for each thing. */
  readonly trace: string[] = [];
  /** The soonest is last. */
  readonly #events: { at: number; task: () => unknown }[] = [];

  note(line: string) {
    this.trace.push(`${this.now.toFixed(2).padStart(12)}  ${line}`);
  }

  /** Time stands still until a promise that `task` returns has settled. Nothing happens after `Infinity`. */
  after(delayMs: number, task: () => unknown) {
    if (delayMs === Infinity) return;
    const at = this.now + delayMs;
    this.#events.splice(this.#events.findLastIndex((event) => event.at > at) + 1, 0, { at, task });
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  /** Runs events until `work` has ended. */
  async drive(work: Promise<void>) {
    let isOver = false;
    const end = () => {
      isOver = true;
    };
    work.then(end, end);
    for (let count = 0; ; count++) {
      await microtasksDone();
      if (isOver) return work;
      const event = this.#events.pop();
      ensure(event, 'a caller is never answered');
      ensure(count < MAX_EVENTS, 'the limiters never come to rest');
      this.now = event.at;
      await event.task();
    }
  }
}
