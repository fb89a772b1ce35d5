import type { Eventually } from '../base/eventually.js';
import type { Caller, SpendJob } from './job.js';
import type { Operation } from './operation.js';
import type { Outcome } from './outcome.js';
import type { Tally } from './tally.js';

/** What is made of the end of a plain charge. One serves all the calls of a limiter or a counter. */
export interface PlainReader<Result> {
  /** It went through. The tally is only lent, and its operation may be another caller's. */
  admit(operation: Operation, tally: Tally): Result;
  read(job: SpendJob, outcome: Outcome): Result;
  recover(job: SpendJob, error: unknown): Eventually<Result>;
}

let captured: (result: never) => void;
const capture = (resolve: typeof captured): void => {
  captured = resolve;
};

/** The caller of a plain charge. With its operation and one promise, it is all that a call on a busy key makes. */
export class PlainCharge<Result> implements Caller {
  readonly #operation: Operation;
  readonly #now: number | undefined;
  readonly #reader: PlainReader<Result>;
  #settle: (result: Eventually<Result>) => void = capture as never;

  constructor(operation: Operation, now: number | undefined, reader: PlainReader<Result>) {
    this.#operation = operation;
    this.#now = now;
    this.#reader = reader;
  }

  get operations(): readonly Operation[] {
    return [this.#operation];
  }

  get #job(): SpendJob {
    return { verb: 'charge', operations: this.operations, now: this.#now };
  }

  /** It must be called before the job is sent. */
  result(): Promise<Result> {
    const result = new Promise<Result>(capture);
    this.#settle = captured as never;
    return result;
  }

  admit(tally: Tally): void {
    this.#settle(this.#reader.admit(this.#operation, tally));
  }

  resolve(outcome: Outcome): void {
    try {
      this.#settle(this.#reader.read(this.#job, outcome));
    } catch (error) {
      this.#settle(Promise.reject(error));
    }
  }

  reject(error: unknown): void {
    this.#settle(Promise.resolve().then(() => this.#reader.recover(this.#job, error)));
  }
}
