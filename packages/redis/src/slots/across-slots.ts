import { type Job, type Outcome, type SpendJob, TallygateError } from '@tallygate/core';
import type { OnUnheard } from '../batching/batch.js';
import { Admission } from './admission.js';
import { commit } from './commit.js';
import { Floods } from './floods.js';
import { InTurn, isBrief } from './in-turn.js';
import { Piles } from './records.js';
import { inParallel, type Slots, split } from './steps.js';

/** Runs a job whose keys span slots as steps in each, so that it ends whole or leaves nothing. */
export class AcrossSlots {
  readonly #slots: Slots;
  readonly #inTurn: InTurn;
  readonly #admission: Admission;
  readonly #floods: Floods;
  readonly #piles: Piles;
  #jobs: number = 0;

  constructor(slots: Slots) {
    this.#slots = slots;
    this.#inTurn = new InTurn(slots);
    this.#admission = new Admission(slots.context);
    this.#floods = new Floods(slots);
    this.#piles = new Piles(slots.context);
  }

  get idle(): boolean {
    return this.#jobs === 0;
  }

  apply(job: Job, onUnheard: OnUnheard | undefined): Promise<Outcome> {
    const { runtime, timeoutMs } = this.#slots.context;
    // A spread that adds a field is several times slower.
    const outcome = this.#run(
      Object.assign({}, job, { deadline: job.deadline ?? runtime.now() + timeoutMs }),
      onUnheard,
    );
    this.#jobs++;
    outcome.then(this.#ended, this.#ended);
    return outcome;
  }

  readonly #ended = (): void => {
    this.#jobs--;
  };

  #run(job: Job, onUnheard: OnUnheard | undefined): Promise<Outcome> {
    switch (job.verb) {
      case 'peek':
        return inParallel(job, this.#slots);
      case 'charge':
      case 'refuse':
        return this.#floods.watch(job, (crowd) => {
          if (job.verb === 'charge' && isBrief(job)) return this.#inTurn.charge(job);
          return this.#admission.run(job, crowd.isFlood, () => this.#charge(job, crowd.isRefused(), onUnheard));
        });
      case 'reset':
        // A corrupt value can have no intent, and a reset is how it is mended.
        return commit(job, this.#slots, onUnheard).catch((error: unknown) =>
          error instanceof TallygateError && error.code === 'CORRUPT_VALUE'
            ? inParallel(job, this.#slots)
            : Promise.reject(error),
        );
      default:
        return commit(job, this.#slots, onUnheard);
    }
  }

  async #charge(job: SpendJob, isRefused: boolean, onUnheard: OnUnheard | undefined): Promise<Outcome> {
    const refusal = isRefused && (await this.#refusalOf(job));
    return refusal || commit(job, this.#slots, onUnheard, job.record && !this.#piles.admits(job.record));
  }

  /** In a crowd that is being refused, reads cost far less than intents that are dropped, and those on one key fold. */
  async #refusalOf(job: SpendJob): Promise<Outcome | undefined> {
    const { operations, record, now, deadline } = job;
    if (operations.length === 0 || operations.some(({ policy }) => policy.blockFor || policy.marks)) return undefined;
    const outcome = await inParallel({ verb: 'peek', operations, now, deadline }, this.#slots);
    if (outcome.status !== 'refused') return undefined;
    // What has no room may have gone to the first call with this idempotency key.
    const step = { phase: 'ask', intent: '', guards: record?.id } as const;
    const asked = record ? split({ ...job, verb: 'refuse', operations: [], step }, this.#slots) : [];
    const answers = await Promise.all(asked.map((each) => this.#slots.submit(each)));
    const replayed = answers.find(({ replay }) => replay);
    if (replayed) return { ...replayed, tallies: outcome.tallies };
    return answers.every(({ status }) => status === 'refused') ? outcome : undefined;
  }
}
