import type { TallygateError } from '../base/errors.js';
import { Refusal } from '../local/refusal.js';
import { Forecast } from './forecast.js';
import type { Answer, Waiter } from './waiter.js';

function addCosts(totals: Map<string, number>, { operations }: Waiter, sign: 1 | -1): void {
  for (const [id, { cost }] of operations) totals.set(id, (totals.get(id) ?? 0) + sign * cost);
}

/** The waiters of one queue in order, and which of them to turn away. */
export class Line {
  /** From the last refusal, until the store is asked again. */
  forecast: Forecast | undefined;
  readonly #waiters: Set<Waiter> = new Set();
  /** What they cost together, by value id. */
  readonly #costs: Map<string, number> = new Map();
  #last: { readonly refusal: Refusal; readonly at: number; readonly error: TallygateError | undefined } | undefined;

  get size(): number {
    return this.#waiters.size;
  }

  get first(): Waiter | undefined {
    return this.#waiters.values().next().value;
  }

  add(waiter: Waiter): void {
    if (this.forecast && this.#turnsAway(waiter, this.forecast, this.#costs, true)) return;
    this.#waiters.add(waiter);
    addCosts(this.#costs, waiter, 1);
  }

  remove(waiter: Waiter): void {
    if (this.#waiters.delete(waiter)) addCosts(this.#costs, waiter, -1);
  }

  giveUp(waiter: Waiter): void {
    const last = this.#last;
    this.remove(waiter);
    waiter.giveUp(last?.refusal.after(performance.now() - last.at), last?.error);
  }

  /** The first, and those behind it that fit in `rooms` too. A value that is not in it has room for all. */
  nextRound(rooms: ReadonlyMap<string, number> | undefined): Waiter[] {
    const round: Waiter[] = [];
    const costs = new Map<string, number>();
    for (const waiter of this.#waiters) {
      addCosts(costs, waiter, 1);
      if (round.length > 0 && (!rooms || [...rooms].some(([id, room]) => (costs.get(id) as number) > room))) break;
      round.push(waiter);
    }
    return round;
  }

  /** Turns away those that this refusal shows cannot pass in time. Gives no forecast if the first one left needs less. */
  refuse(refused: Waiter, { tallies, error }: Answer): Forecast | undefined {
    const forecast = new Forecast(refused, tallies);
    this.#last = { refusal: new Refusal(tallies), at: performance.now(), error };
    const ahead = new Map<string, number>();
    let isHeldUp = false;
    for (const waiter of this.#waiters) {
      const waits: boolean = isHeldUp || waiter.needsAsMuchAs(refused);
      if (this.#turnsAway(waiter, forecast, ahead, waits)) continue;
      isHeldUp = waits;
      addCosts(ahead, waiter, 1);
    }
    if (this.first?.needsAsMuchAs(refused)) this.forecast = forecast;
    else this.#last = undefined;
    return this.forecast;
  }

  #turnsAway(waiter: Waiter, forecast: Forecast, ahead: ReadonlyMap<string, number>, isHeldUp: boolean): boolean {
    if (waiter !== forecast.refused && forecast.isTooLarge(waiter)) {
      this.remove(waiter);
      waiter.askOnce();
    } else if (waiter.isOverdue || forecast.isTooLate(waiter, ahead, isHeldUp)) this.giveUp(waiter);
    else return false;
    return true;
  }
}
