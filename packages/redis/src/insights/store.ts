import { DAY, type Definition, definitionsKey, type InsightStore, MINUTE, refusedKey } from '@tallygate/core';
import type { Context } from '../context.js';
import type { Errands } from '../errands.js';
import { Script } from '../script.js';
import { INSIGHTS_SCRIPT } from './script.generated.js';

const SCRIPT: Script = new Script(INSIGHTS_SCRIPT);
const MAX_DEFINITIONS: number = 2000;
/** A limit with a monthly window may go unused for as long. */
const DEFINITIONS_TTL_MS: number = 35 * DAY;
const MAX_REFUSED_KEYS: number = 1000;
const REFUSED_TTL_MS: number = 16 * MINUTE;

/** Publishes for the command. It goes by the app's clock, as the command that reads it goes by its own. */
export class RedisInsights implements InsightStore {
  readonly #context: Context;
  readonly #errands: Errands;

  constructor(context: Context, errands: Errands) {
    this.#context = context;
    this.#errands = errands;
  }

  define(definitions: readonly Definition[], keysLastMs: number): Promise<void> {
    const { head, runtime } = this.#context;
    const members = definitions.map((each) => JSON.stringify(each));
    const scores = members.map(() => runtime.wallClock());
    return this.#send(definitionsKey(head), [false, MAX_DEFINITIONS, DEFINITIONS_TTL_MS + keysLastMs, members, scores]);
  }

  countRefused(name: string, counts: readonly (readonly [string, number])[]): Promise<void> {
    const { head, runtime } = this.#context;
    const columns = [counts.map(([key]) => key), counts.map(([, count]) => count)];
    return this.#send(refusedKey(head, name, runtime.wallClock()), [
      true,
      MAX_REFUSED_KEYS,
      REFUSED_TTL_MS,
      ...columns,
    ]);
  }

  /** The script is short and rare, so it goes as source, which no server can have forgotten. */
  async #send(key: string, list: unknown[]): Promise<void> {
    let sent: Promise<unknown> | undefined;
    // A second attempt could count twice, so it only hears of the first again.
    await this.#errands.run(() => {
      sent ??= SCRIPT.run(this.#context.client, [key], JSON.stringify(list), true);
      return sent;
    });
  }
}
