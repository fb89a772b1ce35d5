/**
 * One attempt to commit a job across slots, in three round trips: prepare, decide and apply. Wherever its process stops,
 * it ends whole or leaves nothing. lua/lib/phases.lua has the other half.
 */
import {
  inRecordOrder,
  isOnReservation,
  isSharded,
  type Job,
  newTicket,
  type Operation,
  type Outcome,
  type Step,
  type Tally,
  timesOf,
} from '@tallygate/core';
import { type OnUnheard, tagOf } from '../batching/batch.js';
import { isUnheard } from '../failures.js';
import { afterUndo, reachedAt, type Slots, talliesOf } from './steps.js';
import { carryOut, conclude, type Plan, writePlan } from './verdict.js';

/** A step and its answer. Unless the attempt is made, the figures are those of before. */
export interface Answer {
  readonly step: Job;
  readonly outcome: Outcome;
}

export interface Result {
  readonly isMade: boolean;
  /** The deciding step's comes first. */
  readonly answers: readonly Answer[];
  /** Another step stopped the attempt, so the deciding one was only tried. */
  readonly wasAsked?: boolean;
}

function wentThrough({ status }: Outcome): boolean {
  return status === 'ok' || status === 'late';
}

function standingOf(answers: readonly Answer[]): number {
  return Math.max(0, ...answers.map(({ outcome }) => outcome.tallies[0]?.standing ?? 0));
}

/** The operations that a step has an intent on, in the periods that it reached. */
function intended({ step, outcome: { tallies, at } }: Answer): Operation[] {
  const fitting = step.operations.filter((_, index) => (tallies[index]?.verdict ?? 'fits') === 'fits');
  return reachedAt(fitting, at);
}

/** What a charge's record keeps of when its parts were made. `*` is the time of the verdict, which is yet to come. */
function timesFor(job: Job, tallies: readonly Tally[]): Pick<Job, 'times' | 'parts'> | undefined {
  if (job.verb !== 'charge' || !job.record) return undefined;
  const timeOf = (each: Operation): number => tallies.find(({ operation }) => operation === each)?.now ?? 0;
  const textOf = (times: readonly number[]): string | undefined => times.map((at) => at || '*').join() || undefined;
  return {
    times: textOf(timesOf(job.reserved ?? [], tallies)),
    parts: textOf(inRecordOrder(job.operations.filter((each) => !isSharded(each))).map(timeOf)),
  };
}

export class Attempt {
  readonly #job: Job;
  readonly #slots: Slots;
  readonly #home: Job;
  readonly #others: readonly Job[];
  readonly #name: Step & { readonly decider: string };
  readonly #guards: string | undefined;

  /** The first of `steps` decides. */
  constructor(job: Job, [home, ...others]: readonly Job[], guards: string | undefined, slots: Slots) {
    const { runtime } = slots.context;
    const dueInMs = Math.max(1, Math.ceil((job.deadline ?? 0) - runtime.now()));
    this.#job = job;
    this.#slots = slots;
    this.#home = home as Job;
    this.#others = others;
    this.#name = { intent: newTicket(runtime), decider: tagOf(this.#home), dueInMs };
    this.#guards = guards;
  }

  async run(onUnheard: OnUnheard | undefined): Promise<Result> {
    const prepared = await this.#prepare();
    if (!prepared.every(({ outcome }) => wentThrough(outcome))) {
      // The deciding slot may know better: of a record, an ending, or a limit that refuses for longer.
      const home: Job = this.#home.verb === 'charge' ? { ...this.#home, verb: 'refuse' } : this.#home;
      const [outcome, dropped] = await Promise.all([this.#send(home, 'ask'), this.#drop(prepared)]);
      return { isMade: false, answers: [{ step: this.#home, outcome }, ...dropped], wasAsked: true };
    }

    const times = timesFor(
      this.#job,
      prepared.flatMap(({ outcome }) => outcome.tallies),
    );
    const plan = this.#planOf(prepared, times);
    const outcome = await this.#decide(prepared, plan, times, onUnheard);
    const ruling = { step: this.#home, outcome };
    if (!wentThrough(outcome)) return { isMade: false, answers: [ruling, ...(await this.#drop(prepared))] };

    // The verdict stands even if this has to go on after the caller's deadline.
    const answers = [ruling, ...prepared];
    const applied = carryOut(
      { at: outcome.at as number, known: standingOf(answers), plan },
      this.#job.now,
      this.#slots,
    );
    const isApplied = applied.then(() => true);
    if (!(await this.#slots.finisher.until(isApplied, this.#job.deadline ?? 0)))
      this.#slots.lagging.add(this.#job, applied);
    return { isMade: true, answers };
  }

  #send(step: Job, phase: Step['phase'], plan?: string, onUnheard?: OnUnheard): Promise<Outcome> {
    // Once room has been set aside, to shed the rest would waste it.
    const finishing = phase === 'prepare' ? step.finishing : true;
    return this.#slots.submit(
      { ...step, finishing, step: { ...this.#name, phase, guards: this.#guards, plan } },
      onUnheard,
    );
  }

  /** It fails only once every step has ended, so that none lands after it is dropped. */
  async #prepare(): Promise<Answer[]> {
    const results = await Promise.allSettled(this.#others.map((step) => this.#send(step, 'prepare')));
    const [answers, errors]: [Answer[], unknown[]] = [[], []];
    for (const [index, result] of results.entries()) {
      const step = this.#others[index] as Job;
      if (result.status === 'fulfilled') answers.push({ step, outcome: result.value });
      else if (errors.push(result.reason) && isUnheard(result.reason)) this.#slots.finisher.finish(this.#dropOf(step));
    }
    if (errors.length === 0) return answers;
    await this.#drop(answers);
    throw errors.find(isUnheard) ?? errors[0];
  }

  #planOf(prepared: readonly Answer[], times: Pick<Job, 'times' | 'parts'> | undefined): Plan {
    const applies = prepared.map((answer): Job => {
      const { step, outcome } = answer;
      const forRecord = step.record ? times : { memo: undefined, times: undefined };
      return {
        ...step,
        ...forRecord,
        operations: intended(answer),
        step: { ...this.#name, phase: 'apply', asOf: outcome.at },
      };
    });
    return [
      ...applies,
      { verb: 'forget', operations: this.#home.operations.slice(0, 1), now: undefined, step: this.#name },
    ];
  }

  async #decide(
    prepared: readonly Answer[],
    plan: Plan,
    times: Pick<Job, 'times' | 'parts'> | undefined,
    onUnheard: OnUnheard | undefined,
  ): Promise<Outcome> {
    const home = { ...this.#home, ...times };
    const told: Job = isOnReservation(home) ? { ...home, known: standingOf(prepared) || home.known } : home;
    let fate: Promise<Outcome | undefined> | undefined;
    const watch: OnUnheard = (_, learned) => {
      fate = learned;
    };
    try {
      return await this.#send(told, 'decide', writePlan(plan), onUnheard && watch);
    } catch (error) {
      if (!isUnheard(error)) await this.#drop(prepared);
      else this.#recover(prepared, fate, onUnheard);
      throw error;
    }
  }

  /** Only the deciding slot knows whether it said yes. Whoever asked hears of it once the other slots agree. */
  #recover(
    prepared: readonly Answer[],
    fate: Promise<Outcome | undefined> | undefined,
    onUnheard: OnUnheard | undefined,
  ): void {
    const { intent, decider } = this.#name;
    const drops = prepared.map(({ step, outcome }) => this.#dropOf(step, outcome.at));
    const concluded = conclude(intent, decider, drops, this.#job.now, this.#slots);
    const whole = Promise.all([fate, concluded]).then(([ruling]) => {
      if (!ruling || !wentThrough(ruling)) return undefined;
      return {
        ...ruling,
        tallies: talliesOf(this.#job.operations, [ruling, ...prepared.map(({ outcome }) => outcome)]),
      };
    });
    this.#slots.finisher.track(whole);
    onUnheard?.(this.#job, whole);
  }

  /** Without the time of its answer, an intent is looked for in the present period. */
  #dropOf({ operations, record, now }: Job, at?: number): Job {
    return { verb: 'drop', operations: reachedAt(operations, at), record, now, step: { ...this.#name, asOf: at } };
  }

  #drop(answers: readonly Answer[]): Promise<Answer[]> {
    const { finisher } = this.#slots;
    return Promise.all(
      answers.map(async (answer) => {
        const { step, outcome } = answer;
        if (!wentThrough(outcome)) return answer;
        const undone = await finisher.until(finisher.finish(this.#dropOf(step, outcome.at)), this.#job.deadline ?? 0);
        const tallies = outcome.tallies.map((tally, index) => afterUndo(tally, undone?.tallies[index]));
        return { step, outcome: { ...outcome, tallies } };
      }),
    );
  }
}
