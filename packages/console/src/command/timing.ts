/** Whether a stored window is over. Where its name does not say, the TTL of one that is not retained does. */
import { HOUR, MINUTE, type Place, parseWindow, SECOND, startOfBucket, type ValueKey } from '@tallygate/core';
import { label } from './format.js';
import { type Published, retains } from './published.js';
import type { Reading } from './read.js';
import { definitionOf, type Ends, endsOf, type Knowledge, wallEndsOf } from './windows.js';

export interface Timing {
  readonly resetAt: number | undefined;
  /** The window is over, though just when it ended is not known. */
  readonly isOver?: boolean;
  /** The window is over and is kept for `retain`. `'perhaps'`: it is kept so, but may not be over. */
  readonly retained?: true | 'perhaps';
  /** The window, over or not, is of a limit or counter with `retain`. */
  readonly isRecord?: boolean;
  /** For a calendar window. */
  readonly ends?: Ends;
  /** Whether the window is over depends on the flag in `ends.needs`. */
  readonly isInDoubt?: boolean;
}

/** What a key's TTL gains under an injected clock. */
const GRACE_MS: number = MINUTE;

/** Its expiry is not that of a hold. */
function hasOwnTtl({ cell, expiresAt }: Reading<ValueKey>): boolean {
  return expiresAt !== undefined && Math.abs(expiresAt - (cell?.heldUntil ?? 0)) >= SECOND;
}

/** No key has this long to live without `retain`, by any clock. It stands in for a definition that has been lost. */
function outlastsWindow(reading: Reading<ValueKey>): boolean {
  const { place } = reading.key;
  const lengthMs = wallEndsOf(place)[1] - startOfBucket(place.bucket ?? '');
  // A sliding limit counts a window during the next one, and summer time can lengthen a day.
  const longestMs = place.end === undefined ? lengthMs + 2 * HOUR : 2 * lengthMs;
  return hasOwnTtl(reading) && (reading.expiresAt as number) - reading.now > longestMs + GRACE_MS + SECOND;
}

function ofCalendar(reading: Reading<ValueKey>, ends: Ends, isRetaining: boolean): Timing {
  const { expiresAt = 0, now } = reading;
  const isKept = isRetaining || outlastsWindow(reading);
  if (ends.needs && hasOwnTtl(reading) && !isKept) return { resetAt: Math.round(expiresAt / SECOND) * SECOND, ends };
  const resetAt = ends.needs ? undefined : ends.last;
  const isOver = now >= ends.last;
  const isInDoubt = !isOver && now >= ends.first && resetAt === undefined;
  // A long hold that has been settled leaves a long TTL too, so that alone puts no reset in doubt.
  const retained = isKept && isOver ? true : isRetaining && isInDoubt ? 'perhaps' : undefined;
  return { resetAt, isOver, ends, isInDoubt, retained };
}

/** For the key of one turn of a window. A limiter publishes every window that has `retain`, and a journal needs it. */
export function timingOf(reading: Reading<ValueKey>, knowledge: Knowledge, hasJournal: boolean): Timing {
  const { place } = reading.key;
  const definition = definitionOf(knowledge, place);
  const isRetaining = hasJournal || (definition !== undefined && retains(definition));
  if (place.window?.campaign) {
    // Its key says when it starts, and only its definition when it ends.
    const { from, until, timeZone } = definition ?? {};
    const isDefined =
      from !== undefined &&
      until !== undefined &&
      parseWindow({ window: { from, until }, timeZone }).spanAt(from).bucket === place.bucket;
    return { resetAt: isDefined ? until : undefined, isRecord: isRetaining };
  }
  // With no definition, a long life is the only sign of `retain`. A hold of the same length leaves it too.
  const isRecord = isRetaining || (definition === undefined && outlastsWindow(reading));
  if (place.end === undefined) return { ...ofCalendar(reading, endsOf(place, knowledge), isRetaining), isRecord };
  const isRetained = place.end <= reading.now && (isRetaining || outlastsWindow(reading));
  return { resetAt: place.end, retained: isRetained || undefined, isRecord };
}

/** Why a calendar window cannot be placed, and what would place it. */
export function explainDoubt(needs: Ends['needs'], definition: Published | undefined): [why: string, fix: string] {
  const what = needs === '--anchor' ? 'anchor' : 'time zone';
  return definition
    ? [`its ${what} differs between keys`, `add ${needs} or --config`]
    : [`its ${what} is not published`, `add ${needs} or --config`];
}

/** A line for each name whose `RESETS` is unknown. */
export function doubtsAbout(
  entries: readonly (Timing & { key: { place: Place }; definition: Published | undefined })[],
): string[] {
  const lines = entries.flatMap(({ key, definition, resetAt, isOver, ends }) => {
    if (!ends?.needs || isOver || resetAt !== undefined) return [];
    const [why, fix] = explainDoubt(ends.needs, definition);
    return `When ${label(key.place.name)} resets is unknown, since ${why}: ${fix}.`;
  });
  return [...new Set(lines)];
}
