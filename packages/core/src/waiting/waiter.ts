import { closedError, messageOf, type TallygateError } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Decision } from '../jobs/decision.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import type { Tally } from '../jobs/tally.js';
import type { Backend } from '../local/backend.js';

/** What the limiter makes of an outcome. One with no tallies is a ruling by `onStoreError`. */
export interface Answer {
  readonly decision: Decision;
  readonly tallies: readonly Tally[];
  /** Why the decision is degraded, if it is. */
  readonly error: TallygateError | undefined;
  refund(): Promise<void>;
}

/** A decision that can be tried more than once. */
export interface Call<Some extends Answer = Answer> {
  readonly operations: readonly Operation[];
  /** It has an idempotency key, so it may be a replay. */
  readonly isKeyed: boolean;
  /** A `fresh` attempt is not answered from the cached refusals. */
  attempt(fresh: boolean): Eventually<Some>;
  peek(): Eventually<Some>;
  refuse(outcome: Outcome, error: TallygateError | undefined): Some;
}

export type Ending<Some extends Answer = Answer> = { answer: Some } | { error: unknown };

/** One call, from its arrival to its only ending. */
export class Waiter {
  /** Its operations by value id, in the order given. */
  readonly operations: ReadonlyMap<string, Operation>;
  /** Counts up with each call. */
  readonly arrival: number;
  /** By `performance.now()`. */
  readonly deadline: number;
  /** The store has been asked for it, and has yet to answer. */
  isAsking: boolean = false;
  /** Its time ran out while it was asking. */
  isOverdue: boolean = false;
  hasEnded: boolean = false;
  #isClosing: boolean = false;
  readonly #call: Call;
  readonly #backend: Backend;
  readonly #onEnd: (ending: Ending) => void;

  constructor(call: Call, arrival: number, deadline: number, backend: Backend, onEnd: (ending: Ending) => void) {
    this.operations = new Map(call.operations.map((each) => [valueIdOf(each), each]));
    this.arrival = arrival;
    this.deadline = deadline;
    this.#call = call;
    this.#backend = backend;
    this.#onEnd = onEnd;
  }

  get #mayEarnBlock(): boolean {
    return this.#call.operations.some(({ policy }) => policy.blockFor);
  }

  /** Whether it cannot pass while `other`, which has the same keys, does not. */
  needsAsMuchAs(other: Waiter): boolean {
    for (const [id, { cost, limit, policy }] of this.operations) {
      const theirs = other.operations.get(id) as Operation;
      if (cost < theirs.cost || limit > theirs.limit || policy.shadow !== theirs.policy.shadow) return false;
    }
    return true;
  }

  /** Asks in its turn, and ends unless the answer is one that waiting may change. Undefined for a fault. */
  ask(fresh: boolean): Promise<Answer | undefined> {
    return this.#ask(false, async () => {
      // To wait is no offence, so it looks before it earns a lock-out.
      const seen = this.#mayEarnBlock ? await this.#call.peek() : undefined;
      return seen && !seen.decision.allowed && seen.tallies.length > 0 ? seen : this.#call.attempt(fresh);
    });
  }

  /** Ends with what the store says now, like a call that does not wait. */
  askOnce(): void {
    this.#ask(true, () => this.#call.attempt(false));
  }

  /** Ends with the refusal that the first in its queue got, unless only the store can answer for it. */
  giveUp(refusal: Outcome | undefined, error: TallygateError | undefined): void {
    if (!refusal || this.#call.isKeyed || this.#mayEarnBlock) {
      this.askOnce();
      return;
    }
    const byId = new Map(refusal.tallies.map((tally) => [valueIdOf(tally.operation), tally]));
    const tallies = [...this.operations.keys()].map((id) => byId.get(id) as Tally);
    this.end({ answer: this.#call.refuse({ status: 'refused', tallies }, error) });
  }

  /** An answer that is on its way may have charged it, so that is still heard. */
  close(): void {
    this.#isClosing = true;
    if (!this.isAsking) this.end({ error: closedError() });
  }

  end(ending: Ending): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.#onEnd(ending);
  }

  #ask(isLast: boolean, attempt: () => Eventually<Answer>): Promise<Answer | undefined> {
    const asking = this.#hear(isLast, attempt);
    this.#backend.track(asking);
    return asking;
  }

  async #hear(isLast: boolean, attempt: () => Eventually<Answer>): Promise<Answer | undefined> {
    this.isAsking = true;
    try {
      const answer = await attempt();
      if (this.hasEnded) await this.#undo(answer);
      else if (isLast || answer.decision.allowed || answer.tallies.length === 0) this.end({ answer });
      else if (this.#isClosing) this.end({ error: closedError() });
      return answer;
    } catch (error) {
      this.end({ error });
      return undefined;
    } finally {
      this.isAsking = false;
    }
  }

  /** It was aborted while the store was asked. */
  #undo(answer: Answer): Promise<void> {
    return answer.refund().catch((error: unknown) => {
      this.#backend.warn({ code: 'CLEANUP_FAILED', message: `an aborted call stays charged: ${messageOf(error)}` });
    });
  }
}
