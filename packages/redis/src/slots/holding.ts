import { type Job, type Operation, PROVISIONAL, quote, type SpendJob, type Tally } from '@tallygate/core';
import { isUnheard } from '../failures.js';
import { PROVISIONAL_MS } from '../wire/describe.js';
import { afterUndo, allEnded, finishAll, type Slots, split, talliesOf } from './steps.js';

/** The caller is told the figures as they will stand once the provisional hold is confirmed. */
function showAsConfirmed(tally: Tally): void {
  const { cost, holdMs, policy } = tally.operation;
  if (holdMs === 0) tally.held = (tally.held ?? 0) - Math.max(0, cost);
  if (cost < 0) Object.assign(tally, { value: tally.value - cost, applied: cost });
  if (tally.expiresAt === tally.now + PROVISIONAL_MS)
    tally.expiresAt = Math.max(policy.algorithm.expiry(tally) ?? 0, tally.now + holdMs);
}

/** A charge that is held on each slot, to be confirmed or given back. If its process dies, it lapses by itself. */
export class Holding {
  readonly #job: SpendJob;
  readonly #ticket: string;
  readonly #slots: Slots;
  /** Of the operations that have been judged, each as the job has it. */
  readonly #tallies: Map<Operation, Tally> = new Map();
  /** Those that are held, with when; and those that may be, since their step was never heard of. */
  readonly #held: Map<Operation, Operation> = new Map();
  readonly #unheard: Operation[] = [];

  constructor(job: SpendJob, ticket: string, slots: Slots) {
    this.#job = Object.assign({}, job, { record: undefined, memo: undefined, ticket: PROVISIONAL + ticket });
    this.#ticket = ticket;
    this.#slots = slots;
  }

  get tallies(): Tally[] {
    return this.#job.operations.flatMap((operation) => this.#tallies.get(operation) ?? []);
  }

  /** The operations that are held, each with its time. */
  get held(): Operation[] {
    return [...this.#held.values()];
  }

  /** Says whether every slot had room. Limits go before stock, so that a buyer who is over one keeps no one from it. */
  async take(): Promise<boolean> {
    const steps = split(this.#job, this.#slots);
    const hasStock = ({ operations }: Job): boolean => operations.some(({ policy }) => policy.algorithm.isStock);
    let fits = this.#job.verb === 'charge';
    for (const phase of [steps.filter((step) => !hasStock(step)), steps.filter(hasStock)]) {
      const results = await allEnded(phase.map((step) => this.#hold(step, fits)));
      fits &&= results.every(Boolean);
    }
    return fits;
  }

  /** The decision is made, so it stands even if this has to go on after the caller's deadline. */
  async confirm(): Promise<void> {
    await confirm({ ...this.#job, operations: this.held }, this.#ticket, this.#slots);
  }

  async giveBack(): Promise<void> {
    // A step that was never heard of is looked for in the period that it most likely reached.
    const chargedAt = this.tallies[0]?.now ?? this.#job.now ?? this.#slots.context.runtime.wallClock();
    const maybe = this.#unheard.map((operation) => ({
      ...operation,
      chargedAt: operation.chargedAt ?? chargedAt,
      actual: undefined,
    }));
    // Here `actual` is how far a charge got, which is short of its cost where usage reached the largest safe integer.
    // The cover of a late settlement comes with another, which must not be given back.
    const held = [...this.#held].map(([operation, each]) => {
      const { applied } = this.#tallies.get(operation) as Tally;
      return { ...each, actual: applied < each.cost ? applied : undefined };
    });
    const given = await giveBack({ ...this.#job, operations: [...held, ...maybe] }, this.#ticket, this.#slots);
    for (const [index, operation] of [...this.#held.keys()].entries()) {
      this.#tallies.set(operation, afterUndo(this.#tallies.get(operation) as Tally, given[index]));
    }
  }

  async #hold(step: SpendJob, takes: boolean): Promise<boolean> {
    const isCharged = ({ cost, holdMs }: Operation): boolean => takes && (cost !== 0 || holdMs > 0);
    const operations = step.operations.map((each) => (isCharged(each) ? { ...each, holdMs: PROVISIONAL_MS } : each));
    const { status, tallies } = await this.#slots
      .submit({ ...step, verb: takes ? 'charge' : 'refuse', operations })
      .catch((error: unknown) => {
        if (isUnheard(error)) this.#unheard.push(...step.operations.filter(isCharged));
        throw error;
      });
    for (const [index, operation] of step.operations.entries()) {
      const tally = { ...(tallies[index] as Tally), operation };
      this.#tallies.set(operation, tally);
      if (status !== 'ok' || tally.verdict !== 'fits' || !isCharged(operation)) continue;
      this.#held.set(operation, { ...operation, chargedAt: operation.chargedAt ?? tally.now, opened: tally.opened });
      showAsConfirmed(tally);
    }
    return status === 'ok';
  }
}

type Base = Pick<Job, 'operations' | 'now' | 'deadline' | 'label' | 'as'>;

export async function confirm(
  { operations, now, deadline, label, as }: Base,
  ticket: string,
  slots: Slots,
  withinMs?: number,
): Promise<void> {
  const outcomes = await finishAll({ verb: 'confirm', operations, now, deadline, label, as, ticket }, slots, withinMs);
  for (const { uncollected, operation } of outcomes?.flatMap(({ tallies }) => tallies) ?? []) {
    if (!uncollected) continue;
    const message = `a hold on ${quote(operation.policy.name)} lapsed before Redis could confirm it, and had been sold again: reconcile the counter`;
    slots.context.events.warnOnce({ code: 'CLEANUP_FAILED', message });
  }
}

/** Returns the tallies, if every slot has answered by the deadline. */
export async function giveBack(
  { operations: given, now, deadline }: Base,
  ticket: string,
  slots: Slots,
): Promise<Tally[]> {
  const operations = given.map((operation) => ({ ...operation, holdMs: PROVISIONAL_MS }));
  const outcomes = await finishAll({ verb: 'refund', operations, now, deadline, ticket: PROVISIONAL + ticket }, slots);
  return talliesOf(operations, outcomes ?? []);
}
