import { receiptKey, type TallygateError } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import { isFinal, markUnapplied } from '../failures.js';
import type { Queue, Waiting } from '../flow/queue.js';
import type { Topology } from '../topology/topology.js';
import type { ServerClock } from '../transport/clock.js';
import type { Due } from '../transport/deadlines.js';
import { decode, type Reply } from '../wire/decode.js';
import { type Encoded, encode } from '../wire/encode.js';
import { writeHeader } from '../wire/format.generated.js';
import { type Entry, isWatching, tagOf } from './batch.js';
import { type Lane, ownersOf, type Parcel } from './parcel.js';
import { RECALL_WITHIN_MS, type Receipt, type Receipts, serialOf } from './receipts.js';

const NONE: readonly Entry[] = [];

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

/** One batch on its way. Every attempt carries the same receipt and the same jobs; only the times change. */
export class Call implements Due<Call>, Waiting {
  readonly head: string;
  readonly slot: Slot;
  readonly lane: Lane;
  /** The owners of all its jobs, if it is part of a flood. */
  readonly flood: string | undefined;
  readonly finishing: boolean;
  readonly load: number;
  readonly tag: string;
  readonly full: boolean;
  readonly madeAt: number;
  /** When the callers stop waiting, by `Runtime.now`. */
  deadline: number;
  /** The deadline is that of a job with several steps, or of an earlier call, so it cannot be postponed. */
  readonly sharesDeadline: boolean;
  /** How far the server's clock may be from its estimate before it turns the call away. */
  readonly slackMs: number;
  firstSentAt: number | undefined;
  /** When the client wrote its first attempt. */
  leftAt: number = 0;
  attempts: number = 0;
  /** That of its latest attempt, on a client that resends by itself. */
  socket: object | undefined;
  failures: number = 0;
  lastError: unknown;
  earlier: Call | undefined;
  later: Call | undefined;
  queue: Queue<this> | undefined;
  readonly #version: number;
  readonly #context: Context;
  readonly #owner: CallOwner;
  #entries: readonly Entry[];
  #encoded: Encoded | undefined;
  readonly #reusesReceipt: boolean;
  /** One that another call will use again. Any other call's receipt is its own, and soon expires. */
  #receipt: Receipt | undefined;

  constructor(
    context: Context,
    owner: CallOwner,
    { batch, load, slot, lane, finishing, version }: Parcel,
    head: string,
  ) {
    const { entries, deadline, full } = batch;
    this.head = head;
    this.slot = slot;
    this.lane = lane;
    this.finishing = finishing;
    this.load = load;
    const { job } = entries[0] as Entry;
    this.tag = tagOf(job);
    this.flood = lane === 'flood' ? ownersOf(job) : undefined;
    this.madeAt = context.runtime.now();
    this.deadline = deadline ?? this.madeAt + context.timeoutMs;
    this.sharesDeadline = deadline !== undefined;
    this.slackMs = Math.min(context.timeoutMs / 10, 20);
    this.full = full;
    this.#version = version;
    this.#reusesReceipt = batch.reusesReceipt;
    this.#context = context;
    this.#owner = owner;
    this.#entries = entries;
  }

  get open(): boolean {
    return this.#entries.length > 0;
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

  get size(): number {
    return this.#entries.reduce((sum, { waiters }) => sum + waiters.length, 0);
  }

  owners(): string[] {
    return this.#entries.map(({ job }) => ownersOf(job));
  }

  /** Has the server surveyed again, if that is due or might lift an objection to one of the jobs. */
  review(topology: Topology, now: number): void {
    topology.review(now);
    if (topology.hasObjections) for (const { job } of this.#entries) topology.reconsider(job, now);
  }

  /** Whether it may be sent as it was gathered. */
  fits(topology: Topology): boolean {
    if (this.#version !== topology.version) return false;
    return !topology.hasObjections || !this.#entries.some(({ job }) => topology.objectionTo(job));
  }

  /** Ends a call that does not fit, and that Redis has not applied, by starting each of its jobs again. */
  regroup(onOutage: (error: TallygateError) => void): void {
    const refused = this.#entries.flatMap((entry) => {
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

  /** The argument of an attempt made at `sentAt`. One that `mayBeCopied` leaves a receipt even if it is refused. */
  attempt(clock: ServerClock, sentAt: number, mayBeCopied: boolean): string {
    const { head } = this;
    const { hasSlots } = this.#owner;
    const { timeoutMs, runtime, shortcut } = this.#context;
    this.attempts++;
    if (!this.#encoded) {
      if (this.#reusesReceipt) this.#receipt = this.#owner.receipts.take(this.slot, head, this.tag, this.#version);
      const receipt = this.#receipt?.key ?? receiptKey(head, this.tag, this.#context.nameReceipt());
      this.#encoded = encode(
        this.#entries,
        { head, shortcut, hasSlots },
        receipt,
        clock.at(sentAt),
        clock.forbidden ? runtime.wallClock() : undefined,
      );
      this.firstSentAt = sentAt;
    }
    // An estimate that is too late by more than the slack fails the first bound; by less, it keeps the second safe.
    const notBefore = clock.at(sentAt - this.slackMs);
    const deadline = clock.at(this.deadline - this.slackMs);
    const receiptTtl =
      this.#encoded.writes && (`"${timeoutMs + 1000 + (this.#receipt ? RECALL_WITHIN_MS : 0)}"` as const);
    const serial = this.#receipt ? (`"${serialOf(this.#receipt)}"` as const) : false;
    const needsReceipt = mayBeCopied || this.attempts > 1;
    return `[${writeHeader({ notBefore, deadline, receiptTtl, needsReceipt, serial, hasSlots })}${this.#encoded.text}]`;
  }

  succeed(reply: Reply): void {
    if (this.#receipt) this.#owner.receipts.putBack(this.slot, this.#receipt);
    decode(this.#encoded as Encoded, reply, this.#context.shortcut, (entry, overdue) =>
      overdue
        ? this.#owner.store.stalled(entry, overdue, this.deadline)
        : this.#owner.resubmit(entry, this.slot, this.deadline),
    );
    this.#close();
    this.#owner.finished(this.load);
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

  #giveUp(error: TallygateError): readonly Entry[] {
    const [encoded, receipt] = [this.#encoded, this.#receipt];
    if (this.#isUnapplied) {
      markUnapplied(error);
      if (receipt) this.#owner.receipts.putBack(this.slot, receipt);
    } else if (encoded && receipt && this.#entries.some(({ waiters }) => waiters.some(isWatching))) {
      const keptUntil = (this.firstSentAt as number) + this.#context.timeoutMs + RECALL_WITHIN_MS;
      this.#owner.store.lost({ encoded, receipt, keptUntil });
    }
    return this.#close();
  }

  #reject(entries: readonly Entry[], error: TallygateError, errors?: readonly TallygateError[]): void {
    for (const [index, entry] of entries.entries()) reject(entry, errors?.[index] ?? error);
    this.#owner.finished(this.load);
  }

  /** A client may keep an unanswered call for as long as an outage lasts, so it is left holding nothing. */
  #close(): readonly Entry[] {
    const entries = this.#entries;
    this.#entries = NONE;
    this.#encoded = undefined;
    this.#receipt = undefined;
    return entries;
  }
}
