import { receiptKey, type TallygateError } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import { isFinal, markUnapplied } from '../failures.js';
import type { Queue, Waiting } from '../flow/queue.js';
import type { Topology } from '../topology/topology.js';
import type { ServerClock } from '../transport/clock.js';
import type { Due } from '../transport/deadlines.js';
import { decode, type Reply, type Resubmitter } from '../wire/decode.js';
import { type Encoded, loneArguments } from '../wire/encode.js';
import { Batch, byShape, type Entry, ownersOf, tagOf } from './batch.js';
import { RECALL_WITHIN_MS, type Receipt, type Receipts, serialOf } from './receipts.js';

function reject({ waiters }: Entry, error: TallygateError): void {
  for (const waiter of waiters) waiter.reject(error);
}

/** A call that may have been applied, and whose receipt can tell. */
export interface LostCall {
  readonly encoded: Encoded;
  readonly receipt: Receipt;
  /** Until when its receipt is sure to be there, by `Runtime.now`. */
  readonly keptUntil: number;
}

export interface CallStore {
  /** Sends a job again once the intents in its way have ended. Of those, it has met these `overdue`. */
  stalled(entry: Entry, overdue: readonly string[], deadline: number): void;
  lost(call: LostCall): void;
}

export interface CallOwner {
  readonly store: CallStore;
  readonly receipts: Receipts;
  readonly hasSlots: boolean;
  resubmit(entry: Entry, slot: Slot, deadline: number): void;
  /** Sends the job where the topology now says, or returns why it may not be sent. */
  reroute(entry: Entry, deadline: number): TallygateError | undefined;
  finished(load: number): void;
}

/** A batch, and then its way to Redis and back. Every attempt carries the same receipt and jobs; only the times change. */
export class Call extends Batch implements Due<Call>, Waiting, Resubmitter {
  head: string = '';
  tag: string = '';
  /** The owners of all its jobs, if it is part of a flood. */
  flood: string | undefined;
  // Times start as fractions, or V8 would move each call to another layout when they are set.
  madeAt: number = Number.NaN;
  /** When the callers stop waiting, by `Runtime.now`. */
  deadline: number = Number.NaN;
  /** When the client wrote its first attempt. */
  leftAt: number = 0.5;
  firstSentAt: number | undefined;
  attempts: number = 0;
  /** That of its latest attempt, on a client that resends by itself. */
  socket: object | undefined;
  failures: number = 0;
  lastError: unknown;
  earlier: Call | undefined;
  later: Call | undefined;
  queue: Queue<this> | undefined;
  readonly #context: Context;
  readonly #owner: CallOwner;
  #encoded: Encoded | undefined;
  /** One that another call will use again. Any other call's receipt is its own, and soon expires. */
  #receipt: Receipt | undefined;

  constructor(context: Context, owner: CallOwner, ...batch: ConstructorParameters<typeof Batch>) {
    super(...batch);
    this.#context = context;
    this.#owner = owner;
  }

  /** Ends the gathering, which starts the timeout. */
  seal(head: string): void {
    const { job } = this.entries[0] as Entry;
    this.head = head;
    this.tag = tagOf(job);
    if (this.lane === 'flood') this.flood = ownersOf(job);
    this.madeAt = this.#context.runtime.now();
    this.deadline = this.sharedDeadline ?? this.madeAt + this.#context.timeoutMs;
  }

  /** Its deadline cannot be postponed. */
  get sharesDeadline(): boolean {
    return this.sharedDeadline !== undefined;
  }

  /** How far the server's clock may be from its estimate before it turns the call away. */
  get slackMs(): number {
    return Math.min(this.#context.timeoutMs / 10, 20);
  }

  get open(): boolean {
    return this.entries.length > 0;
  }

  /** A failed attempt may have been applied, and its receipt does not outlast a deadline that was postponed. */
  get sendable(): boolean {
    return (
      this.open && (this.failures === 0 || this.deadline <= (this.firstSentAt as number) + this.#context.timeoutMs)
    );
  }

  get writes(): boolean {
    return this.#encoded?.writes === true;
  }

  owners(): string[] {
    return this.entries.map(({ job }) => ownersOf(job));
  }

  /** Has the server surveyed again, if that is due or might lift an objection to one of the jobs. */
  review(topology: Topology, now: number): void {
    topology.review(now);
    if (topology.hasObjections) for (const { job } of this.entries) topology.reconsider(job, now);
  }

  /** Whether it may be sent as it was gathered. */
  fits(topology: Topology): boolean {
    if (this.version !== topology.version) return false;
    return !topology.hasObjections || !this.entries.some(({ job }) => topology.objectionTo(job));
  }

  /** Ends a call that does not fit, and that Redis has not applied, by starting each of its jobs again. */
  regroup(onOutage: (error: TallygateError) => void): void {
    const refused = this.entries.flatMap((entry) => {
      const error = this.#owner.reroute(entry, this.deadline);
      return error ? { entry, error } : [];
    });
    for (const { error } of refused) if (error.code === 'STORE_UNAVAILABLE') onOutage(error);
    this.#close();
    this.#context.runtime.endOfTurn(() => {
      for (const { entry, error } of refused) reject(entry, error);
      this.#owner.finished(this.load);
    });
  }

  /** Known from the first attempt on. */
  get keys(): string[] {
    return (this.#encoded as Encoded).keys;
  }

  /** The arguments of an attempt made at `sentAt`. One that `mayBeCopied` leaves a receipt even if it is refused. */
  attempt(clock: ServerClock, sentAt: number, mayBeCopied: boolean): readonly string[] {
    const { args, writes, lone } = this.#encoded ?? this.#encode(clock, sentAt);
    const { slackMs } = this;
    // An estimate that is too late by more than the slack fails the first bound; by less, it keeps the second safe.
    const notBefore = clock.at(sentAt - slackMs);
    const deadline = clock.at(this.deadline - slackMs);
    const receiptTtl = writes ? `${this.#context.timeoutMs + 1000 + (this.#receipt ? RECALL_WITHIN_MS : 0)}` : '';
    const needsReceipt = ++this.attempts > 1 || mayBeCopied;
    if (lone && !needsReceipt && !this.#receipt) return loneArguments(lone, notBefore, deadline, receiptTtl);
    args[0] = `${notBefore}`;
    args[1] = `${deadline}`;
    args[2] = receiptTtl;
    args[3] = (this.#receipt ? serialOf(this.#receipt) : '') + (needsReceipt ? '!' : '');
    return args;
  }

  /** Answers the callers from `from` up to `to`. It ends with the last. */
  succeed(reply: Reply, from: number = 0, to: number = this.size): void {
    if (this.#receipt) this.#owner.receipts.putBack(this.slot, this.#receipt);
    this.#receipt = undefined;
    decode(this.#encoded as Encoded, reply, this.#context.encoder.plain, this, from, to);
    if (to < this.size) return;
    this.#close();
    this.#owner.finished(this.load);
  }

  resubmit(sent: Entry, overdue?: readonly string[]): void {
    // Others may join it in its next call, while the rest of this reply is still to be shared out by their number.
    const entry = { ...sent, waiters: [...sent.waiters] };
    if (overdue) this.#owner.store.stalled(entry, overdue, this.deadline);
    else this.#owner.resubmit(entry, this.slot, this.deadline);
  }

  fail(error: TallygateError): void {
    this.#reject(this.#giveUp(error), error);
  }

  /**
   * Fails each job with its own of `errors`, if given, once the turn ends. A caller that tries again at once would
   * otherwise keep the event loop from ever reading a reply.
   */
  failSoon(error: TallygateError, errors?: readonly TallygateError[]): void {
    const entries = this.#giveUp(error);
    this.#context.runtime.endOfTurn(() => this.#reject(entries, error, errors));
  }

  /** Whether Redis is known not to have applied it: it never left, or its only copy was turned down. */
  get #isUnapplied(): boolean {
    const wasCopied = this.attempts > 1 || this.#context.client.socketOf?.(this.slot) !== this.socket;
    return this.firstSentAt === undefined || (!wasCopied && isFinal(this.lastError));
  }

  #encode(clock: ServerClock, sentAt: number): Encoded {
    const { head, tag } = this;
    const { encoder, runtime } = this.#context;
    if (this.reusesReceipt) this.#receipt = this.#owner.receipts.take(this.slot, head, tag, this.version);
    const receipt = this.#receipt?.key ?? receiptKey(head, tag, this.#context.nameReceipt());
    const callerNow = clock.forbidden ? runtime.wallClock() : undefined;
    const entries = this.hasOrder || this.entries.length < 3 ? this.entries : byShape(this.entries);
    this.#encoded = encoder.encode(entries, head, this.#owner.hasSlots, receipt, clock.at(sentAt), callerNow);
    this.firstSentAt = sentAt;
    return this.#encoded;
  }

  #giveUp(error: TallygateError): readonly Entry[] {
    const [encoded, receipt] = [this.#encoded, this.#receipt];
    if (this.#isUnapplied) {
      markUnapplied(error);
      if (receipt) this.#owner.receipts.putBack(this.slot, receipt);
    } else if (encoded && receipt && this.entries.some(({ onUnheard }) => onUnheard)) {
      const keptUntil = (this.firstSentAt as number) + this.#context.timeoutMs + RECALL_WITHIN_MS;
      this.#owner.store.lost({ encoded, receipt, keptUntil });
    }
    return this.#close();
  }

  #reject(entries: readonly Entry[], error: TallygateError, errors?: readonly TallygateError[]): void {
    for (const [index, entry] of entries.entries()) reject(entry, errors?.[index] ?? error);
    this.#owner.finished(this.load);
  }

  #close(): readonly Entry[] {
    this.#encoded = undefined;
    this.#receipt = undefined;
    return this.empty();
  }
}
