/** Overrides as lua/overrides.lua stores them. */
import { decodeKey, escapeText, type OverrideChange, type OverrideRecord, type Scope } from '@tallygate/core';

/** `until` is 0 for never. */
export type Line = [version: number, id: string, limit: number | 'Infinity', until: number, note: string];

/** No encoded key starts with it, so a release that knows no pauses applies one to no one. */
const PAUSE: string = '~pause/';

/** An encoded key has no colon. */
export function idOf({ key, name, isPause }: Scope): string {
  return name === undefined ? key : `${isPause ? PAUSE : ''}${key}:${escapeText(name)}`;
}

export function scopeOf(id: string): Scope {
  if (id.startsWith(PAUSE)) return { ...scopeOf(id.slice(PAUSE.length)), isPause: true };
  const colon = id.indexOf(':');
  if (colon < 0) return { key: id, name: undefined };
  const name = id.slice(colon + 1);
  return { key: id.slice(0, colon), name: name.includes('%') ? (decodeKey(name) as string) : name };
}

export function recordOf([, id, limit, until, note]: Line): OverrideRecord {
  const { key, name, isPause } = scopeOf(id);
  return { key, name, isPause, limit: Number(limit), until: until || Infinity, note: note || undefined };
}

/** The script only joins the JSON texts, since its own encoder would round a large limit. */
export function argumentOf(change: OverrideChange): unknown[] {
  if (!change.to) return [idOf(change)];
  const { limit, forMs, note = '' } = change.to;
  const texts = [limit === Infinity ? 'Infinity' : limit, note].map((value) => JSON.stringify(value));
  return [idOf(change), texts[0], forMs === Infinity ? 0 : forMs, texts[1]];
}
