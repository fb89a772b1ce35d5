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

/** The charge of one plain operation, as both the job and its caller. It is all that the call makes, with one promise. */
export class PlainCharge<Result> implements SpendJob, Caller {
  readonly verb = 'charge';
  readonly operations: readonly [Operation];
  readonly now: number | undefined;
  readonly #reader: PlainReader<Result>;
  #settle: (result: Eventually<Result>) => void = capture as never;

  constructor(operation: Operation, now: number | undefined, reader: PlainReader<Result>) {
    this.operations = [operation];
    this.now = now;
    this.#reader = reader;
  }

  /** It must be called before the job is sent. */
  result(): Promise<Result> {
    const result = new Promise<Result>(capture);
    this.#settle = captured as never;
    return result;
  }

  admit(tally: Tally): void {
    this.#settle(this.#reader.admit(this.operations[0], tally));
  }

  resolve(outcome: Outcome): void {
    try {
      this.#settle(this.#reader.read(this, outcome));
    } catch (error) {
      this.#settle(Promise.reject(error));
    }
  }

  reject(error: unknown): void {
    this.#settle(Promise.resolve().then(() => this.#reader.recover(this, error)));
  }
}
