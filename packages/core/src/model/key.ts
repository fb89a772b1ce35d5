import { createHash } from 'node:crypto';
import { invalid, type TallygateError } from './errors.js';

/** Who pays: a non-empty string, a finite number, a bigint, or a list of these. `42` and `'42'` are one key. */
export type Key = string | number | bigint | readonly Key[];

const MAX_BYTES: number = 16 * 1024;
const HASH_ABOVE_BYTES: number = 128;
const MAX_DEPTH: number = 8;
const PLAIN: RegExp = /^[\w.@-]{1,128}$/;

/**
 * Percent-encodes all but letters, digits and `_.@-`. What is left cannot end a hash tag, act as a glob or
 * pass for the punctuation of the key layout.
 */
export function escapeText(text: string): string {
  return text.replace(/[^\w.@-]/gu, (char) =>
    // UTF-8 would turn every lone surrogate into the same character.
    /\p{Cs}/u.test(char)
      ? `%u${char.charCodeAt(0).toString(16).toUpperCase()}`
      : Buffer.from(char).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

/** 132 bits of SHA-256, in characters that need no escaping. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 22);
}

function invalidKey(field: string, value: unknown, fix: string): TallygateError {
  return invalid(field, value, fix, 'INVALID_KEY');
}

function encodePart(field: string, part: unknown, size: { bytes: number }, depth: number): string {
  if (Array.isArray(part) && part.length > 0 && depth < MAX_DEPTH) {
    let text = '(';
    for (const item of part) text += `${text.length > 1 ? ',' : ''}${encodePart(field, item, size, depth + 1)}`;
    return `${text})`;
  }
  const text = typeof part === 'bigint' || Number.isFinite(part) ? String(part) : part;
  if (typeof text !== 'string' || text === '') {
    throw invalidKey(
      field,
      part,
      'is not valid: give a non-empty string, a finite number, a bigint or a list of these',
    );
  }
  const plain = PLAIN.test(text);
  size.bytes += plain ? text.length : Buffer.byteLength(text);
  if (size.bytes > MAX_BYTES) throw invalidKey(field, text, 'is too long: keep it within 16 KiB');
  return plain ? text : escapeText(text);
}

/** The key as the store knows it. Different keys never give the same text. */
export function encodeKey(key: unknown, field: string = 'key'): string {
  if (typeof key === 'string' && PLAIN.test(key)) return key;
  const size = { bytes: 0 };
  const text = encodePart(field, key, size, 0);
  return size.bytes > HASH_ABOVE_BYTES ? `#${digest(text)}` : text;
}
