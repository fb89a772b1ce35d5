import { isUnavailable, messageOf } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import { MAX } from '../input/values.js';
import type { Operation } from '../jobs/operation.js';
import type { Tally } from '../jobs/tally.js';
import type { Backend } from './backend.js';
import { Block } from './block.js';
import { witnessOf } from './witness.js';

/** A call that waits for a refill. */
interface Claim {
  readonly operation: Operation;
  readonly injected: number | undefined;
  /** By `Runtime.now`. */
  readonly madeAt: number;
  resolve(tally: Tally): void;
  reject(error: unknown): void;
}

/** Demand is counted over this many sweeps, which make a second. */
export const SWEEPS_PER_SECOND: number = 4;

/**
 * One process's lease on one key. It asks for no more than it spent in the last second, so a rarely used key holds
 * nothing, and it sends one refill at a time.
 */
export class Lease {
  readonly operation: Operation;
  readonly #backend: Backend;
  #block: Block | undefined;
  #claims: Claim[] = [];
  #refilling: Promise<void> | undefined;
  /** What was spent since the last sweep, and between the sweeps before. */
  #spent: number = 0;
  #spentBefore: number[] = [];
  #retired: boolean = false;

  constructor(operation: Operation, backend: Backend) {
    this.operation = operation;
    this.#backend = backend;
  }

  /** The tally's verdict says whether the cost was taken. */
  take(operation: Operation, injected: number | undefined): Eventually<Tally> {
    const block = this.#block;
    const hasLeft = block && !this.#refilling && operation.cost <= block.left;
    const now = hasLeft ? block.spendableAt(injected, this.#backend.runtime.now()) : undefined;
    if (block && now !== undefined) return this.#spend(block, operation, now);
    return new Promise((resolve, reject) => {
      this.#claims.push({ operation, injected, madeAt: this.#backend.runtime.now(), resolve, reject });
      if (this.#refilling) return;
      this.#refilling = this.#refill();
      this.#backend.track(this.#refilling);
    });
  }

  /** Undoes `take`, for a decision that another limit refused. */
  putBack(tally: Tally): Tally {
    if (this.#block?.isOf(tally)) this.#block.left += tally.applied;
    this.#spent = Math.max(0, this.#spent - tally.applied);
    if (this.#retired) this.#backend.track(this.retire());
    return { ...tally, value: Math.max(0, tally.value - tally.applied), applied: 0 };
  }

  /** How much of the usage in `tally` is still to be spent here, given the `witness` that was read with it. */
  leftIn(tally: Tally, witness: number): number {
    return this.#block?.witness === witness && this.#block.isOf(tally) ? this.#block.left : 0;
  }

  /** Gives back what demand no longer calls for, and says whether the lease is still in use. */
  sweep(): boolean {
    this.#spentBefore = [this.#spent, ...this.#spentBefore.slice(0, SWEEPS_PER_SECOND - 1)];
    this.#spent = 0;
    if (this.#refilling) return true;
    const demand = this.#demand();
    const surplus = (this.#block?.left ?? 0) - Math.min(2 * demand, this.operation.policy.lease);
    if (demand > 0 && surplus > 0) this.#backend.track(this.#giveBack(surplus));
    return demand > 0;
  }

  /** Serves the calls that wait, then gives back all that is left. It never rejects. */
  async retire(): Promise<void> {
    this.#retired = true;
    if (this.#refilling) await this.#refilling;
    await this.#giveBack(this.#block?.left ?? 0);
  }

  /** The store's time, while the block's window lasts. */
  #timeNow(injected: number | undefined): number | undefined {
    return this.#block?.timeAt(injected, this.#backend.runtime.now());
  }

  #demand(): number {
    return this.#spentBefore.reduce((sum, each) => sum + each, this.#spent);
  }

  #spend(block: Block, operation: Operation, now: number): Tally {
    const tally = block.spend(operation, now);
    this.#spent += tally.applied;
    return tally;
  }

  async #refill(): Promise<void> {
    for (let first = this.#claims[0]; first; first = this.#claims[0]) {
      const asked = this.#claims.length;
      const deadline = first.madeAt + this.#backend.timeoutMs;
      await this.#charge(deadline).then(
        (block) => this.#serve(block, asked),
        (error: unknown) => {
          for (const { reject } of this.#claims.splice(0, asked)) reject(error);
        },
      );
    }
    this.#refilling = undefined;
  }

  async #charge(deadline: number): Promise<Block> {
    const now = this.#backend.now();
    const askedAt = this.#backend.runtime.now();
    const witness = witnessOf(this.operation, this.#backend.runtime.random());
    const operations = [{ ...this.operation, cost: this.#amountToAsk(now) }, witness];
    const { tallies } = await this.#backend.send({ verb: 'charge', operations, now, deadline });
    const [stored, seen] = tallies as [Tally, Tally];
    this.#block = new Block(stored, seen.value, askedAt, this.#block);
    return this.#block;
  }

  /** What the waiting calls need, and some to spare, of which half the room is left to other processes. */
  #amountToAsk(injected: number | undefined): number {
    const { limit, policy } = this.operation;
    const { left = 0, room = limit } = this.#block && this.#timeNow(injected) !== undefined ? this.#block : {};
    let need = 0;
    let least = MAX;
    for (const { operation } of this.#claims) {
      if (need + operation.cost <= left + room) need += operation.cost;
      least = Math.min(least, operation.cost);
    }
    // Even if nothing seems to fit, only the store can tell: there may have been a refund or a grant.
    const shortfall = Math.min(Math.max(need, least), MAX) - left;
    const wanted = Math.min(Math.min(this.#demand(), policy.lease) - left, Math.floor(room / 2));
    return Math.max(0, shortfall, wanted);
  }

  /** The first `asked` claims were made before the store was asked, so its answer is theirs whatever the time is. */
  #serve(block: Block, asked: number): void {
    this.#claims = this.#claims.filter(({ operation, injected, madeAt, resolve }, place) => {
      const now = place < asked ? block.chargedAt : block.spendableAt(injected, madeAt);
      const refused = place < asked && operation.cost > block.left + block.room;
      if (now === undefined || (operation.cost > block.left && !refused)) return true;
      resolve(this.#spend(block, operation, now));
      return false;
    });
  }

  /** A refund that fails may have been applied, so its units are never spent or refunded again. */
  async #giveBack(amount: number): Promise<void> {
    try {
      const now = amount > 0 ? this.#backend.now() : undefined;
      if (amount === 0 || !this.#block || this.#timeNow(now) === undefined) return;
      const units = this.#block.surrender(amount);
      // After a reset the units are no longer in the count, and a refund would take other usage off it.
      const witness = { ...witnessOf(units), expects: this.#block.witness };
      await this.#backend.send({ verb: 'refund', operations: [units, witness], now });
    } catch (error) {
      // The store goes on trying after an outage.
      if (isUnavailable(error)) return;
      const message = `what was left of a lease stays charged until its window ends: ${messageOf(error)}`;
      this.#backend.warn({ code: 'CLEANUP_FAILED', message });
    }
  }
}
