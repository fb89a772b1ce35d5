/** Which window an export is of. */
import { DAY, invalid, MINUTE, type Place, startOfBucket } from '@tallygate/core';
import { type Entry, hasEnded } from '../entry.js';
import { MOST_AHEAD_MS, MOST_BEHIND_MS, wallEndsOf } from '../windows.js';

/** A time by the wall clock, as if its zone were UTC. Each window is compared with it by its own clock. */
export function parseWallTime(text: string): number {
  const [, month, day = '01', time = '00:00', second = '00'] =
    /^(\d{4}-\d\d)(?:-(\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d))?)?)?$/i.exec(text.trim()) ?? [];
  const written = `${month}-${day}T${time}:${second}.000Z`;
  if (new Date(written).toJSON() === written) return Date.parse(written);
  throw invalid(
    '--at',
    text,
    "is not valid: write 2026-11, 2026-11-30 or 2026-11-30T14:00, by the window's own clock and with no offset",
  );
}

/** Whether a key may be wanted, as far as its name says. Without `at`, the window of `now` is. */
export function mayBeWanted(place: Place, at: number | undefined, now: number): boolean {
  if (!place.bucket) return at === undefined && !place.isBlock;
  if (place.window?.campaign) return at === undefined || startOfBucket(place.bucket) <= at;
  if (at === undefined && place.end === undefined) return true;
  return startOfBucket(place.bucket) <= (at ?? now) && (at ?? now) < wallEndsOf(place)[1];
}

/** Whether `at` is the start of a month, and this is an anchored period that begins later in it. */
export function beginsLater({ bucket, window }: Place, at: number | undefined): boolean {
  if (at === undefined || !bucket || window?.name !== 'month') return false;
  const start = startOfBucket(bucket);
  return start > at && new Date(start).setUTCDate(1) - (start % DAY) === at;
}

/** Whether the entry is of the wanted window, or undefined if that depends on a zone or anchor which is not known. */
export function isWanted(entry: Entry, at: number | undefined, now: number): boolean | undefined {
  if (entry.key.place.window?.campaign) return at === undefined || at < (entry.resetAt ?? Infinity);
  if (at === undefined) return entry.isInDoubt ? undefined : !hasEnded({ ...entry, now });
  const { key, resetAt, ends } = entry;
  const [earliest, latest] = wallEndsOf(key.place);
  // A period that starts on a month's last day ends on one of up to four days.
  const days = Array.from({ length: (latest - earliest) / DAY + 1 }, (_, index) => earliest + index * DAY);
  const possible = days.filter((end) => {
    if (resetAt === undefined) return true;
    if (ends?.zone) return Math.abs(ends.zone.toInstant(end) - resetAt) < DAY / 2;
    return resetAt >= end - MOST_AHEAD_MS && resetAt <= end + MOST_BEHIND_MS + MINUTE;
  });
  if (at < (possible[0] ?? earliest)) return true;
  return at >= (possible.at(-1) ?? latest) ? false : undefined;
}
