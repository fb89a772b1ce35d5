/** How long another server's headers ask a client to stay away. They are a stranger's text, so nothing here throws. */
import { DAY, HOUR, MINUTE, SECOND } from './duration.js';

/** By lower-case name. */
export type HeaderFields = ReadonlyMap<string, string>;

const LONGEST_VALUE: number = 4096;
const RELEVANT: RegExp = /^(date|retry-after|(x-)?rate-?limit(-.{1,60})?)$/;
const REMAINING: RegExp = /^((?:x-)?rate-?limit)-remaining(-.+)?$/;
const NUMBER: RegExp = /^\d+(\.\d+)?$/;
const SPAN: RegExp = /^(\d+(\.\d+)?(ms|[smhd]))+$/;
const UNITS: Readonly<Record<string, number>> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };
/** `Date.parse` finds a date in almost any text, so it is given only the three forms of HTTP, and ISO 8601. */
const ZONED_DATE: RegExp =
  /^([a-z]{3,9}, \d\d?[ -][a-z]{3}[ -]\d{2,4} \d\d:\d\d:\d\d (GMT|UTC)|\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))$/i;
const ASCTIME_DATE: RegExp = /^[a-z]{3} [a-z]{3} [ \d]?\d \d\d:\d\d:\d\d \d{4}$/i;
/** A reset above these is an epoch time, in seconds or in milliseconds. Both are in 2001. */
const EPOCH_SECONDS: number = 1e9;
const EPOCH_MS: number = 1e12;

/** Takes `Headers`, anything else that lists its pairs, or a record such as Node's. */
export function fieldsOf(headers: object): HeaderFields {
  const pairs = Symbol.iterator in headers ? (headers as Iterable<unknown>) : Object.entries(headers);
  const fields = new Map<string, string>();
  for (const pair of pairs) {
    const [name, value] = Array.isArray(pair) ? pair : [];
    if (typeof name !== 'string' || !RELEVANT.test(name.toLowerCase())) continue;
    const text = [value]
      .flat()
      .filter((part) => typeof part === 'string' || typeof part === 'number')
      .join(', ');
    if (text.length <= LONGEST_VALUE) fields.set(name.toLowerCase(), text.trim());
  }
  return fields;
}

function instantOf(text: string = ''): number | undefined {
  const instant = ZONED_DATE.test(text) ? Date.parse(text) : ASCTIME_DATE.test(text) ? Date.parse(`${text} GMT`) : NaN;
  return Number.isNaN(instant) ? undefined : instant;
}

function untilDate(text: string, now: number): number | undefined {
  const instant = instantOf(text);
  return instant === undefined ? undefined : instant - now;
}

/** A field that was sent twice reaches here as a list. */
function retryAfter(text: string | undefined, now: number): number | undefined {
  if (text === undefined) return undefined;
  const parts = text.split(',').map((part) => part.trim());
  return parts.every((part) => NUMBER.test(part)) ? Math.max(...parts.map(Number)) * SECOND : untilDate(text, now);
}

/** Vendors write seconds from now, an epoch time, a date, or a span such as "6m0s". */
function untilReset(text: string | undefined, now: number): number {
  if (text === undefined) return 0;
  if (NUMBER.test(text)) {
    const number = Number(text);
    return number >= EPOCH_MS ? number - now : number * SECOND - (number >= EPOCH_SECONDS ? now : 0);
  }
  if (!SPAN.test(text)) return untilDate(text, now) ?? 0;
  const parts = [...text.matchAll(/([\d.]+)(ms|[smhd])/g)];
  return parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] as number), 0);
}

function isZero(text: string = ''): boolean {
  return /^0+(\.0+)?$/.test(text);
}

/** `"burst";r=0;t=30, "daily";r=9;t=600`, or the older `limit=100, remaining=0, reset=30`. */
function fromRateLimit(field: string = '', now: number): number[] {
  const text = field.replace(/"(?:[^"\\]|\\.)*"/g, '""');
  const read = (part: string, name: string): string | undefined =>
    new RegExp(`(?:^|[;,]) ?${name}=([^;,\\s]+)`, 'i').exec(part)?.[1];
  const waits = text.split(',').map((item) => (isZero(read(item, 'r')) ? untilReset(read(item, 't'), now) : 0));
  return isZero(read(text, 'remaining')) ? [untilReset(read(text, 'reset'), now)] : waits;
}

/** `X-RateLimit-Remaining` with `X-RateLimit-Reset`, and each pair like them, such as `…-Remaining-Tokens`. */
function fromPairs(fields: HeaderFields, now: number): number[] {
  return [...fields].flatMap(([name, value]) => {
    const [, family, suffix = ''] = REMAINING.exec(name) ?? [];
    if (!family || !isZero(value)) return [];
    return untilReset(fields.get(`${family}-reset-after${suffix}`) ?? fields.get(`${family}-reset${suffix}`), now);
  });
}

/** From 0 to a day. An instant is measured from the sender's own `Date` if there is one, since clocks differ. */
export function pauseAskedBy(fields: HeaderFields, ownNow: number): number {
  const now = instantOf(fields.get('date')) ?? ownNow;
  const ms =
    retryAfter(fields.get('retry-after'), now) ??
    Math.max(...fromRateLimit(fields.get('ratelimit'), now), ...fromPairs(fields, now));
  return Math.min(Math.max(0, Math.ceil(ms)), DAY);
}
