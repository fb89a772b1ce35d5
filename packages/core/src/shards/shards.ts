import { Cache } from '../base/cache.js';
import { after, type Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import type { Job, Store } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { refuses, type Tally } from '../jobs/tally.js';
import type { Layouts } from './layout.js';
import { isSharded, sum } from './shares.js';
import { applySharded, spend } from './spend.js';
import { View } from './view.js';

const MAX_VIEWS: number = 1000;

/** A charge that takes from one sharded counter, perhaps beside other limits. */
interface Sale {
  readonly job: Job;
  readonly deadline: number;
  readonly whole: Operation;
  /** Where `whole` is among the job's operations. */
  readonly position: number;
  readonly view: View;
}

function replaced<Item>(list: readonly Item[], position: number, item: Item): Item[] {
  return list.length === 1 ? [item] : list.with(position, item);
}

function timed({ job, deadline }: Sale): Job {
  return { ...job, deadline };
}

/** Runs the jobs that have sharded counters in them. On a busy key, a sale is one call to one shard. */
export class Shards {
  readonly #store: Store;
  readonly #runtime: Runtime;
  readonly #track: (work: Promise<unknown>) => void;
  readonly #views: Cache<View> = new Cache(MAX_VIEWS);
  readonly #layouts: Layouts;

  /** `track` hears of the work that has several steps. The store itself waits for a single call. */
  constructor(store: Store, layouts: Layouts, runtime: Runtime, track: (work: Promise<unknown>) => void) {
    this.#store = store;
    this.#runtime = runtime;
    this.#track = track;
    this.#layouts = layouts;
  }

  /** `time` is the present, by `Runtime.now`. */
  apply(job: Job, time: number, deadline: number): Eventually<Outcome> {
    const { operations } = job;
    const position = operations.findIndex(isSharded);
    const whole = operations[position] as Operation;
    // A replay reports the present sum, so a call with an idempotency key always reads.
    const isSale = job.verb === 'charge' && !job.record && whole.cost > 0;
    if (!isSale || (operations.length > 1 && operations.findLastIndex(isSharded) !== position))
      return this.#tracked(this.#applyOther({ ...job, deadline }));

    const view = this.#viewOf(whole);
    const sale = { job, deadline, whole, position, view };
    const number = view.arrive();

    const index = view.isTrusted(job, time) ? view.claim(whole.cost) : undefined;
    return index === undefined ? this.#tracked(this.#readAndSell(sale, number)) : this.#sellFrom(index, sale, job);
  }

  #tracked(work: Promise<Outcome>): Promise<Outcome> {
    this.#track(work);
    return work;
  }

  #viewOf(whole: Operation): View {
    const id = valueIdOf(whole);
    const view = this.#views.get(id);
    if (view?.serves(whole)) return view;
    const apply = async (read: Job): Promise<Outcome> =>
      (await Promise.all([this.#store.apply(read), this.#layouts.check(whole, read)]))[0];
    return this.#views.keep(id, new View({ apply, close: () => undefined }, this.#runtime, whole));
  }

  /** A sale may make a view while this job runs, so views are dropped at its end too. */
  #applyOther(job: Job): Promise<Outcome> {
    const drop = (): void => {
      for (const operation of job.operations) this.#views.delete(valueIdOf(operation));
    };
    drop();
    return this.#applyChecked(job).finally(drop);
  }

  /** The shards are read while their number is checked. Writes wait for that, and so does the answer. */
  async #applyChecked(job: Job): Promise<Outcome> {
    const store = this.#store;
    // A refund goes back to the shards that it came from, and must reach the store though a check would fail.
    const wholes = job.verb === 'refund' ? [] : job.operations.filter(isSharded);
    const checked = Promise.all(wholes.map((whole) => this.#layouts.check(whole, job)));
    const apply = (step: Job): Eventually<Outcome> =>
      step.verb === 'peek' ? store.apply(step) : checked.then(() => store.apply(step));
    const [outcome] = await Promise.all([applySharded({ apply, close: () => undefined }, this.#runtime, job), checked]);
    if (job.verb === 'reset') await Promise.all(wholes.map((whole) => this.#layouts.forget(whole, job)));
    return outcome;
  }

  async #readAndSell(sale: Sale, number: number): Promise<Outcome> {
    const { view, whole, deadline } = sale;
    const job = timed(sale);
    // A read that began before this sale can show it room, but cannot refuse it.
    const earlier = view.earlierRead(number, deadline);
    const hasSeen = earlier && (await earlier.catch(() => undefined));
    let index = hasSeen ? view.claim(whole.cost) : undefined;
    if (index !== undefined) return this.#sellFrom(index, sale, job);

    const shards = await view.read(number, job, deadline);
    index = view.claim(whole.cost);
    if (index !== undefined) return this.#sellFrom(index, sale, job);
    // No one shard has the cost: it is refused, or drawn from several behind the view's back.
    const parts = job.operations.map((each) => ({ whole: each, shards: each === whole ? shards : undefined }));
    const outcome = await spend(this.#store, this.#runtime, job, 0, parts);
    if (outcome.status === 'ok') view.distrust();
    return outcome;
  }

  #sellFrom(index: number, sale: Sale, job: Job): Eventually<Outcome> {
    const { view, whole, position } = sale;
    const operations = replaced(job.operations, position, view.operationOn(index, whole));
    return after(this.#store.apply({ ...job, operations }), (outcome): Eventually<Outcome> => {
      const { status, tallies } = outcome;
      if (status !== 'ok') return this.#tracked(this.#refused(sale, outcome));
      return { status, tallies: replaced(tallies, position, view.sold(index, tallies[position] as Tally, whole)) };
    });
  }

  /** One shard cannot refuse for the whole counter, and a refusal by another limit still reports fresh figures. */
  async #refused(sale: Sale, { status, tallies }: Outcome): Promise<Outcome> {
    const { view, whole, position, deadline } = sale;
    view.distrust();
    const number = view.arrive();
    if (!tallies.some((tally, index) => index !== position && refuses(tally))) return this.#readAndSell(sale, number);
    await view.earlierRead(number, deadline)?.catch(() => undefined);
    return { status, tallies: replaced(tallies, position, sum(whole, await view.read(number, timed(sale), deadline))) };
  }
}
