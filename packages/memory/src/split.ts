/** How much of a period's settled usage each source has paid for. Twin of lua/lib/split.lua and rollover.lua. */
import {
  leftOf,
  MAX,
  packKeptMs,
  type StoredLine,
  settledOf,
  splitPathsOf,
  type Tally,
  walletPathsOf,
} from '@tallygate/core';
import type { Cell } from './account.js';
import type { Entry, Tables } from './tables.js';
import type { Draw, Wallet } from './wallet.js';

type Paid = NonNullable<StoredLine['spent']>;

interface StoredSplit extends Entry, Paid {
  /** That of the last charge. */
  limit: number;
  readonly rolled: number;
  readonly draws: Draw[];
}

const paidOf = ({ rollover, credits, overage }: Paid): number => rollover + credits + overage;
const withGrant = (limit: number, granted: number): number => (limit > MAX ? limit : Math.min(limit + granted, MAX));

export function readSplit(tables: Tables, owner: string, periodPath: string, now: number): StoredSplit | undefined {
  return tables.get<StoredSplit>(splitPathsOf(periodPath)[0], owner, now);
}

function rolledInto(tables: Tables, owner: string, { operation, period, now }: Tally): number {
  if (!period.rollsFrom) return 0;
  const { value = 0, rare } = tables.get<Cell>(period.rollsFrom, owner, now) ?? {};
  const split = readSplit(tables, owner, period.rollsFrom, now);
  const held = rare?.holds?.total ?? 0;
  // Only a charge says what limit a period had.
  const allowance = withGrant(split?.limit ?? operation.limit, rare?.granted ?? 0);
  const left = allowance - Math.max(0, value - held - (split ? paidOf(split) : 0));
  const open = rare?.holds?.lapsed(now, false).reduce((rest, { amount }) => rest - amount, held) ?? 0;
  const unused = left - Math.max(0, open - (split ? split.rolled - split.rollover : 0));
  return Math.max(0, Math.min(operation.policy.rollover ?? 0, unused));
}

/** The split of one account, which it keeps the account's tally in step with. */
export class Split {
  readonly wallet: Wallet | undefined;
  readonly #tables: Tables;
  readonly #owner: string;
  readonly #tally: Tally;
  readonly #stored: StoredSplit;
  #isNew: boolean;
  /** The figure that has been split. */
  #settled: number;

  constructor(tables: Tables, owner: string, tally: Tally, writes: boolean) {
    const { operation, period, now } = tally;
    const kept = readSplit(tables, owner, period.path, now);
    // A value that the store has forgotten gives the packs nothing back.
    const found = kept && (tally.found || paidOf(kept) === 0) ? kept : undefined;
    if (writes && kept && !found) tables.delete(splitPathsOf(period.path)[0], owner);
    this.#tables = tables;
    this.#owner = owner;
    this.#tally = tally;
    this.#isNew = !found;
    this.#stored = found ?? {
      ...{ expiresAt: 0, usedAt: 0, limit: operation.limit, rolled: rolledInto(tables, owner, tally) },
      ...{ rollover: 0, credits: 0, overage: 0, draws: [] },
    };
    // A definition without credit may have given back more than the allowance paid. The next write unwinds the rest.
    this.#settled = Math.max(settledOf(tally), paidOf(this.#stored));
    const hasPacks = operation.policy.credits || this.#stored.credits > 0;
    this.wallet = hasPacks ? tables.get<Wallet>(walletPathsOf(operation.policy.name)[0], owner, now) : undefined;
    if (writes) this.wallet?.expire(now, packKeptMs(operation.policy));
    this.#show();
  }

  get isNew(): boolean {
    return this.#isNew;
  }

  /** Called as the account is saved: splits what has become final since. Returns what the other sources paid of it, if anything. */
  follow(endsAt: number, heldUntil: number, isCharge: boolean): Paid | undefined {
    const [stored, tally] = [this.#stored, this.#tally];
    const { operation, period } = tally;
    const before = { ...stored };
    // A refund of what has been released already must not eat into the holds.
    tally.value = Math.max(tally.value, tally.held ?? 0);
    const settled = settledOf(tally);
    // A follow-up has the limit that its charge was made under, and the plan may have been raised since.
    const limit = isCharge ? operation.limit : Math.max(stored.limit, operation.limit);
    if (settled < this.#settled) this.#unwind(this.#settled - settled);
    else this.#spend(settled - this.#settled, withGrant(limit, tally.granted));
    this.#settled = settled;
    const [rollover, credits, overage] = (['rollover', 'credits', 'overage'] as const).map(
      (source) => stored[source] - before[source],
    ) as [number, number, number];
    const hasMoved = rollover !== 0 || credits !== 0 || overage !== 0;
    if (isCharge) stored.limit = limit;
    if (hasMoved || isCharge || !this.#isNew) {
      stored.expiresAt = Math.max(stored.expiresAt, endsAt, heldUntil);
      this.#tables.set(
        splitPathsOf(period.path)[0],
        this.#owner,
        stored,
        false,
        splitPathsOf(operation.policy.path)[0],
      );
      this.#isNew = false;
    }
    this.#show();
    if (this.wallet) this.#claim(this.wallet, limit, heldUntil);
    return hasMoved ? { rollover, credits, overage } : undefined;
  }

  #spend(cost: number, allowance: number): void {
    const stored = this.#stored;
    const { operation, period, now, inPacks = 0, claimed = 0 } = this.#tally;
    const allowed = Math.max(0, allowance - this.#settled + paidOf(stored));
    const rolled = Math.min(cost, stored.rolled - stored.rollover);
    const beyond = Math.max(0, cost - rolled - allowed);
    const drawn = Math.min(beyond, inPacks - claimed);
    // A refund may still come for as long as the period lasts.
    this.wallet?.take(drawn, stored.draws, Math.max(now, period.end) + packKeptMs(operation.policy));
    stored.rollover += rolled;
    stored.credits += drawn;
    stored.overage += beyond - drawn;
  }

  #unwind(amount: number): void {
    const stored = this.#stored;
    const allowed = this.#settled - paidOf(stored);
    const beyond = Math.min(amount, stored.overage);
    const drawn = Math.min(amount - beyond, stored.credits);
    this.wallet?.giveBack(drawn, stored.draws, this.#tally.now);
    stored.overage -= beyond;
    stored.credits -= drawn;
    stored.rollover -= Math.max(0, amount - beyond - drawn - allowed);
  }

  /** Keeps what the open holds need of the packs from any other period. */
  #claim({ claims }: Wallet, limit: number, until: number): void {
    const { operation, period, held = 0, now } = this.#tally;
    const { rollover, allowance, overage } = leftOf({ ...this.#tally, operation: { ...operation, limit } });
    const amount = held - (rollover + allowance + overage);
    for (const [path, claim] of claims) if (path === period.path || claim.until <= now) claims.delete(path);
    if (amount > 0 && operation.policy.credits) claims.set(period.path, { amount, until });
  }

  #show(): void {
    const tally = this.#tally;
    const { rolled, rollover, credits, overage } = this.#stored;
    const inPacks = (tally.operation.policy.credits && this.wallet?.leftAt(tally.now)) || 0;
    let [claimed, lastsUntil] = [0, 0];
    for (const [path, { amount, until }] of this.wallet?.claims ?? []) {
      if (path !== tally.period.path && until > tally.now)
        [claimed, lastsUntil] = [claimed + amount, Math.max(lastsUntil, until)];
    }
    Object.assign(tally, {
      rolledOver: rolled,
      fromRollover: rollover,
      fromCredits: credits,
      fromOverage: overage,
      inPacks,
    });
    tally.claimed = Math.min(claimed, inPacks);
    tally.fitsAt = tally.claimed > 0 ? lastsUntil : undefined;
  }
}
