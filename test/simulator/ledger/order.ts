import type { Limiter } from '@tallygate/core';
import { MINUTE } from '../world/clock';
import type { Process } from '../world/process';
import { type Amounts, type CounterAccount, NOTHING, show } from './accounts';
import { Deal } from './deal';
import type { Ledger } from './ledger';
import type { Step } from './step';

/** By then an attempt that failed has been taken back, if its process lives. */
const TAKEN_BACK_MS = 3 * MINUTE;

/** Whether `retry` may have found the charge of `attempt`. */
function mayStandFor(attempt: Step, retry: Step) {
  if (attempt.startedAt > retry.endedAt) return false;
  if (attempt.was('replayed')) return attempt.endedAt < retry.startedAt;
  const isRecent = attempt.was('failed') && retry.startedAt < attempt.endedAt + TAKEN_BACK_MS;
  return attempt.was('allowed') || attempt.isInDoubt || isRecent;
}

/** A charge that is final at once. With an idempotency key it may be attempted any number of times. */
export class Order extends Deal {
  readonly #options: { idempotencyKey?: string };

  constructor(ledger: Ledger, amounts: Amounts, idempotencyKey?: string) {
    super(ledger, amounts);
    this.#options = { idempotencyKey };
  }

  attempt(process: Process) {
    const what = `attempt (${show(this.amounts)}) ${this.#options.idempotencyKey ?? 'with no key'}`;
    return this.ask(process, what, (limiter) => this.send(limiter, this.#options));
  }

  /** Only the process that was allowed has the decision to refund. */
  refund({ process, result }: Step) {
    return this.ask(process, 'refund', () => result.refund());
  }

  outcomes() {
    const [refund] = this.stepsOf('refund');
    if (refund) return refund.isInDoubt ? this.#withExempt([NOTHING, this.amounts]) : [NOTHING];
    if (this.steps.some((step) => step.was('allowed', 'replayed', 'done'))) return [this.amounts];
    const outcomes = this.steps.some((step) => step.isInDoubt) ? [NOTHING, this.amounts] : [NOTHING];
    return this.steps.some((step) => step.isUnheard || step.process.wasKilled) ? this.#withExempt(outcomes) : outcomes;
  }

  audit() {
    const attempts = this.stepsOf('attempt');
    this.ensure(attempts.filter((step) => step.was('allowed')).length <= 1, 'is allowed afresh twice');
    for (const step of attempts) {
      const others = attempts.filter((other) => other !== step);
      const mayFollowOne = others.some((other) => mayStandFor(other, step));
      const followsOne = others.some((other) => other.endedAt < step.startedAt && other.was('allowed', 'replayed'));
      this.ensure(!step.was('replayed') || mayFollowOne, 'is a replay of nothing');
      this.ensure(!(step.was('allowed', 'refused') && followsOne), 'is decided again after it was made');
    }
  }

  protected send(limiter: Limiter, options: object): Promise<unknown> {
    return limiter.consume(this.entries(limiter), options);
  }

  /** Each exempt account may have been charged or not, whatever became of the others. */
  #withExempt(outcomes: Amounts[]) {
    const eitherWay = (all: Amounts[], [account, cost]) =>
      all.flatMap((outcome) => [0, cost].map((taken) => new Map([...outcome, [account, taken]])));
    return [...this.amounts].filter(([{ isExempt }]) => isExempt).reduce(eitherWay, outcomes);
  }
}

/** `counter.add`. */
export class Addition extends Order {
  constructor(ledger: Ledger, account: CounterAccount, delta: number, idempotencyKey?: string) {
    super(ledger, new Map([[account, -delta]]), idempotencyKey);
  }

  protected send(limiter: Limiter, options: object) {
    const [[account, taken]] = this.amounts as Map<CounterAccount, number>;
    return account.counter(limiter).add(account.key, -taken, options);
  }
}

/** `counter.transfer`. */
export class Transfer extends Order {
  constructor(ledger: Ledger, from: CounterAccount, to: CounterAccount, amount: number, idempotencyKey?: string) {
    super(ledger, new Map([[from, amount]]).set(to, -amount), idempotencyKey);
  }

  protected send(limiter: Limiter, options: object) {
    const [[from, amount], [to]] = this.amounts as Map<CounterAccount, number>;
    return from.counter(limiter).transfer(from.key, to.key, amount, options);
  }
}

/** `counter.set`, on an account that nothing else changes. It is no charge, so one that failed may stand. */
export class Recount extends Order {
  constructor(ledger: Ledger, account: CounterAccount, value: number) {
    super(ledger, new Map([[account, account.opening - value]]));
  }

  outcomes() {
    return this.steps.some((step) => step.isUnheard) ? [NOTHING, this.amounts] : super.outcomes();
  }

  protected send(limiter: Limiter) {
    const [[account, taken]] = this.amounts as Map<CounterAccount, number>;
    return account.counter(limiter).set(account.key, account.opening - taken);
  }
}

/** `counter.reset`, which leaves a balance of 0. */
export class Reset extends Recount {
  constructor(ledger: Ledger, account: CounterAccount) {
    super(ledger, account, 0);
  }

  protected send(limiter: Limiter) {
    const [[account]] = this.amounts as Map<CounterAccount, number>;
    return account.counter(limiter).reset(account.key);
  }
}
