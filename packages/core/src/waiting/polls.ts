import type { Runtime, Timer } from '../base/runtime.js';
import { SECOND } from '../input/duration.js';
import { Alarms } from './alarms.js';
import type { Gate } from './gate.js';
import { Heap } from './heap.js';

/** A refund or a reset in another process is rare, but should not go unseen for a whole window. */
export const LONGEST_SLEEP_MS: number = SECOND;
/** For what another process may free at any moment. It varies, so that no process is always just too late. */
const POLL_MS: number = 80;
const POLL_SPREAD_MS: number = 20;
const QUESTIONS_PER_MS: number = 1.5;
/** The budget is spent in small portions, so that no other call waits long behind one. */
const PORTION_MS: number = 10;
const MOST_SAVED: number = 100;
/** Puts a rank before that of any gate that is not urgent. */
const URGENT: number = 2 ** 48;

export interface PollsOwner {
  /** Whether others are holding back for this gate's waiters. */
  hasTurn(gate: Gate): boolean;
  wake(gate: Gate): void;
}

/** A decision, and a look at the turn of each of its limits. */
function questionsOf({ first }: Gate): number {
  return 1 + (first?.lead.operations.length ?? 0);
}

/**
 * Wakes the gates that are shut, within one budget for all. A question that finds room is given back, so the budget
 * bounds the waste and not the work. When it is short, half goes round all that are due, so that none starves. The other
 * half goes to those whose time has come or that have a turn, and then to those that were served last, so that a busy gate
 * is not lost among thousands that are stuck.
 */
export class Polls {
  readonly #runtime: Runtime;
  readonly #owner: PollsOwner;
  readonly #alarms: Alarms<Gate>;
  /** Those that are due, in both orders. */
  readonly #likeliest: Heap<Gate> = new Heap();
  readonly #round: Set<Gate> = new Set();
  /** It is kept, since a new one would have to step over all that were deleted. */
  #inRound: Iterator<Gate> = this.#round.values();
  #budget: number = MOST_SAVED;
  #budgetAt: number;
  /** How much more the likeliest have spent than the round. */
  #lead: number = 0;
  #timer: Timer | undefined;

  constructor(runtime: Runtime, owner: PollsOwner) {
    this.#runtime = runtime;
    this.#owner = owner;
    this.#alarms = new Alarms(runtime, (gate) => this.#ring(gate));
    this.#budgetAt = runtime.now();
  }

  /** Shuts a gate until `opensAt`, with a look now and then. With no such time ahead, the looks are frequent. */
  shut(gate: Gate, opensAt: number, now: number): void {
    this.cancel(gate);
    gate.paid = 0;
    gate.opensAt = opensAt > now ? Math.ceil(opensAt) : 0;
    const sleepMs = gate.opensAt > 0 ? LONGEST_SLEEP_MS : POLL_MS + this.#runtime.random() * POLL_SPREAD_MS;
    gate.alarm = this.#alarms.set(Math.min(Math.ceil(now + sleepMs), gate.opensAt || Infinity), gate);
  }

  cancel(gate: Gate): void {
    this.#alarms.clear(gate.alarm);
    gate.alarm = undefined;
    gate.opensAt = 0;
    this.#likeliest.delete(gate);
    if (!this.#round.delete(gate) || this.#round.size > 0) return;
    this.#inRound = this.#round.values();
    this.#timer?.close();
    this.#timer = undefined;
  }

  /** The question that woke this gate has found room. */
  giveBack(gate: Gate): void {
    if (gate.paid === 0) return;
    this.#budget += gate.paid;
    this.#lead = Math.max(this.#lead - gate.paid, -MOST_SAVED);
    gate.paid = 0;
    this.#spend();
  }

  #ring(gate: Gate): void {
    const now = this.#runtime.now();
    if (gate.opensAt > now) gate.alarm = this.#alarms.set(gate.opensAt, gate);
    const isUrgent = (gate.opensAt > 0 && gate.opensAt <= now) || this.#owner.hasTurn(gate);
    this.#likeliest.delete(gate);
    gate.rank = isUrgent ? now - URGENT : -(gate.first?.servedAt ?? now);
    this.#likeliest.add(gate);
    this.#round.add(gate);
    if (!this.#timer) this.#spend();
  }

  #spend(): void {
    const now = this.#runtime.now();
    this.#budget = Math.min(MOST_SAVED, this.#budget + (now - this.#budgetAt) * QUESTIONS_PER_MS);
    this.#budgetAt = now;
    while (this.#budget > 0 && this.#likeliest.first) {
      const isRound = this.#lead > 0;
      const gate: Gate = isRound ? this.#inRound.next().value : this.#likeliest.first;
      this.cancel(gate);
      gate.paid = questionsOf(gate);
      this.#budget -= gate.paid;
      this.#lead += isRound ? -gate.paid : gate.paid;
      this.#owner.wake(gate);
    }
    if (this.#round.size === 0) return;
    this.#timer ??= this.#runtime.after(PORTION_MS, () => {
      this.#timer = undefined;
      this.#spend();
    });
  }
}
