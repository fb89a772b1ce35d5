import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Cluster } from 'ioredis';
import { createLimiter } from 'tallygate';
import { bin, exports as entries } from '../../package.json';
import { RedisCluster } from '../support/cluster';

const MAIN = join(__dirname, '../..', bin.tallygate);

/** Runs the built command in a process of its own, with no environment but `env`. */
export function tallygate(args, env = {}, nodeOptions = []): Promise<{ code: number; stdout: string; stderr: string }> {
  return new Promise((resolve) => {
    execFile(process.execPath, [...nodeOptions, MAIN, ...args], { env }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code as number) : 0, stdout, stderr }),
    );
  });
}

const folder = mkdtempSync(join(tmpdir(), 'tallygate-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

function commandWith(options, env) {
  const text = (...args) => tallygate([...options, '--timeout', '20s', ...args], env);
  async function json(...args) {
    const { code, stdout } = await text('--json', ...args);
    return { code, ...JSON.parse(stdout) };
  }
  return { text, json };
}

/** The command against one server and prefix. A loaded machine may be slow, so its timeout is long. */
export const commandFor = (url, prefix = 'tg') => commandWith(['--prefix', prefix], { REDIS_URL: url });

/** The command with a config. `declare` is written into it, so it can use only its arguments. */
export function commandWithConfig(options, declare, given = undefined) {
  const file = join(mkdtempSync(join(folder, 'app-')), 'config.mjs');
  const lines = [
    `import * as tallygate from ${JSON.stringify(join(__dirname, '../..', entries['.'].import))};`,
    `const limiter = tallygate.createLimiter(${JSON.stringify({ timeout: '20s', ...options })});`,
    `export default { limiter, ...(${declare})({ limiter, definePlans: tallygate.definePlans }, ${JSON.stringify(given)}) };`,
  ];
  writeFileSync(file, lines.join('\n'));
  return { file, ...commandWith(['--config', file], {}) };
}

/** The command, and `app`, which runs in a limiter of its own, as a process that starts, works and ends. */
export function deskFor(url, prefix, options = {}) {
  async function app(work, more = {}) {
    const limiter = createLimiter({ redis: url, prefix, timeout: '20s', insights: true, ...options, ...more });
    return work(limiter).finally(() => limiter.close());
  }
  const declaring = (declare, given = undefined) =>
    commandWithConfig({ redis: url, prefix, partitions: options.partitions }, declare, given);
  /** The command with a config of these limits. */
  const knowing = (...limits) => declaring((_, all) => ({ limits: all }), limits);
  return { app, prefix, declaring, knowing, ...commandFor(url, prefix) };
}

/** Gives `work` the URL of a new Cluster, and what a limiter takes for it. With one shard, that is an endpoint. */
export async function onCluster(shards, work) {
  const cluster = await RedisCluster.start(shards);
  const [{ url, port }] = cluster.servers;
  const client = shards > 1 ? new Cluster([{ host: '127.0.0.1', port }]) : undefined;
  try {
    await work(url, client ?? url);
  } finally {
    client?.disconnect();
    await cluster.stop();
  }
}

/** The arguments of the manual's ACL command for that user. */
export function supportAcl(user) {
  const page = readFileSync(join(__dirname, '../../docs/support.md'), 'utf8');
  return new RegExp(`^ACL (SETUSER ${user} .*)$`, 'm').exec(page)[1].split(' ');
}

/** Makes the user `support`, with the ACL that the manual gives. */
export function addSupportUser({ admin }, prefix, password) {
  return admin.acl(
    ...supportAcl('support').map((rule) => rule.replace('~tg:', `~${prefix}:`).replace('password', password)),
  );
}

/** The cells of a table, with the times that move as the test runs taken out. */
export const cellsOf = (text) =>
  text
    .replace(/\d{4}-\S+Z \(in [^)]+\)/g, 'LATER')
    .replace(/(lapse in|as of) \d+[dhms]( \d+[hms])?/g, '$1 SOME')
    .trimEnd()
    .split('\n')
    .map((line) => line.trim().split(/ {2,}/));
