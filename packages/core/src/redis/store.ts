import calculateSlot from 'cluster-key-slot';
import { messageOf } from '../model/errors.js';
import type { Job, Outcome, Store } from '../model/job.js';
import { acrossSlots, type Slots } from './across-slots.js';
import { tagOf } from './batch.js';
import { Batcher } from './batcher.js';
import type { Context } from './context.js';

/** Counts in Redis. */
export class RedisStore implements Store {
  readonly #context: Context;
  readonly #batcher: Batcher;
  readonly #slots: Slots;

  constructor(context: Context) {
    this.#context = context;
    this.#batcher = new Batcher(context);
    this.#slots = {
      timeoutMs: context.timeoutMs,
      slotOf: calculateSlot,
      submit: (job) => this.#batcher.submit(job, calculateSlot(tagOf(job))),
      undoFailed: (error) =>
        context.warnOnce({
          code: 'CLEANUP_FAILED',
          message: `a refused decision stays partly charged: ${messageOf(error)}`,
        }),
    };
  }

  apply(job: Job): Promise<Outcome> {
    if (!this.#context.link.isCluster) return this.#batcher.submit(job, 0);
    const tag = tagOf(job);
    const slot = calculateSlot(tag);
    const elsewhere = (other: { tag: string }): boolean => other.tag !== tag && calculateSlot(other.tag) !== slot;
    const spans = job.operations.some(elsewhere) || (job.once && elsewhere(job.once));
    return spans ? acrossSlots(job, this.#slots) : this.#batcher.submit(job, slot);
  }

  async close(): Promise<void> {
    await this.#batcher.close();
    this.#context.link.close?.();
  }
}
