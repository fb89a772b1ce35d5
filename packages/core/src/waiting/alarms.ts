import type { Runtime, Timer } from '../base/runtime.js';
import { Heap, HeapItem } from './heap.js';

export class Alarm<Owner> extends HeapItem {
  readonly at: number;
  readonly owner: Owner;

  constructor(at: number, owner: Owner) {
    super();
    this.at = at;
    this.owner = owner;
  }

  precedes(other: this): boolean {
    return this.at < other.at;
  }
}

/** Any number of alarms on one timer, at a quarter of the memory of a timer each. None rings early. */
export class Alarms<Owner> {
  readonly #runtime: Runtime;
  readonly #ring: (owner: Owner) => void;
  readonly #alarms: Heap<Alarm<Owner>> = new Heap();
  #timer: Timer | undefined;
  #timerAt: number = Infinity;

  constructor(runtime: Runtime, ring: (owner: Owner) => void) {
    this.#runtime = runtime;
    this.#ring = ring;
  }

  set(at: number, owner: Owner): Alarm<Owner> {
    const alarm = new Alarm(at, owner);
    this.#alarms.add(alarm);
    if (at < this.#timerAt) this.#setTimer();
    return alarm;
  }

  clear(alarm: Alarm<Owner> | undefined): void {
    if (alarm && this.#alarms.delete(alarm) && !this.#alarms.first) this.#setTimer();
  }

  #setTimer(): void {
    this.#timer?.close();
    this.#timerAt = this.#alarms.first?.at ?? Infinity;
    if (this.#timerAt === Infinity) return;
    this.#timer = this.#runtime.after(Math.max(1, Math.ceil(this.#timerAt - this.#runtime.now())), () => {
      const now = this.#runtime.now();
      for (let due = this.#alarms.first; due && due.at <= now; due = this.#alarms.first) {
        this.#alarms.delete(due);
        this.#ring(due.owner);
      }
      this.#setTimer();
    });
  }
}
