/**
 * Keeps one process from starving another. A process hands each slot that it frees to its own next waiter, so the others
 * would never find one. One that has waited too long takes the limit's turn, a slot beside it in the store, and the
 * waiters of the others hold back until it has been served. A turn only orders waiters, so a fault in it is ignored.
 */
import { CONCURRENCY } from '../algorithms/concurrency.js';
import { Cache } from '../base/cache.js';
import { memberOf } from '../format/keys.js';
import { digest } from '../input/key.js';
import type { Job, Untimed } from '../jobs/job.js';
import { type Operation, valueIdOf } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { Policy } from '../jobs/policy.js';
import { followUps } from '../jobs/tally.js';
import type { Backend } from '../local/backend.js';
import { LONGEST_SLEEP_MS } from './polls.js';

/** How long a queue goes unserved before it takes the turn. Longer than a poll, so that the others get to take it next. */
const PATIENCE_MS: number = 200;
const CHECK_EVERY_MS: number = 80;
/** It outlasts its holder's longest sleep, and is all that the others lose if the holder dies. */
const HOLD_MS: number = LONGEST_SLEEP_MS + 500;
/** A turn is worth having only if it is polled often, which the budget allows for so many. Past that, they rotate. */
const MOST_WANTED: number = 16;
const ROTATE_AFTER_MS: number = 5000;
const POLICY: Policy = new Policy({ name: 'tallygate.turn', algorithm: CONCURRENCY, holdMs: HOLD_MS });

/** The turn of one stored value, as this process last saw it. */
class Turn {
  isTakenElsewhere: boolean = false;
  #held: { readonly operations: readonly Operation[]; readonly ticket: string } | undefined;
  #isWanted: boolean = false;
  #checkedAt: number = -Infinity;
  #checking: Promise<void> | undefined;
  readonly #operations: readonly Operation[];
  readonly #backend: Backend;

  constructor(id: string, tag: string, backend: Backend) {
    const slot = { cost: 1, limit: 1, lower: 0, holdMs: HOLD_MS, chargedAt: undefined };
    this.#operations = [{ policy: POLICY, key: tag, tag, member: memberOf(tag, `#${digest(id)}`), ...slot }];
    this.#backend = backend;
  }

  get isHeld(): boolean {
    return this.#held !== undefined;
  }

  /** Looks at it, takes it if it is `wanted`, or keeps it. */
  check(wanted: boolean): Promise<void> | undefined {
    this.#isWanted ||= wanted;
    const now = this.#backend.runtime.now();
    const isDue = this.isTakenElsewhere || now - this.#checkedAt >= CHECK_EVERY_MS;
    if (this.#checking || !isDue) return this.#checking;
    this.#checkedAt = now;
    this.#checking = this.#check().then(() => {
      this.#checking = undefined;
      if (!this.#isWanted) this.release();
    });
    this.#backend.track(this.#checking);
    return this.#checking;
  }

  release(): void {
    this.#isWanted = false;
    if (!this.#held) return;
    this.#backend.track(this.#send({ verb: 'refund', ...this.#held }));
    this.#held = undefined;
  }

  async #check(): Promise<void> {
    if (this.#held) {
      if ((await this.#send({ verb: 'amend', holdMs: HOLD_MS, ...this.#held }))?.status === 'closed')
        this.#held = undefined;
      return;
    }
    const operations = this.#operations;
    const ticket = this.#isWanted ? this.#backend.runtime.randomBytes(12).toString('base64url') : undefined;
    const outcome = await this.#send(ticket ? { verb: 'charge', operations, ticket } : { verb: 'peek', operations });
    this.isTakenElsewhere = outcome?.status === 'refused';
    if (ticket && outcome?.status === 'ok') this.#held = { operations: followUps(outcome.tallies), ticket };
  }

  async #send(job: Untimed): Promise<Outcome | undefined> {
    try {
      return await this.#backend.send({ ...job, now: this.#backend.now() } as Job);
    } catch {
      return undefined;
    }
  }
}

export class Turns {
  /** A turn that is dropped while it is held lapses in the store. */
  readonly #known: Cache<Turn> = new Cache(10_000);
  /** Since when, by value id. */
  readonly #wanted: Map<string, number> = new Map();
  readonly #backend: Backend;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /**
   * Resolves to the operation, if any, whose turn another process has. The turns are checked beside the decision and
   * not before it, so there is a promise to wait for only when one was taken the last time. The queue that asks comes
   * from the gate `gateId`, and was last served `idleMs` ago.
   */
  consult(
    operations: readonly Operation[],
    gateId: string | undefined,
    idleMs: number,
  ): Promise<Operation | undefined> | undefined {
    if (!this.#backend.isRemote) return undefined;
    const starvedOf = idleMs >= PATIENCE_MS ? gateId : undefined;
    const turns = operations.map((operation) => {
      const id = valueIdOf(operation);
      const turn = this.#known.get(id) ?? this.#known.keep(id, new Turn(id, operation.tag, this.#backend));
      return { operation, turn, checking: turn.check(id === starvedOf && this.#wants(id, idleMs)) };
    });
    const taken = turns.filter(({ turn }) => turn.isTakenElsewhere);
    // One that has a turn goes ahead, or two processes could each wait for the other's.
    if (taken.length === 0 || (starvedOf && this.#known.get(starvedOf)?.isHeld)) return undefined;
    return Promise.all(taken.map(({ checking }) => checking)).then(
      () => taken.find(({ turn }) => turn.isTakenElsewhere)?.operation,
    );
  }

  isWanted(id: string): boolean {
    return this.#wanted.has(id);
  }

  release(id: string): void {
    if (this.#wanted.delete(id)) this.#known.get(id)?.release();
  }

  /** A gate that was served lately may take the place of the one that has had its own longest. */
  #wants(id: string, idleMs: number): boolean {
    const now = this.#backend.runtime.now();
    const [oldest] = this.#wanted;
    if (this.#wanted.has(id)) return true;
    if (oldest && this.#wanted.size >= MOST_WANTED) {
      if (now - oldest[1] < (idleMs < LONGEST_SLEEP_MS ? LONGEST_SLEEP_MS : ROTATE_AFTER_MS)) return false;
      this.release(oldest[0]);
    }
    this.#wanted.set(id, now);
    return true;
  }
}
