/** Checks of what a server says about itself. */

import { amount, label, plural } from '../format.js';
import { fieldsOf, isForbidden, type Server } from '../server.js';
import { type Finding, fail, ok, warn } from './finding.js';

const FULL_ABOVE: number = 0.8;
const SLOW_LOG_ENTRIES: number = 128;

async function info(server: Server, section: string): Promise<Record<string, string | undefined>> {
  const text = await server.send<string>('INFO', section);
  return Object.fromEntries([...text.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name, value]) => [name, value]));
}

export async function version(server: Server): Promise<Finding> {
  const hello = await server.send<unknown[]>('HELLO').then(fieldsOf, async (error: unknown) => {
    if (!isForbidden(error)) throw error;
    return { server: 'redis', version: (await info(server, 'server')).redis_version };
  });
  const [major = 0, minor = 0] = String(hello.version).split('.').map(Number);
  const detail = `${label(String(hello.server))} ${label(String(hello.version))}`;
  return major > 6 || (major === 6 && minor >= 2) ? ok(detail) : fail(detail, 'Upgrade to Redis 6.2 or later.');
}

export async function eviction(server: Server): Promise<Finding> {
  const { maxmemory_policy: policy = 'unknown' } = await info(server, 'memory');
  if (policy === 'noeviction') return ok(policy);
  const evicted = Number((await info(server, 'stats')).evicted_keys);
  const advice = 'Set maxmemory-policy to noeviction: an evicted key forgets its usage or its stock.';
  if (evicted > 0) return fail(`${label(policy)}, and ${plural(evicted, 'key')} evicted so far`, advice);
  return warn(`${label(policy)}, with no key evicted so far`, advice);
}

export async function memory(server: Server): Promise<Finding> {
  const fields = await info(server, 'memory');
  const [used, most] = [Number(fields.used_memory), Number(fields.maxmemory)];
  const megabytes = (bytes: number): string => `${amount(Math.ceil(bytes / 2 ** 20))} MB`;
  if (!most) return ok(`${megabytes(used)} used, with no maxmemory`);
  const detail = `${megabytes(used)} used of ${megabytes(most)}`;
  return used > most * FULL_ABOVE ? warn(detail, 'Raise maxmemory or free some, before writes fail.') : ok(detail);
}

export async function persistence(server: Server): Promise<Finding> {
  const fields = await info(server, 'persistence');
  if (fields.rdb_last_bgsave_status === 'err' || fields.aof_last_write_status === 'err') {
    return fail('the last write to disk failed', "Read the server's log, and check the disk's space and permissions.");
  }
  if (fields.aof_enabled === '1') return ok('append-only file');
  return warn(
    'no append-only file',
    'Set appendonly to yes if you keep stock or billed quotas: a restart forgets all since the last snapshot, if any.',
  );
}

export async function slowScripts(server: Server): Promise<Finding> {
  const log = await server.send<[number, number, number, string[]][]>('SLOWLOG', 'GET', String(SLOW_LOG_ENTRIES));
  // Their arguments may be anyone's secrets, so only the times are shown.
  const times = log.filter(([, , , [command = '']]) => /^(eval|fcall)/i.test(command)).map(([, , micros]) => micros);
  if (times.length === 0) return ok('none in the slow log');
  return warn(
    `${amount(times.length)} in the slow log, the longest ${amount(Math.ceil(Math.max(...times) / 1000))} ms`,
    'See whose they are with SLOWLOG GET: every decision waits behind a slow script.',
  );
}
