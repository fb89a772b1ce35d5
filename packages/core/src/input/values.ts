import { type ErrorCode, invalid, show, TallygateError } from '../base/errors.js';
import { isPending } from '../base/eventually.js';
import { discreet } from '../base/privacy.js';

/** A whole number, or its digits as they come from the environment or a database driver. */
export type Amount = number | bigint | string;

export const MAX: number = Number.MAX_SAFE_INTEGER;

/** For fields that come from a customer's record, where a database gives null for "none". */
export function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

/** The length is looked at first, so that a huge text is not read. */
export function isTextWithin(value: unknown, bytes: number): value is string {
  return typeof value === 'string' && value.length <= bytes && Buffer.byteLength(value) <= bytes;
}

/** No option is this long, and longer text is refused without being read. */
const LONGEST_TEXT: number = 1000;

/** Text as it is compared, whatever its case and the spaces around it. Anything else is left as it is. */
export function tidy(value: unknown): unknown {
  return typeof value === 'string' && value.length <= LONGEST_TEXT ? value.trim().toLowerCase() : value;
}

/** Reads a bigint or a digit string, and leaves anything else as it is. */
export function toNumber(value: unknown): unknown {
  const text = tidy(value);
  if (typeof text === 'string' && /^[+-]?infinity$/.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  const digits = typeof text === 'bigint' || (typeof text === 'string' && /^[+-]?\d{1,1000}$/.test(text));
  // Too many digits would pass for "no bound".
  return digits && Number.isFinite(Number(text)) ? Number(text) : value;
}

export function wholeNumber(field: string, value: unknown, min: number, max: number, code?: ErrorCode): number {
  const number = typeof value === 'number' ? value : toNumber(value);
  // Adding 0 turns -0, which Redis refuses, into 0.
  if (Number.isSafeInteger(number) && (number as number) >= min && (number as number) <= max) {
    return (number as number) + 0;
  }
  throw invalid(field, value, `is not valid: give a whole number from ${min} to ${max}`, code);
}

/** A whole number, or `unbounded` (Infinity or -Infinity) for no bound at all. */
export function bound(field: string, value: unknown, min: number, unbounded: number): number {
  const number = typeof value === 'number' ? value : toNumber(value);
  if (number === unbounded || (Number.isSafeInteger(number) && (number as number) >= min))
    return (number as number) + 0;
  throw invalid(field, value, `is not valid: give a whole number from ${min} to ${MAX}, or ${unbounded} for no bound`);
}

export function oneOf<Choice extends string>(field: string, value: unknown, choices: readonly Choice[]): Choice {
  const text = tidy(value);
  const choice = choices.find((candidate) => candidate.toLowerCase() === text);
  if (choice) return choice;
  throw invalid(field, value, `is not known: use one of ${choices.map(show).join(', ')}`);
}

export function flag(field: string, value: unknown): boolean {
  if (value === undefined || typeof value === 'boolean') return value === true;
  return oneOf(field, value, ['true', 'false']) === 'true';
}

export function callback<Callback>(field: string, value: Callback): Callback {
  if (value === undefined || typeof value === 'function') return value;
  throw invalid(field, value, 'is not valid: give a function');
}

/** What the options of other limiters, and likely slips, are called here. */
const OTHER_NAMES: ReadonlyMap<string, readonly string[]> = new Map(
  Object.entries({
    window: ['windowMs', 'timeWindow', 'duration', 'interval', 'period'],
    limit: ['max', 'points'],
    key: ['keyGenerator', 'id'],
    skip: ['allowList', 'whitelist'],
    headers: ['standardHeaders', 'legacyHeaders', 'disableHeader', 'addHeaders', 'enableDraftSpec'],
    onRefused: ['handler', 'message', 'statusCode', 'errorMessage', 'errorResponseBuilder', 'onExceeded', 'throw'],
    refundIf: ['skipFailedRequests', 'skipSuccessfulRequests', 'requestWasSuccessful'],
    onStoreError: ['passOnStoreError', 'skipOnError', 'insuranceLimiter'],
    blockFor: ['blockDuration'],
    name: ['keyPrefix', 'nameSpace', 'identifier'],
    limiter: ['store', 'storeClient', 'db', 'driver', 'redis'],
    redis: ['url', 'client', 'store', 'storeClient', 'db'],
    prefix: ['keyPrefix', 'nameSpace'],
    lower: ['min'],
    upper: ['max', 'limit'],
    ipv6Prefix: ['ipv6Subnet'],
  }),
);

/** Throws unless `options` is an object with no field outside `known`. */
export function checkFields(what: string, options: unknown, known: ReadonlySet<string>): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalid(what, discreet(options), `is not valid: give an object with fields from ${[...known].join(', ')}`);
  }
  // A promise has no fields, so it would pass for the defaults.
  if (isPending(options)) throw invalid(what, options, 'is not valid: await it first');
  for (const field in options) {
    if (known.has(field)) continue;
    const ours = [...known].find(
      (name) => OTHER_NAMES.get(name)?.includes(field) || name.toLowerCase() === field.toLowerCase(),
    );
    const fix = ours ? `use "${ours}"` : `the options are ${[...known].join(', ')}`;
    throw new TallygateError('INVALID_OPTION', `${show(field)} is not an option of ${what}: ${fix}`);
  }
}
