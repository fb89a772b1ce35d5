import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster } from 'ioredis';
import { createLimiter } from 'tallygate';
import { bin } from '../../package.json';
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

/** The command against one server and prefix. A loaded machine may be slow, so its timeout is long. */
export function commandFor(url, prefix = 'tg') {
  const text = (...args) => tallygate(['--prefix', prefix, '--timeout', '20s', ...args], { REDIS_URL: url });
  async function json(...args) {
    const { code, stdout } = await text('--json', ...args);
    return { code, ...JSON.parse(stdout) };
  }
  return { text, json };
}

/** The command, and `app`, which runs in a limiter of its own, as a process that starts, works and ends. */
export function deskFor(url, prefix, options = {}) {
  async function app(work, more = {}) {
    const limiter = createLimiter({ redis: url, prefix, timeout: '20s', insights: true, ...options, ...more });
    return work(limiter).finally(() => limiter.close());
  }
  return { app, prefix, ...commandFor(url, prefix) };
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

/** Makes the user `support`, with the ACL that the manual gives. */
export function addSupportUser({ admin }, prefix, password) {
  const [, rules] = /^ACL SETUSER (support .*)$/m.exec(readFileSync(join(__dirname, '../../docs/cli.md'), 'utf8'));
  return admin.acl('SETUSER', ...rules.replace('~tg:', `~${prefix}:`).replace('password', password).split(' '));
}

/** The cells of a table, with the times that move as the test runs taken out. */
export const cellsOf = (text) =>
  text
    .replace(/\d{4}-\S+Z \(in [^)]+\)/g, 'LATER')
    .replace(/(lapse in|as of) \d+[dhms]( \d+[hms])?/g, '$1 SOME')
    .trimEnd()
    .split('\n')
    .map((line) => line.trim().split(/ {2,}/));
