import { invalid, type Key } from '@tallygate/core';
import { addressKey, parseWho, whoIs } from '../desk/keys.js';
import type { Match } from '../desk/views.js';

/** A customer that the app's `search` has found. */
export interface SearchResult {
  key: Key;
  /** What people call them. */
  label?: string | null;
}

export type Search = (text: string) => readonly SearchResult[] | PromiseLike<readonly SearchResult[]>;

const MAX_RESULTS: number = 20;
const MAX_TEXT: number = 200;

export async function searchApp(search: Search | undefined, text: string): Promise<Match[]> {
  const found = search && text.length <= MAX_TEXT ? await search(text) : [];
  if (!Array.isArray(found))
    throw invalid('the result of search', found, 'is not valid: return a list of { key, label }');
  return found
    .slice(0, MAX_RESULTS)
    .map(({ key, label }) => ({ key: whoIs(key).text, label: label ? String(label).slice(0, MAX_TEXT) : undefined }));
}

/** What the text itself may name. An app may count an address through `ipKey` or as plain text. */
export function readingsOf(text: string): Match[] {
  const who = parseWho(text);
  const address = addressKey(text);
  return [...(address ? [{ key: whoIs(address).text }] : []), { key: who.text }];
}
