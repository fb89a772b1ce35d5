/** What Node, Bun and Deno each show of a connection that outlives its `Response`. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { whenClosed } from '../node/ending.js';

interface BunUpgradeOptions {
  /** Hono keeps a socket's listeners here. */
  data?: { events?: { onClose?(...args: unknown[]): unknown } };
}

/** What each runtime gives a handler after the request. */
export interface Host {
  /** @hono/node-server, which gives no response with a request that it may upgrade. */
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
  /** Bun */
  requestIP?(request: Request): { address: string } | null;
  upgrade?(request: Request, options?: BunUpgradeOptions): boolean;
  /** Deno */
  remoteAddr?: { hostname?: string };
}

const watchedServers: WeakSet<Host> = new WeakSet();
/** The requests that Bun has upgraded, each with the closing of its socket where that can be heard. */
const bunUpgrades: WeakMap<Request, Promise<void> | undefined> = new WeakMap();

/** Bun tells only the server's own listeners that a socket has closed, and Hono's pass that on to the socket's `events`. */
function listenToHono(data: BunUpgradeOptions['data']): Promise<void> | undefined {
  const events = data?.events;
  if (!events) return undefined;
  return new Promise((resolve) => {
    const onClose = (...args: unknown[]): unknown => {
      resolve();
      return events.onClose?.(...args);
    };
    // Other sockets may have been given the same listeners.
    data.events = Object.create(events, { onClose: { value: onClose } });
  });
}

/** To be called before a handler that may upgrade its request. */
export function watchUpgrades(host: Host): void {
  if (typeof host.upgrade !== 'function' || watchedServers.has(host)) return;
  watchedServers.add(host);
  const upgrade = host.upgrade.bind(host);
  host.upgrade = (...args): boolean => {
    const closed = listenToHono(args[1]?.data);
    const upgraded = upgrade(...args);
    if (upgraded) bunUpgrades.set(args[0], closed);
    return upgraded;
  };
}

/** Deno keeps the socket on the response, under a symbol of its own. */
function denoSocketOf(response: object): EventTarget | undefined {
  const values = Object.getOwnPropertySymbols(response).map((symbol) => Reflect.get(response, symbol));
  return values.find((value) => value instanceof EventTarget);
}

/**
 * Nothing if the handler did not upgrade the request. `closed` resolves when the socket closes, and is absent if the
 * runtime does not show that.
 */
export function socketOf(
  request: Request,
  response: Response | undefined,
  { incoming, outgoing }: Host,
): { closed?: Promise<unknown> } | undefined {
  if (bunUpgrades.has(request)) return { closed: bunUpgrades.get(request) };
  // Hono answers a handshake on Node with an empty 200, and upgrades afterwards.
  const isEmpty = !response || response.status === 101 || (response.status === 200 && !response.body);
  if (incoming && !outgoing && isEmpty) return { closed: new Promise<void>((end) => whenClosed(incoming.socket, end)) };
  if (response && response.status !== 101) return undefined;
  const socket = response && denoSocketOf(response);
  return { closed: socket && new Promise((end) => socket.addEventListener('close', end)) };
}
