import { refusalOf } from '../algorithms/figures.js';
import { SECOND } from '../input/duration.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import { algorithmOf, refuses, type Tally } from '../jobs/tally.js';
import type { Waiter } from './waiter.js';

/** For what another process may free at any moment. It varies, so that no process is always just too late. */
export function pollMs(): number {
  return 80 + Math.random() * 20;
}

/** A refund or a reset in another process is rare, but should not go unseen for a whole window. */
export const LONGEST_SLEEP_MS: number = SECOND;

function waitOf(tallies: readonly Tally[]): number {
  return refusalOf(tallies).retryAfterMs ?? Infinity;
}

/** A slot or a reservation may be given back long before it lapses. */
function withHoldsFreed(tally: Tally): Tally {
  return { ...tally, lapses: tally.lapses?.map((lapse) => ({ ...lapse, at: tally.now })) };
}

/** No algorithm admits more than it has spare, and then its limit for each window that begins. */
function leastTimeFor(cost: number, tally: Tally): number {
  const { limit, policy } = tally.operation;
  const { shadow, holdMs, resetsAfterBlock, algorithm, lengthMs } = policy;
  const excess = cost - Math.max(0, algorithm.capacity(tally) - tally.value);
  if (excess <= 0 || shadow || holdMs > 0 || resetsAfterBlock || algorithm.isStock || limit === 0) return 0;
  return (Math.ceil(excess / limit) - 1) * lengthMs;
}

/** What the refusal of a queue's first waiter says about the wait. Its times are never too long, but may be too short. */
export class Forecast {
  readonly refused: Waiter;
  /** The limit that holds it up longest. */
  readonly bottleneck: Operation;
  /** When to ask again. */
  readonly sleepMs: number;
  /** The earliest that it can pass, by `performance.now()`. Infinity for never. */
  readonly passesAt: number;
  readonly #tallies: ReadonlyMap<string, Tally>;
  readonly #madeAt: number = performance.now();

  constructor(refused: Waiter, tallies: readonly Tally[]) {
    const freed = tallies.map(withHoldsFreed);
    const earliestMs = waitOf(freed);
    const [longest] = freed.filter(refuses).sort((a, b) => waitOf([b]) - waitOf([a]) || 0);
    this.refused = refused;
    this.bottleneck = (longest ?? (tallies[0] as Tally)).operation;
    // A timer may fire up to a millisecond early.
    this.sleepMs = Math.min(waitOf(tallies) + 1, earliestMs > 0 ? earliestMs + 1 : pollMs(), LONGEST_SLEEP_MS);
    this.passesAt = this.#madeAt + earliestMs;
    this.#tallies = new Map(tallies.map((tally) => [valueIdOf(tally.operation), tally]));
  }

  /** Whether it costs more than a limit ever allows, which is a refusal of another kind. */
  isTooLarge(waiter: Waiter): boolean {
    for (const [id, operation] of waiter.operations) {
      const refused = this.#tallies.get(id) as Tally;
      const tally = refused.operation.isOverridden ? refused : { ...refused, operation };
      if (!operation.policy.shadow && operation.cost > algorithmOf(tally).capacity(tally)) return true;
    }
    return false;
  }

  /** Whether it cannot pass in time, behind waiters that cost `ahead` by value id. `isHeldUp`: by this refusal. */
  isTooLate(waiter: Waiter, ahead: ReadonlyMap<string, number>, isHeldUp: boolean): boolean {
    let passesAt = isHeldUp ? this.passesAt : 0;
    for (const [id, { cost, limit }] of waiter.operations) {
      const tally = this.#tallies.get(id) as Tally;
      if (limit !== tally.operation.limit) continue;
      passesAt = Math.max(passesAt, this.#madeAt + leastTimeFor((ahead.get(id) ?? 0) + cost, tally));
    }
    return passesAt === Infinity || passesAt > waiter.deadline;
  }
}
