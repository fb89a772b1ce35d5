/** Keys as people type and read them. */
import { isIP } from 'node:net';
import { type DecodedKey, decodeKey, encodeKey, invalid, isDigest, oneOf } from '@tallygate/core';
import { addressKey, keyInJson, type Who, whoHasId, whoIs } from '../desk/keys.js';
import { label, toJson } from './format.js';

const FORMS = ['id', 'address', 'json', 'digest'] as const;
type Form = (typeof FORMS)[number];

/** One way to understand what was typed. */
export interface Meaning {
  readonly form: Form;
  readonly who: Who;
  /** The key as the store knows it. */
  readonly id: string;
}

/** Whom a command is about. `203.0.113.7` may be an address or an id that looks like one, so it has two meanings. */
export interface Subject {
  readonly text: string;
  readonly meanings: readonly Meaning[];
}

function readJson(text: string): Who {
  try {
    return whoIs(keyInJson(text));
  } catch {
    throw invalid('key', text, 'is not a key in JSON: write a list such as ["acme",42], or "a string"', 'INVALID_KEY');
  }
}

const READERS: Readonly<Record<Form, (text: string) => Who>> = {
  id: whoIs,
  address(text) {
    const key = addressKey(text);
    if (key) return whoIs(key);
    throw invalid('client address', text, 'is not an IP address: give one such as 203.0.113.7', 'INVALID_KEY');
  },
  json: readJson,
  digest(text) {
    if (isDigest(text.trim())) return whoHasId(text.trim());
    throw invalid('key', text, 'is not a digest: copy one that top printed, with its #', 'INVALID_KEY');
  },
};

function meaningOf(form: Form, text: string): Meaning {
  const who = READERS[form](text);
  return { form, who, id: who.id };
}

export function parseSubject(text: string, only: string | undefined): Subject {
  const meanings = [meaningOf(only === undefined ? 'id' : oneOf('--as', only, FORMS), text)];
  for (const form of only === undefined ? FORMS : []) {
    try {
      const meaning = meaningOf(form, text);
      if (meanings.every(({ id }) => id !== meaning.id)) meanings.push(meaning);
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
export function keysToWrite({ text, meanings }: Subject): Meaning[] {
  const spelled = meanings.filter(({ form }) => form === 'digest' || (form === 'json' && /^\s*["[]/.test(text)));
  const others = meanings.filter(({ form }) => form !== 'json' || meanings.length === 1);
  return spelled.length > 0 ? spelled : others;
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
