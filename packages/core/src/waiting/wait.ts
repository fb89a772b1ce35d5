import { invalid } from '../base/errors.js';
import { DAY, type Duration, isNoTime, parseDuration } from '../input/duration.js';
import { type Amount, isAbsent, MAX, toNumber, wholeNumber } from '../input/values.js';

declare global {
  /** Merges with Node's or the DOM's, and lets a project that has the types of neither compile. */
  interface AbortSignal {}
}

/** How long a call may wait for room. */
export interface WaitOptions {
  /** A duration of up to 24 days, or `Infinity`. With 0, the call does not wait. */
  maxWait?: Duration;
  /** An abort rejects the call with the signal's reason, and charges nothing. */
  signal?: AbortSignal;
  /** A whole number. Among the waiters of this process, a higher one goes first. Default 0. */
  priority?: Amount;
}

export interface Wait {
  readonly maxWaitMs: number;
  readonly signal: AbortSignal | undefined;
  readonly priority?: number;
}

/** The end of a call that was allowed to wait. */
export interface WaitEvent {
  /** The names of its limits and counters. */
  limits: string[];
  /** From the call to its end, the store's answers included. */
  durationMs: number;
  /** `'error'`: it was rejected for another cause than its signal, such as `close()`. */
  status: 'allowed' | 'refused' | 'aborted' | 'error';
}

/** Node's timers last no longer than 2^31 ms. */
const LONGEST_WAIT_MS: number = 24 * DAY;

export function parseMaxWait(value: unknown): number {
  if (isNoTime(value)) return 0;
  return toNumber(value) === Infinity ? Infinity : parseDuration('maxWait', value, LONGEST_WAIT_MS);
}

export function parseWait({ maxWait, signal, priority }: WaitOptions, defaultMs: number): Wait {
  if (!isAbsent(signal) && (typeof signal.aborted !== 'boolean' || typeof signal.addEventListener !== 'function')) {
    throw invalid('signal', signal, 'is not valid: give an AbortSignal, such as controller.signal');
  }
  return {
    maxWaitMs: maxWait === undefined ? defaultMs : parseMaxWait(maxWait),
    signal: signal ?? undefined,
    priority: isAbsent(priority) ? 0 : wholeNumber('priority', priority, -MAX, MAX),
  };
}

/** Undefined for a call that neither waits nor can be aborted. */
export function unlessIdle(wait: Wait): Wait | undefined {
  return wait.maxWaitMs > 0 || wait.signal ? wait : undefined;
}
