/** Client addresses, and the networks that they are counted and banned by. */
import { isIPv4, isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** The first part of the list that is an address's key. */
export const ADDRESS_MARK: string = 'ip';

/** The ranges whose addresses stand for an IPv4 client, with how to read its address from their eight parts. */
const IPV4_CARRIERS: readonly [range: [ipaddr.IPv6, number], unwrap: (parts: number[]) => number[]][] = [
  [ipaddr.IPv6.parseCIDR('::ffff:0:0/96'), (parts) => parts.slice(6)], // mapped
  [ipaddr.IPv6.parseCIDR('::ffff:0:0:0/96'), (parts) => parts.slice(6)], // SIIT
  [ipaddr.IPv6.parseCIDR('64:ff9b::/96'), (parts) => parts.slice(6)], // NAT64
  [ipaddr.IPv6.parseCIDR('2002::/16'), (parts) => parts.slice(1, 3)], // 6to4
  [ipaddr.IPv6.parseCIDR('2001::/32'), (parts) => parts.slice(6).map((part) => part ^ 0xffff)], // Teredo
];

/** NAT64 inside one network. Its operator chooses where the IPv4 address goes, so every address is a client. */
const LOCAL_NAT64: [ipaddr.IPv6, number] = ipaddr.IPv6.parseCIDR('64:ff9b:1::/48');

/** An IPv4 address as text, or the eight parts of an IPv6 one with the bits that must be kept of it. */
export type Address = string | { readonly parts: readonly number[]; readonly leastPrefix: number };

/** Drops a port or zone, and unwraps an IPv4 address that is carried in an IPv6 one. Undefined for other text. */
export function parseAddress(given: unknown): Address | undefined {
  const text = typeof given === 'string' && given.length <= 200 ? given.trim() : '';
  // A server that listens on both families reports every IPv4 client as mapped, so that case avoids the parser.
  const ipv4 = /^(?:::ffff:)?([\d.]+)(?::\d+)?$/.exec(text)?.[1];
  if (ipv4 && isIPv4(ipv4)) return ipv4;
  if (!text.includes(':')) return undefined;
  const ipv6 = text.replace(/^\[(.*)\](:\d+)?$/, '$1').replace(/%.*/, '');
  if (!isIPv6(ipv6)) return undefined;
  const parsed = ipaddr.IPv6.parse(ipv6);
  const carried = IPV4_CARRIERS.find(([range]) => parsed.match(range))?.[1](parsed.parts);
  if (carried) return carried.map((part) => `${part >> 8}.${part & 0xff}`).join('.');
  return { parts: parsed.parts, leastPrefix: parsed.match(LOCAL_NAT64) ? 128 : 0 };
}

/** An IPv4 address as it is, and an IPv6 one as its network, such as `2001:db8::/56`. */
export function networkOf(address: Address, ipv6Prefix: number): string {
  if (typeof address === 'string') return address;
  const prefix = Math.max(ipv6Prefix, address.leastPrefix);
  const masked = address.parts.map(
    (part, index) => part & (0xffff0000 >>> Math.max(0, Math.min(prefix - 16 * index, 16))),
  );
  return `${new ipaddr.IPv6(masked).toRFC5952String()}/${prefix}`;
}

/** Reads an address, or an IPv6 network as `networkOf` and other limiters write one. An address has the prefix 128. */
export function parseNetwork(text: string): { address: Address; prefix: number } | undefined {
  const slash = text.lastIndexOf('/');
  const address = parseAddress(slash < 0 ? text : text.slice(0, slash));
  if (address === undefined) return undefined;
  if (slash < 0) return { address, prefix: 128 };
  const bits = text.slice(slash + 1);
  return text.includes(':') && /^\d{1,3}$/.test(bits) && Number(bits) <= 128
    ? { address, prefix: Number(bits) }
    : undefined;
}
