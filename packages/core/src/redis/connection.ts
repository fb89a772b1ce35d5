import { createClient } from 'redis';
import { TallygateError } from '../model/errors.js';
import { linkTo } from './clients.js';
import type { Link } from './link.js';

const RECONNECT_AT_MOST_EVERY_MS: number = 1000;

/** The URL may hold a password, so no message repeats it. */
export function parseUrl(text: string): string {
  const url = text.trim();
  if (/^rediss?:\/\/[^/]*(\/\d*)?$/i.test(url) && URL.canParse(url) && !/%(?![\da-f]{2})/i.test(url)) return url;
  const problem = url === '' ? 'is empty' : 'is not a valid URL';
  throw new TallygateError(
    'INVALID_OPTION',
    `redis ${problem}: write redis://[user:password@]host[:port][/database] (rediss:// for TLS), with special characters percent-encoded`,
  );
}

/** A connection of the limiter's own. It connects in the background, and never stops trying. */
export function connect(url: string): Link {
  let lastError: unknown;
  let reconnectedAt = -Infinity;

  function open(): { link: Link; destroy(): void } {
    const client = createClient({
      url,
      // The limiter times its own calls.
      commandOptions: { timeout: undefined },
      socket: { reconnectStrategy: (attempts) => Math.min(20 * 2 ** attempts, 250) },
    });
    client.on('error', (error: unknown) => {
      lastError = error;
    });
    client.on('ready', () => {
      lastError = undefined;
    });
    // It rejects only when it is destroyed first.
    client.connect().catch(() => undefined);
    return { link: linkTo(client), destroy: () => client.destroy() };
  }

  let current = open();
  return {
    ...current.link,
    evaluate: (command, script, keys, argument) => current.link.evaluate(command, script, keys, argument),
    connectionError: () => lastError,
    reconnect() {
      if (performance.now() - reconnectedAt < RECONNECT_AT_MOST_EVERY_MS) return;
      reconnectedAt = performance.now();
      current.destroy();
      current = open();
    },
    close() {
      reconnectedAt = Infinity;
      current.destroy();
    },
  };
}
