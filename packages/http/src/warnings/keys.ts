/** Tells from a request and its key that a limit counts the wrong party. */
import { isIP, isIPv6 } from 'node:net';
import { encodeKey, keyOf, type Operation, quote, type Warning } from '@tallygate/core';
import { DEFAULT_IPV6_PREFIX, ipKey, isInternal } from '../address.js';
import { userIdOf } from '../identity.js';
import type { RequestDetails, RequestReader } from '../reader.js';
import type { Call } from '../request-state.js';

const FORWARDING_HEADERS: readonly string[] = ['X-Forwarded-For', 'X-Real-IP', 'Forwarded'];
const USER_FIELDS: readonly string[] = ['user', 'auth', 'jwtPayload', 'currentUser', 'userId', 'user_id', 'uid'];
const ID_FIELDS: readonly string[] = [
  ...['id', 'sub', '_id', 'userId', 'userID', 'user_id', 'uid', 'uuid', 'oid', 'accountId', 'account_id'],
  ...['username', 'userName', 'email', 'login', 'name'],
];
/** What a template string makes of a missing value or an object, as one part of an encoded key. */
const ACCIDENT: RegExp = /(?:^|[(,_.-]|%[\dA-F]{2})(?:undefined|%5Bobject%20\w+%5D)(?:$|[),_.%-])/;

const TRUSTS_EVERY_PROXY: Warning = {
  code: 'TRUST_PROXY',
  message:
    'the app trusts every proxy, so a client can pick a new address in X-Forwarded-For for each request and never be limited: trust only your own proxies',
};

export const IGNORED_PREFIX: Warning = {
  code: 'IGNORED_OPTION',
  message: 'ipv6Prefix shapes only the default key, not one that key gives: have key return ipKey(address, prefix)',
};

function isId(value: unknown): boolean {
  return (typeof value === 'string' && value !== '') || typeof value === 'number' || typeof value === 'bigint';
}

/** Where the request has what looks like a user's id, such as `req.user.userId`. */
function findUserId({ holders }: RequestDetails): string | undefined {
  for (const [holderName, holder] of Object.entries(holders)) {
    for (const field of USER_FIELDS) {
      const user = Object(holder)[field];
      if (isId(user)) return `${holderName}.${field}`;
      const idField = typeof user === 'object' && ID_FIELDS.find((name) => user?.[name]);
      if (idField) return `${holderName}.${field}.${idField}`;
    }
  }
  return undefined;
}

/** The key is the proxy's address, although the proxy names the client. */
function proxyWarning({ peer, trusts, proxyAdvice, header }: RequestDetails, key: string): Warning | undefined {
  const name = FORWARDING_HEADERS.find((each) => header(each.toLowerCase()));
  // Where proxies are set up, a stranger who sends the header is no fault of the app's.
  if (!name || !peer || !isIP(peer) || (trusts !== 'none' && !isInternal(peer))) return undefined;
  const [, network] = ipKey(peer, /%2F(\d+)\)/.exec(key)?.[1]) as [string, string];
  const countsPeer = key === encodeKey(peer) || key.includes(encodeKey(['ip', network]));
  // A visitor on the proxy's own machine does have its address.
  const named = String(header(name.toLowerCase())).split(',').at(-1)?.trim() ?? '';
  if (!countsPeer || (isIP(named) && String(ipKey(named)) === String(ipKey(peer)))) return undefined;
  return {
    code: 'UNTRUSTED_PROXY',
    message: `requests come with X-Forwarded-For or the like, but are counted by the address that they come from, so all visitors behind a proxy share one allowance: if the proxy is yours, ${proxyAdvice}`,
  };
}

function suspect({ policy }: Operation, fault: string): Warning {
  return { code: 'SUSPECT_KEY', message: `the limit ${quote(policy.name)} ${fault}` };
}

const NO_ADDRESS_KEY: string = encodeKey(ipKey(undefined));

export function lacksAddress(operation: Operation): boolean {
  return keyOf(operation).includes(NO_ADDRESS_KEY);
}

export function noAddress({ proxyAdvice }: RequestDetails): Warning {
  return {
    code: 'SUSPECT_KEY',
    message: `a request has no client address, as on a Unix socket, after a hang-up or when a proxy sends "unknown", and all such requests share one allowance: give key, or to read the address from your proxy, ${proxyAdvice}`,
  };
}

/** `byDefault` says that no `key` option chose the key. */
export function keyWarning<Request>(
  reader: RequestReader<Request>,
  { request, defaults }: Call<Request>,
  operation: Operation,
  byDefault: boolean,
): Warning | undefined {
  // The key is encoded by now: `ipKey` has become `(ip,…)`, and the colons of a bare address are escaped.
  const key = keyOf(operation);
  if (ACCIDENT.test(key)) {
    return suspect(
      operation,
      'has "undefined" or "[object Object]" in a key, which many clients then share: have key return the id itself, or a list of ids',
    );
  }
  const bare = key.replaceAll('%3A', ':');
  if (!key.includes('(ip,') && !isIP(bare)) return undefined;

  const details = reader.describe(request);
  if (details.trusts === 'all') return TRUSTS_EVERY_PROXY;
  const place = byDefault && userIdOf(reader, request) === undefined && findUserId(details);
  if (place) {
    const message = `a signed-in user is counted by address, since the default key does not look at ${place}: give key, a function that returns it`;
    return { code: 'SUSPECT_KEY', message };
  }
  if (isIPv6(bare) && !isInternal(bare) && !bare.startsWith('::ffff:')) {
    return suspect(
      operation,
      'has a bare IPv6 address as a key, and one client holds billions: have key return ipKey(address)',
    );
  }
  if (
    !byDefault &&
    defaults.ipv6Prefix &&
    defaults.ipv6Prefix !== DEFAULT_IPV6_PREFIX &&
    key.includes(`%2F${DEFAULT_IPV6_PREFIX})`)
  ) {
    return IGNORED_PREFIX;
  }
  return proxyWarning(details, key);
}
