import type { Process } from '../world/process';
import { type Amounts, mayRunShort, NOTHING, PLENTY, show } from './accounts';
import { Deal } from './deal';
import type { Ledger } from './ledger';
import type { Step } from './step';

/** The nodes' clocks differ by less. */
const SKEW_MS = 100;

export interface Terms {
  /** In the order of the reservation's amounts. */
  readonly costs?: Amounts;
  readonly holdMs?: number;
}

/** A reservation with no idempotency key, which any process may amend, settle or cancel, at any time. */
export class Reservation extends Deal {
  readonly #holdMs: number;
  readonly #settlesLate: boolean;
  /** What each step asked for, by its place in `steps`. */
  readonly #terms: Terms[] = [];

  /** `holdMs` is that of its accounts, and `settlesLate` says that they have `settleWithin`. */
  constructor(ledger: Ledger, amounts: Amounts, { holdMs, settlesLate = false }) {
    super(ledger, amounts);
    this.#holdMs = holdMs;
    this.#settlesLate = settlesLate;
  }

  reserve(process: Process) {
    return this.#ask(process, 'reserve', { costs: this.amounts, holdMs: this.#holdMs }, (limiter) =>
      limiter.reserve([...this.amounts].map(([account, cost]) => account.entry(limiter, cost))),
    );
  }

  amend(process: Process, { costs, holdMs }: Terms) {
    return this.#ask(process, 'amend', { costs, holdMs }, (limiter) =>
      limiter.amend(this.#id, { costs: costs && [...costs.values()], hold: holdMs }),
    );
  }

  /** With no `costs`, the estimates stand. */
  settle(process: Process, costs?: Amounts) {
    const estimates = this.#terms.flatMap((terms) => terms.costs ?? []);
    const isAbove = ([account, cost]) => estimates.some((each) => cost > each.get(account));
    if (costs) this.ledger.excuseLimitsOf(new Map([...costs].filter(isAbove)));
    return this.#ask(process, 'settle', { costs }, (limiter) => limiter.settle(this.#id, costs && [...costs.values()]));
  }

  cancel(process: Process) {
    return this.#ask(process, 'cancel', {}, (limiter) => limiter.cancel(this.#id));
  }

  outcomes() {
    const [reserve] = this.steps;
    if (!reserve?.was('allowed')) return reserve?.isInDoubt ? [NOTHING, ...this.#whileOpen()] : [NOTHING];
    const endings = this.stepsOf('settle', 'cancel');
    const heard = endings.find((step) => step.was('settled', 'cancelled'));
    if (heard) return this.#endedBy(heard);

    const closedBy = endings.map(({ result }) => result?.closedBy).find((by) => by === 'settle' || by === 'cancel');
    const unheard = this.stepsOf(...(closedBy ? [closedBy] : ['settle', 'cancel'])).filter((step) => step.isUnheard);
    const outcomes = unheard.flatMap((step) => this.#endedBy(step));
    const hasEnded = closedBy || this.steps.some((step) => step.was('closed') && !this.#mayFindItLapsed(step));
    return hasEnded ? outcomes : [...outcomes, ...this.#whileOpen()];
  }

  audit() {
    const heard = this.steps.filter((step) => step.was('settled', 'cancelled'));
    this.ensure(heard.length <= 1, 'ends twice');
    this.ensure(this.outcomes().length > 0, 'is closed, and no call closed it');
    for (const step of this.steps.slice(1)) {
      const findsItOpen = step.was('amended', 'cancelled') || (step.was('settled') && !step.result.late);
      const { earliest, latest } = this.#lapse(step);
      this.ensure(
        !step.result?.uncollected || mayRunShort(this.amounts),
        'leaves a cost uncollected with room to spare',
      );
      this.ensure(!(findsItOpen && step.startedAt > latest), 'is still open after its hold');
      this.ensure(!(step.result?.late && step.endedAt < earliest), 'lapses before its hold is over');
      this.ensure(!(step.was('amended') && heard[0]?.endedAt < step.startedAt), 'is amended after its end');
    }
  }

  get #id() {
    return this.steps[0].result.reservationId;
  }

  #ask(process: Process, verb: string, terms: Terms, call) {
    this.#terms.push(terms);
    const asked = [verb, terms.costs && `(${show(terms.costs)})`, terms.holdMs && `for ${terms.holdMs} ms`];
    return this.ask(process, asked.filter(Boolean).join(' '), call);
  }

  #termsOf(step: Step) {
    return this.#terms[this.steps.indexOf(step)];
  }

  /** The steps whose `term` may be the one in force at some time in a span, other than the span's own step. */
  #inForce(term: keyof Terms, span: { startedAt: number; endedAt: number }) {
    const setters = this.stepsOf('reserve', 'amend').filter(
      (step) =>
        step !== span && this.#termsOf(step)[term] && !step.was('refused', 'closed') && step.startedAt <= span.endedAt,
    );
    const isReplaced = (step: Step) =>
      setters.some((next) => next.was('amended') && step.endedAt <= next.startedAt && next.endedAt <= span.startedAt);
    return setters.filter((step) => !isReplaced(step));
  }

  #lapse(span) {
    const setters = this.#inForce('holdMs', span);
    return {
      earliest: Math.min(...setters.map((step) => step.startedAt + this.#termsOf(step).holdMs)) - SKEW_MS,
      latest: Math.max(...setters.map((step) => step.endedAt + this.#termsOf(step).holdMs)) + SKEW_MS,
    };
  }

  #estimates(span) {
    return this.#inForce('costs', span).map((step) => this.#termsOf(step).costs);
  }

  /** What it holds now, if no call has ended it. */
  #whileOpen() {
    const { now } = this.ledger.world.clock;
    const present = { startedAt: now, endedAt: now };
    const { earliest, latest } = this.#lapse(present);
    return [...(now >= earliest ? [NOTHING] : []), ...(now <= latest ? this.#estimates(present) : [])];
  }

  #endedBy(step: Step) {
    if (this.stepsOf('cancel').includes(step)) return [NOTHING];
    const { costs } = this.#termsOf(step);
    // A settlement that failed may be made later, while its process keeps trying.
    const span = { startedAt: step.isUnheard ? step.startedAt : step.endedAt, endedAt: Infinity };
    const estimates = this.#estimates(span);
    if (!costs) return estimates;
    if (step.isUnheard) return this.#cutShort(costs, estimates);
    const { uncollected = [] } = step.result;
    return [new Map([...costs].map(([account, cost], at) => [account, cost - (uncollected[at] ?? 0)]))];
  }

  /** A counter that runs out gives its estimate, and any part of the rest. */
  #cutShort(costs: Amounts, estimates: Amounts[]) {
    let outcomes = [costs];
    for (const [account, cost] of costs) {
      if (account.isLimit || account.opening >= PLENTY) continue;
      const least = Math.min(cost, ...estimates.map((each) => each.get(account)));
      const parts = Array.from({ length: cost - least + 1 }, (_, less) => cost - less);
      outcomes = outcomes.flatMap((outcome) => parts.map((part) => new Map(outcome).set(account, part)));
    }
    return outcomes;
  }

  /** Whether a lapse is enough to explain that a step was told `'closed'`. */
  #mayFindItLapsed(step: Step) {
    const isSureToSettleLate =
      this.#settlesLate &&
      this.stepsOf('settle').includes(step) &&
      this.stepsOf('cancel').length === 0 &&
      !mayRunShort(this.amounts);
    return !isSureToSettleLate && step.endedAt >= this.#lapse(step).earliest;
  }
}
