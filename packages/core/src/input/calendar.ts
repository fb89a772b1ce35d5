import { types } from 'node:util';
import { invalid } from '../base/errors.js';
import { DAY } from './duration.js';
import { isAbsent, toNumber } from './values.js';
import type { Zone } from './zone.js';

export const CALENDAR_UNITS = ['day', 'week', 'month', 'year'] as const;
export type CalendarUnit = (typeof CALENDAR_UNITS)[number];

const AVERAGE_DAYS: Readonly<Record<CalendarUnit, number>> = { day: 1, week: 7, month: 30.436875, year: 365.2425 };
const FIRST_MONDAY: number = 4 * DAY;
const ISO: RegExp = /^(\d{4}-\d\d(?:-\d\d|$))(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|([+-]\d\d):?(\d\d)?))?$/;

/** Always counts from the origin, so the 31st comes back after a short month. */
function advance(origin: number, unit: CalendarUnit, count: number): number {
  if (unit === 'day' || unit === 'week') return origin + count * AVERAGE_DAYS[unit] * DAY;
  const date = new Date(origin);
  const day = date.getUTCDate();
  date.setUTCMonth(date.getUTCMonth() + count * (unit === 'year' ? 12 : 1) + 1, 0);
  return date.setUTCDate(Math.min(day, date.getUTCDate()));
}

/** The calendar period around `instant`, and the wall time that it is named after. */
export function calendarSpan(
  unit: CalendarUnit,
  zone: Zone,
  anchor: number | undefined,
  instant: number,
): { start: number; end: number; wall: number } {
  const origin = anchor === undefined ? (unit === 'week' ? FIRST_MONDAY : 0) : zone.toWall(anchor);
  const startOf = (count: number): number =>
    count === 0 && anchor !== undefined ? anchor : zone.toInstant(advance(origin, unit, count));

  let count = Math.floor((zone.toWall(instant) - origin) / (AVERAGE_DAYS[unit] * DAY));
  let start = startOf(count);
  while (start > instant) start = startOf(--count);
  let end = startOf(count + 1);
  while (end <= instant) [start, end] = [end, startOf(++count + 1)];
  return { start, end, wall: advance(origin, unit, count) };
}

function readInstant(text: string, zone: Zone): number {
  const [, date = '', time, hours = '+00', minutes = '00'] = ISO.exec(text) ?? [];
  const midnight = new Date(`${date}T00:00Z`);
  // Date rolls 30 February over into March.
  if (!midnight.toJSON()?.startsWith(date)) return Number.NaN;
  return time ? Date.parse(`${date}T${time}${hours}:${minutes}`) : zone.toInstant(midnight.getTime());
}

/** A date with no time is at midnight in `zone`, and a month is its first day. */
export function parseInstant(field: string, value: unknown, zone: Zone): number | undefined {
  if (isAbsent(value)) return undefined;
  const number = toNumber(value);
  // Epoch seconds, a day of the month and "20260131" would all pass for an instant in early 1970.
  if (typeof number === 'number' && number > 0 && number < 1e10) {
    throw invalid(field, value, 'falls in early 1970: give epoch milliseconds (not seconds) or "2026-01-31"');
  }
  let ms = types.isDate(value) ? value.getTime() : number;
  if (typeof ms === 'string' && ms.length <= 100) ms = readInstant(ms.trim().toUpperCase(), zone);
  if (typeof ms !== 'number' || !Number.isInteger(ms) || ms < 0 || ms >= Date.UTC(10_000, 0)) {
    throw invalid(
      field,
      value,
      'is not an instant from 1970 on: give a Date, epoch milliseconds, or ISO text such as "2026-01-31T09:00:00Z"',
    );
  }
  return ms;
}
