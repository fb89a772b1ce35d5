import { closeSignal, type Host, type RequestReader } from '@tallygate/http';
import type { Context } from 'hono';

/** Hono keeps the host as `c.env`. An app with bindings of its own passes it as `server`. */
export function hostOf({ env }: Context): Host {
  return env?.server ?? env ?? {};
}

function address(c: Context): string | undefined {
  const host = hostOf(c);
  return host.incoming?.socket.remoteAddress ?? host.requestIP?.(c.req.raw)?.address ?? host.remoteAddr?.hostname;
}

export const reader: RequestReader<Context> = {
  users: (c) => [c.get('user'), c.get('jwtPayload')],
  address,
  describe: (c) => ({
    peer: address(c),
    trusts: 'none',
    proxyAdvice: "write key: (c) => ipKey(c.req.header('x-real-ip')), with a header that the proxy overwrites",
    holders: { 'c.var': c.var },
    header: (name) => c.req.header(name),
  }),
};

/** On Node, a request's own signal misses a client that left before the signal was first read. */
export function hangUpSignal(c: Context): AbortSignal {
  const { outgoing } = hostOf(c);
  return outgoing ? closeSignal(outgoing) : c.req.raw.signal;
}
