import { ADDRESS_MARK, type Amount, type Key, networkOf, parseAddress, wholeNumber } from '@tallygate/core';
import ipaddr from 'ipaddr.js';

/** One customer is commonly given a /56, and may use any address in it. */
export const DEFAULT_IPV6_PREFIX: number = 56;

/** Stands in a key for whatever is no address. Such clients cannot be told apart, so they share one allowance. */
const NO_ADDRESS: string = 'unknown';

export function parseIpv6Prefix(value: unknown): number {
  return wholeNumber('ipv6Prefix', value, 1, 128);
}

/**
 * The key of a client address. It drops a port or zone, unwraps an IPv4 address that is carried in an IPv6 one, and
 * masks IPv6 to its network. The result is a list, so no user can choose an id that equals it. Whatever is no
 * address has the key `['ip', 'unknown']`.
 *
 * @example
 * quota({ name: 'search', limit: 30, window: '1m', key: (req) => req.user?.id ?? ipKey(req.ip) });
 */
export function ipKey(address: string | null | undefined, ipv6Prefix: Amount = DEFAULT_IPV6_PREFIX): Key {
  const prefix = parseIpv6Prefix(ipv6Prefix);
  const parsed = parseAddress(address);
  return [ADDRESS_MARK, parsed ? networkOf(parsed, prefix) : NO_ADDRESS];
}

/** Whether an address cannot be a visitor's from the internet. */
export function isInternal(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.process(address).range() !== 'unicast';
}

const FORGED: string = '192.0.2.1';

/**
 * Whether a framework lets a client choose its own address. A proxy setting has many forms, so `addressOf` is asked
 * about a made-up request that came through a long chain of strangers.
 */
export function believesAnyone(addressOf: (message: { headers: object; socket: object }) => unknown): boolean {
  const headers = { 'x-forwarded-for': `${FORGED}${', 198.51.100.1'.repeat(16)}` };
  return addressOf({ headers, socket: { remoteAddress: '203.0.113.1' } }) === FORGED;
}
