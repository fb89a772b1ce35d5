import type { Limiter } from '@tallygate/core';
import type { Process } from '../world/process';
import { ensure } from '../world/violation';
import { LimitAccount, NOTHING } from './accounts';
import { Deal } from './deal';
import type { Ledger } from './ledger';

const SOURCES = ['rollover', 'allowance', 'credits', 'overage'];
const sumOf = (items, field) => items.reduce((sum, item) => sum + item[field], 0);

/** A plan whose balance is rollover, an allowance, small packs and overage, so that most runs reach them all. */
export class CreditAccount extends LimitAccount {
  declare readonly opening: number;
  readonly #share: number;

  constructor({ name, hold, settleWithin, limit, burst = limit }, key: string) {
    const share = Math.min(Math.floor(burst / 7), 12);
    const books = { window: 'month', anchor: '2020-01-01', journal: true, retain: '30d', hold, settleWithin };
    super({ name, ...books, limit: share, rollover: share, credits: true, overage: burst - 6 * share }, key);
    this.opening = burst;
    this.#share = share;
  }

  credits(limiter: Limiter) {
    return limiter.credits(this.entry(limiter, 1));
  }

  async open(limiter: Limiter) {
    for (const id of [1, 2, 3, 4]) await this.credits(limiter).add({ id, amount: this.#share });
  }

  /** An entry's `limit` has the packs, so one that is lost or doubled shows in the balance. */
  async balance(limiter: Limiter) {
    const { degraded, limits } = await limiter.peek(this.entry(limiter, 1));
    return degraded ? NaN : limits[0].limit - limits[0].used;
  }

  /** The period, its packs and its journal must tell one story, in the order of spending. */
  async audit(limiter: Limiter) {
    const [{ spent, left, used, held = 0 }] = (await limiter.peek(this.entry(limiter, 1))).limits;
    const packs = await this.credits(limiter).list();
    const lines = [];
    for await (const line of limiter.journal(this.entry(limiter, 1))) lines.push(line.spent);
    const check = (holds, broken) =>
      ensure(holds, `${this.label} ${broken}: ${JSON.stringify({ spent, left, packs })}`);

    check(SOURCES.reduce((sum, source) => sum + spent[source], held) === used, 'has a split that is not its usage');
    for (const source of SOURCES)
      check(sumOf(lines, source) === spent[source], `has a journal that differs in ${source}`);
    check(sumOf(packs, 'spent') === spent.credits, 'has spent other credits than its packs');
    check(sumOf(packs, 'left') === left.credits, 'has other credits left than its packs');
    for (const [at, pack] of packs.entries()) {
      check(pack.left + pack.spent === pack.amount, `has a pack ${pack.id} that does not add up`);
      check(at === 0 || pack.spent === 0 || packs[at - 1].left === 0, `has burnt ${pack.id} out of turn`);
    }
    check(spent.allowance === 0 || left.rollover === 0, 'has spent its allowance before its rollover');
    check(spent.credits + spent.overage === 0 || left.allowance === 0, 'has passed over its allowance');
    // A top-up may have come after the overage.
    check(spent.overage === 0 || sumOf(packs.slice(0, 4), 'left') === 0, 'has overage beside packs');
  }
}

/** A pack from a webhook, which may come any number of times. It is no charge, so one that failed may stand. */
export class TopUp extends Deal {
  constructor(ledger: Ledger, account: CreditAccount, amount: number) {
    super(ledger, new Map([[account, -amount]]));
  }

  attempt(process: Process) {
    const [[account, taken]] = this.amounts as Map<CreditAccount, number>;
    return this.ask(process, `attempt (${account.label} ${taken})`, async (limiter) => {
      const { replayed } = await account.credits(limiter).add({ id: this.name, amount: -taken });
      return { allowed: true, replayed };
    });
  }

  outcomes() {
    return this.steps.some((step) => step.was('allowed', 'replayed')) ? [this.amounts] : [NOTHING, this.amounts];
  }

  audit() {
    this.ensure(this.stepsOf('attempt').filter((step) => step.was('allowed')).length <= 1, 'is added twice');
  }
}
