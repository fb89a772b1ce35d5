import type { CounterOptions } from '../definitions/counter.js';
import type { Limit } from '../definitions/limit.js';
import type { PlanLimit } from '../definitions/plan-types.js';
import type { Duration } from '../input/duration.js';
import type { Key } from '../input/key.js';
import type { Amount } from '../input/values.js';
import type { AllowedDecision, Decision, RefusedDecision } from '../jobs/decision.js';
import type { JournalLine } from '../jobs/outcome.js';
import type { Override, OverrideOptions, OverrideTarget } from '../overrides/override.js';
import type { BacklogEntry } from '../waiting/backlog.js';
import type { WaitOptions } from '../waiting/wait.js';
import type { Costs } from './costs.js';
import type { ChargeOptions, Counter, CounterLimit } from './counter-types.js';
import type { Credits } from './credits.js';
import type { LimiterEvents } from './events.js';
import type { TimeRange, WindowUsage } from './history.js';
import type { Amendment, AmendResult, CancelResult, SettleResult } from './settlement.js';

/** A limit, or one from `definePlans` with its key. */
export type KeyedLimit<Window extends string = string, Size extends string = string> =
  Limit<Window, Size> | (PlanLimit & { key: Key });

/** What a decision is about: one limit or counter, or up to 32, charged all together or not at all. */
export type Limits<Window extends string = string, Size extends string = string> =
  KeyedLimit<Window, Size> | CounterLimit | readonly (KeyedLimit<Window, Size> | CounterLimit)[];

type Decided = AllowedDecision | RefusedDecision;
type Reserved = (AllowedDecision & { reservationId: string }) | RefusedDecision;

/** Decides limits and keeps counters, in Redis or in memory. */
export interface Limiter {
  /**
   * Charges the cost if every limit has room. Calls with one `idempotencyKey` are charged once.
   * @example
   * const { allowed, retryAfterMs } = await limiter.consume({ name: 'api', limit: 100, window: '1m', key: user.id });
   */
  consume<Window extends string = string, Size extends string = string>(
    limits: Limits<Window, Size>,
    options?: ChargeOptions & WaitOptions,
  ): Promise<Decided>;
  /**
   * Says whether `consume` would allow it, with the figures as they stand. Charges nothing.
   * @example
   * const [{ used, remaining }] = (await limiter.peek(plan)).limits;
   */
  peek<Window extends string = string, Size extends string = string>(limits: Limits<Window, Size>): Promise<Decided>;
  /**
   * Like `consume`, but what is charged to a limit with `hold` comes back unless it is settled in time.
   * @example
   * const decision = await limiter.reserve({ ...plan, hold: '5m', cost: 4000 });
   * if (decision.allowed) await limiter.settle(decision.reservationId, await generate());
   */
  reserve<Window extends string = string, Size extends string = string>(
    limits: Limits<Window, Size>,
    options?: ChargeOptions & WaitOptions,
  ): Promise<Reserved>;
  /**
   * Waits for room, with no end unless `maxWait` sets one, and runs `work`. Its slots are kept alive meanwhile and
   * freed afterwards. It keeps to a duration window in every span of that length, unless the limit names an `algorithm`.
   * A refusal throws `REFUSED`, which carries the decision.
   * @example
   * const slots = { name: 'vendor', key: 'all', algorithm: 'concurrency', limit: 5, hold: '10s' } as const;
   * const report = await limiter.run(slots, () => fetchReport(), { maxWait: '30s' });
   */
  run<Result, Window extends string = string, Size extends string = string>(
    limits: Limits<Window, Size>,
    work: (decision: Decision) => Result | PromiseLike<Result>,
    options?: WaitOptions,
  ): Promise<Result>;
  /**
   * The calls of this process that are waiting, and the jobs of `run` that are under way, by name.
   * @example
   * const isBusy = limiter.backlog().some(({ name, waiting }) => name === 'vendor' && waiting > 1000);
   */
  backlog(): BacklogEntry[];
  /**
   * Replaces a reservation's estimates by the real costs, or confirms them. `'closed'`: it had ended or lapsed.
   * @example
   * await limiter.settle(reservationId, { tokens: 1250, wallet: 18_750 }); // { status: 'settled' }
   */
  settle(reservationId: string | undefined, costs?: Costs): Promise<SettleResult>;
  /**
   * Gives a reservation back. `'closed'`: it had ended or lapsed.
   * @example
   * await limiter.cancel(cart.reservationId); // { status: 'cancelled' }
   */
  cancel(reservationId: string | undefined): Promise<CancelResult>;
  /**
   * Gives an open reservation a new end, new estimates or both, all or nothing. Its id stays valid.
   * @example
   * await limiter.amend(cart.reservationId, { hold: '10m', costs: [3, 0] }); // { status: 'amended' }
   */
  amend(reservationId: string | undefined, amendment: Amendment): Promise<AmendResult>;
  /**
   * Adds to the allowance of one key, for the current window only.
   * @example
   * await limiter.grant(plan, 500, { idempotencyKey: payment.id });
   */
  grant(limit: KeyedLimit, amount: Amount, options?: { idempotencyKey?: Key }): Promise<void>;
  /**
   * Lowers one key's present usage, not below 0, from any process.
   * @example
   * await limiter.release(purchases, 1, { idempotencyKey: returned.id });
   */
  release(limit: KeyedLimit, amount: Amount, options?: { idempotencyKey?: Key }): Promise<void>;
  /**
   * The packs of one key, for a limit with `credits: true`. They outlive periods, plans and anchors.
   * @example
   * await limiter.credits({ ...plan, credits: true }).add({ id: payment.id, amount: 50_000 });
   */
  credits(limit: KeyedLimit): Credits;
  /**
   * The settled usage of the current window and of those that `retain` has kept, oldest first.
   * @example
   * const [lastMonth, thisMonth] = (await limiter.usage(plan)).slice(-2);
   */
  usage(limit: KeyedLimit | CounterLimit, range?: TimeRange): Promise<WindowUsage[]>;
  /**
   * The lines of one key's journal, oldest first. They are read a page at a time.
   * @example
   * for await (const { at, amount, label } of limiter.journal(plan, { from, to })) invoice.add(at, amount, label);
   */
  journal(limit: KeyedLimit | CounterLimit, range?: TimeRange): AsyncIterableIterator<JournalLine>;
  /**
   * Clears the usage, grants, holds and block of one key. If it is leased, this takes a second, and voids every lease.
   * @example
   * await limiter.reset({ name: 'login', limit: 5, window: '15m', key: email });
   */
  reset(limit: KeyedLimit | CounterLimit): Promise<void>;
  /**
   * Refuses the key of each limit as `'blocked'`: at once here, and within two seconds in every other process. It only
   * ever lengthens a pause, and resolves to the milliseconds of pause now in force. Headers give a day at most, and none
   * unless they ask for one.
   * @example
   * await limiter.pause(plan, await fetch('https://api.example.com')); // or headers, '30s' or a Date
   */
  pause(
    limits: KeyedLimit | readonly KeyedLimit[],
    length: { readonly headers: object } | { get(name: string): unknown } | Record<string, unknown> | Duration | Date,
  ): Promise<number>;
  /**
   * Lifts a key's pause and lock-out, and forgets its strikes. Usage and grants stay, and so does a ban, which is an override.
   * @example
   * await limiter.unblock({ name: 'login', key: 'ann', limit: 5, window: '15m', blockFor: '1h' });
   */
  unblock(limits: KeyedLimit | readonly KeyedLimit[]): Promise<void>;
  /**
   * Gives a key a limit of its own, bans it (0) or allows it everything (`Infinity`): at once here, and within two
   * seconds in every other process. Without `name` it covers every limit of the key, but no counter.
   * @example
   * await limiter.override({ key: 'acme', name: 'api' }, { limit: 5000, for: '30d', note: 'ticket 812' });
   */
  override(target: OverrideTarget, options: OverrideOptions): Promise<void>;
  /**
   * Removes the override with this key and name, if there is one.
   * @example
   * await limiter.clearOverride({ key: 'acme', name: 'api' });
   */
  clearOverride(target: OverrideTarget): Promise<void>;
  /**
   * Reads the overrides that are in force, in order of key and name.
   * @example
   * const bans = (await limiter.overrides()).filter(({ limit }) => limit === 0);
   */
  overrides(): Promise<Override[]>;
  /**
   * Defines a bounded counter. Nothing is stored until it is used.
   * @example
   * const stock = limiter.counter({ name: 'stock', mustExist: true, hold: '10m' });
   */
  counter(options: CounterOptions): Counter;
  /**
   * Resolves when the store answers and the overrides are read, or rejects within `timeout`. Calling it is optional.
   * @example
   * await limiter.ready();
   * app.listen(3000);
   */
  ready(): Promise<void>;
  /**
   * Resolves once what follows the responses so far (refunds, slots, estimates) is stored.
   * @example
   * await limiter.flush(); // before a serverless host freezes the process
   */
  flush(): Promise<void>;
  /**
   * Ends every wait, waits for the calls under way and gives back its leases, then closes the limiter's own
   * connection. A client that you gave stays open.
   * @example
   * server.close(() => limiter.close());
   */
  close(): Promise<void>;
  /**
   * Adds a listener. One that throws breaks no request.
   * @example
   * limiter.on('threshold', ({ key, mark }) => sendNotice(key, mark));
   */
  on<Name extends keyof LimiterEvents>(event: Name, listener: (...args: LimiterEvents[Name]) => unknown): Limiter;
  /**
   * Removes a listener.
   * @example
   * limiter.off('decision', log);
   */
  off<Name extends keyof LimiterEvents>(event: Name, listener: (...args: LimiterEvents[Name]) => unknown): Limiter;
}
