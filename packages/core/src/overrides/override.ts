/** Overrides as callers give and get them. */

import { invalid, TallygateError } from '../base/errors.js';
import { parseAllowance } from '../definitions/parse-limit.js';
import { isDigest, keyFrom } from '../format/parse.js';
import { type Duration, parseDuration } from '../input/duration.js';
import { encodeKey, type Key } from '../input/key.js';
import { type Amount, checkFields, isAbsent, isTextWithin } from '../input/values.js';
import { parseName } from '../jobs/policy.js';
import type { OverrideChange, OverrideRecord, Scope } from '../jobs/shared-stores.js';

/** Whom an override is for. */
export interface OverrideTarget {
  key: Key;
  /** Without it, every limit of the key, but no counter. */
  name?: string;
}

/** What an override does. */
export interface OverrideOptions {
  /** Stands in for the limit's own. 0 is a ban, and `Infinity` an allow-list. */
  limit: Amount;
  /** How long it lasts. Default: until it is cleared. */
  for?: Duration;
  /** Text of up to 256 bytes, for whoever lists the overrides. */
  note?: string;
}

/** An override that is in force. */
export interface Override {
  /** Numbers come back as text, and a key of over 128 bytes as `#` and its digest, which `clearOverride` takes. */
  key: Key;
  name?: string;
  limit: number;
  until?: Date;
  note?: string;
}

/** Twin of the number in lua/overrides.lua. */
export const MAX_OVERRIDES: number = 100_000;
const MAX_NOTE_BYTES: number = 256;
const TARGET_FIELDS: ReadonlySet<string> = new Set<keyof OverrideTarget>(['key', 'name']);
const FIELDS: ReadonlySet<string> = new Set<keyof OverrideOptions>(['limit', 'for', 'note']);

export function tooManyOverrides(): TallygateError {
  return new TallygateError(
    'STORE_FULL',
    `there are ${MAX_OVERRIDES} overrides, which is the most: clear some, give them a "for", or take the limit from the customer's record`,
  );
}

export function parseTarget(target: OverrideTarget): Scope {
  checkFields('the target of an override', target, TARGET_FIELDS);
  return { key: encodeKey(target.key), name: target.name === undefined ? undefined : parseName(target.name) };
}

/** What a key that `overrides()` listed may stand for. */
export function scopesToClear(target: OverrideTarget): Scope[] {
  const scope = parseTarget(target);
  return typeof target.key === 'string' && isDigest(target.key) ? [scope, { ...scope, key: target.key }] : [scope];
}

export function parseNote(note: unknown): string | undefined {
  if (isAbsent(note) || note === '') return undefined;
  if (isTextWithin(note, MAX_NOTE_BYTES)) return note;
  throw invalid('note', note, `is not valid: give text of up to ${MAX_NOTE_BYTES} bytes`);
}

export function parseOverride(options: OverrideOptions): NonNullable<OverrideChange['to']> {
  checkFields('an override', options, FIELDS);
  return {
    limit: parseAllowance(options.limit),
    forMs: options.for === undefined ? Infinity : parseDuration('for', options.for),
    note: parseNote(options.note),
  };
}

export function toOverride({ key, name, limit, until, note }: OverrideRecord): Override {
  return {
    key: keyFrom(key),
    ...(name !== undefined && { name }),
    limit,
    ...(until < Infinity && { until: new Date(until) }),
    ...(note !== undefined && { note }),
  };
}
