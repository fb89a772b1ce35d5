/** What follows a charged request's response: its refund, its slots and its estimates. */
import {
  type Charge,
  type Engine,
  isPending,
  isUnavailable,
  messageOf,
  type Operation,
  quote,
  Renewals,
  renewEveryMs,
  type SettleResult,
  type Timer,
  type Warning,
} from '@tallygate/core';
import type { Config } from './config.js';
import type { Call } from './request-state.js';

type FollowUpConfig = Pick<Config<never>, 'holdMs' | 'refundIf'>;

/** The wait keeps the request in memory, and a hold may be days long. */
const MAX_GRACE_MS: number = 600_000;

/** A hold that has gone without this many renewals lapses when the next is due. */
const LAST_MISSED_RENEWAL: number = 2;

const ignore = (): void => undefined;

/** A client that hangs up does not end the request: the handler is still at work. */
export class FollowUp {
  /** Whether it holds something for as long as the response lasts. If not, the status is all that it waits for. */
  readonly holds: boolean;
  readonly #charge: Charge;
  readonly #call: Call<unknown>;
  readonly #config: FollowUpConfig;
  readonly #engine: Engine;
  readonly #renewals: Renewals | undefined;
  /** When the holds began, or were last renewed. */
  #heldAt: number;
  #renewing: boolean = false;
  #missedRenewals: number = 0;
  #settled: boolean = false;
  #closed: Promise<void> | undefined;
  #finished: boolean = false;
  /** Set while the estimates wait for the handler of a client that has left. */
  #grace: { readonly timer: Timer; end(): Promise<void> } | undefined;
  #kept: Promise<void> | undefined;
  #tellHost: ((stored: Promise<void>) => void) | undefined;

  constructor(charge: Charge, call: Call<unknown>, config: FollowUpConfig) {
    this.holds = config.holdMs < Infinity;
    this.#charge = charge;
    this.#call = call;
    this.#config = config;
    this.#engine = call.engine;
    this.#heldAt = this.holds ? this.#engine.stores.localNow() : 0;
    this.#renewals = this.holds
      ? new Renewals(this.#engine.stores.runtime, config.holdMs, () => this.#renewOrKeep())
      : undefined;
    this.startRenewing();
    // A host accepts work only while the request is under way, which may be over by the time that there is any.
    if (call.defaults.waitUntil) {
      this.#handToHost(
        new Promise((resolve) => {
          this.#tellHost = resolve;
        }),
      );
    }
  }

  /** The response has ended with this status. Only the first call counts. */
  finish(status: number): void {
    if (this.#finished) return;
    this.#finished = true;
    this.#renewals?.stop();
    this.#closed = this.#close(status);
    this.#engine.track(this.#closed);
    if (!this.#grace) this.#tellHost?.(this.#closed);
  }

  /**
   * The response was cut off. An estimate that stands counts towards `notifyAt`, and a mark fires only once, so under
   * such a limit the handler is given most of the hold to settle first.
   */
  interrupt(): void {
    if (this.#finished || this.#settled || this.#kept || this.#grace) return;
    if (!this.reserved.some(({ policy }) => policy.marks)) return;
    const leftMs = this.#config.holdMs - (this.#engine.stores.localNow() - this.#heldAt);
    const graceMs = Math.min(leftMs - renewEveryMs(this.#config.holdMs), MAX_GRACE_MS);
    if (graceMs <= 0) return;
    const end = (): Promise<void> => this.#endGrace();
    this.#grace = { end, timer: this.#engine.stores.runtime.after(graceMs, () => this.#engine.track(end())).unref() };
    this.#engine.stores.postponed.add(end);
  }

  /** The client left before there was a response, so there may never be one. */
  abandon(): void {
    this.#renewals?.stop();
    this.interrupt();
    if (!this.#finished && !this.#grace) this.#engine.track(this.#keep());
  }

  /** With `renew: false`, it only sees that the estimates stand. */
  startRenewing(): void {
    this.#renewing = this.#call.defaults.renews !== false;
    if (!this.#finished) this.#renewals?.start();
  }

  /** The slots may then lapse, but the estimates are made to stand first. */
  stopRenewing(): void {
    this.#renewing = false;
  }

  /** The limits whose estimates it holds, in the order given. */
  get reserved(): readonly Operation[] {
    return this.#charge.reserved;
  }

  /** `costs` has one for each of `reserved`. */
  settle(costs: readonly number[]): Promise<SettleResult> {
    this.#settled = true;
    const settled = this.#charge.settle(costs);
    // The handler need not wait for it, as when it settles at the end of a stream.
    const stored = settled.catch(ignore).then(() => this.#endGrace());
    this.#engine.track(stored);
    this.#handToHost(stored);
    return settled;
  }

  get events(): Engine['events'] {
    return this.#engine.events;
  }

  async #endGrace(): Promise<void> {
    if (!this.#grace) return;
    this.#grace.timer.close();
    this.#engine.stores.postponed.delete(this.#grace.end);
    this.#grace = undefined;
    await this.#keep();
    if (this.#closed) this.#tellHost?.(this.#closed);
  }

  async #renewOrKeep(): Promise<void> {
    if (this.#renewing) {
      this.#missedRenewals = 0;
      if (await this.#charge.renew()) this.#heldAt = this.#engine.stores.localNow();
    } else if (++this.#missedRenewals >= LAST_MISSED_RENEWAL) {
      this.#renewals?.stop();
      await this.#keep();
    }
  }

  async #close(status: number): Promise<void> {
    if (this.#renewals?.pending) await this.#renewals.pending;
    const freed = this.#store(this.#charge.freeSlots());
    let refunds: unknown;
    try {
      refunds = this.#config.refundIf?.(status, this.#call.request as never);
      if (isPending(refunds)) refunds = await refunds;
    } catch (error) {
      refunds = false;
      this.#warnOf('CALLBACK_FAILED', 'refundIf threw, so the charge stands', error);
    }
    if (refunds) await this.#store(this.#charge.refund()).then(() => this.#endGrace());
    else if (!this.#grace) await this.#keep();
    await freed;
  }

  #keep(): Promise<void> {
    this.#kept ??= this.#store(this.#renewals?.pending?.then(() => this.#charge.keep()) ?? this.#charge.keep());
    return this.#kept;
  }

  /** Nobody is left to throw to. The store goes on trying after an outage. */
  #store(step: Promise<void>): Promise<void> {
    return step.catch((error) => {
      if (!isUnavailable(error))
        this.#warnOf('CLEANUP_FAILED', 'a charge could not be closed after its response', error);
    });
  }

  async #handToHost(stored: Promise<void>): Promise<void> {
    try {
      await this.#call.defaults.waitUntil?.(stored, this.#call.request as never);
    } catch (error) {
      this.#warnOf('CALLBACK_FAILED', 'waitUntil threw, so the host may stop before a charge is closed', error);
    }
  }

  #warnOf(code: Warning['code'], what: string, error: unknown): void {
    this.events.warnOnce({ code, message: `${what}: ${quote(messageOf(error))}` });
  }
}
