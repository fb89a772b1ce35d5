import type { Eventually } from '../base/eventually.js';
import type { Runtime, Timer } from '../base/runtime.js';
import type { Operation } from '../jobs/operation.js';

/** Calls that were made in one run of code, whose timeout starts when that ends, as it does in the store. */
interface Group {
  madeAt: number;
}

interface Held {
  readonly operations: readonly Operation[];
  readonly group: Group;
  go(): void;
}

/** The calls that wait for the overrides, in order. The wait is taken out of their timeout. */
export class Holding {
  /** Set while a call is let go: when it must end, by `Runtime.now`. */
  deadline: number | undefined;
  readonly #runtime: Runtime;
  readonly #timeoutMs: number;
  readonly #onImpatient: () => void;
  readonly #held: Held[] = [];
  #group: Group | undefined;
  #patienceMs: number = 0;
  #timer: Timer | undefined;

  constructor(runtime: Runtime, timeoutMs: number, onImpatient: () => void) {
    this.#runtime = runtime;
    this.#timeoutMs = timeoutMs;
    this.#onImpatient = onImpatient;
  }

  /** A call that is made now must wait, if only to keep its place. */
  get isOn(): boolean {
    return this.#held.length > 0 && this.deadline === undefined;
  }

  get calls(): readonly { readonly operations: readonly Operation[] }[] {
    return this.#held;
  }

  /** The first to wait sets the patience for all, as a `share` of the timeout. */
  add<Result>(operations: readonly Operation[], share: number, go: () => Eventually<Result>): Promise<Result> {
    if (this.#held.length === 0) this.#patienceMs = this.#timeoutMs * share;
    const group = this.#group ?? this.#openGroup();
    return new Promise((resolve, reject) => {
      const run = (): void => {
        try {
          resolve(go());
        } catch (error) {
          reject(error);
        }
      };
      this.#held.push({ operations, group, go: run });
    });
  }

  /** Lets the first `count` go. */
  release(count: number = Infinity): void {
    this.#timer?.close();
    this.#timer = undefined;
    for (const { group, go } of this.#held.splice(0, count)) {
      this.deadline = group.madeAt + this.#timeoutMs;
      go();
    }
    this.deadline = undefined;
    this.#watch();
  }

  #openGroup(): Group {
    const group = { madeAt: this.#runtime.now() };
    this.#group = group;
    this.#runtime.nextTick(() => {
      group.madeAt = this.#runtime.now();
      this.#group = undefined;
      this.#watch();
    });
    return group;
  }

  #watch(): void {
    const [first] = this.#held;
    if (!first || this.#timer) return;
    const runtime = this.#runtime;
    // After a blocked turn, timers fire before the sockets are read, and the answer may be there.
    const timer = runtime.after(Math.max(0, first.group.madeAt + this.#patienceMs - runtime.now()), () =>
      runtime.endOfTurn(() => this.#timer === timer && this.#onImpatient()),
    );
    this.#timer = timer;
  }
}
