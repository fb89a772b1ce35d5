import { exceedsLimit, refusalOf } from '../algorithms/figures.js';
import type { TallygateError } from '../base/errors.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { refuses, type Tally } from '../jobs/tally.js';
import { Refusal } from '../local/refusal.js';
import type { Answer, Waiter } from './waiter.js';

function waitOf(tallies: readonly Tally[]): number {
  return refusalOf(tallies).retryAfterMs ?? Infinity;
}

/** A slot or a reservation may be given back long before it lapses. */
function withHoldsFreed(tally: Tally): Tally {
  return tally.lapses ? { ...tally, lapses: tally.lapses.map((lapse) => ({ ...lapse, at: tally.now })) } : tally;
}

/** No algorithm admits more than it has spare, and then its limit for each window that begins. */
function leastTimeFor(cost: number, tally: Tally): number {
  const { limit, policy } = tally.operation;
  const { shadow, holdMs, resetsAfterBlock, algorithm, lengthMs } = policy;
  const excess = cost - Math.max(0, algorithm.capacity(tally) - tally.value);
  if (excess <= 0 || shadow || holdMs > 0 || resetsAfterBlock || algorithm.isStock || limit === 0) return 0;
  return (Math.ceil(excess / limit) - 1) * lengthMs;
}

/**
 * What the refusal of a queue's first waiter says about the wait. Its times are never too long, but may be too short.
 * A refusal for a store error says nothing, so it turns no one away before their time is up.
 */
export class Forecast {
  readonly refused: Waiter;
  readonly error: TallygateError | undefined;
  /** The limit that holds it up longest. A store error has none. */
  readonly bottleneck: Operation | undefined;
  /** The earliest that it can pass, by the runtime's clock. Infinity for never. */
  readonly passesAt: number;
  readonly #tallies: readonly Tally[];
  readonly #madeAt: number;

  constructor(refused: Waiter, { tallies, error }: Answer, now: number) {
    const freed = tallies.map(withHoldsFreed);
    const [longest] = freed.filter(refuses).sort((a, b) => waitOf([b]) - waitOf([a]) || 0);
    this.refused = refused;
    this.error = error;
    this.bottleneck = longest && refused.counterpartOf(longest.operation);
    this.passesAt = now + waitOf(freed);
    this.#tallies = tallies;
    this.#madeAt = now;
  }

  /** The refusal, with its times counted down. */
  refusalAt(now: number): Outcome {
    return new Refusal(this.#tallies).after(now - this.#madeAt);
  }

  /** Whether it costs more than a limit ever allows, which is a refusal of another kind. */
  isTooLarge(waiter: Waiter): boolean {
    return this.#tallies.some((refused) => {
      const operation = waiter.counterpartOf(refused.operation);
      const ruled = refused.operation.isOverridden ? { ...refused.operation, cost: operation.cost } : operation;
      return !operation.policy.shadow && exceedsLimit({ ...refused, operation: ruled });
    });
  }

  /** Whether it cannot pass in time, behind waiters that cost `ahead` by value id. `isHeldUp`: by this refusal. */
  isTooLate(waiter: Waiter, ahead: ReadonlyMap<string, number> | undefined, isHeldUp: boolean): boolean {
    if (isHeldUp && (this.passesAt === Infinity || this.passesAt > waiter.deadline)) return true;
    if (waiter.deadline === Infinity) return false;
    return this.#tallies.some((tally) => {
      const operation = waiter.counterpartOf(tally.operation);
      const cost = (ahead?.get(valueIdOf(operation)) ?? 0) + operation.cost;
      return operation.limit === tally.operation.limit && this.#madeAt + leastTimeFor(cost, tally) > waiter.deadline;
    });
  }
}
