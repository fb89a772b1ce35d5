import { closedError } from '../base/errors.js';
import { keyOf, type Operation, valueIdOf } from '../jobs/operation.js';
import { roomOf } from '../jobs/tally.js';
import type { Backend } from '../local/backend.js';
import type { Change, Changes } from '../local/changes.js';
import type { Local } from '../local/local.js';
import { Forecast } from './forecast.js';
import { Gate } from './gate.js';
import { Heap } from './heap.js';
import { Polls } from './polls.js';
import { type Amounts, Queue, queueIdOf, type TurnAway } from './queue.js';
import { Turns } from './turns.js';
import type { Answer, Waiter } from './waiter.js';

/** Enough to keep Redis busy, and too few to overload it. One queue may have half. */
const MOST_ASKING: number = 512;
const MOST_IN_ROUND: number = MOST_ASKING / 2;
/** A forecast takes as much memory as a queue. Past so many, it is kept only for a call that may have to end with it. */
const MOST_FORECASTS: number = 10_000;

/** The least room that the answers report. None under `onStoreError: 'allow'`, where all may as well ask at once. */
function roomsIn(answers: readonly (Answer | undefined)[]): Amounts {
  const rooms: Amounts = new Map();
  for (const tally of answers.flatMap((answer) => answer?.tallies ?? [])) {
    if (tally.operation.policy.shadow) continue;
    const id = valueIdOf(tally.operation);
    rooms.set(id, Math.min(rooms.get(id) ?? Infinity, roomOf(tally)));
  }
  return rooms;
}

/** A concurrency limit that the last round left without room for the next, which then need not ask to know. */
function fullSlotsOf({ first, rooms }: Queue): Operation | undefined {
  const isFull = (each: Operation): boolean =>
    each.cost <= each.limit && each.cost > (rooms?.get(valueIdOf(each)) ?? Infinity);
  return first?.enforced.find((each) => each.policy.algorithm.isSlot && isFull(each));
}

/** Decides which waiters ask the store, and when. A queue is ready, asks, and parks at the gate that refused it. */
export class Scheduler {
  readonly #backend: Backend;
  readonly #changes: Changes;
  readonly #turns: Turns;
  readonly #polls: Polls;
  readonly #queues: Map<string, Queue> = new Map();
  /** A stored value has a gate for as long as it holds a queue up. */
  readonly #gates: Map<string, Gate> = new Map();
  readonly #ready: Heap<Queue> = new Heap();
  #asking: number = 0;
  /** Orders both the calls and the queues that become ready. */
  #count: number = 0;
  #willStart: boolean = false;
  #isClosed: boolean = false;

  constructor(local: Local) {
    this.#backend = local.backend;
    this.#changes = local.changes;
    this.#turns = new Turns(local.backend);
    this.#polls = new Polls(local.backend.runtime, {
      hasTurn: ({ id }) => this.#turns.isWanted(id),
      wake: (gate) => this.#tend(gate),
    });
    local.onChange = (change) => this.#wake(change);
  }

  /** It asks once the code that is running has ended, or sooner after `start`. */
  add(waiter: Waiter): void {
    waiter.arrival = this.#count++;
    const id = queueIdOf(waiter);
    let queue = this.#queues.get(id);
    if (!queue) {
      queue = new Queue(id, waiter, this.#now());
      this.#queues.set(id, queue);
      this.#makeReady(queue, waiter);
    }
    queue.join(waiter, this.#turnAwayFrom(queue));
    const { gate, forecast } = queue;
    if (gate && !forecast && waiter.deadline < gate.opensAt && gate.hasAheadOf(waiter)) this.giveUp(waiter);
    this.#follow(queue);
  }

  /** Lets the ready queues ask, as far as there is room for their questions. */
  start(): void {
    while (this.#asking < MOST_ASKING) {
      const queue = this.#ready.take();
      if (!queue) return;
      queue.state = 'asking';
      const { lead } = queue;
      const ahead = lead.enforced
        .map((each) => this.#gates.get(valueIdOf(each)))
        .find((gate) => gate !== queue.gate && gate?.hasAheadOf(lead));
      if (ahead) this.#lineUp(queue, ahead);
      else this.#backend.track(this.#ask(queue));
    }
  }

  /** Forgets a waiter that has ended while it was in its queue. */
  delete(waiter: Waiter): void {
    if (!waiter.isAsking) this.#takeOut(waiter, undefined);
  }

  /** Its time is up. An answer that is on its way is still heard. */
  giveUp(waiter: Waiter): void {
    if (!waiter.isAsking) this.#takeOut(waiter, (queue) => this.#turnAwayFrom(queue)(waiter, false));
  }

  /** Ends it with what the store says now, like a call that does not wait. */
  askOnce(waiter: Waiter): void {
    this.#backend.track(waiter.ask('last'));
  }

  /** An answer that is on its way may have charged its waiter, so that is still heard. */
  close(): void {
    this.#isClosed = true;
    const ending = { error: closedError() };
    for (const queue of this.#queues.values()) while (queue.first) queue.first.end(ending);
  }

  #now(): number {
    return this.#backend.runtime.now();
  }

  #takeOut(waiter: Waiter, then: ((queue: Queue) => void) | undefined): void {
    const queue = this.#queues.get(queueIdOf(waiter));
    if (!queue?.delete(waiter)) return;
    then?.(queue);
    this.#follow(queue);
  }

  #turnAwayFrom({ forecast }: Queue): TurnAway {
    return (waiter, isTooLarge) => {
      if (isTooLarge || !forecast || !waiter.share(forecast.refusalAt(this.#now()), forecast.error))
        this.askOnce(waiter);
    };
  }

  /** Gives a queue the place of its first waiter, if that is now another. */
  #follow(queue: Queue): void {
    const { first, lead, state, gate, forecast } = queue;
    if (state === 'asking' || first === lead) return;
    if (forecast && !first?.needsAsMuchAs(forecast.refused)) queue.forecast = undefined;
    if (state === 'ready') this.#ready.delete(queue);
    if (state === 'ready' && first) this.#makeReady(queue, first, queue.order);
    else this.#moveTo(queue, gate);
  }

  #makeReady(queue: Queue, lead: Waiter, order: number = this.#count++): void {
    queue.state = 'ready';
    queue.lead = lead;
    queue.order = order;
    this.#ready.add(queue);
    this.#startSoon();
  }

  #startSoon(): void {
    if (this.#willStart) return;
    this.#willStart = true;
    Promise.resolve().then(() => {
      this.#willStart = false;
      this.start();
    });
  }

  /** Parks it behind the calls that are ahead of it at that gate, less those that cannot wait for the gate to open. */
  #lineUp(queue: Queue, gate: Gate): void {
    while (queue.first && queue.first.deadline < gate.opensAt) this.giveUp(queue.first);
    this.#moveTo(queue, gate);
  }

  async #ask(queue: Queue): Promise<void> {
    const { lead, gate } = queue;
    queue.forecast = undefined;
    this.#asking++;
    const consulted = this.#turns.consult(lead.enforced, gate?.id, this.#now() - queue.servedAt);
    const yieldedTo = consulted && (await consulted);
    const { mark } = this.#changes;
    const round = yieldedTo ? [] : queue.takeRound(Math.max(1, Math.min(MOST_IN_ROUND, MOST_ASKING - this.#asking)));
    this.#asking += round.length - 1;
    const answers = await Promise.all(round.map((waiter) => waiter.ask(gate ? 'again' : 'first')));
    this.#asking -= round.length;
    this.#startSoon();

    const now = this.#now();
    const forecast = this.#hear(queue, round, answers, now);
    const bottleneck = yieldedTo ?? (forecast ? forecast.bottleneck : fullSlotsOf(queue));
    if (!queue.first || !(bottleneck || forecast)) {
      // At a gate it lines up again, behind any queue whose first has waited longer.
      this.#moveTo(queue, gate);
      return;
    }
    // A store error may be that of one key's shard, so it holds up this queue alone.
    const operation = bottleneck ?? (queue.first.operations[0] as Operation);
    const id = bottleneck ? valueIdOf(bottleneck) : queue.id;
    // Where the two ids are equal, the gate shares the queue's string, to keep no second copy for each key.
    const next = this.#gates.get(id) ?? new Gate(id === queue.id ? queue.id : id, operation);
    this.#gates.set(next.id, next);
    next.operation = operation;
    // The answer may be from before room was made.
    const isStale = bottleneck !== undefined && this.#changes.since(mark, bottleneck);
    if (isStale) this.#polls.cancel(next);
    else this.#polls.shut(next, forecast?.passesAt ?? 0, now);
    if (isStale || (this.#queues.size > MOST_FORECASTS && queue.first.deadline === Infinity))
      queue.forecast = undefined;
    this.#moveTo(queue, next);
  }

  /** Takes back those of a round that were refused. Gives a forecast if one was, unless the first now needs less. */
  #hear(queue: Queue, round: Waiter[], answers: (Answer | undefined)[], now: number): Forecast | undefined {
    if (answers.some((answer) => answer?.decision.allowed)) {
      queue.servedAt = now;
      for (const operation of queue.lead.operations) this.#turns.release(valueIdOf(operation));
      if (queue.gate) this.#polls.giveBack(queue.gate);
    }
    const refused = round.filter(({ ending }) => !ending);
    const [first] = refused;
    queue.rooms = !first && answers.some(Boolean) ? roomsIn(answers) : undefined;
    if (!first) return undefined;

    const forecast = new Forecast(first, answers[round.indexOf(first)] as Answer, now);
    queue.forecast = forecast;
    const turnAway = this.#turnAwayFrom(queue);
    for (const waiter of refused) {
      if (this.#isClosed) waiter.end({ error: closedError() });
      else if (waiter.deadline <= now) turnAway(waiter, false);
      else queue.add(waiter);
    }
    queue.review(forecast, turnAway);
    if (!queue.first?.needsAsMuchAs(first)) queue.forecast = undefined;
    return queue.forecast;
  }

  /** Parks a queue at `gate`, or with none makes it ready. An empty one is over. */
  #moveTo(queue: Queue, gate: Gate | undefined): void {
    const { first, gate: before, rooms, state } = queue;
    before?.release(queue);
    if (!first) this.#queues.delete(queue.id);
    else if (gate) gate.park(queue, first);
    else this.#makeReady(queue, first);
    if (before) this.#tend(before, state === 'asking' && rooms ? (rooms.get(before.id) ?? Infinity) : 0);
    if (first && gate && gate !== before) this.#tend(gate);
  }

  /** Unless the gate is shut or an answer is due, lets its first queue through, and with it as many as fit in `room`. */
  #tend(gate: Gate, room: number = 0): void {
    if (gate.awaitsAnswers || gate.holdsFirst) return;
    this.#polls.cancel(gate);
    if (gate.first) for (const queue of gate.open(room, MOST_IN_ROUND)) this.#makeReady(queue, queue.lead);
    else {
      this.#gates.delete(gate.id);
      this.#turns.release(gate.id);
    }
  }

  #wake({ ids, keys }: Change): void {
    for (const gate of ids ? ids.map((id) => this.#gates.get(id)) : this.#gates.values()) {
      if (!gate || (keys && !keys.has(keyOf(gate.operation)))) continue;
      this.#polls.cancel(gate);
      this.#tend(gate);
    }
  }
}
