import { isUnavailable, type Job, messageOf, type Outcome, TallygateError } from '@tallygate/core';
import type { Context } from '../context.js';

/** The notes that make a step safe to repeat last a little longer than this: see lua/lib/notes.lua. */
export const FINISH_WITHIN_MS: number = 120_000;
const LONGEST_PAUSE_MS: number = 250;
/** However many steps wait for Redis, about this many a millisecond try it. */
const TRIES_PER_MS: number = 4;

/** Repeats the steps that end a decision until Redis acknowledges them. Each is safe to apply twice. */
export class Finisher {
  readonly #context: Context;
  readonly #submit: (job: Job) => Promise<Outcome>;
  readonly #pending: Set<Promise<unknown>> = new Set();
  #closed: boolean = false;

  constructor(context: Context, submit: (job: Job) => Promise<Outcome>) {
    this.#context = context;
    this.#submit = submit;
  }

  /** How many steps are unfinished. */
  get size(): number {
    return this.#pending.size;
  }

  /** It goes on whether or not anyone waits for it. */
  finish(step: Job, withinMs: number = FINISH_WITHIN_MS): Promise<Outcome> {
    const outcome = this.#repeat(Object.assign({}, step, { deadline: undefined, finishing: true }), withinMs);
    const done = (abandoned: boolean): void => {
      this.#pending.delete(outcome);
      this.#report(abandoned);
    };
    this.#pending.add(outcome);
    this.#report(false);
    outcome.then(
      () => done(false),
      (error: unknown) => {
        done(true);
        this.#context.events.warnOnce({
          code: 'CLEANUP_FAILED',
          message: `a decision could not be finished or taken back: ${messageOf(error)}`,
        });
      },
    );
    return outcome;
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

  /** Gives the steps one more timeout. */
  async close(): Promise<void> {
    const deadline = this.#context.runtime.now() + this.#context.timeoutMs;
    while (this.#pending.size > 0 && (await this.until(Promise.allSettled(this.#pending), deadline))) {
      // One step may lead to the next.
      await new Promise<void>((resolve) => this.#context.runtime.endOfTurn(resolve));
    }
    this.#closed = true;
  }

  #report(abandoned: boolean): void {
    for (const watcher of this.#context.events.watchers) watcher.steps(this.size, abandoned);
  }

  async #repeat(step: Job, withinMs: number): Promise<Outcome> {
    const { client, runtime, timeoutMs } = this.#context;
    // A user's client keeps the process alive for as long as it can send. The limiter's own does not.
    const keepsAliveUntil = client.close ? runtime.now() + FINISH_WITHIN_MS : -Infinity;
    const lastTry = runtime.now() + withinMs - Math.min(timeoutMs, withinMs / 2);
    for (let tries = 1; ; tries++) {
      if (this.#closed) throw new TallygateError('LIMITER_CLOSED', 'the limiter was closed before Redis answered');
      try {
        return await this.#submit(step);
      } catch (error) {
        if (!isUnavailable(error) || runtime.now() >= lastTry) throw error;
      }
      const pauseMs = Math.max(
        Math.min(5 * 2 ** tries, LONGEST_PAUSE_MS),
        (runtime.random() * this.size) / TRIES_PER_MS,
      );
      await new Promise<void>((resolve) => {
        const timer = runtime.after(pauseMs, resolve);
        if (runtime.now() > keepsAliveUntil) timer.unref();
      });
    }
  }
}
