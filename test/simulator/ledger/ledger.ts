import { MINUTE } from '../world/clock';
import { CALM } from '../world/network';
import { ensure } from '../world/violation';
import type { World } from '../world/world';
import { type Account, type Amounts, CounterAccount, LimitAccount, show } from './accounts';
import { CreditAccount } from './credit';
import type { Deal } from './deal';
import { smallestRest } from './smallest-rest';

/** Longer than a limiter keeps trying, and than any deadline or short hold. */
const AFTERMATH_MS = 5 * MINUTE;

/** A line that is missing, or written twice, is made up for by a `'carried'` one. */
async function checkJournal(account: Account, limiter) {
  let total = 0;
  for await (const { verb, amount } of limiter.journal(account.entry(limiter, 1))) {
    ensure(verb !== 'carried', `the journal of ${account.label} has no line for ${amount}`);
    total += amount;
  }
  const settled = await account.settled(limiter);
  ensure(total === settled, `the journal of ${account.label} adds up to ${total}, and ${settled} is settled`);
}

/** What callers were told, and the judge of whether Redis agrees. It knows the limiter by its public API alone. */
export class Ledger {
  readonly world: World;
  readonly deals: Deal[] = [];
  readonly #accounts: Account[] = [];
  /** Limits that a settlement may have taken past their limit, as it should. */
  readonly #excused = new Set<Account>();
  /** Options for the accounts that can keep a journal. In some runs they do. */
  readonly #books: object;
  #lastingKeys: string[] = [];
  /** Once it is set, the limit named `plan` has credit, and is listed here. */
  creditAccounts: CreditAccount[] | undefined;

  constructor(world: World) {
    this.world = world;
    this.#books = world.random.chance(0.3) ? { journal: true, retain: '30d' } : {};
  }

  counter(definition, key: string, opening: number) {
    const books = !definition.shards && this.#books;
    return this.#add(new CounterAccount({ ...definition, ...books }, this.#vary(key), opening));
  }

  limit(definition, key: string) {
    if (this.creditAccounts && definition.name === 'plan') {
      this.creditAccounts.push(new CreditAccount(definition, this.#vary(key)));
      return this.#add(this.creditAccounts.at(-1));
    }
    const books = definition.window === 'month' && this.#books;
    return this.#add(new LimitAccount({ ...definition, ...books }, this.#vary(key)));
  }

  /** Stores the opening balances. */
  async open() {
    const { limiter } = await this.world.start();
    for (const account of this.#accounts) await account.open(limiter);
    await this.world.clock.sleep(MINUTE);
    this.#lastingKeys = await this.world.store.lastingKeys();
  }

  excuseLimitsOf(amounts: Amounts) {
    for (const account of amounts.keys()) if (account.isLimit) this.#excused.add(account);
  }

  /** Whatever the calls in doubt have done, those that were admitted and still stand must fit. */
  checkNothingIsOver() {
    const outcomes = this.#begun.map((deal) => deal.outcomes());
    for (const account of this.#accounts.filter((each) => !this.#excused.has(each))) {
      const least = (each: Amounts[]) => Math.min(...each.map((amounts) => amounts.get(account) ?? 0));
      const taken = outcomes.reduce((sum, each) => sum + (each.length > 0 ? least(each) : 0), 0);
      ensure(taken <= account.opening, `${taken} are admitted on ${account.label}, which had ${account.opening}`);
    }
  }

  /** Stops the faults, lets every deadline pass, and judges what a new process reads with no one left to help it. */
  async close() {
    const { world } = this;
    for (const deal of this.#begun) deal.audit();
    world.network.weather = CALM;
    await world.clock.sleep(AFTERMATH_MS);
    world.stopAll();

    const { limiter } = await world.start();
    const balances = await this.#read(limiter);
    this.#checkBalances(balances);
    await world.clock.sleep(AFTERMATH_MS);
    const later = await this.#read(limiter);
    for (const [account, balance] of balances)
      ensure(later.get(account) === balance, `${account.label} reads ${balance}, and later ${later.get(account)}`);
    for (const account of this.#accounts) if (account.hasJournal) await checkJournal(account, limiter);
    for (const account of this.#accounts) await account.audit?.(limiter);

    const strays = (await world.store.lastingKeys()).filter((key) => !this.#lastingKeys.includes(key));
    ensure(strays.length === 0, `keys are left for good: ${strays.join(' ')}`);
  }

  toString() {
    return this.#begun.join('\n');
  }

  get #begun() {
    return this.deals.filter(({ steps }) => steps.length > 0);
  }

  #add<Kind extends Account>(account: Kind) {
    this.#accounts.push(account);
    return account;
  }

  /** Each run has its keys on other nodes, and in another order. */
  #vary(key: string) {
    return `${key}${this.world.random.integer(10, 99)}`;
  }

  /** One by one and in any order, so that none is right only because another was read. */
  async #read(limiter) {
    const balances = new Map<Account, number>();
    for (const account of this.world.random.shuffle(this.#accounts)) {
      balances.set(account, await account.balance(limiter));
      this.world.clock.note(`${account.label} reads ${balances.get(account)}`);
    }
    return balances;
  }

  /** There must be one outcome of each deal such that together they took just what is gone. */
  #checkBalances(balances: Map<Account, number>) {
    const accounts = this.#accounts;
    for (const [{ label, upper, isLimit }, balance] of balances)
      ensure(isLimit || (balance >= 0 && balance <= upper), `${label} is out of its bounds, at ${balance}`);

    const rowOf = (amounts: Amounts) => accounts.map((account) => amounts.get(account) ?? 0);
    const gone = accounts.map((account) => account.opening - balances.get(account));
    const rest = smallestRest(
      gone,
      this.#begun.map((deal) => deal.outcomes().map(rowOf)),
    );
    const unexplained = new Map(
      accounts.map((account, at) => [account, rest[at]]).filter(([, amount]) => amount !== 0),
    );
    ensure(unexplained.size === 0, `no deal accounts for what is gone from ${show(unexplained)}`);
  }
}
