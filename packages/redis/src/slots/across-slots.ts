import { type Job, newTicket, type Outcome, type RefundJob, type SpendJob } from '@tallygate/core';
import { PROVISIONAL_MS } from '../wire/describe.js';
import { Admission } from './admission.js';
import { amendAcross } from './amend.js';
import { chargeAcross } from './charge.js';
import { createAcross } from './create.js';
import { Floods } from './floods.js';
import { InTurn } from './in-turn.js';
import { closeAcross } from './reservation.js';
import { finishAll, inParallel, type Slots, talliesOf, unfinished } from './steps.js';
import type { Voids } from './voids.js';

/** A decision's holds must outlast it by far, however long `timeout` is. */
const LONGEST_DECISION_MS: number = PROVISIONAL_MS / 2;

/** Runs a job whose keys span slots as steps in each, so that it ends whole or leaves nothing. */
export class AcrossSlots {
  readonly #slots: Slots;
  readonly #voids: Voids;
  readonly #inTurn: InTurn;
  readonly #admission: Admission;
  readonly #floods: Floods;
  #jobs: number = 0;

  constructor(slots: Slots, voids: Voids) {
    this.#slots = slots;
    this.#voids = voids;
    this.#inTurn = new InTurn(slots);
    this.#admission = new Admission(slots.context);
    this.#floods = new Floods(slots);
  }

  get idle(): boolean {
    return this.#jobs === 0;
  }

  apply(job: Job): Promise<Outcome> {
    const { runtime, timeoutMs } = this.#slots.context;
    // A spread that adds a field is several times slower.
    const outcome = this.#run(Object.assign({}, job, { deadline: job.deadline ?? runtime.now() + timeoutMs }));
    this.#jobs++;
    outcome.then(this.#ended, this.#ended);
    return outcome;
  }

  readonly #ended = (): void => {
    this.#jobs--;
  };

  #run(job: Job): Promise<Outcome> {
    switch (job.verb) {
      case 'charge':
      case 'refuse':
        return this.#floods.watch(job, (flooded) => this.#charge(job, flooded));
      case 'refund':
        return this.#refund(job);
      case 'settle':
      case 'cancel':
      case 'keep':
        return closeAcross(job, this.#slots);
      case 'amend':
        return amendAcross(job, this.#slots);
      case 'create':
        return createAcross(job, this.#slots);
      default:
        return inParallel(job, this.#slots);
    }
  }

  #charge(job: SpendJob, flooded: boolean): Promise<Outcome> {
    if (InTurn.serves(job)) return this.#inTurn.charge(job);
    return this.#admission.run(job, flooded, () => {
      const deadline = Math.min(job.deadline ?? 0, this.#slots.context.runtime.now() + LONGEST_DECISION_MS);
      return chargeAcross({ ...job, deadline }, this.#slots, this.#voids);
    });
  }

  async #refund(job: RefundJob): Promise<Outcome> {
    const outcomes = await finishAll({ ...job, noteTicket: newTicket(this.#slots.context.runtime) }, this.#slots);
    if (!outcomes) throw unfinished();
    return { status: 'ok', tallies: talliesOf(job.operations, outcomes) };
  }
}
