import { invalid } from '../base/errors.js';
import { CALENDAR_UNITS, type CalendarUnit, calendarSpan, parseInstant } from './calendar.js';
import { DAY, formatDuration, MINUTE, parseDuration, SECOND } from './duration.js';
import { checkFields, isAbsent, tidy } from './values.js';
import { parseZone, type Zone } from './zone.js';

/** One turn of a window: from `start` up to, but not including, `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
  /** The start in the window's own time zone, as keys show it. */
  readonly bucket: string;
  /** Only of a campaign, whose three spans share one key. It admits nothing `'before'` or `'after'`. */
  readonly phase?: 'before' | 'open' | 'after';
}

/** One window, from `from` up to, but not including, `until`. Each is a `Date`, epoch milliseconds or ISO text. */
export interface Campaign {
  from: Date | number | string;
  until: Date | number | string;
}

export interface Window {
  /** As keys show it: '1m', 'day'. */
  readonly name: string;
  /** 0 for a calendar window, whose length varies. */
  readonly lengthMs: number;
  readonly timeZone?: string;
  readonly anchor?: number;
  readonly campaign?: { readonly from: number; readonly until: number };
  spanAt(instant: number): Span;
}

/** The name of every campaign's window. Its bucket is its start, so to move its end keeps its usage. */
export const CAMPAIGN: string = 'campaign';
const CAMPAIGN_FIELDS: ReadonlySet<string> = new Set<keyof Campaign>(['from', 'until']);

/** '20261225T170503.250', cut to the coarsest unit that divides `step`. */
function bucketOf(wall: number, step: number): string {
  const length = step % DAY === 0 ? 8 : step % MINUTE === 0 ? 13 : step % SECOND === 0 ? 15 : 19;
  return new Date(wall).toISOString().replace(/[-:]/g, '').slice(0, length);
}

function durationWindow(lengthMs: number): Window {
  return {
    name: formatDuration(lengthMs),
    lengthMs,
    spanAt(instant) {
      const start = Math.floor(instant / lengthMs) * lengthMs;
      return { start, end: start + lengthMs, bucket: bucketOf(start, lengthMs) };
    },
  };
}

function calendarWindow(unit: CalendarUnit, zone: Zone, anchor: number | undefined): Window {
  return {
    name: unit,
    lengthMs: 0,
    timeZone: zone.name,
    anchor,
    spanAt(instant) {
      const { start, end, wall } = calendarSpan(unit, zone, anchor, instant);
      return { start, end, bucket: bucketOf(wall, wall) };
    },
  };
}

function campaignWindow(given: Campaign, zone: Zone): Window {
  checkFields('window', given, CAMPAIGN_FIELDS);
  const [from, until] = (['from', 'until'] as const).map((field) => {
    const instant = parseInstant(`window.${field}`, given[field], zone);
    if (instant !== undefined) return instant;
    throw invalid(`window.${field}`, given[field], 'is missing: a campaign needs both from and until');
  }) as [number, number];
  if (until <= from) throw invalid('window.until', given.until, 'is not later than window.from: swap them');
  const bucket = bucketOf(from, from);
  return {
    name: CAMPAIGN,
    lengthMs: 0,
    timeZone: zone.name,
    campaign: { from, until },
    spanAt(instant) {
      if (instant < from) return { start: 0, end: from, bucket, phase: 'before' };
      if (instant < until) return { start: from, end: until, bucket, phase: 'open' };
      return { start: until, end: Infinity, bucket, phase: 'after' };
    },
  };
}

export function isCampaign(window: unknown): window is Campaign {
  return typeof window === 'object' && window !== null && ('from' in window || 'until' in window);
}

export function isCalendar(window: Window | undefined): boolean {
  return window?.lengthMs === 0 && !window.campaign;
}

/** No turn of the window lasts longer, whatever a time zone does to it. */
export function longestTurnMs({ name, lengthMs }: Window): number {
  return lengthMs || ({ day: 2, week: 8, month: 32, year: 367 }[name] ?? 0) * DAY;
}

export function parseWindow(fields: { window?: unknown; timeZone?: unknown; anchor?: unknown }): Window {
  const { window } = fields;
  if (isCampaign(window)) {
    if (isAbsent(fields.anchor)) return campaignWindow(window, parseZone(fields.timeZone));
    throw invalid('anchor', fields.anchor, 'does not apply to a campaign, which starts at from: leave it out');
  }
  const text = tidy(window);
  const unit = CALENDAR_UNITS.find((name) => name === text);
  if (!unit) {
    if (typeof text === 'string' && /^(da|week|month|year|annual|quarter)/.test(text)) {
      throw invalid('window', window, 'is not a calendar unit: write "day", "week", "month" or "year"');
    }
    const lengthMs = parseDuration('window', window);
    for (const field of ['timeZone', 'anchor'] as const) {
      if (isAbsent(fields[field])) continue;
      throw invalid(field, fields[field], 'needs a calendar window: set window to "day", "week", "month" or "year"');
    }
    return durationWindow(lengthMs);
  }
  const zone = parseZone(fields.timeZone);
  return calendarWindow(unit, zone, parseInstant('anchor', fields.anchor, zone));
}
