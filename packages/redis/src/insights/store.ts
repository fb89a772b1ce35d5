import {
  countsOf,
  DAY,
  type Definition,
  definitionsKey,
  type InsightStore,
  MINUTE,
  type Ranking,
  rankingKey,
  type Traffic,
  trafficKey,
} from '@tallygate/core';
import type { Context } from '../context.js';
import type { Errands } from '../errands.js';
import { Script } from '../script.js';
import { INSIGHTS_SCRIPT } from './script.generated.js';

const SCRIPT: Script = new Script(INSIGHTS_SCRIPT);
const MAX_DEFINITIONS: number = 2000;
/** A limit with a monthly window may go unused for as long. */
const DEFINITIONS_TTL_MS: number = 35 * DAY;
const MAX_COUNTS: number = 1000;
const RANKING_TTL_MS: number = 16 * MINUTE;
const TRAFFIC_TTL_MS: number = 62 * MINUTE;

type Sums = readonly (readonly [member: string, sum: number])[];

/** Publishes for support. It goes by the app's clock, as whoever reads it goes by their own. */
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

  rank(ranking: Ranking, name: string, sums: Sums): Promise<void> {
    const { head, runtime } = this.#context;
    return this.#add(rankingKey(head, ranking, name, runtime.wallClock()), RANKING_TTL_MS, sums);
  }

  async countTraffic(traffic: readonly Traffic[]): Promise<void> {
    const add = (at: number): Promise<void> =>
      this.#add(
        trafficKey(this.#context.head, at),
        TRAFFIC_TTL_MS,
        traffic.filter((each) => each.at === at).flatMap(countsOf),
      );
    await Promise.all([...new Set(traffic.map(({ at }) => at))].map(add));
  }

  #add(key: string, ttlMs: number, sums: Sums): Promise<void> {
    return this.#send(key, [true, MAX_COUNTS, ttlMs, sums.map(([member]) => member), sums.map(([, sum]) => sum)]);
  }

  /** The script is short and rare, so it goes as source, which no server can have forgotten. */
  async #send(key: string, list: unknown[]): Promise<void> {
    let sent: Promise<unknown> | undefined;
    // A second attempt could count twice, so it only hears of the first again.
    await this.#errands.run(() => {
      sent ??= SCRIPT.run(this.#context.client, [key], [JSON.stringify(list)], true);
      return sent;
    });
  }
}
