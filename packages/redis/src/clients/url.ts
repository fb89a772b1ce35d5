import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { TallygateError } from '@tallygate/core';

/** What a URL says, as options for node-redis. */
export interface ConnectionOptions {
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly database: number;
  readonly socket: { readonly host: string; readonly port: number; readonly family: number } & (
    | { readonly tls: false }
    | {
        readonly tls: true;
        readonly servername: string | undefined;
        readonly rejectUnauthorized?: false;
        readonly checkServerIdentity?: typeof checkServerIdentity;
      }
  );
}

const FORM: string =
  'write redis://[user:password@]host[:port][/database] (rediss:// for TLS), with special characters percent-encoded';
/** The parameters that hosts and other clients put in a URL, with the values that each may have. */
const PARAMETERS: ReadonlyMap<string, RegExp> = new Map([
  ['family', /^[046]$/],
  ['db', /^\d+$/],
  ['username', /^/],
  ['password', /^/],
  ['tls', /^(true|false)$/i],
  ['ssl', /^(true|false)$/i],
  ['ssl_cert_reqs', /^(cert_)?(none|required)$/i],
  ['protocol', /^[23]$/],
]);

/** The URL may hold a password, so no message repeats any of it. */
function invalidUrl(problem: string, fix: string = FORM): TallygateError {
  return new TallygateError('INVALID_OPTION', `redis ${problem}: ${fix}`);
}

function decode(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    throw invalidUrl('is not a valid URL');
  }
}

function parametersOf({ searchParams }: URL): Record<string, string | undefined> {
  const given = [...searchParams].map(([name, value]) => [name.toLowerCase(), value] as const);
  if (given.every(([name, value]) => PARAMETERS.get(name)?.test(value))) return Object.fromEntries(given);
  throw invalidUrl(
    'is not a valid URL',
    'after "?" it may have family=0|4|6, db, username, password, tls or ssl=true|false, ssl_cert_reqs=none|required and protocol=2|3; for other options give a client. Special characters in a password are percent-encoded',
  );
}

export function parseUrl(given: string): ConnectionOptions {
  const text = given.trim();
  if (text === '') throw invalidUrl('is empty');
  // No host would be taken for localhost, and the start of a password with # or ? in it for the port.
  const wellFormed = /^(redis|valkey)s?:\/\/[^/#?]+(\/\d*)?(\?[^#@]*)?$/i.test(text) && !/%(?![\da-f]{2})/i.test(text);
  if (!wellFormed || !URL.canParse(text)) throw invalidUrl('is not a valid URL');
  const url = new URL(text);
  const parameters = parametersOf(url);
  const host = url.hostname.replace(/^\[(.*)\]$/, '$1');
  const address = { host, port: Number(url.port || 6379), family: Number(parameters.family ?? 0) };
  const secure = /^(redis|valkey)s:$/.test(url.protocol) || /true/i.test(`${parameters.tls} ${parameters.ssl}`);
  // Hosts that serve many databases on one address route by this name, which may not be an IP address.
  const servername = isIP(host) ? undefined : host;
  const trust = /none/i.test(parameters.ssl_cert_reqs ?? '') ? ({ rejectUnauthorized: false } as const) : {};
  return {
    username: decode(url.username) ?? parameters.username,
    password: decode(url.password) ?? parameters.password,
    database: Number(url.pathname.slice(1) || (parameters.db ?? 0)),
    socket: secure ? { ...address, tls: true, servername, ...trust } : { ...address, tls: false },
  };
}

/**
 * How to reach a node that the URL's Cluster announces as `host:port`, or as `:port` for the URL's own host. Many announce
 * IP addresses, while the certificate of each has the name in the URL, so either will do.
 */
export function nodeSocket({ socket }: ConnectionOptions, address: string): ConnectionOptions['socket'] {
  const colon = address.lastIndexOf(':');
  const node = { host: address.slice(0, colon) || socket.host, port: Number(address.slice(colon + 1)) };
  if (!socket.tls) return { ...socket, ...node };
  return {
    ...socket,
    ...node,
    servername: isIP(node.host) ? socket.servername : node.host,
    checkServerIdentity: (_name, certificate) =>
      checkServerIdentity(node.host, certificate) && checkServerIdentity(socket.host, certificate),
  };
}

/** Sends nothing on connecting but AUTH and SELECT, where they are needed. A proxy may hang up on HELLO or CLIENT. */
export const PLAIN_HANDSHAKE = { RESP: 2, disableClientInfo: true } as const;
