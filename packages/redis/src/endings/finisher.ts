import { isUnavailable, type Job, messageOf, type Outcome, TallygateError } from '@tallygate/core';
import type { OnUnheard } from '../batching/batch.js';
import type { Context } from '../context.js';

export type Submit = (job: Job, onUnheard?: OnUnheard) => Promise<Outcome>;

const FINISH_WITHIN_MS: number = 120_000;
const LONGEST_PAUSE_MS: number = 250;
/** However many jobs wait for Redis, about this many a millisecond try it. */
const TRIES_PER_MS: number = 4;

interface Try {
  readonly outcome: Promise<Outcome>;
  /** Set if it fails and may have been applied, for a job that must not be applied twice. */
  fate: Promise<Outcome | undefined> | undefined;
}

export function isEnding({ verb }: Job): boolean {
  return verb === 'refund' || verb === 'settle' || verb === 'cancel' || verb === 'keep';
}

/**
 * Repeats whatever ends something until Redis acknowledges it. Each such job finds nothing to do the second time, apart
 * from a refund, which is sent again only once its receipt has shown that it was not made.
 */
export class Finisher {
  readonly #context: Context;
  readonly #submit: Submit;
  readonly #pending: Set<Promise<unknown>> = new Set();
  /** Of those, the jobs that Redis has yet to acknowledge. The rest only wait for such jobs. */
  #steps: number = 0;
  /** One fault fails all that waits for it, and is counted once. */
  readonly #counted: WeakSet<object> = new WeakSet();
  #closed: boolean = false;

  constructor(context: Context, submit: Submit) {
    this.#context = context;
    this.#submit = submit;
  }

  /** How many jobs are unfinished. */
  get size(): number {
    return this.#pending.size;
  }

  /** Gives the result of the first try. If that is a store error, the job goes on without its caller. */
  begin(job: Job): Promise<Outcome> {
    const first = this.#try(job);
    first.outcome.then(undefined, (error: unknown) => {
      if (isUnavailable(error)) this.finish(job, FINISH_WITHIN_MS, first);
    });
    return first.outcome;
  }

  /** It goes on whether or not anyone waits for it. */
  finish(job: Job, withinMs: number = FINISH_WITHIN_MS, first?: Try): Promise<Outcome> {
    const outcome = this.#repeat(Object.assign({}, job, { deadline: undefined, finishing: true }), withinMs, first);
    this.track(outcome, 1);
    return outcome;
  }

  /** Has `close` wait for `work`, and warns if it fails. */
  track(work: Promise<unknown>, steps: number = 0): void {
    const done = (abandoned: boolean): void => {
      this.#pending.delete(work);
      this.#steps -= steps;
      this.#report(abandoned);
    };
    this.#pending.add(work);
    this.#steps += steps;
    this.#report(false);
    work.then(
      () => done(false),
      (error: unknown) => {
        done(steps > 0 || !this.#counted.has(Object(error)));
        this.#counted.add(Object(error));
        this.#context.events.warnOnce({
          code: 'CLEANUP_FAILED',
          message: `a decision could not be finished or taken back: ${messageOf(error)}`,
        });
      },
    );
  }

  /** Gives the result of `work`, or nothing if it fails or the deadline comes first. */
  until<Result>(work: Promise<Result>, deadline: number): Promise<Result | undefined> {
    const { runtime } = this.#context;
    return new Promise((resolve) => {
      const timer = runtime.after(Math.max(0, deadline - runtime.now()), () =>
        runtime.endOfTurn(() => resolve(undefined)),
      );
      work.then(resolve, () => resolve(undefined)).finally(() => timer.close());
    });
  }

  /** Gives the jobs one more timeout. */
  async close(): Promise<void> {
    const deadline = this.#context.runtime.now() + this.#context.timeoutMs;
    while (this.#pending.size > 0 && (await this.until(Promise.allSettled(this.#pending), deadline))) {
      // One job may lead to the next.
      await new Promise<void>((resolve) => this.#context.runtime.endOfTurn(resolve));
    }
    this.#closed = true;
  }

  #report(abandoned: boolean): void {
    for (const watcher of this.#context.events.watchers) watcher.steps(this.#steps, abandoned);
  }

  #try(job: Job): Try {
    const watch: OnUnheard = (_, fate) => {
      made.fate = fate;
    };
    const made: Try = { outcome: this.#submit(job, job.verb === 'refund' ? watch : undefined), fate: undefined };
    return made;
  }

  async #repeat(job: Job, withinMs: number, first: Try | undefined): Promise<Outcome> {
    const { client, runtime } = this.#context;
    const startedAt = runtime.now();
    for (let tries = 1; ; tries++) {
      if (this.#closed) throw new TallygateError('LIMITER_CLOSED', 'the limiter was closed before Redis answered');
      const isLast = runtime.now() >= startedAt + withinMs;
      const made = (tries === 1 && first) || this.#try(job);
      try {
        return await made.outcome;
      } catch (error) {
        const applied = await made.fate;
        if (applied) return applied;
        if (!isUnavailable(error) || isLast) throw error;
      }
      const pauseMs = Math.max(
        Math.min(5 * 2 ** tries, LONGEST_PAUSE_MS),
        (runtime.random() * this.size) / TRIES_PER_MS,
      );
      await new Promise<void>((resolve) => {
        const timer = runtime.after(pauseMs, resolve);
        // A user's client keeps the process alive for as long as it can send. The limiter's own does not.
        if (!client.close || runtime.now() > startedAt + FINISH_WITHIN_MS) timer.unref();
      });
    }
  }
}
