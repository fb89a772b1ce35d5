import { once } from 'node:events';
import type { Runtime, Timer } from '@tallygate/core';
import { loadNodeRedis } from './node-redis.cjs';
import { type ConnectionOptions, PLAIN_HANDSHAKE } from './url.js';

const REPLACE_AT_MOST_EVERY_MS: number = 1000;
/** An attempt to connect is given this long before it is replaced. */
const CONNECT_WITHIN_MS: number = 5000;
const LONGEST_PAUSE_MS: number = 250;

/** node-redis writes no more than this in a turn of the event loop. The default, 16 KiB, starves Redis when turns are long. */
const ROOMY_SOCKET: object = { highWaterMark: 4 * 2 ** 20 };

interface Link {
  send(args: string[]): Promise<unknown>;
  isConnecting(): boolean;
  error(): unknown;
  close(): void;
}

/** One client, which connects in the background and never stops trying. */
function link(options: ConnectionOptions, runtime: Runtime): Link {
  const client = loadNodeRedis().createClient({
    ...options,
    ...PLAIN_HANDSHAKE,
    // The limiter times its own calls.
    commandOptions: { timeout: undefined },
    // Queued commands would follow the handshake even if it failed, and so run as the default user or in database 0.
    disableOfflineQueue: true,
    // The client's own pause between two attempts would keep the process alive.
    socket: { ...options.socket, ...ROOMY_SOCKET, reconnectStrategy: false },
  });
  const closed = new AbortController();
  let lastError: unknown = 'still connecting';
  /** With no handshake to make, a client is ready as soon as a server's kernel accepts it. */
  let answered = false;
  /** Settles as the next attempt to connect does. */
  let connecting: Promise<unknown> | undefined;
  let failures = 0;
  let retry: Timer | undefined;

  function connect(): void {
    retry = undefined;
    // Whatever it rejects with is an `error` event too.
    client.connect().catch(() => undefined);
  }

  client.on('ready', () => {
    failures = 0;
  });
  client.on('error', (error: unknown) => {
    lastError = error;
    if (client.isOpen || closed.signal.aborted) return;
    retry ??= runtime.after(Math.min(5 * 2 ** failures++, LONGEST_PAUSE_MS), connect).unref();
  });
  client.unref();
  connect();

  async function sendFirst(args: string[]): Promise<unknown> {
    if (!client.isReady) {
      connecting ??= once(client, 'ready', { signal: closed.signal }).finally(() => {
        connecting = undefined;
      });
      await connecting;
    }
    return client.sendCommand(args).finally(() => {
      answered = client.isReady;
    });
  }

  return {
    send: (args) => (answered && client.isReady ? client.sendCommand(args) : sendFirst(args)),
    isConnecting: () => !client.isReady,
    error: () => (answered && client.isReady ? undefined : lastError),
    close() {
      closed.abort();
      retry?.close();
      client.destroy();
    },
  };
}

/** A connection of the limiter's own, to one address. It keeps no process alive: the timer of each open call does. */
export class Connection {
  readonly #open: () => Link;
  readonly #runtime: Runtime;
  #link: Link;
  #replacedAt: number = -Infinity;

  constructor(options: ConnectionOptions, runtime: Runtime) {
    this.#open = () => link(options, runtime);
    this.#runtime = runtime;
    this.#link = this.#open();
  }

  /** Why it is not known to work, if it is not. */
  get error(): unknown {
    return this.#link.error();
  }

  send(args: string[]): Promise<unknown> {
    return this.#link.send(args);
  }

  replace(): void {
    const now = this.#runtime.now();
    if (now - this.#replacedAt < REPLACE_AT_MOST_EVERY_MS) return;
    if (this.#link.isConnecting() && now - this.#replacedAt < CONNECT_WITHIN_MS) return;
    this.#replacedAt = now;
    this.#link.close();
    this.#link = this.#open();
  }

  close(): void {
    this.#replacedAt = Infinity;
    this.#link.close();
  }
}
