import type { Call } from '../batching/call.js';
import type { Context } from '../context.js';
import { Backlog } from './backlog.js';
import { Pace } from './pace.js';
import { Parked, StuckSlots } from './stuck-slots.js';

/** Further calls wait here, where a timeout can drop them, and not in the client's queue, where it cannot. */
const MAX_CALLS_IN_FLIGHT: number = 512;
/** The most load that waits for one server, for each second of the timeout. */
const MAX_WAITING: number = 100_000;
/** New work is taken on only if its turn is expected within this share of the timeout. */
const LONGEST_WAIT: number = 0.6;
/** Work that was taken on is given up only when it is this far from any hope. */
const BENEFIT_OF_DOUBT: number = 1.25;
/** Replies on one connection come in order, so a call that is passed by one this much younger is being retried. */
const OVERTAKEN_MS: number = 20;

export interface FlowOwner {
  send(call: Call, now: number): void;
  /** Ends a call that would not be answered in time. It must `delete` it. */
  shed(call: Call): void;
}

/** Decides when each call goes to one server, and which are given up when there are more than it can answer in time. */
export class Flow {
  readonly backlog: Backlog = new Backlog();
  readonly pace: Pace;
  readonly stuck: StuckSlots = new StuckSlots();
  readonly #context: Context;
  readonly #owner: FlowOwner;
  readonly #maxWaiting: number;
  readonly #maxCalls: number;
  readonly #inFlight: Set<Call> = new Set();
  #load: number = 0;
  #floodLoad: number = 0;
  /** Load that joined the backlog in this turn. */
  #arrived: number = 0;

  constructor(context: Context, owner: FlowOwner) {
    this.#context = context;
    this.#owner = owner;
    this.#maxWaiting = MAX_WAITING * Math.max(1, context.timeoutMs / 1000);
    this.#maxCalls = Math.min(MAX_CALLS_IN_FLIGHT, context.client.maxOpenCalls ?? Infinity);
    this.pace = new Pace(context.timeoutMs);
  }

  get isIdle(): boolean {
    return this.#inFlight.size === 0 && this.backlog.load === 0;
  }

  /** Whether the call need not wait for any other. */
  isNext(call: Call): boolean {
    return call.lane !== 'flood' && !this.backlog.hasLine && this.#hasRoom();
  }

  wait(call: Call): void {
    if (this.backlog.load === 0) this.pace.rest();
    this.backlog.push(call);
    if (this.#arrived === 0) this.#context.runtime.endOfTurn(this.#admitArrivals);
    this.#arrived += call.load;
  }

  /** The waiting call whose turn it is, if there is room for it. It must be started or deleted. */
  next(now: number): Call | undefined {
    while (this.#hasRoom()) {
      const call = this.backlog.next(this.#floodLoad < this.pace.floodWindow);
      const hopeless = call && call.deadline - call.slackMs - now < this.pace.latestMs;
      if (!hopeless || call.finishing || this.pace.rate === undefined) return call;
      this.#owner.shed(call);
    }
    return undefined;
  }

  start(call: Call, now: number): void {
    if (this.#inFlight.size === 0) this.backlog.forgetFloods();
    this.backlog.delete(call);
    if (!this.stuck.has(call.slot)) {
      this.#inFlight.add(call);
      this.#load += call.load;
      if (call.lane === 'flood') this.#floodLoad += call.load;
      this.#owner.send(call, now);
    } else if (this.#overBound() >= 0 && !call.finishing) this.#owner.shed(call);
    else this.stuck.park(call);
  }

  /** The call's slot turns it away for now. It goes on trying, but takes no other call's room. */
  markStuck(call: Call): void {
    if (this.#land(call)) this.stuck.add(call);
  }

  /** Something that was sent at `sentAt` has been answered. Some clients retry a moving slot without a word. */
  markOvertaken(sentAt: number): void {
    for (const call of this.#inFlight) {
      if (call.leftAt + OVERTAKEN_MS >= sentAt) return;
      this.markStuck(call);
    }
  }

  answered(call: Call, now: number): void {
    this.#land(call);
    if (this.stuck.has(call.slot)) for (const parked of this.stuck.free(call.slot)) this.backlog.push(parked);
    if (!this.pace.count(call.load, now, this.backlog.load > 0)) return;
    const { newest } = this.backlog;
    if (newest) this.#trim(this.#over((newest.deadline - now) * BENEFIT_OF_DOUBT));
  }

  /** The call has ended without an answer. */
  delete(call: Call): void {
    const sent = this.#land(call) || call.firstSentAt !== undefined;
    if (!sent && !(call.queue instanceof Parked)) this.backlog.delete(call);
    const scout = this.stuck.any ? this.stuck.delete(call) : undefined;
    if (scout) this.#owner.send(scout, this.#context.runtime.now());
  }

  #hasRoom(): boolean {
    const calls = this.#inFlight.size;
    return calls === 0 || (calls < this.#maxCalls && this.#load < this.pace.window);
  }

  #land(call: Call): boolean {
    if (!this.#inFlight.delete(call)) return false;
    this.#load -= call.load;
    if (call.lane === 'flood') this.#floodLoad -= call.load;
    return true;
  }

  /** How much of the waiting load the server will not reach within `ms`, as far as is known. */
  #over(ms: number): number {
    return this.backlog.load - (this.pace.rate ?? Infinity) * Math.max(ms, 1);
  }

  #overBound(): number {
    return this.backlog.load + this.stuck.load - this.#maxWaiting;
  }

  #trim(excess: number): void {
    if (excess > 0) this.backlog.trim(excess, (call) => this.#owner.shed(call));
  }

  readonly #admitArrivals = (): void => {
    const late = Math.min(this.#arrived, this.#over(this.#context.timeoutMs * LONGEST_WAIT));
    this.#arrived = 0;
    this.#trim(Math.max(late, this.backlog.load - this.#maxWaiting));
  };
}
