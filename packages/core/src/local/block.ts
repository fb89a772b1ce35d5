import type { Operation } from '../jobs/operation.js';
import { algorithmOf, type Tally } from '../jobs/tally.js';
import { WITNESSED_FOR_MS } from './witness.js';

/** A tally that a block gave, with the witness that its units were charged under. */
type Witnessed = Tally & { readonly witness?: number };

function endOf(tally: Tally): number {
  return tally.now + (algorithmOf(tally).resetAfterMs(tally) ?? 0);
}

/** Units of one window that the store has charged and this process has yet to spend. */
export class Block {
  left: number;
  readonly witness: number;
  /** What the store answered, less what has gone back since. */
  readonly #stored: Witnessed;
  readonly #endsAt: number;
  /** When the store was asked, by `Runtime.now`. */
  readonly #askedAt: number;

  /** What is left of `before` carries over, unless its window has ended or been reset. */
  constructor(stored: Tally, witness: number, askedAt: number, before: Block | undefined) {
    this.witness = witness;
    this.#stored = { ...stored, witness };
    this.#endsAt = endOf(stored);
    this.#askedAt = askedAt;
    this.left =
      (stored.verdict === 'fits' ? stored.operation.cost : 0) + (before?.isOf(this.#stored) ? before.left : 0);
  }

  get chargedAt(): number {
    return this.#stored.now;
  }

  /** What the store still had. */
  get room(): number {
    return Math.max(0, algorithmOf(this.#stored).room(this.#stored));
  }

  isOf(tally: Witnessed): boolean {
    return endOf(tally) === this.#endsAt && (tally.witness ?? this.witness) === this.witness;
  }

  /** `timeAt`, but only while no reset can have ended since the store was asked. */
  spendableAt(injected: number | undefined, instant: number): number | undefined {
    return instant - this.#askedAt < WITNESSED_FOR_MS ? this.timeAt(injected, instant) : undefined;
  }

  /**
   * The store's time, or undefined once the window is over. It counts from the request and not from the reply, so it
   * may run ahead of the store's clock but never behind, and no unit is spent in a window that did not pay for it.
   */
  timeAt(injected: number | undefined, instant: number): number | undefined {
    const now = injected ?? this.chargedAt + Math.ceil(instant - this.#askedAt);
    return now >= this.chargedAt && now < this.#endsAt ? now : undefined;
  }

  /** Takes the cost if it is left, and says how the limit stands as far as this process knows. */
  spend(operation: Operation, now: number): Tally {
    const applied = operation.cost <= this.left ? operation.cost : 0;
    this.left -= applied;
    const value = Math.max(0, this.#stored.value - this.left);
    return { ...this.#stored, operation, now, value, applied, verdict: applied === operation.cost ? 'fits' : 'short' };
  }

  /** Parts with `amount`, and gives the operation that refunds it. */
  surrender(amount: number): Operation {
    this.left -= amount;
    this.#stored.value -= amount;
    return { ...this.#stored.operation, cost: amount, chargedAt: this.chargedAt };
  }
}
