import { type Operation, valueIdOf } from '../jobs/operation.js';
import { algorithmOf } from '../jobs/tally.js';
import type { Changes } from '../local/changes.js';
import { pollMs } from './forecast.js';
import type { Gate, Passenger } from './gate.js';
import type { Gates } from './gates.js';
import { Line } from './line.js';
import { PATIENCE_MS, type Turns } from './turns.js';
import type { Answer, Waiter } from './waiter.js';

/** What the queues of a limiter share. */
export interface Shared {
  readonly gates: Gates;
  readonly turns: Turns;
  readonly changes: Changes;
}

/** The least room that the answers report, by value id. None in an outage, where all may as well ask at once. */
function roomsIn(answers: readonly (Answer | undefined)[]): Map<string, number> {
  const rooms = new Map<string, number>();
  for (const tally of answers.flatMap((answer) => answer?.tallies ?? [])) {
    const id = valueIdOf(tally.operation);
    if (!tally.operation.policy.shadow)
      rooms.set(id, Math.min(rooms.get(id) ?? Infinity, algorithmOf(tally).room(tally)));
  }
  return rooms;
}

function enforcedOf({ operations }: Waiter): Operation[] {
  return [...operations.values()].filter(({ policy }) => !policy.shadow);
}

/**
 * The calls that wait on the same keys. Only the first asks the store, but when an answer shows room for several, they
 * ask together: a limit with room to spare is not held to one call for each round trip.
 */
export class Queue implements Passenger {
  readonly #line: Line = new Line();
  readonly #shared: Shared;
  readonly #onEmpty: () => void;
  #gate: Gate | undefined;
  #isAsking: boolean = false;
  /** From the last round, unless it met a refusal. */
  #rooms: ReadonlyMap<string, number> | undefined;
  #servedAt: number = performance.now();

  constructor(shared: Shared, onEmpty: () => void) {
    this.#shared = shared;
    this.#onEmpty = onEmpty;
  }

  get size(): number {
    return this.#line.size;
  }

  get arrival(): number {
    return this.#line.first?.arrival ?? Infinity;
  }

  costOn(id: string): number {
    return this.#line.first?.operations.get(id)?.cost ?? 0;
  }

  add(waiter: Waiter): void {
    this.#line.add(waiter);
    if (!this.#gate && !this.#isAsking) this.pass();
    if (!this.#isAsking && !this.#line.forecast && waiter.deadline < (this.#gate?.opensAt ?? 0)) this.giveUp(waiter);
  }

  /** Ends a call with a refusal, or with whatever answer is on its way. */
  giveUp(waiter: Waiter): void {
    waiter.isOverdue = true;
    if (!waiter.isAsking) this.#without(waiter, () => this.#line.giveUp(waiter));
  }

  remove(waiter: Waiter): void {
    this.#without(waiter, () => this.#line.remove(waiter));
  }

  pass(): void {
    const first = this.#line.first;
    const ahead = first && this.#shared.gates.ahead(enforcedOf(first), first.arrival, this.#gate);
    if (ahead || !first) this.#moveTo(ahead);
    else this.#ask(first);
  }

  #without(waiter: Waiter, remove: () => void): void {
    const wasFirst = this.#line.first === waiter;
    remove();
    const next = this.#line.first;
    if (!wasFirst || this.#isAsking || next?.needsAsMuchAs(waiter)) return;
    this.#line.forecast = undefined;
    if (!next) this.#moveTo(undefined);
    else if (this.#gate?.isFirst(this)) this.#gate.wake();
  }

  async #ask(first: Waiter): Promise<void> {
    const { gates, turns, changes } = this.#shared;
    this.#isAsking = true;
    this.#line.forecast = undefined;
    const isStarved = performance.now() - this.#servedAt >= PATIENCE_MS;
    const consulted = turns.consult(enforcedOf(first), isStarved ? this.#gate?.id : undefined);
    const yielded = consulted && (await consulted);
    const { mark } = changes;
    const round = yielded ? [] : this.#line.nextRound(this.#rooms);
    const answers = await Promise.all(round.map((waiter) => waiter.ask(this.#gate !== undefined)));

    const refused = round.findIndex(({ hasEnded }) => !hasEnded);
    if (answers.some((answer) => answer?.decision.allowed)) {
      this.#servedAt = performance.now();
      for (const id of first.operations.keys()) turns.release(id);
    }
    this.#rooms = refused < 0 && answers.some(Boolean) ? roomsIn(answers) : undefined;
    const forecast = refused < 0 ? undefined : this.#line.refuse(round[refused] as Waiter, answers[refused] as Answer);
    this.#isAsking = false;

    const bottleneck = yielded ?? forecast?.bottleneck ?? this.#fullSlots();
    if (!bottleneck || this.size === 0) {
      this.#goOn();
      return;
    }
    const gate = gates.for(bottleneck);
    gate.sleep(forecast?.sleepMs ?? pollMs(), forecast?.passesAt ?? 0);
    this.#moveTo(gate);
    if (!changes.since(mark, bottleneck)) return;
    // The answer may be from before room was made.
    this.#line.forecast = undefined;
    gate.wake();
  }

  /** A concurrency limit that the last round left without room for the next, which then need not ask to know. */
  #fullSlots(): Operation | undefined {
    const first = this.#line.first;
    const isFull = (each: Operation): boolean =>
      each.cost <= each.limit && each.cost > (this.#rooms?.get(valueIdOf(each)) ?? Infinity);
    return first && enforcedOf(first).find((each) => each.policy.algorithm.isSlot && isFull(each));
  }

  /** At a gate it lines up again, behind any queue whose first has waited longer. */
  #goOn(): void {
    if (this.#gate && this.size > 0) this.#moveTo(this.#gate);
    else this.pass();
  }

  /** With no gate, the queue is over. */
  #moveTo(gate: Gate | undefined): void {
    const before = this.#gate;
    this.#gate = gate;
    if (before !== gate) before?.leave(this);
    gate?.park(this);
    before?.resume(this.#rooms ? (this.#rooms.get(before.id) ?? Infinity) : 0);
    if (!gate) this.#onEmpty();
  }
}
