/** Builds stored keys, which parse.ts reads back. docs/stored-format.md describes them. */

import { invalid } from '../base/errors.js';
import { escapeText } from '../input/key.js';
import type { Window } from '../input/window.js';

const FORMAT_VERSION: number = 1;

/** The numbers of a stored value that say when it ends. */
export type StoredTimes = Partial<Record<'heldUntil' | 'blockedUntil' | 'startedAt' | 'expiresAt', number>>;

/** Which keys an algorithm has. */
export interface KeyLayout {
  /** What the command calls them. */
  readonly kind: string;
  /** Sets them apart from the keys of other algorithms with the same name and window. */
  readonly suffix: string | undefined;
  /** `'each'`: a key for each turn of the window. `'optional'`: the same, or one key if there is no window. */
  readonly window: 'each' | 'optional' | 'one' | 'none';
  /** The key of the window before is read too. */
  readonly readsPrevious: boolean;
  /** The value has a sorted set of entries beside it. */
  readonly hasEntries: boolean;
  /** When a stored value ends, if it says so itself. */
  endsAt(times: StoredTimes, lengthMs: number): number | undefined;
}

/** The last part of the keys that stand beside a value. */
export const BESIDE = {
  block: 'block',
  holds: 'holds',
  entries: 'entries',
  journal: 'journal',
  marks: 'marks',
} as const;

export function parsePrefix(value: unknown): string {
  const text = typeof value === 'string' && value.length <= 1000 ? value.trim() : '';
  if (/^[^{}\p{C}\s]{1,128}$/u.test(text)) return text;
  throw invalid('prefix', value, 'is not valid: give up to 128 characters, with no braces or spaces, such as "tg"');
}

/** What every key starts with, up to its hash tag. */
export function keyHead(prefix: string): string {
  return `${prefix}:${FORMAT_VERSION}:{`;
}

/** The hash tags that a partition may have. No key of a user's can start with `~`. */
export function partitionTag(index: number): string {
  return `~${index.toString(36)}`;
}

/** Stands in for `head` under the option `partitions`. Redis hashes the first braces only, so the rest of a key stays as it is. */
export function partitionHead(head: string, tag: string): string {
  return `${head}${tag}}{`;
}

/** The start of one owner's keys. A path follows it. */
export function ownerKey(head: string, tag: string, member: string): string {
  return `${head}${tag}}${member}`;
}

/** What follows the hash tag when that is not the key itself. */
export function memberOf(tag: string, id: string): string {
  return tag === id ? '' : `/${id}`;
}

export function shardTag(tag: string, index: number): string {
  return `${tag}~${index}`;
}

/** Limits with the same path share usage. */
export function pathOf(name: string, window: Window | undefined, { suffix }: KeyLayout): string {
  return `:${escapeText(name)}${window ? `:${window.name}` : ''}${suffix ? `:${suffix}` : ''}`;
}

/** What `run` has started on a limit, whichever window it was in. */
export function pacePathOf(path: string): string {
  return `${path}:pace`;
}

export function bucketPath(path: string, bucket: string): string {
  return `${path}:${bucket}`;
}

/** Takes a whole key or a path. */
export function beside(key: string, part: keyof typeof BESIDE): string {
  return `${key}:${BESIDE[part]}`;
}

/** Which periods of a calendar window were charged, under any anchor or zone. */
export function periodsPathOf(path: string): string {
  return `${path}:~periods`;
}

/** How a period's usage is split among the sources of credit, and which packs it drew on. */
export function splitPathsOf(periodPath: string): [split: string, draws: string] {
  return [`${periodPath}:~split`, `${periodPath}:~draws`];
}

/** The packs of a name, whatever its window, and what a charge needs to know of them. */
export function walletPathsOf(name: string): [wallet: string, packs: string] {
  return [`:${escapeText(name)}:~wallet`, `:${escapeText(name)}:~packs`];
}

/** No name can start with `~`, which is always escaped. */
export function recordKey(head: string, tag: string, id: string): string {
  return `${ownerKey(head, tag, '')}:~once:${id}`;
}

/** Held by the decision across slots that is under way for an idempotency key. */
export function lockKey(head: string, tag: string, id: string): string {
  return `${ownerKey(head, tag, '')}:~lock:${id}`;
}

/** Says whether a decision across slots was made, until every slot has applied it. */
export function verdictKey(head: string, tag: string, intent: string): string {
  return `${ownerKey(head, tag, '')}:~verdict:${intent}`;
}

/** What is remembered of one entry of a reservation. A pattern that finds the values of a name does not find these. */
export function noteKey(owner: string, path: string, ticket: string): string {
  return `${owner}:~note:${ticket}${path.replaceAll(':', '/')}`;
}

export function receiptKey(head: string, tag: string, id: string): string {
  return `${ownerKey(head, tag, '')}:~call:${id}`;
}
