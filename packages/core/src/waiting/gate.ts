import type { Operation } from '../jobs/operation.js';
import type { Alarm } from './alarms.js';
import { Heap, HeapItem } from './heap.js';
import type { Queue } from './queue.js';
import { needsAsMuch, type Waiter } from './waiter.js';

/**
 * The queues that one stored value holds up, in the order of their first waiters. Callers with limits of their own beside
 * a shared one are in different queues, and without a gate every slot that is freed would send them all to the store.
 */
export class Gate extends HeapItem {
  readonly id: string;
  /** What was last found not to fit. */
  operation: Operation;
  /** The earliest that it can, by the runtime's clock, or 0 if room may be made at any moment. */
  opensAt: number = 0;
  /** `Polls` keeps these three. It has an alarm for as long as it is shut. */
  alarm: Alarm<Gate> | undefined;
  rank: number = 0;
  paid: number = 0;
  readonly #parked: Heap<Queue> = new Heap();
  /** How many queues were let through and have yet to say how it went, and the first waiter among them. */
  #passing: number = 0;
  #leader: Waiter | undefined;

  constructor(id: string, operation: Operation) {
    super();
    this.id = id;
    this.operation = operation;
  }

  get first(): Queue | undefined {
    return this.#parked.first;
  }

  get awaitsAnswers(): boolean {
    return this.#passing > 0;
  }

  /** Whether the first may as well sleep on, since it needs no less than what did not fit. */
  get holdsFirst(): boolean {
    const wanted = this.first?.lead.counterpartOf(this.operation);
    return this.alarm !== undefined && wanted !== undefined && needsAsMuch(wanted, this.operation);
  }

  precedes(other: Gate): boolean {
    return this.rank < other.rank;
  }

  hasAheadOf(waiter: Waiter): boolean {
    return this.#leader?.precedes(waiter) === true || this.first?.lead.precedes(waiter) === true;
  }

  park(queue: Queue, lead: Waiter): void {
    queue.state = 'parked';
    queue.gate = this;
    queue.lead = lead;
    queue.order = lead.arrival;
    this.#parked.add(queue);
  }

  /** Takes back a queue that is parked here, or was let through. */
  release(queue: Queue): void {
    queue.gate = undefined;
    if (queue.state === 'parked') this.#parked.delete(queue);
    else if (--this.#passing === 0) this.#leader = undefined;
  }

  /** Lets the first through, and with it up to `most` that fit in `room`. */
  open(room: number, most: number): Queue[] {
    const through: Queue[] = [];
    let left = room;
    this.#leader = this.first?.lead;
    for (let queue = this.first; queue && through.length < most; queue = this.first) {
      left -= queue.lead.counterpartOf(this.operation).cost;
      if (left < 0 && through.length > 0) break;
      this.#parked.delete(queue);
      through.push(queue);
    }
    this.#passing = through.length;
    return through;
  }
}
