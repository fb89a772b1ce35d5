import { type Lapse, MAX_LAPSES } from '@tallygate/core';
import { countBefore } from './search.js';

export interface Hold {
  readonly ticket: string;
  readonly chargedAt: number;
  readonly at: number;
  readonly amount: number;
  readonly label: string | undefined;
}

/** The open holds on one stored value. Twin of lua/lib/holds.lua. */
export class Holds {
  /** When the last hold that was ever added lapses. */
  until: number = 0;
  #total: number = 0;
  readonly #byTicket: Map<string, Hold> = new Map();
  readonly #byTime: Hold[] = [];

  get size(): number {
    return this.#byTime.length;
  }

  /** Takes the place of any hold with the same ticket. */
  add(ticket: string, amount: number, chargedAt: number, at: number, label: string | undefined): void {
    if (this.#byTicket.has(ticket)) this.remove(ticket);
    const hold = { ticket, chargedAt, at, amount, label };
    this.#byTime.splice(this.#countUpTo(at), 0, hold);
    this.#byTicket.set(ticket, hold);
    this.#total += amount;
    this.until = Math.max(this.until, at);
  }

  get total(): number {
    return this.#total;
  }

  /** The hold of a ticket, if it is open. */
  find(ticket: string, now: number): Hold | undefined {
    const hold = this.#byTicket.get(ticket);
    return hold && hold.at > now ? hold : undefined;
  }

  remove(ticket: string): void {
    const hold = this.#byTicket.get(ticket) as Hold;
    this.#byTime.splice(this.#byTime.lastIndexOf(hold, this.#countUpTo(hold.at)), 1);
    this.#byTicket.delete(ticket);
    this.#total -= hold.amount;
  }

  /** The first to lapse of those that are open. */
  open(now: number, most: number): Hold[] {
    const from = this.#countUpTo(now);
    return this.#byTime.slice(from, from + most);
  }

  /** The holds that have lapsed, which are removed if `sweeps`. */
  lapsed(now: number, sweeps: boolean): readonly Hold[] {
    const count = this.#countUpTo(now);
    if (!sweeps) return this.#byTime.slice(0, count);
    const removed = this.#byTime.splice(0, count);
    for (const { ticket, amount } of removed) {
      this.#byTicket.delete(ticket);
      this.#total -= amount;
    }
    return removed;
  }

  /** The next holds to lapse, then all the others as one. With `countsFrom`, only the next that were charged since. */
  lapses(now: number, previous: boolean, countsFrom: number | undefined): Lapse[] {
    const from = this.#countUpTo(now);
    const listed = this.#byTime.slice(0, from + MAX_LAPSES);
    const next = listed
      .slice(from)
      .flatMap(({ at, amount, chargedAt }) => (chargedAt >= (countsFrom ?? 0) ? { at, amount, previous } : []));
    const rest = listed.reduce((left, { amount }) => left - amount, this.#total);
    return countsFrom === undefined ? [...next, { at: this.until, amount: rest, previous }] : next;
  }

  #countUpTo(at: number): number {
    return countBefore(this.#byTime, (hold) => hold.at > at);
  }
}
