import type { Runtime, Timer } from '@tallygate/core';

/** What a call needs to stand in line, which is a linked list so that it can leave from anywhere at no cost. */
export interface Due<Self> {
  /** By `Runtime.now`. */
  readonly deadline: number;
  earlier: Self | undefined;
  later: Self | undefined;
}

/** Times many calls with one timer. Nearly all are answered in time, and a timer each would cost more than the rest. */
export class Deadlines<Call extends Due<Call>> {
  readonly #runtime: Runtime;
  readonly #expire: (call: Call) => void;
  #first: Call | undefined;
  #last: Call | undefined;
  /** The last call that was added out of order. Later steps of decisions come in an order of their own. */
  #finger: Call | undefined;
  #timer: Timer | undefined;
  #firesAt: number = Infinity;

  /** `expire` must `delete` the call. */
  constructor(runtime: Runtime, expire: (call: Call) => void) {
    this.#runtime = runtime;
    this.#expire = expire;
  }

  add(call: Call): void {
    if (!this.#first) this.#timer?.ref();
    let earlier = this.#last;
    if (earlier && earlier.deadline > call.deadline) {
      earlier = this.#finger ?? earlier;
      while (earlier.later && earlier.later.deadline <= call.deadline) earlier = earlier.later;
      while (earlier && earlier.deadline > call.deadline) earlier = earlier.earlier;
      this.#finger = call;
    }
    this.#link(call, earlier ? earlier.later : this.#first);
    this.#link(earlier, call);
    if (call.deadline < this.#firesAt) this.#arm(call.deadline);
  }

  has(call: Call): boolean {
    return call.earlier !== undefined || this.#first === call;
  }

  delete(call: Call): void {
    if (this.#finger === call) this.#finger = call.earlier;
    this.#link(call.earlier, call.later);
    call.earlier = undefined;
    call.later = undefined;
    // The timer stays set for the next call, but must not keep the process alive.
    if (!this.#first) this.#timer?.unref();
  }

  all(): Call[] {
    const calls: Call[] = [];
    for (let call = this.#first; call; call = call.later) calls.push(call);
    return calls;
  }

  #link(earlier: Call | undefined, later: Call | undefined): void {
    if (earlier) earlier.later = later;
    else this.#first = later;
    if (later) later.earlier = earlier;
    else this.#last = earlier;
  }

  #arm(at: number): void {
    const runtime = this.#runtime;
    this.#timer?.close();
    this.#firesAt = at;
    this.#timer = runtime.after(Math.max(1, Math.ceil(at - runtime.now())), () => {
      const now = runtime.now();
      // After a stall of this process, timers run before the replies that arrived meanwhile are read.
      runtime.endOfTurn(() => this.#fire(now));
    });
  }

  #fire(now: number): void {
    this.#firesAt = Infinity;
    while (this.#first && this.#first.deadline <= now) this.#expire(this.#first);
    if (this.#first) this.#arm(this.#first.deadline);
  }
}
