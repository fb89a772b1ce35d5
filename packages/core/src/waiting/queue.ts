import { valueIdOf } from '../jobs/operation.js';
import type { Forecast } from './forecast.js';
import type { Gate } from './gate.js';
import { Heap, HeapItem } from './heap.js';
import type { Waiter } from './waiter.js';

/** A review keeps this many at most, and each refusal pays for that many, so a long queue makes no refusal slow. */
const MOST_REVIEWED: number = 10_000;
const REVIEWED_PER_REFUSAL: number = 64;

/** Amounts by value id. */
export type Amounts = Map<string, number>;

/** `isTooLarge`: no refusal but its own would give the right reason. */
export type TurnAway = (waiter: Waiter, isTooLarge: boolean) => void;

function addCosts(totals: Amounts, { operations }: Waiter, sign: 1 | -1): Amounts {
  for (const operation of operations) {
    const id = valueIdOf(operation);
    totals.set(id, (totals.get(id) ?? 0) + sign * operation.cost);
  }
  return totals;
}

/** The same for calls on the same keys, in any order. With one key it is that value's id. */
export function queueIdOf({ operations }: Waiter): string {
  return operations.map(valueIdOf).sort().join(' ');
}

/** The calls that wait on the same keys, by priority and then by age. Those that are asking are not in it. */
export class Queue extends HeapItem {
  readonly id: string;
  /** `'parked'` at its gate, `'ready'` to ask once there is room for a question, or `'asking'`. */
  state: 'parked' | 'ready' | 'asking' = 'ready';
  /** Where it is parked, or was last let through. */
  gate: Gate | undefined;
  /** Its place among other queues: its first waiter when it took that place, and what decides between equals. */
  lead: Waiter;
  order: number;
  /** From the last refusal, until the store is asked again. */
  forecast: Forecast | undefined;
  /** What the last round left, unless it met a refusal. A value that is not in it has room for all. */
  rooms: Amounts | undefined;
  servedAt: number;
  readonly #waiters: Heap<Waiter> = new Heap();
  #size: number = 0;
  /** What they cost together. A queue that has only ever had one does without. */
  #costs: Amounts | undefined;
  #lowestPriority: number;
  #reviewCredit: number = 0;

  constructor(id: string, lead: Waiter, now: number) {
    super();
    this.id = id;
    this.lead = lead;
    this.order = lead.arrival;
    this.servedAt = now;
    this.#lowestPriority = lead.priority;
  }

  get first(): Waiter | undefined {
    return this.#waiters.first;
  }

  precedes(other: Queue): boolean {
    const lead = this.lead.priority - other.lead.priority;
    return lead === 0 ? this.order < other.order : lead > 0;
  }

  /** Adds a newcomer, unless the forecast shows that it cannot pass in time. */
  join(waiter: Waiter, turnAway: TurnAway): void {
    const { forecast, first } = this;
    if (!forecast || !first) this.#reviewCredit++;
    else {
      const isHeldUp = first.precedes(waiter) || waiter.needsAsMuchAs(forecast.refused);
      const ahead = waiter.priority <= this.#lowestPriority ? this.#costsWith(first) : undefined;
      if (judge(waiter, forecast, ahead, isHeldUp, turnAway)) return;
    }
    this.add(waiter);
  }

  add(waiter: Waiter): void {
    const costs = this.first ? this.#costsWith(this.first) : this.#costs;
    if (costs) addCosts(costs, waiter, 1);
    this.#waiters.add(waiter);
    this.#size++;
    this.#lowestPriority = Math.min(this.#lowestPriority, waiter.priority);
  }

  /** Says whether it was there. */
  delete(waiter: Waiter): boolean {
    if (!this.#waiters.delete(waiter)) return false;
    this.#size--;
    if (this.#costs) addCosts(this.#costs, waiter, -1);
    return true;
  }

  /** Takes out the first, and with it up to `most` that fit in `rooms`: a limit with room is not held to one a round trip. */
  takeRound(most: number): Waiter[] {
    const round: Waiter[] = [];
    const costs: Amounts = new Map();
    const rooms = this.rooms && [...this.rooms];
    for (let waiter = this.first; waiter && round.length < (rooms ? most : 1); waiter = this.first) {
      addCosts(costs, waiter, 1);
      if (round.length > 0 && rooms?.some(([id, room]) => (costs.get(id) as number) > room)) break;
      this.delete(waiter);
      round.push(waiter);
    }
    return round;
  }

  /** Turns away those that a new forecast shows cannot pass in time: always at the front, and now and then further back. */
  review(forecast: Forecast, turnAway: TurnAway): void {
    this.#reviewCredit += REVIEWED_PER_REFUSAL;
    const isThorough = this.#reviewCredit >= Math.min(this.#size, MOST_REVIEWED);
    if (isThorough) this.#reviewCredit = 0;
    const kept: Waiter[] = [];
    const ahead: Amounts = new Map();
    let isHeldUp = false;
    for (let waiter = this.first; waiter && kept.length < (isThorough ? MOST_REVIEWED : 1); waiter = this.first) {
      this.delete(waiter);
      const waits: boolean = isHeldUp || waiter.needsAsMuchAs(forecast.refused);
      if (judge(waiter, forecast, ahead, waits, turnAway)) continue;
      isHeldUp = waits;
      addCosts(ahead, waiter, 1);
      kept.push(waiter);
    }
    for (const waiter of kept.reverse()) this.add(waiter);
  }

  #costsWith(only: Waiter): Amounts {
    this.#costs ??= addCosts(new Map(), only, 1);
    return this.#costs;
  }
}

/** Says whether it was turned away. */
function judge(
  waiter: Waiter,
  forecast: Forecast,
  ahead: Amounts | undefined,
  isHeldUp: boolean,
  turnAway: TurnAway,
): boolean {
  const isTooLarge = waiter !== forecast.refused && forecast.isTooLarge(waiter);
  if (!isTooLarge && !forecast.isTooLate(waiter, ahead, isHeldUp)) return false;
  turnAway(waiter, isTooLarge);
  return true;
}
