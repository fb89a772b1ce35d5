import { once } from 'node:events';
import type { Runtime } from '@tallygate/core';
import type { ClientAdapter } from './adapter.js';
import { adapterFor } from './adapters.js';
import { loadNodeRedis } from './node-redis.cjs';
import { type ConnectionOptions, PLAIN_HANDSHAKE } from './url.js';

const RECONNECT_AT_MOST_EVERY_MS: number = 1000;
/** An attempt to connect is given this long before it is replaced. */
const CONNECT_WITHIN_MS: number = 5000;

/** node-redis writes no more than this in a turn of the event loop. The default, 16 KiB, starves Redis when turns are long. */
const ROOMY_SOCKET: object = { highWaterMark: 4 * 2 ** 20 };

interface Connection extends ClientAdapter {
  isConnecting(): boolean;
  connectionError(): unknown;
  close(): void;
}

/** One client, which connects in the background and never stops trying. */
function open(options: ConnectionOptions): Connection {
  const client = loadNodeRedis().createClient({
    ...options,
    ...PLAIN_HANDSHAKE,
    // The limiter times its own calls.
    commandOptions: { timeout: undefined },
    // Queued commands would follow the handshake even if it failed, and so run as the default user or in database 0.
    disableOfflineQueue: true,
    socket: { ...options.socket, ...ROOMY_SOCKET, reconnectStrategy: (attempts) => Math.min(20 * 2 ** attempts, 250) },
  });
  const adapter = adapterFor(client);
  const closed = new AbortController();
  let lastError: unknown = 'still connecting';
  /** With no handshake to make, a client is ready as soon as a server's kernel accepts it. */
  let answered = false;
  /** Settles as the next attempt to connect does. */
  let connecting: Promise<unknown> | undefined;

  client.on('error', (error: unknown) => {
    lastError = error;
  });
  // It rejects only when it is destroyed first.
  client.connect().catch(() => undefined);

  async function sendFirst(...args: Parameters<ClientAdapter['evaluate']>): Promise<unknown> {
    if (!client.isReady) {
      connecting ??= once(client, 'ready', { signal: closed.signal }).finally(() => {
        connecting = undefined;
      });
      await connecting;
    }
    return adapter.evaluate(...args).finally(() => {
      answered = client.isReady;
    });
  }

  return {
    ...adapter,
    evaluate: (command, script, keys, argument) =>
      answered && client.isReady
        ? adapter.evaluate(command, script, keys, argument)
        : sendFirst(command, script, keys, argument),
    isConnecting: () => !client.isReady,
    connectionError: () => (answered && client.isReady ? undefined : lastError),
    close() {
      closed.abort();
      client.destroy();
    },
  };
}

/** A connection of the limiter's own. */
export function connect(options: ConnectionOptions, runtime: Runtime): ClientAdapter {
  let current = open(options);
  let reconnectedAt = -Infinity;
  return {
    ...current,
    evaluate: (command, script, keys, argument) => current.evaluate(command, script, keys, argument),
    connectionError: () => current.connectionError(),
    reconnect() {
      const now = runtime.now();
      if (now - reconnectedAt < RECONNECT_AT_MOST_EVERY_MS) return;
      if (current.isConnecting() && now - reconnectedAt < CONNECT_WITHIN_MS) return;
      reconnectedAt = now;
      current.close();
      current = open(options);
    },
    close() {
      reconnectedAt = Infinity;
      current.close();
    },
  };
}
