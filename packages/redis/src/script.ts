import { createHash } from 'node:crypto';
import { messageOf } from '@tallygate/core';
import type { ClientAdapter } from './clients/adapter.js';
import type { Context } from './context.js';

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
  run(client: ClientAdapter, keys: string[], argument: string, load: boolean): Promise<unknown> {
    try {
      return client.evaluate(load ? 'eval' : 'evalsha', load ? this.#source : this.#sha, keys, argument);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Makes a call that carries no job. A `first` call, which must be harmless to repeat, sends the source just ahead of
   * itself: a far server that lacks it would otherwise cost the first decision one more round trip.
   */
  async ask({ client, runtime, events }: Context, keys: string[], argument: string, first: boolean): Promise<string> {
    const sentAt = runtime.now();
    const loading = first ? this.run(client, keys, argument, true) : undefined;
    loading?.catch(() => undefined);
    let reloaded = first;
    try {
      return String(await this.run(client, keys, argument, false));
    } catch (error) {
      if (!isScriptMissing(error)) throw error;
      reloaded = true;
      return String(await (loading ?? this.run(client, keys, argument, true)));
    } finally {
      events.emit('call', { size: 0, durationMs: runtime.now() - sentAt, reloaded });
    }
  }
}
