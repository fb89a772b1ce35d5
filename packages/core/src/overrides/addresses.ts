/** The ban of an address reaches past its own key, to every key that has the address in it. */
import { decodeKey } from '../format/parse.js';
import { ADDRESS_MARK, networkOf, parseNetwork } from '../input/address.js';
import { encodeKey, escapeText, type Key } from '../input/key.js';

/** For when it is not known which sizes of IPv6 network are banned. */
export const EVERY_PREFIX: readonly number[] = Array.from({ length: 128 }, (_, index) => index + 1);

const isAddressKey = (key: unknown): key is [string, string] =>
  Array.isArray(key) && key.length === 2 && key[0] === ADDRESS_MARK && typeof key[1] === 'string';

/** The length of its prefix, if an encoded key is an address: as `ipKey` makes it, or as plain text. */
export function prefixOfAddress(id: string): number | undefined {
  const key = decodeKey(id);
  const text = isAddressKey(key) ? key[1] : key;
  return typeof text === 'string' ? parseNetwork(text)?.prefix : undefined;
}

function collect(key: Key, prefixes: Iterable<number>, ids: string[]): void {
  const text = isAddressKey(key) ? key[1] : key;
  const network = typeof text === 'string' ? parseNetwork(text) : undefined;
  if (!network) {
    if (Array.isArray(key)) for (const part of key) collect(part, prefixes, ids);
    return;
  }
  const { address, prefix } = network;
  const add = (bits: number): number => ids.push(`(${ADDRESS_MARK},${escapeText(networkOf(address, bits))})`);
  if (typeof address === 'string') add(prefix);
  else for (const bits of prefixes) if (bits <= prefix) add(bits);
  // Plain text may be an id that its owner chose, so its ban does not reach what `ipKey` made.
  if (text === key) ids.push(encodeKey(text));
}

/** The encoded keys of the addresses in `key`, at any depth, and of the IPv6 networks with `prefixes` around them. */
export function addressIdsIn(key: Key, prefixes: Iterable<number>): string[] {
  const ids: string[] = [];
  collect(key, prefixes, ids);
  return ids;
}
