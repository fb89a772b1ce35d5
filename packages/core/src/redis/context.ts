import type { Warning } from '../model/errors.js';
import type { Link } from './link.js';

/** One call of the script in Redis. */
export interface CallEvent {
  /** How many decisions and other requests it carried. */
  size: number;
  /** From sending it to its reply or error. */
  durationMs: number;
  /** Redis had forgotten the script, so its source was sent too. */
  reloaded: boolean;
}

/** What all the parts of one Redis store share. */
export interface Context {
  readonly link: Link;
  /** The start of every key. */
  readonly head: string;
  readonly timeoutMs: number;
  warn(warning: Warning): void;
  warnOnce(warning: Warning): void;
  /** `event` is made only if someone listens. */
  called(event: () => CallEvent): void;
}
