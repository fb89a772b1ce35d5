import type { Eventually } from '../base/eventually.js';
import type { Runtime, Timer } from '../base/runtime.js';
import type { Payer } from './payer.js';

/** What a held call does when it is let go. With a `fault`, its overrides are not known, and it must not be decided. */
export type Go<Result> = (fault?: unknown) => Eventually<Result>;

export interface Held {
  /** Whose overrides it needs. Undefined for a call that only keeps its place. */
  readonly payers: readonly Payer[] | undefined;
  readonly group: Group;
  readonly go: Go<void>;
}

/** Calls that were made in one run of code, whose timeout starts when that ends, as it does in the store. */
export interface Group {
  /** By `Runtime.now`. */
  deadline: number;
  readonly calls: Set<Held>;
  isImpatient: boolean;
  timer: Timer | undefined;
}

/** The calls that wait for the overrides, in order. The wait is taken out of their timeout. */
export class Holding {
  /** Set while a call is let go: when it must end, by `Runtime.now`. */
  deadline: number | undefined;
  readonly #runtime: Runtime;
  readonly #timeoutMs: number;
  readonly #onImpatient: (group: Group) => void;
  readonly #held: Set<Held> = new Set();
  #open: Group | undefined;

  constructor(runtime: Runtime, timeoutMs: number, onImpatient: (group: Group) => void) {
    this.#runtime = runtime;
    this.#timeoutMs = timeoutMs;
    this.#onImpatient = onImpatient;
  }

  /** A call that is made now must wait, if only to keep its place. */
  get isOn(): boolean {
    return this.#held.size > 0 && this.deadline === undefined;
  }

  get isInUse(): boolean {
    return this.#held.size > 0 || this.deadline !== undefined;
  }

  get calls(): Held[] {
    return [...this.#held];
  }

  /** The first call of a group sets its `patience`, as a share of the timeout. */
  add<Result>(payers: Held['payers'], patience: number, go: Go<Result>): Promise<Result> {
    const group = this.#open ?? this.#openGroup(patience);
    return new Promise((resolve, reject) => {
      const run = (fault: unknown): void => {
        try {
          resolve(go(fault));
        } catch (error) {
          reject(error);
        }
      };
      const call = { payers, group, go: run };
      group.calls.add(call);
      this.#held.add(call);
    });
  }

  /** Lets go those of `calls` that are still held, and any that only kept their place behind them. */
  release(calls: Iterable<Held> = this.#held, fault?: unknown): void {
    this.#open = undefined;
    for (const call of [...calls]) this.#letGo(call, fault);
    for (const call of this.#held) {
      if (call.payers) break;
      this.#letGo(call, undefined);
    }
  }

  /** Ends the patience of every group. */
  hurry(): void {
    this.#open = undefined;
    for (const { group } of this.calls) this.#losePatience(group);
  }

  /** Runs `task` at `time`, in place of the group's earlier task, unless all its calls have gone by then. */
  wake(group: Group, time: number, task: () => void): void {
    const runtime = this.#runtime;
    group.timer?.close();
    if (group.calls.size === 0) return;
    // After a blocked turn, timers fire before the sockets are read, and the answer may be there.
    group.timer = runtime.after(Math.max(0, time - runtime.now()), () =>
      runtime.endOfTurn(() => group.calls.size > 0 && task()),
    );
  }

  #letGo(call: Held, fault: unknown): void {
    const { payers, group, go } = call;
    if (!this.#held.delete(call)) return;
    group.calls.delete(call);
    if (group.calls.size === 0) group.timer?.close();
    // A listener that hears of the fault may make a call of its own, which must wait like any other.
    if (payers && fault) go(fault);
    else {
      this.deadline = group.deadline;
      go();
      this.deadline = undefined;
    }
  }

  #losePatience(group: Group): void {
    if (group.isImpatient) return;
    group.isImpatient = true;
    this.#onImpatient(group);
  }

  #openGroup(patience: number): Group {
    const runtime = this.#runtime;
    const timeoutMs = this.#timeoutMs;
    const group: Group = {
      deadline: runtime.now() + timeoutMs,
      calls: new Set(),
      isImpatient: false,
      timer: undefined,
    };
    this.#open = group;
    runtime.nextTick(() => {
      if (this.#open === group) this.#open = undefined;
      if (group.isImpatient) return;
      const now = runtime.now();
      group.deadline = now + timeoutMs;
      this.wake(group, now + timeoutMs * patience, () => this.#losePatience(group));
    });
    return group;
  }
}
