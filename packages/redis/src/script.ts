import { createHash } from 'node:crypto';
import { messageOf, sleep } from '@tallygate/core';
import type { ClientAdapter } from './clients/adapter.js';
import type { Context } from './context.js';
import { isQueueFull, pauseAfter } from './failures.js';

/** A server may forget a script at any time. */
export function isScriptMissing(error: unknown): boolean {
  return messageOf(error).includes('NOSCRIPT');
}

export class Script {
  readonly #source: string;
  readonly #sha: string;

  constructor(source: string) {
    this.#source = source;
    this.#sha = createHash('sha1').update(source).digest('hex');
  }

  /** Runs it by its hash or, to `load` it, by its source. It never throws. */
  run(client: ClientAdapter, keys: string[], args: readonly string[], load: boolean): Promise<unknown> {
    try {
      return client.evaluate(load ? 'eval' : 'evalsha', load ? this.#source : this.#sha, keys, args);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Makes a call that carries no job. A `first` call, which must be harmless to repeat, sends the source just ahead of
   * itself: a far server that lacks it would otherwise cost the first decision one more round trip.
   */
  async ask(context: Context, keys: string[], argument: string | readonly string[], first: boolean): Promise<string> {
    const { runtime, events } = context;
    const run = (load: boolean): Promise<unknown> => this.#runWhenRoom(context, keys, [argument].flat(), load);
    const sentAt = runtime.now();
    const loading = first ? run(true) : undefined;
    loading?.catch(() => undefined);
    let reloaded = first;
    try {
      return String(await run(false));
    } catch (error) {
      if (!isScriptMissing(error)) throw error;
      reloaded = true;
      return String(await (loading ?? run(true)));
    } finally {
      events.emit('call', { size: 0, durationMs: runtime.now() - sentAt, reloaded });
    }
  }

  /** The questions of a survey are sent together, and must all be answered though the client's queue cannot hold them. */
  async #runWhenRoom(context: Context, keys: string[], args: string[], load: boolean): Promise<unknown> {
    const { client, runtime, timeoutMs } = context;
    const deadline = runtime.now() + timeoutMs;
    for (let failures = 0; ; failures++) {
      try {
        return await this.run(client, keys, args, load);
      } catch (error) {
        if (!isQueueFull(error) || runtime.now() >= deadline) throw error;
      }
      await sleep(runtime, runtime.random() * pauseAfter(failures));
    }
  }
}
