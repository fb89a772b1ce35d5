/** What a command works with: the app's own limiter if it has a config, and otherwise one on the URL. */
import { randomUUID } from 'node:crypto';
import { hostname, userInfo } from 'node:os';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, quote, type TallygateError } from '@tallygate/core';
import { parseUrl } from '@tallygate/redis';
import type { Signature } from '../desk/changes.js';
import { Desk, type SupportConfig } from '../desk/desk.js';
import { misuse } from './command.js';
import { Database } from './database.js';
import { label } from './format.js';
import { guestLimiter } from './limiter.js';
import type { Target } from './server.js';

/** Where to look, as the command line and the environment have it. */
export interface Source extends Pick<Target, 'timeoutMs'> {
  readonly config: string | undefined;
  readonly connection: Target['connection'] | undefined;
  readonly prefix: string | undefined;
  /** `--redis` or `--prefix` was typed. */
  readonly isExplicit: boolean;
}

export interface Context {
  readonly desk: Desk;
  readonly hasConfig: boolean;
  /** For what has to walk the keys. */
  database(): Promise<Database>;
}

async function load(file: string): Promise<Desk> {
  const module = await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    throw misuse(`cannot load the config ${label(file)}: ${quote(messageOf(error))}`);
  });
  // TypeScript that was compiled to CommonJS has one more layer.
  const config: Partial<SupportConfig> | undefined = module.default?.default ?? module.default;
  if (config?.limiter) return new Desk({ ...config, limiter: config.limiter });
  throw misuse(`${label(file)} is not a config: write export default { limiter, limits, counters }`);
}

async function fromConfig(file: string, source: Source): Promise<Context> {
  const desk = await load(file);
  const { stores, settings } = desk.engine;
  const { scripts } = stores.bare;
  if (!scripts)
    throw misuse(`the limiter of ${label(file)} counts in memory, out of the command's reach: give it redis`);
  if (scripts.url() && source.isExplicit)
    throw misuse('the config has its own server and prefix: leave out --redis and --prefix');
  desk.limiter.on('warning', () => undefined);
  async function database(): Promise<Database> {
    const url = scripts?.url();
    const connection = url ? parseUrl(url) : source.connection;
    if (connection)
      return Database.open({ connection, prefix: source.prefix ?? settings.prefix, timeoutMs: source.timeoutMs }, desk);
    throw misuse('this command walks the keys, which the client in the config cannot: add --redis, or set REDIS_URL');
  }
  return { desk, hasConfig: true, database };
}

export async function openContext(source: Source): Promise<Context> {
  const { config, connection, prefix = 'tg', timeoutMs } = source;
  if (config !== undefined) return fromConfig(config, source);
  if (!connection) throw misuse('no server was given: add --redis redis://host:port, or set REDIS_URL');
  const database = await Database.open({ connection, prefix, timeoutMs });
  return {
    desk: new Desk({ limiter: await guestLimiter(database) }),
    hasConfig: false,
    database: async () => database,
  };
}

export function needsConfig(command: string): TallygateError {
  return misuse(`${command} needs to know the app's limits: add --config, or set TALLYGATE_CONFIG`);
}

function operator(): string {
  try {
    return process.env.SUDO_USER ?? userInfo().username;
  } catch {
    // A container may run under a number that has no name.
    return String(process.getuid?.());
  }
}

export function signed(note: string | undefined): Signature {
  return { id: randomUUID(), user: `${operator()}@${hostname()}`, via: 'command', note };
}
