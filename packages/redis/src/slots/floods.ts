import { isUnavailable, type Job, type Operation, type Outcome, refuses, valueIdOf } from '@tallygate/core';
import { JOBS_PER_KEY } from '../batching/batch.js';
import { isFinal, isMoving, isUnheard, Overload, wasShed } from '../failures.js';
import type { Slots } from './steps.js';

/** The open decisions on one key of one limit. What they show stays until the last ends, so it holds for the first too. */
interface Demand {
  readonly id: string;
  calls: number;
  cost: number;
  /** Many have been open at once. */
  crowded: boolean;
  /** They have asked for more than the whole limit, or Redis has refused one. */
  excessive: boolean;
  /** Redis has refused one, and allowed none since. */
  refusing: boolean;
}

/** What the other open decisions on its keys tell of one. */
export interface Crowd {
  readonly isFlood: boolean;
  isRefused(): boolean;
}

/** Users who only share a limit that has room for them all are no flood. */
function isFlood(demands: readonly Demand[]): boolean {
  return demands.every(({ crowded }) => crowded) || demands.some(({ crowded, excessive }) => crowded && excessive);
}

/** Tells a flood among the decisions across slots, whose steps no one server sees together. */
export class Floods {
  readonly #slots: Slots;
  readonly #overload: Overload = new Overload();
  readonly #demands: Map<string, Demand> = new Map();

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  /** What a flood loses for lack of time is refused, whatever `onStoreError` says, unless a server has gone silent. */
  watch(job: Job, decide: (crowd: Crowd) => Promise<Outcome>): Promise<Outcome> {
    const demands = job.operations.map((operation) => this.#open(operation));
    return decide({ isFlood: isFlood(demands), isRefused: () => demands.some(({ refusing }) => refusing) }).then(
      (outcome) => {
        if (outcome.status === 'refused') this.#noteRefusal(outcome);
        else for (const demand of demands) demand.refusing = false;
        this.#close(job, demands);
        return outcome;
      },
      (error: unknown) => {
        this.#close(job, demands);
        throw this.#judge(job, isFlood(demands), error);
      },
    );
  }

  #open(operation: Operation): Demand {
    const id = valueIdOf(operation);
    let demand = this.#demands.get(id);
    if (!demand) {
      demand = { id, calls: 0, cost: 0, crowded: false, excessive: false, refusing: false };
      this.#demands.set(id, demand);
    }
    demand.cost += operation.cost;
    if (++demand.calls > JOBS_PER_KEY) demand.crowded = true;
    if (demand.cost > operation.limit && !operation.policy.shadow) demand.excessive = true;
    return demand;
  }

  #close({ operations }: Job, demands: readonly Demand[]): void {
    for (const [index, demand] of demands.entries()) {
      demand.cost -= (operations[index] as Operation).cost;
      if (--demand.calls === 0) this.#demands.delete(demand.id);
    }
  }

  #noteRefusal({ tallies }: Outcome): void {
    for (const tally of tallies) {
      const demand = refuses(tally) && this.#demands.get(valueIdOf(tally.operation));
      if (demand) Object.assign(demand, { excessive: true, refusing: true });
    }
  }

  #judge(job: Job, flooded: boolean, error: unknown): unknown {
    const crowdedOut = wasShed(error) || (flooded && isUnavailable(error) && !isFinal(error) && !isMoving(error));
    const servers = crowdedOut ? this.#slots.healthOf(job) : [];
    if (!crowdedOut || servers.some(({ silent }) => silent)) return error;
    const judged = flooded ? this.#overload.errorFor(true, isUnheard(error)) : error;
    servers[0]?.warnOfOverload(judged as Error, this.#slots.context.runtime.now());
    return judged;
  }
}
