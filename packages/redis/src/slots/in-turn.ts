import { Cache, type Job, newTicket, type Operation, type Outcome, type SpendJob, valueIdOf } from '@tallygate/core';
import { afterUndo, finishAll, type Slots, split, talliesOf } from './steps.js';

/**
 * Limits alone, with no hold, lock-out or idempotency key, are charged slot by slot and refunded if a later slot refuses.
 * That needs no confirmation, and equal steps on a hot key fold into one. Their usage ends with its window anyway.
 */
export class InTurn {
  readonly #slots: Slots;
  /** Steps that refused last time. They go first, so a flood of refusals has nothing to give back. */
  readonly #refusing: Cache<true> = new Cache(10_000);

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  static serves({ verb, ticket, operations }: SpendJob): boolean {
    const isPlain = ({ policy }: Operation): boolean =>
      !policy.algorithm.isStock && !policy.blockFor && !policy.keepsBooks;
    return verb === 'charge' && !ticket && operations.every(isPlain);
  }

  async charge(job: SpendJob): Promise<Outcome> {
    const steps = split(job, this.#slots);
    if (this.#refusing.size > 0)
      steps.sort((a, b) => Number(this.#refusing.has(firstOf(b))) - Number(this.#refusing.has(firstOf(a))));
    const charged: Outcome[] = [];
    for (const step of steps) {
      let outcome: Outcome;
      try {
        outcome = await this.#slots.submit(step);
      } catch (error) {
        await this.#undo(job, charged);
        throw error;
      }
      if (outcome.status !== 'ok') {
        this.#refusing.keep(firstOf(step), true);
        const rest = steps.slice(charged.length + 1).map((later) => this.#slots.submit({ ...later, verb: 'peek' }));
        const others = await Promise.all([this.#undo(job, charged), ...rest]);
        return { status: 'refused', tallies: talliesOf(job.operations, [outcome, ...others]) };
      }
      if (this.#refusing.size > 0) this.#refusing.delete(firstOf(step));
      charged.push(outcome);
    }
    return { status: 'ok', tallies: talliesOf(job.operations, charged) };
  }

  async #undo({ now, deadline }: SpendJob, charged: readonly Outcome[]): Promise<Outcome> {
    const tallies = charged.flatMap((outcome) => outcome.tallies);
    // A charge may have stopped short of its cost, at the largest safe integer.
    const operations = tallies.map(({ operation, applied, opened, now: chargedAt }) => ({
      ...operation,
      cost: applied,
      opened,
      chargedAt,
    }));
    if (operations.length === 0) return { status: 'ok', tallies };
    const outcomes = await finishAll(
      { verb: 'refund', operations, now, deadline, noteTicket: newTicket(this.#slots.context.runtime) },
      this.#slots,
    );
    const undone = talliesOf(operations, outcomes ?? []);
    return { status: 'ok', tallies: tallies.map((tally, index) => afterUndo(tally, undone[index])) };
  }
}

function firstOf({ operations }: Job): string {
  return valueIdOf(operations[0] as Operation);
}
