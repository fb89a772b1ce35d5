/** A store error is not a charge: one that was made, though its caller never heard so, is taken back. */
import {
  type IdempotencyRecord,
  inRecordOrder,
  isSharded,
  type Job,
  type Operation,
  type Outcome,
  type Replay,
  type SpendJob,
} from '@tallygate/core';
import type { OnUnheard } from '../batching/batch.js';
import type { Context } from '../context.js';
import { isUnheard, unavailable } from '../failures.js';
import { placesOf } from '../slots/records.js';
import type { Finisher, Submit } from './finisher.js';

/** More unheard keyed calls than this are left as they are, so that a long outage cannot fill this process's memory. */
const MAX_PENDING: number = 10_000;

const ignore = (): void => undefined;

/** The operations of a job, as the record says that they were charged. */
function chargedBy({ verb, operations }: SpendJob, { chargedAt, parts, applied }: Replay): Operation[] {
  const sorted = inRecordOrder(operations.filter((each) => !isSharded(each)));
  // Whether a shadow limit was charged is not recorded, and it refuses no one.
  return operations
    .filter(({ policy }) => !policy.shadow)
    .map((each) => ({
      ...each,
      chargedAt: parts?.[sorted.indexOf(each)] ?? chargedAt,
      cost: verb === 'clamp' ? applied : each.cost,
    }));
}

export class TakeBack {
  readonly #context: Context;
  readonly #finisher: Finisher;
  readonly #submit: Submit;
  /** By record. */
  readonly #pending: Map<string, Promise<unknown>> = new Map();

  constructor(context: Context, finisher: Finisher, submit: Submit) {
    this.#context = context;
    this.#finisher = finisher;
    this.#submit = submit;
  }

  /** For a charge with no idempotency key, which only its receipt knows of. */
  readonly unkeyed: OnUnheard = ({ now, ticket, label }, fate) => {
    const refund = (outcome: Outcome | undefined): unknown => {
      const operations = (outcome?.status === 'ok' ? outcome.tallies : [])
        .filter(({ verdict, applied, operation }) => verdict === 'fits' && (applied !== 0 || operation.holdMs > 0))
        .map(({ operation, applied, opened, now: chargedAt }) => ({ ...operation, cost: applied, opened, chargedAt }));
      if (operations.length === 0) return undefined;
      return this.#finisher.finish({ verb: 'refund', unheard: true, operations, now, ticket, label });
    };
    this.#finisher.track(fate.then(refund));
  };

  /** Runs a charge that has an idempotency key. Its record tells for as long as that lasts, and tells of any retry too. */
  async keyed(given: SpendJob, record: IdempotencyRecord): Promise<Outcome> {
    const { runtime, timeoutMs } = this.#context;
    // A retry from this process would be answered from the record that is about to go.
    const earlier = this.#pending.get(record.id)?.then(() => true);
    const job = earlier ? { ...given, deadline: given.deadline ?? runtime.now() + timeoutMs } : given;
    if (earlier && !(await this.#finisher.until(earlier, job.deadline ?? 0)))
      throw unavailable('Redis has not answered since the last call with this idempotencyKey');
    let decided: Promise<unknown> | undefined;
    const onUnheard: OnUnheard = (_, fate) => {
      decided = fate.catch(ignore);
    };
    try {
      return await this.#submit(job, record.isSpread ? onUnheard : undefined);
    } catch (error) {
      if (job.verb !== 'refuse' && isUnheard(error) && this.#finisher.size < MAX_PENDING)
        this.#add(job, record, decided);
      throw error;
    }
  }

  /** Across slots, the record is sure to be in its place only once the decision is `decided`. */
  #add(job: SpendJob, record: IdempotencyRecord, decided: Promise<unknown> | undefined): void {
    const places = placesOf(record);
    const own = Promise.resolve(decided).then(() => Promise.all(places.map((place) => this.#disown(job, place))));
    const done = (): boolean => this.#pending.get(record.id) === work && this.#pending.delete(record.id);
    const work: Promise<unknown> = Promise.allSettled([this.#pending.get(record.id), own]).then(done);
    this.#pending.set(record.id, work);
  }

  async #disown(job: SpendJob, record: IdempotencyRecord): Promise<void> {
    const { ticket, now, label } = job;
    const finish = (step: Job): Promise<Outcome> => this.#finisher.finish(step, record.ttlMs);
    const { replay } = await finish({ verb: 'disown', operations: [], ticket, record, now });
    if (!replay) return;
    const operations = chargedBy(job, replay);
    await finish({ verb: 'refund', unheard: true, operations, ticket: replay.ticket, record, now, label });
  }
}
