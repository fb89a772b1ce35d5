import type { TallygateError } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Decision } from '../jobs/decision.js';
import { type Operation, sharesUsage } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { Tally } from '../jobs/tally.js';
import { HeapItem } from './heap.js';

/** What the limiter makes of an outcome. One with no tallies is a ruling by `onStoreError`. */
export interface Answer {
  readonly decision: Decision;
  readonly tallies: readonly Tally[];
  /** Why the decision is degraded, if it is. */
  readonly error: TallygateError | undefined;
}

export type Ending<Some extends Answer = Answer> = { answer: Some } | { error: unknown };

/** Whether `operation` cannot fit while `other`, which counts in the same stored value, does not. */
export function needsAsMuch(operation: Operation, other: Operation): boolean {
  return operation.cost >= other.cost && operation.limit <= other.limit && operation.policy === other.policy;
}

/**
 * One call, from its arrival to its only ending. There may be a million, so it is one object with no closures, and the
 * limiter supplies the rest as a subclass.
 */
export abstract class Waiter<Some extends Answer = Answer> extends HeapItem {
  readonly operations: readonly Operation[];
  readonly priority: number;
  /** Counts up with each call. */
  arrival: number = 0;
  /** The store has been asked for it, and has yet to answer. */
  isAsking: boolean = false;
  ending: Ending<Some> | undefined;

  constructor(operations: readonly Operation[], priority: number) {
    super();
    this.operations = operations;
    this.priority = priority;
  }

  /** By the runtime's clock. */
  abstract get deadline(): number;
  /** It has an idempotency key, so it may be a replay. */
  protected abstract get isKeyed(): boolean;
  /** A `fresh` attempt is not answered from the cached refusals. */
  protected abstract attempt(fresh: boolean): Eventually<Some>;
  protected abstract peek(): Eventually<Some>;
  protected abstract refuse(outcome: Outcome, error: TallygateError | undefined): Some;
  /** Gives back what was charged to a call that had ended meanwhile. */
  protected abstract undo(answer: Some): Promise<void>;
  protected abstract onEnd(): void;

  /** The operations that can hold it up. */
  get enforced(): Operation[] {
    return this.operations.filter(({ policy }) => !policy.shadow);
  }

  get mayEarnBlock(): boolean {
    return this.operations.some(({ policy }) => policy.blockFor);
  }

  precedes(other: Waiter): boolean {
    return this.priority === other.priority ? this.arrival < other.arrival : this.priority > other.priority;
  }

  /** Its own operation on the same stored value as `other`, which it must have. */
  counterpartOf(other: Operation): Operation {
    return this.operations.find((each) => sharesUsage(each, other)) as Operation;
  }

  /** Whether it cannot pass while `other`, which has the same keys, does not. */
  needsAsMuchAs(other: Waiter): boolean {
    return this.operations.every((each) => needsAsMuch(each, other.counterpartOf(each)));
  }

  /**
   * Asks the store, and ends unless it is refused. The `last` question ends it in any case, like a call that does not
   * wait. Undefined for a fault that `onStoreError` does not decide.
   */
  async ask(how: 'first' | 'again' | 'last'): Promise<Answer | undefined> {
    this.isAsking = true;
    try {
      // To wait is no offence, so it looks before it earns a lock-out.
      const seen = how !== 'last' && this.mayEarnBlock ? await this.peek() : undefined;
      if (seen && !seen.decision.allowed) return seen;
      const answer = await this.attempt(how === 'again');
      if (this.ending) await this.undo(answer);
      else if (how === 'last' || answer.decision.allowed) this.end({ answer });
      return answer;
    } catch (error) {
      this.end({ error });
      return undefined;
    } finally {
      this.isAsking = false;
    }
  }

  /** Ends with a refusal that another call on its keys got, and says so, unless only the store can answer for it. */
  share(refusal: Outcome, error: TallygateError | undefined): boolean {
    if (this.isKeyed || this.mayEarnBlock) return false;
    const tallies = this.operations.flatMap((own) =>
      refusal.tallies.filter((each) => sharesUsage(each.operation, own)),
    );
    this.end({ answer: this.refuse({ status: 'refused', tallies }, error) });
    return true;
  }

  end(ending: Ending<Some>): void {
    if (this.ending) return;
    this.ending = ending;
    this.onEnd();
  }
}
