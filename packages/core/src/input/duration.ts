import { invalid } from '../base/errors.js';

/** Milliseconds, or text such as `'500ms'`, `'15m'`, `'1h30m'` or `'1 minute'`. */
export type Duration = number | string;

export const SECOND: number = 1000;
export const MINUTE: number = 60 * SECOND;
export const HOUR: number = 60 * MINUTE;
export const DAY: number = 24 * HOUR;
export const LONGEST: number = 36_500 * DAY;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];

function readText(field: string, value: string): number {
  const text = value.trim().toLowerCase();
  if (/^\d+$/.test(text)) return Number(text);
  if (/^(second|minute|hour)$/.test(text)) return readText(field, `1${text}`);
  if (/\d\s*M(?![a-zA-Z])/.test(value)) {
    throw invalid(field, value, 'is ambiguous: write "1m" for a minute or "month" for a calendar month');
  }
  if (/\d,\d/.test(text))
    throw invalid(field, value, 'is ambiguous: write a decimal point ("1.5h") or no comma at all');
  if (/\d\s*(mo|y)/.test(text)) {
    throw invalid(field, value, 'has no fixed length: write days ("30d"), or "month" or "year" for a calendar window');
  }
  let total = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/g, (_part, count: string, name: string) => {
    total += Number(count) * (UNITS.find(([names]) => names.test(name))?.[1] ?? Number.NaN);
    return '';
  });
  // Rounding forgives binary fractions (1.1 * 1000), not fractions of a millisecond.
  return rest === '' ? Number(total.toFixed(4)) : Number.NaN;
}

/** Whether it is a duration of 0, which few options take. */
export function isNoTime(value: unknown): boolean {
  return (
    value === 0 ||
    value === 0n ||
    (typeof value === 'string' && /^\s*[+-]?0+\s*(ms|s|m|h)?\s*$/i.test(value.slice(0, 101)))
  );
}

export function parseDuration(field: string, value: unknown, longest: number = LONGEST): number {
  const ms = typeof value === 'string' && value.length <= 100 ? readText(field, value) : value;
  if (typeof ms === 'number' && Number.isInteger(ms) && ms >= 1 && ms <= longest) return ms;
  throw invalid(
    field,
    value,
    `is not a duration from 1ms to ${formatDuration(longest)}: write milliseconds, or text such as "30s" or "1h30m"`,
  );
}

/** The one spelling of a duration: 60000, '60s' and '1 minute' are all '1m'. */
export function formatDuration(ms: number): string {
  let rest = ms;
  let text = '';
  for (const [name, size] of Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 })) {
    if (rest >= size) text += `${Math.floor(rest / size)}${name}`;
    rest %= size;
  }
  return text;
}
