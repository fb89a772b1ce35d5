import { invalid } from '../base/errors.js';
import { DAY, type Duration, parseDuration } from '../input/duration.js';
import { isAbsent, toNumber } from '../input/values.js';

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
}

export interface Wait {
  readonly maxWaitMs: number;
  readonly signal: AbortSignal | undefined;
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
  const number = typeof value === 'string' && /^\s*0+\s*(ms|s|m|h)\s*$/i.test(value) ? 0 : toNumber(value);
  return number === 0 || number === Infinity ? number : parseDuration('maxWait', value, LONGEST_WAIT_MS);
}

/** Undefined for a call that neither waits nor can be aborted. */
export function parseWait({ maxWait, signal }: WaitOptions, defaultMs: number): Wait | undefined {
  if (!isAbsent(signal) && (typeof signal.aborted !== 'boolean' || typeof signal.addEventListener !== 'function')) {
    throw invalid('signal', signal, 'is not valid: give an AbortSignal, such as controller.signal');
  }
  const maxWaitMs = maxWait === undefined ? defaultMs : parseMaxWait(maxWait);
  return maxWaitMs > 0 || signal ? { maxWaitMs, signal: signal ?? undefined } : undefined;
}
