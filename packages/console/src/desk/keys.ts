/** Keys as links and the log have them: an id as it is, and anything that could be misread in JSON. */
import { type DecodedKey, decodeKey, encodeKey, invalid, isDigest, type Key } from '@tallygate/core';
import { ipKey } from '@tallygate/http';
import { toJson } from './text.js';

export interface Who {
  /** Absent where only its digest is known. */
  readonly key: Key | undefined;
  /** The key as the store knows it. */
  readonly id: string;
  readonly text: string;
}

const MAX_LENGTH: number = 4096;

const asText = (key: Key): DecodedKey => (Array.isArray(key) ? key.map(asText) : String(key));

export function keyInJson(text: string): Key {
  // JSON.parse would round a long numeric id, and so name another user.
  const exact = text.replace(/"(?:[^"\\]|\\.)*"|(?<![\w.+-])(-?\d+)(?![\w.])/g, (token, digits) =>
    digits ? `"${digits}"` : token,
  );
  return JSON.parse(exact) as Key;
}

export function whoIs(key: Key): Who {
  const id = encodeKey(key);
  const text = asText(key);
  const isPlain = typeof text === 'string' && !isDigest(text) && !/^["[\s]|\s$|[\p{C}\p{Zl}\p{Zp}]/u.test(text);
  return { key, id, text: isPlain ? text : toJson(text, 0) };
}

export function whoHasId(id: string): Who {
  return isDigest(id) ? { key: undefined, id, text: id } : whoIs(decodeKey(id) as Key);
}

export function parseWho(typed: unknown): Who {
  if (typeof typed !== 'string' || typed.length > MAX_LENGTH) {
    throw invalid('key', typed, `is not valid: give text of up to ${MAX_LENGTH} characters`, 'INVALID_KEY');
  }
  const text = typed.trim();
  if (isDigest(text)) return whoHasId(text);
  try {
    if (/^["[]/.test(text)) return whoIs(keyInJson(text));
  } catch {
    // It is an id that only starts like JSON.
  }
  return whoIs(text);
}

/** What `ipKey` makes of text such as `203.0.113.7` or `2001:db8::1/64`, if it is an address. */
export function addressKey(text: string): Key | undefined {
  const [, address = text, prefix] = /^(.*:.*)\/([1-9]\d?|1[01]\d|12[0-8])\s*$/.exec(text) ?? [];
  const key = ipKey(address, prefix);
  // The requests that have no address share a key, which only its own name is to reach.
  return encodeKey(key) !== encodeKey(ipKey(undefined)) || text.trim() === 'unknown' ? key : undefined;
}
