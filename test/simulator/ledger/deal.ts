import type { Limiter } from '@tallygate/core';
import type { Process } from '../world/process';
import { ensure } from '../world/violation';
import { type Amounts, mayRunShort, show } from './accounts';
import type { Ledger } from './ledger';
import { Step } from './step';

const MAX_SHOWN = 12;

/** Calls that belong together, such as a purchase with its retries and its refund. */
export abstract class Deal {
  readonly name: string;
  readonly amounts: Amounts;
  readonly steps: Step[] = [];
  protected readonly ledger: Ledger;

  constructor(ledger: Ledger, amounts: Amounts) {
    this.ledger = ledger;
    this.amounts = amounts;
    this.name = `${new.target.name.toLowerCase()}-${ledger.deals.push(this)}`;
  }

  /** Everything that it may have taken by now, going by what its callers have been told. It is one of these, whole. */
  abstract outcomes(): Amounts[];

  /** Throws if what its callers were told cannot all be true. */
  abstract audit(): void;

  toString() {
    const outcomes = [...new Set(this.outcomes().map(show))].slice(0, MAX_SHOWN).join(' OR ');
    const steps = this.steps.map((step) => `    ${step}${step.process.wasKilled ? ' (killed)' : ''}`);
    return [`  ${this.name} took ${outcomes}`, ...steps].join('\n');
  }

  /** Makes a call and records it. Its step is in `steps` at once. */
  protected async ask(process: Process, what: string, call: (limiter: Limiter) => Promise<unknown>) {
    const step = new Step(`${this.name} ${what}`, process, this.ledger.world.clock);
    this.steps.push(step);
    await step.take(call);
    this.ensure(!step.was('refused') || mayRunShort(this.amounts), 'is refused with room to spare');
    if (step.result?.late) this.ledger.excuseLimitsOf(this.amounts);
    this.ledger.checkNothingIsOver();
    return step;
  }

  protected stepsOf(...verbs: string[]) {
    return this.steps.filter(({ what }) => verbs.includes(what.split(' ')[1]));
  }

  /** The entries of a decision on its amounts, in any order. */
  protected entries(limiter: Limiter) {
    return this.ledger.world.random.shuffle(this.amounts).map(([account, cost]) => account.entry(limiter, cost));
  }

  protected ensure(holds: unknown, broken: string) {
    ensure(holds, `${this.name} ${broken}`);
  }
}
