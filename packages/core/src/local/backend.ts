import type { Warning } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import type { Runtime } from '../base/runtime.js';
import type { Job } from '../jobs/job.js';
import type { Outcome } from '../jobs/outcome.js';

/** The store as leases and waiters use it for jobs of their own, which go on while the limiter closes. */
export interface Backend {
  readonly runtime: Runtime;
  readonly timeoutMs: number;
  /** Other processes may use it too, and asking it takes a round trip. */
  readonly isRemote: boolean;
  /** The injected clock's time, if there is one. */
  now(): number | undefined;
  send(job: Job): Eventually<Outcome>;
  /** Has `close` wait for `work`. */
  track(work: Promise<unknown>): void;
  warn(warning: Warning): void;
}
