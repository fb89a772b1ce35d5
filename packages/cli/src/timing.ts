/** Whether a stored window is over. Where its name does not say, its TTL may, unless `retain` or a hold has moved that. */
import { MINUTE, type Place, SECOND, type ValueKey } from '@tallygate/core';
import { label } from './format.js';
import type { Published } from './published.js';
import type { Reading } from './read.js';
import { definitionOf, type Ends, endsOf, type Knowledge } from './windows.js';

export interface Timing {
  readonly resetAt: number | undefined;
  /** The window is over, though just when it ended is not known. */
  readonly isOver?: boolean;
  /** The window is over and is kept for `retain`. `'perhaps'`: it is kept so, but may not be over. */
  readonly retained?: true | 'perhaps';
  /** For a calendar window. */
  readonly ends?: Ends;
  /** `resetAt` is the key's expiry, which is the window's end only if the limit has no `retain`. */
  readonly isGuess?: boolean;
  /** Whether the window is over depends on the flag in `ends.needs`. */
  readonly isInDoubt?: boolean;
}

/** What a key's TTL gains under an injected clock. */
const GRACE_MS: number = MINUTE;

const isNear = (a: number, b: number = 0): boolean => Math.abs(a - b) < SECOND;

/** A limit's `retain`, or 0 for none, if all its calls are known to agree. */
export function retainOf(definition: Published | undefined): number | undefined {
  return !definition || definition.varies?.includes('retainMs') ? undefined : (definition.retainMs ?? 0);
}

function ofDuration(reading: Reading<ValueKey>, isRetaining: boolean, definition?: Published): Timing {
  const { key, cell, expiresAt, now } = reading;
  const resetAt = key.place.end as number;
  if (resetAt > now || expiresAt === undefined) return { resetAt };
  // The window before is cleared with the present one, since a sliding limit still counts it.
  const slidesUntil = resetAt + (key.place.window?.lengthMs ?? 0);
  const usual = [resetAt + GRACE_MS, slidesUntil, slidesUntil + GRACE_MS, cell?.heldUntil];
  const retained = isRetaining || (definition?.algorithm !== 'sliding' && !usual.some((at) => isNear(expiresAt, at)));
  return retained ? { resetAt, retained } : { resetAt };
}

function ofCalendar(reading: Reading<ValueKey>, isRetaining: boolean, ends: Ends, retainMs?: number): Timing {
  const { cell, expiresAt, now } = reading;
  const isOwnTtl = expiresAt !== undefined && !isNear(expiresAt, cell?.heldUntil);
  const byTtl = Math.round(((expiresAt ?? 0) - (retainMs ?? 0)) / SECOND) * SECOND;
  const isKept = isRetaining || (isOwnTtl && expiresAt > ends.last + GRACE_MS + SECOND);
  const isCredible = retainMs ? byTtl >= ends.first && byTtl <= ends.last + GRACE_MS : !isKept;
  const resetAt = !ends.needs ? ends.last : isOwnTtl && isCredible ? byTtl : undefined;
  const isGuess = ends.needs !== undefined && resetAt !== undefined && retainMs === undefined;
  const isOver = now >= ends.last || (resetAt ?? Infinity) <= now;
  const isInDoubt = !isOver && now >= ends.first && (isGuess || resetAt === undefined);
  const retained = isOver && (isKept || isOwnTtl) ? true : isKept && isInDoubt ? 'perhaps' : undefined;
  return { resetAt, isOver, retained, ends, isGuess, isInDoubt };
}

/** For the key of one turn of a window. A journal beside it shows that it has `retain`. */
export function timingOf(reading: Reading<ValueKey>, knowledge: Knowledge, hasJournal: boolean): Timing {
  const { place } = reading.key;
  const definition = definitionOf(knowledge, place);
  const retainMs = retainOf(definition);
  const isRetaining = hasJournal || (definition !== undefined && retainMs !== 0);
  return place.end === undefined
    ? ofCalendar(reading, isRetaining, endsOf(place, knowledge), retainMs)
    : ofDuration(reading, isRetaining, definition);
}

/**
 * Corrects the guesses about the windows of one key and limit. Two that expire as far apart as they end are in one
 * zone, where both can exist only if the earlier is retained.
 */
export function besideOthers<Each extends Timing>(each: Each, others: readonly Timing[]): Each {
  const lagOf = ({ resetAt = 0, ends }: Timing): number => resetAt - (ends?.first ?? 0);
  const alike = others.filter((other) => each.isGuess && other.isGuess && isNear(lagOf(other), lagOf(each)));
  if (alike.length < 2) return each;
  const isOver = alike.some((other) => (other.resetAt as number) > (each.resetAt as number));
  const retained = isOver || (each.isInDoubt ? 'perhaps' : undefined);
  return { ...each, resetAt: undefined, isGuess: false, isOver, retained, isInDoubt: !isOver && each.isInDoubt };
}

/** Why a calendar window cannot be placed, and what would place it. */
export function explainDoubt(needs: Ends['needs'], definition: Published | undefined): [why: string, fix: string] {
  const what = needs === '--anchor' ? 'anchor' : 'time zone';
  return definition
    ? [`its ${what} differs between keys`, `add ${needs}`]
    : [`its ${what} is not published`, `add ${needs}, or give the limiter insights: true`];
}

/** A line for each name whose `RESETS` is unknown, or may be a window too late. */
export function doubtsAbout(
  entries: readonly (Timing & { key: { place: Place }; definition: Published | undefined })[],
): string[] {
  const lines = entries.flatMap(({ key, definition, resetAt, isOver, isInDoubt, ends }) => {
    if (!ends?.needs || isOver || (resetAt !== undefined && !isInDoubt)) return [];
    const [name, [why, fix]] = [label(key.place.name), explainDoubt(ends.needs, definition)];
    return resetAt === undefined
      ? `When ${name} resets is unknown, since ${why}: ${fix}.`
      : `If ${name} has retain, this window may be over, since ${why}: ${fix}.`;
  });
  return [...new Set(lines)];
}
