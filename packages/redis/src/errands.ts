import { closedError } from '@tallygate/core';
import type { Context } from './context.js';
import { isFinal, pauseAfter, refused, unavailable } from './failures.js';

/** Runs the script calls that carry no job, and so go round the batches and their deadlines. */
export class Errands {
  readonly #context: Context;
  #isClosed: boolean = false;

  constructor(context: Context) {
    this.#context = context;
  }

  /**
   * Tries `attempt` until it gives a result, Redis refuses it or the time is up, so it must be harmless to repeat.
   * With `patienceMs` in place of the limiter's timeout, it keeps no process alive.
   */
  run<Result>(attempt: () => Promise<Result>, patienceMs?: number): Promise<Result> {
    const { runtime, client, timeoutMs } = this.#context;
    const waitMs = patienceMs ?? timeoutMs;
    return new Promise((resolve, reject) => {
      let lastError: unknown;
      let isOver = false;
      // After a blocked turn, timers fire before the sockets are read, and the answer may be there.
      const timer = runtime.after(waitMs, () =>
        runtime.endOfTurn(() => {
          isOver = true;
          reject(unavailable(`Redis did not answer within ${waitMs} ms`, client.connectionError?.() ?? lastError));
        }),
      );
      if (patienceMs !== undefined) timer.unref();
      const send = async (failures: number): Promise<void> => {
        if (isOver) return;
        try {
          if (this.#isClosed) reject(closedError());
          else resolve(await attempt());
        } catch (error) {
          lastError = error;
          if (!isFinal(error)) {
            runtime.after(pauseAfter(failures), () => send(failures + 1)).unref();
            return;
          }
          reject(refused(error));
        }
        timer.close();
      };
      send(1);
    });
  }

  close(): void {
    this.#isClosed = true;
  }
}
