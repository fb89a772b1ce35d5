/** The keys that belong to a whole prefix and to no owner. They share one hash tag, with or without `partitions`. */
import { escapeText } from '../input/key.js';
import { ownerKey } from './keys.js';

const sharedKey = (head: string, name: string): string => `${ownerKey(head, '~', '')}:~${name}`;

/** In the order of lua/overrides.lua: the header comes first. */
export function overrideKeys(head: string): [header: string, ...sets: string[]] {
  const header = sharedKey(head, 'overrides');
  return [header, ...['lines', 'versions', 'ends', 'cleared'].map((part) => `${header}:${part}`)];
}

/** Where the number of partitions is recorded. */
export function partitionsKey(head: string): string {
  return sharedKey(head, 'partitions');
}

export function definitionsKey(head: string): string {
  return sharedKey(head, 'definitions');
}

/** Goes before a key that a shadow limit would have refused. No encoded key starts with it. */
export const SHADOW_MARK: string = '~';

const minuteOf = (instant: number): string => new Date(instant).toISOString().replace(/[-:]/g, '').slice(0, 13);

/** The keys that a limit charged most, or refused most, in the minute of `instant`. */
export function rankingKey(head: string, ranking: string, name: string, instant: number): string {
  return sharedKey(head, `${ranking}:${escapeText(name)}:${minuteOf(instant)}`);
}

/** How many calls each name allowed and refused in the minute of `instant`. */
export function trafficKey(head: string, instant: number): string {
  return sharedKey(head, `traffic:${minuteOf(instant)}`);
}

/** The log of changes, or one of the keys beside it. */
export function auditKey(head: string, ...parts: string[]): string {
  return sharedKey(head, ['audit', ...parts].join(':'));
}

export function isSharedKey(head: string, redisKey: string): boolean {
  const names = ['overrides', 'definitions', 'refused:', 'used:', 'traffic:', 'audit'];
  return names.some((name) => redisKey.startsWith(sharedKey(head, name)));
}
