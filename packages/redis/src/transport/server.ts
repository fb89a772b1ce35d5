import type { TallygateError } from '@tallygate/core';
import type { Call } from '../batching/call.js';
import type { Context } from '../context.js';
import { isCrossSlot, isMoving, isReadOnly, Overload, refused, unavailable } from '../failures.js';
import { Flow, type FlowOwner } from '../flow/flow.js';
import type { Topology } from '../topology/topology.js';
import type { Reply } from '../wire/decode.js';
import { ServerClock } from './clock.js';
import { Deadlines } from './deadlines.js';
import { Departures } from './departures.js';
import { Health } from './health.js';
import { Probe } from './probe.js';
import { Sender, type SenderOwner } from './sender.js';
import { Stagger } from './stagger.js';

/** Time enough for any server to answer in, however long `timeout` is. */
const AMPLE_MS: number = 1000;

/** Takes each call for one Redis server through its wait, its attempts and its end, which comes by its deadline. */
export class Server implements FlowOwner, SenderOwner {
  readonly flow: Flow;
  readonly health: Health;
  readonly #context: Context;
  readonly #topology: Topology;
  readonly #clock: ServerClock = new ServerClock();
  readonly #deadlines: Deadlines<Call>;
  readonly #departures: Departures;
  readonly #sender: Sender;
  readonly #probe: Probe;
  readonly #stagger: Stagger;
  readonly #overload: Overload = new Overload();
  #draining: boolean = false;

  constructor(context: Context, topology: Topology) {
    this.#context = context;
    this.#topology = topology;
    this.flow = new Flow(context, this);
    this.health = new Health(context);
    this.#deadlines = new Deadlines(context.runtime, (call) => this.#expire(call));
    this.#departures = new Departures(context, this.#deadlines);
    this.#sender = new Sender(context, this.#clock, this);
    this.#stagger = new Stagger(context.runtime);
    this.#probe = new Probe(context, topology, this.health, this.flow, {
      clock: this.#clock,
      heard: (time, sentAt, now) => this.heard(undefined, time, sentAt, now),
      refused: (error) => this.#refuseWaiting(error),
      ended: (now) => this.attemptEnded(now),
    });
  }

  /** A deadline means nothing until the server's time is known, and a batch is unsafe until its topology is. */
  get ready(): boolean {
    return this.#clock.known && this.#topology.known;
  }

  submit(call: Call): void {
    const now = call.madeAt;
    this.#probe.route = call;
    this.#deadlines.add(call);
    if (this.health.down) {
      this.#fail(call, unavailable('Redis has stopped answering', this.#cause(call)));
      return;
    }
    call.review(this.#topology, now);
    if (this.ready && this.flow.isNext(call)) {
      this.#start(call, now);
      return;
    }
    this.flow.wait(call);
    this.#departures.add(call, now);
    this.attemptEnded(now);
    if (call.queue) this.#probe.start();
  }

  prepare(): void {
    this.#probe.prepare();
  }

  close(): void {
    this.#probe.stop();
  }

  send(call: Call, now: number): void {
    call.leftAt = now;
    this.#sender.send(call, now);
    if (this.#context.client.defersWrites) this.#departures.add(call, now);
  }

  /** A long turn of this process leaves the server unheard too, so only a timeout excuses a flood. */
  shed(call: Call): void {
    const { backlog } = this.flow;
    const errorFor = (flood: boolean): TallygateError =>
      this.#overload.errorFor(flood && !this.health.silent, call.firstSentAt !== undefined);
    const error = errorFor(call.lane === 'flood');
    this.health.warnOfOverload(error, this.#context.runtime.now());
    // The first jobs of a flood were gathered with others, before it was one.
    const mixed = call.lane === 'ordinary' && backlog.hadFloods;
    const errors = mixed ? call.owners().map((owners) => errorFor(backlog.hadFlood(owners))) : [];
    this.#end(call);
    call.failSoon(error, errors);
  }

  heard(call: Call | undefined, time: number, sentAt: number, now: number): void {
    const { flow } = this;
    if (call?.attempts === 1) {
      const delayMs = time === 0 ? now - call.leftAt : time - this.#clock.at(call.leftAt);
      flow.pace.adjust(call.load, call.leftAt, delayMs, now, flow.backlog.hasLine);
    }
    flow.pace.timed(now - sentAt);
    if (this.#topology.hasSlots) flow.markOvertaken(sentAt);
    this.#clock.learn(time, sentAt, now);
    this.health.heard(now);
    if (time !== 0) return;
    this.#context.events.warnOnce({
      code: 'TIME_FORBIDDEN',
      message: "Redis forbids TIME, so windows follow this app's clock and late calls cannot be refused: allow +time",
    });
  }

  answered(call: Call, reply: Reply, now: number): void {
    if (call.writes && !this.flow.stuck.any) this.health.wrote();
    this.#deadlines.delete(call);
    this.flow.answered(call, now);
    this.#stagger.answer(call, reply, this.flow.isIdle);
  }

  failed(call: Call, error: unknown, final: boolean): void {
    this.health.lastError = error;
    if (!call.open) return;
    if (isCrossSlot(error)) this.#topology.learnSlots();
    // The name in the URL may lead to the new primary by now.
    if (isReadOnly(error)) this.#context.client.reconnect?.(call.slot);
    if (isMoving(error)) this.flow.markStuck(call);
    else if (isCrossSlot(error) && call.failures === 0 && !call.fits(this.#topology)) this.#regroup(call);
    else if (final) this.#fail(call, refused(error));
  }

  /** Starts the waiting calls that there is room for. Those of a silent server stay, where a timeout can drop them. */
  attemptEnded(now: number): void {
    if (this.flow.backlog.load === 0 || this.#draining || !this.ready || this.health.silent) return;
    this.#draining = true;
    for (let call = this.flow.next(now); call; call = this.ready ? this.flow.next(now) : undefined) {
      this.#start(call, this.#context.runtime.now());
    }
    this.#draining = false;
  }

  #start(call: Call, now: number): void {
    if (call.fits(this.#topology)) this.flow.start(call, now);
    else this.#regroup(call);
  }

  #regroup(call: Call): void {
    this.#end(call);
    call.regroup((error) => this.health.warnOfOutage(error));
  }

  #refuseWaiting(cause: unknown): void {
    const error = refused(cause);
    for (const call of this.#deadlines.all()) if (call.queue) this.#fail(call, error);
  }

  #expire(call: Call): void {
    const { timeoutMs, runtime } = this.#context;
    const now = runtime.now();
    const answering = this.health.isAnswering(now);
    // A step across slots may leave with its time all but gone, and then says nothing of the server.
    const leftLate = call.sharesDeadline && call.deadline - call.leftAt < Math.min(timeoutMs / 8, AMPLE_MS);
    const { backlog } = this.flow;
    const crowdedOut =
      call.lane === 'flood' || backlog.load > 0 || call.owners().some((each) => backlog.hadFlood(each));
    if (answering && this.ready && crowdedOut && !this.flow.stuck.has(call.slot)) this.shed(call);
    else {
      const error = unavailable(`Redis did not answer within ${timeoutMs} ms`, this.#cause(call));
      if (!leftLate) this.health.warnOfOutage(error);
      this.#end(call);
      call.fail(error);
    }
    if (answering || leftLate) this.attemptEnded(now);
    else {
      this.health.timedOut(call.deadline, now);
      this.#probe.start();
    }
  }

  #cause(call: Call): unknown {
    const { client } = this.#context;
    const unsurveyed = this.#topology.known ? undefined : this.#topology.lastError;
    return client.connectionError?.(call.slot) ?? call.lastError ?? this.health.lastError ?? unsurveyed;
  }

  #fail(call: Call, error: TallygateError): void {
    this.health.warnOfOutage(error);
    this.#end(call);
    call.failSoon(error);
  }

  #end(call: Call): void {
    this.#deadlines.delete(call);
    this.flow.delete(call);
  }
}
