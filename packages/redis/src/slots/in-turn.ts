import { Cache, HOUR, type Job, type Operation, type Outcome, type SpendJob, valueIdOf } from '@tallygate/core';
import { afterUndo, type Slots, split, talliesOf } from './steps.js';

export function endsSoon({ policy }: Operation): boolean {
  const { lengthMs, algorithm, blockFor, keepsBooks, retainMs } = policy;
  return lengthMs > 0 && lengthMs <= HOUR && !algorithm.isStock && !blockFor && !keepsBooks && retainMs === 0;
}

/** Whether it has only plain limits whose windows are an hour or less. A charge too many on those soon stops mattering. */
export function isBrief({ ticket, operations }: Job): boolean {
  return !ticket && operations.every(endsSoon);
}

/** Charges a brief job slot by slot, and refunds it if a later slot refuses. Equal steps on a hot key then fold into one. */
export class InTurn {
  readonly #slots: Slots;
  /** Steps that refused last time. They go first, so a flood of refusals has nothing to give back. */
  readonly #refusing: Cache<true> = new Cache(10_000);

  constructor(slots: Slots) {
    this.#slots = slots;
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
    const { finisher } = this.#slots;
    const refunds = split({ verb: 'refund', operations, now }, this.#slots).map((step) => finisher.finish(step));
    const outcomes = await finisher.until(Promise.all(refunds), deadline ?? 0);
    const undone = talliesOf(operations, outcomes ?? []);
    return { status: 'ok', tallies: tallies.map((tally, index) => afterUndo(tally, undone[index])) };
  }
}

function firstOf({ operations }: Job): string {
  return valueIdOf(operations[0] as Operation);
}
