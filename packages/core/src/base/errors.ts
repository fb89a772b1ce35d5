import { types } from 'node:util';
import { discreet, redact } from './privacy.js';

/** What went wrong. docs/errors.md says what to do about each code. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_KEY'
  | 'INVALID_AMOUNT'
  | 'INVALID_RESERVATION'
  | 'IDEMPOTENCY_MISMATCH'
  | 'UNKNOWN_PLAN'
  | 'UNKNOWN_PACK'
  | 'TOO_MANY_PACKS'
  | 'CORRUPT_VALUE'
  | 'HOLDS_LOST'
  | 'STORE_UNAVAILABLE'
  | 'STORE_FULL'
  | 'UNSUPPORTED_SERVER'
  | 'PARTITIONS_MISMATCH'
  | 'SHARDS_MISMATCH'
  | 'REFUSED'
  | 'QUEUE_FULL'
  | 'LIMITER_CLOSED';

const BRAND: unique symbol = Symbol.for('tallygate.error');

/**
 * A fault, with a stable `code`. A refusal is not a fault: it is a `Decision`, which only `limiter.run` throws.
 * @example
 * try {
 *   await stock.add('sku-7', -1);
 * } catch (error) {
 *   if (error instanceof TallygateError && error.code === 'STORE_UNAVAILABLE') tryLater();
 *   else throw error;
 * }
 */
export class TallygateError extends Error {
  override readonly name: string = 'TallygateError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(redact(message), options);
    this.code = code;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** Holds across the ESM and CommonJS copies of the package. A subclass inherits this, but must know only its own. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: it is the class on the right of `instanceof`.
    if (this !== TallygateError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof TallygateError && error.code === 'STORE_UNAVAILABLE';
}

const floods: WeakSet<object> = new WeakSet();

/** The store is answering, but one key asked for more than it could decide. `onStoreError` must not reward that. */
export function floodError(message: string): TallygateError {
  const error = new TallygateError('STORE_UNAVAILABLE', message);
  floods.add(error);
  return error;
}

export function isFlood(error: unknown): boolean {
  return floods.has(error as object);
}

/** Something that works for now but needs an operator's attention. */
export interface Warning {
  code:
    | 'STORE_OUTAGE'
    | 'STORE_OVERLOADED'
    | 'TIME_FORBIDDEN'
    | 'MAX_KEYS'
    | 'OVERRIDES_STALE'
    | 'INSIGHTS_FAILED'
    | 'TRUST_PROXY'
    | 'UNTRUSTED_PROXY'
    | 'SUSPECT_KEY'
    | 'COUNTED_TWICE'
    | 'LIMITER_PER_REQUEST'
    | 'IGNORED_OPTION'
    | 'NOT_ENFORCED'
    | 'CALLBACK_FAILED'
    | 'CLEANUP_FAILED';
  message: string;
}

/** Quotes text so that it is safe to print: no control or direction characters survive. */
export function quote(text: string): string {
  return JSON.stringify(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) =>
    char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

/** Shows a value in a message. Objects and Redis URLs are never opened, since they may hold credentials. */
export function show(value: unknown): string {
  if (typeof value === 'string' && /^\s*(redis|valkey)s?:\/\//i.test(value)) return '(a Redis URL)';
  if (typeof value === 'string') {
    // Once it is cut, a password could not be told from other text.
    const text = redact(value.slice(0, 2000));
    return quote(text.length > 60 ? `${text.slice(0, 60)}…` : text);
  }
  // Writing out a million digits takes seconds.
  if (typeof value === 'bigint' && BigInt.asIntN(200, value) !== value) return '(a very large bigint)';
  if (typeof value === 'function') return '(a function)';
  if (Array.isArray(value)) return `(a list of ${value.length})`;
  if (types.isDate(value)) return value.toJSON() ?? '(an invalid Date)';
  if (value instanceof Promise) return '(a promise)';
  return typeof value === 'object' && value !== null ? '(an object)' : String(value);
}

/** Longer text in the place of an amount is more likely a key. */
const LONGEST_AMOUNT: number = 21;

/** The error for bad input: the field, what it was given, and `fix`, which continues the sentence. */
export function invalid(
  field: string,
  value: unknown,
  fix: string,
  code: ErrorCode = 'INVALID_OPTION',
): TallygateError {
  const isMisplaced = code === 'INVALID_AMOUNT' && typeof value === 'string' && value.length > LONGEST_AMOUNT;
  const mayBePrivate = isMisplaced || code === 'INVALID_KEY' || code === 'INVALID_RESERVATION';
  return new TallygateError(code, `${field} ${show(mayBePrivate ? discreet(value) : value)} ${fix}`);
}

/** Anything can be thrown, even a value that `String` fails on. */
export function messageOf(error: unknown): string {
  const { message, code, name } = Object(error) as Record<string, unknown>;
  const text = [message, code, name, error].find((part): part is string => typeof part === 'string' && part !== '');
  return text ?? show(error);
}

export function closedError(): TallygateError {
  return new TallygateError('LIMITER_CLOSED', 'the limiter is closed: close it after the server, or make another');
}

/** A limit has found its usage below zero, where only a counter goes. */
export function clash(name: string): TallygateError {
  return new TallygateError(
    'CORRUPT_VALUE',
    `the limit ${quote(name)} clashes with a counter of the same name and window, whose value is negative: rename one of the two, or reset the key if there is no such counter`,
  );
}

export function otherShards(name: string, stored: number, given: number): TallygateError {
  return new TallygateError(
    'SHARDS_MISMATCH',
    `this key of ${quote(name)} is stored with shards: ${stored}, and the counter has ${given}: give it shards: ${stored}, or get and reset the key with that, and then set it with ${given}`,
  );
}
