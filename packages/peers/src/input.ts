/** The peers' own stores take keys and times that a limiter would refuse. Whatever works there must work here. */
import { createHash } from 'node:crypto';
import {
  createOperation,
  encodeKey,
  type Key,
  LONGEST,
  type Operation,
  type Payer,
  type Policy,
  parseDuration,
} from '@tallygate/core';

/** No character takes more than 3 bytes, so this is within the 16 KiB of a key. */
const LONGEST_KEY: number = 4096;

/** A list stands for text that cannot be a key. No text is taken for a list, so neither meets another client's count. */
function keyOf(given: unknown): Key {
  const text = String(given);
  if (text === '') return ['empty'];
  return text.length <= LONGEST_KEY ? text : ['sha256', createHash('sha256').update(text, 'utf16le').digest('hex')];
}

/** Whom a ban of a peer's key is for. */
export function payerOf(name: string, given: unknown): Payer {
  const key = keyOf(given);
  return { key, id: encodeKey(key), name };
}

/** One hit by a peer's key. The peer's limit is not held to the algorithm's highest, which its own store has not. */
export function hitOf(policy: Policy, key: unknown, limit: number): Operation {
  const hit = createOperation(policy, keyOf(key), undefined, 1, Math.min(limit, policy.algorithm.maxLimit), 0);
  return hit.limit === limit ? hit : { ...hit, limit };
}

/** Rounds a fraction of a millisecond up, and takes `Infinity` for a century. */
export function parseMs(field: string, value: unknown): number {
  return parseDuration(field, typeof value === 'number' ? Math.min(Math.ceil(value), LONGEST) : value);
}
