/** Reads back the keys that keys.ts builds. */

import { Cache } from '../base/cache.js';
import { digest, encodeKey, escapeText, type Key } from '../input/key.js';
import { CAMPAIGN, parseWindow, type Window } from '../input/window.js';
import {
  BESIDE,
  beside,
  bucketPath,
  type KeyLayout,
  memberOf,
  noteKey,
  ownerKey,
  pacePathOf,
  partitionHead,
  pathOf,
  receiptKey,
  recordKey,
} from './keys.js';

/** A long key is stored as its digest, which cannot be turned back. */
export type DecodedKey = string | DecodedKey[] | { digest: string };

/** What the part of a key after its owner says. A key does not say whether a window is fixed, sliding or a counter's. */
export interface Place {
  readonly name: string;
  readonly layout: KeyLayout;
  readonly isBlock: boolean;
  readonly window: Window | undefined;
  readonly bucket: string | undefined;
  /** When a duration window ends. A calendar window's end depends on a time zone, which is not stored. */
  readonly end: number | undefined;
  readonly path: string;
}

interface Stored {
  readonly redisKey: string;
  readonly tag: string;
}

/** The key of a value, or of one of the keys beside it. */
export interface ValueKey extends Stored {
  readonly content: 'cell' | Exclude<keyof typeof BESIDE, 'block'>;
  /** The key of the value, which for those beside it is another. */
  readonly cellKey: string;
  /** The owner's key as the store knows it, without any shard number. */
  readonly id: string;
  readonly partition: string | undefined;
  readonly sharded: boolean;
  readonly place: Place;
}

type CreditContent = 'periods' | 'split' | 'draws' | 'wallet' | 'packs';

export type StoredKey =
  ValueKey | (Stored & { readonly content: 'once' | 'step' | 'note' | 'pace' | 'receipt' | CreditContent });

const SIDE_KEYS: readonly string[] = Object.values(BESIDE).filter((part) => part !== BESIDE.block);
/** The name comes first in a path, so a counter may itself be named "holds". */
const KEY: RegExp = new RegExp(`^([^}]+)\\}(?:/([^:]+))?(:[^:]+(?::.+?)??)(?::(${SIDE_KEYS.join('|')}))?$`);
/** What a decision across slots keeps while it is under way. */
const STEP: RegExp = /^:~(lock|verdict|attempt):/;
const PACE: RegExp = new RegExp(`^:[^:]+:\\d\\w+${pacePathOf('(:[a-z]+)?')}$`);
const CREDIT: RegExp = /^:[^:~]+(?::[^:]+){0,2}:~(periods|split|draws|wallet|packs)$/;
const DIGEST: RegExp = new RegExp(`^#[\\w-]{${digest('').length}}$`);

export function isDigest(text: string): boolean {
  return DIGEST.test(text);
}

function unescapeText(text: string): string {
  return text.replace(/%u([\dA-F]{4})|(?:%[\dA-F]{2})+/g, (bytes, unit: string | undefined) =>
    unit ? String.fromCharCode(Number.parseInt(unit, 16)) : Buffer.from(bytes.replaceAll('%', ''), 'hex').toString(),
  );
}

export function decodeKey(id: string): DecodedKey {
  if (isDigest(id)) return { digest: id };
  if (!id.startsWith('(')) return unescapeText(id);
  const json = id.replace(/[^(),]+|[()]/g, (part) =>
    part === '(' ? '[' : part === ')' ? ']' : JSON.stringify(unescapeText(part)),
  );
  return JSON.parse(json) as DecodedKey;
}

/** The key as callers get it back: a number as its digits, and a key of over 128 bytes as its digest. */
export function keyFrom(id: string): Key {
  return isDigest(id) ? id : (decodeKey(id) as Key);
}

function isId(id: string): boolean {
  try {
    return isDigest(id) || encodeKey(decodeKey(id)) === id;
  } catch {
    return false;
  }
}

function windowNamed(text: string | undefined): Window | undefined {
  try {
    // A key does not say when its campaign ends.
    return parseWindow({ window: text === CAMPAIGN ? { from: 0, until: '9999-12-31' } : text });
  } catch {
    return undefined;
  }
}

/** The start of a bucket, as if its time zone were UTC. */
export function startOfBucket(bucket: string): number {
  const [, date, hour = '00', minute = '00', second = '00'] = /^(\d{8})(?:T(\d\d)(\d\d)([\d.]+)?)?$/.exec(bucket) ?? [];
  return Date.parse(`${date?.replace(/(....)(..)/, '$1-$2-')}T${hour}:${minute}:${second}Z`);
}

function placeOf(layouts: readonly KeyLayout[], path: string): Place | undefined {
  const [, escaped = '', ...parts] = path.split(':');
  const name = unescapeText(escaped);
  const isBlock = parts.at(-1) === BESIDE.block;
  const window = windowNamed(parts[0]);
  const [last] = parts.slice(window ? 1 : 0, isBlock ? -1 : undefined);
  const start = startOfBucket(last ?? '');
  const bucket = window && !Number.isNaN(start) ? last : undefined;
  const shapes = !window ? ['optional', 'none'] : bucket || !last ? ['each'] : ['one'];
  const layout = layouts.find((each) => shapes.includes(each.window) && each.suffix === (bucket ? undefined : last));
  if (!layout || escaped.length > 3 * 128 || (layout.window === 'each' && !bucket && !isBlock)) return undefined;

  // Only the spelling that is written counts: "60s" is no window of ours, nor is a minute that starts at half past.
  const span = bucket && window?.lengthMs ? window.spanAt(start) : undefined;
  const base = pathOf(name, window, layout);
  const written = isBlock ? beside(base, 'block') : bucket ? bucketPath(base, span?.bucket ?? bucket) : base;
  return written === path ? { name, layout, isBlock, window, bucket, end: span?.end, path } : undefined;
}

/** The head that a key was built with: `head` itself, or that of its partition. */
export function headOf(head: string, redisKey: string): string {
  const tag = /^(~[\da-z]+)\}\{/.exec(redisKey.slice(head.length))?.[1];
  return tag ? partitionHead(head, tag) : head;
}

/** Returns a function that gives nothing for a key that Tallygate would not have written. */
export function keyParser(layouts: readonly KeyLayout[]): (head: string, redisKey: string) => StoredKey | undefined {
  // A scan meets the same few paths again and again.
  const places = new Cache<Place | undefined>(10_000);
  return (prefixHead, redisKey) => {
    const head = headOf(prefixHead, redisKey);
    const [, tag = '', member, path = '', set] = KEY.exec(redisKey.slice(head.length)) ?? [];
    if (redisKey.startsWith(recordKey(head, tag, ''))) return { redisKey, tag, content: 'once' };
    if (STEP.test(path)) return { redisKey, tag, content: 'step' };
    if (PACE.test(path)) return { redisKey, tag, content: 'pace' };
    const credit = CREDIT.exec(path)?.[1] as CreditContent | undefined;
    if (credit) return { redisKey, tag, content: credit };
    if (path.startsWith(noteKey('', '', ''))) return { redisKey, tag, content: 'note' };
    if (redisKey.startsWith(receiptKey(head, tag, ''))) return { redisKey, tag, content: 'receipt' };

    const whole = tag.replace(/~\d+$/, '');
    const place = places.get(path) ?? places.keep(path, placeOf(layouts, path));
    if (!place || !isId(whole) || (member !== undefined && !isId(member))) return undefined;
    return {
      redisKey,
      tag,
      content: (set as ValueKey['content'] | undefined) ?? 'cell',
      cellKey: ownerKey(head, tag, member === undefined ? '' : memberOf('', member)) + path,
      id: member ?? whole,
      partition: member && whole,
      sharded: whole !== tag,
      place,
    };
  };
}

export function isValueKey(key: StoredKey | undefined): key is ValueKey {
  return key !== undefined && 'place' in key;
}

/** The SCAN pattern for the keys under `head` that have `text` in them. */
export function patternFor(head: string, text: string = ''): string {
  return [head, text].map((part) => (part ? `${part.replace(/[\\*?[\]]/g, '\\$&')}*` : '')).join('');
}

export function patternForName(head: string, name: string): string {
  return patternFor(head, `:${escapeText(name)}`);
}
