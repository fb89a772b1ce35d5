/** Keys as people type and read them. */
import { isIP } from 'node:net';
import { type DecodedKey, decodeKey, encodeKey, invalid, isDigest, type Key, oneOf } from '@tallygate/core';
import { ipKey } from '@tallygate/http';
import { label, toJson } from './format.js';

const FORMS = ['id', 'address', 'json', 'digest'] as const;
type Form = (typeof FORMS)[number];

/** One way to understand what was typed. */
export interface Meaning {
  readonly form: Form;
  /** The key as the store knows it. */
  readonly id: string;
}

/** Whom a command is about. `203.0.113.7` may be an address or an id that looks like one, so it has two meanings. */
export interface Subject {
  readonly text: string;
  readonly meanings: readonly Meaning[];
}

export function keyInJson(text: string): Key {
  // JSON.parse would round a long numeric id, and so name another user.
  const exact = text.replace(/"(?:[^"\\]|\\.)*"|(?<![\w.+-])(-?\d+)(?![\w.])/g, (token, digits) =>
    digits ? `"${digits}"` : token,
  );
  return JSON.parse(exact) as Key;
}

function readJson(text: string): string {
  try {
    return encodeKey(keyInJson(text));
  } catch {
    throw invalid('key', text, 'is not a key in JSON: write a list such as ["acme",42], or "a string"', 'INVALID_KEY');
  }
}

const READERS: Readonly<Record<Form, (text: string) => string>> = {
  id: (text) => encodeKey(text),
  address(text) {
    const [, address = text, prefix] = /^(.*:.*)\/(\d+)\s*$/.exec(text) ?? [];
    const id = encodeKey(ipKey(address, prefix));
    // The requests that have no address share a key, which only its own name is to reach.
    if (id !== encodeKey(ipKey(undefined)) || text.trim() === 'unknown') return id;
    throw invalid('client address', text, 'is not an IP address: give one such as 203.0.113.7', 'INVALID_KEY');
  },
  json: readJson,
  digest(text) {
    if (isDigest(text.trim())) return text.trim();
    throw invalid('key', text, 'is not a digest: copy one that top printed, with its #', 'INVALID_KEY');
  },
};

export function parseSubject(text: string, only: string | undefined): Subject {
  const first = only === undefined ? 'id' : oneOf('--as', only, FORMS);
  const meanings: Meaning[] = [{ form: first, id: READERS[first](text) }];
  for (const form of only === undefined ? FORMS : []) {
    try {
      const id = READERS[form](text);
      if (meanings.every((known) => known.id !== id)) meanings.push({ form, id });
    } catch {
      // It is not written in this form.
    }
  }
  return { text, meanings };
}

/**
 * The keys that a change is stored for. An app may count an address through `ipKey` or as plain text, so it stands for
 * both. A list or quoted text in JSON, or a digest, is hardly an id too.
 */
export function idsToWrite({ text, meanings }: Subject): string[] {
  const spelled = meanings.filter(({ form }) => form === 'digest' || (form === 'json' && /^\s*["[]/.test(text)));
  const others = meanings.filter(({ form }) => form !== 'json' || meanings.length === 1);
  return (spelled.length > 0 ? spelled : others).map(({ id }) => id);
}

/** The address in a key that `ipKey` made. */
function addressOf(key: DecodedKey): string | undefined {
  const [kind, address, ...rest] = Array.isArray(key) ? key : [];
  const matches = kind === 'ip' && typeof address === 'string' && rest.length === 0;
  return matches && isIP(address.replace(/\/\d+$/, '')) ? address : undefined;
}

/** Whether the stored `id` is a list with one of the subject's meanings in it, at any depth. */
export function isPartOf({ meanings }: Subject, id: string): boolean {
  const has = (key: DecodedKey): boolean =>
    Array.isArray(key) &&
    !addressOf(key) &&
    key.some((part) => has(part) || meanings.some((meaning) => meaning.id === encodeKey(part)));
  return has(decodeKey(id));
}

/** In a form that can be typed back in. */
export function showKey(key: DecodedKey): string {
  if (typeof key === 'string') return label(key);
  if ('digest' in key) return `${key.digest} (digest)`;
  const address = addressOf(key);
  return address ? `${label(address)} (address)` : toJson(key, 0);
}
