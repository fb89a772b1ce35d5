import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { RedisServer } from '../../test/support/redis.js';
import { startWorker, withWorkers } from '../remote.js';
import { type Section, spread, times } from '../report.js';
import { checkCount, highest, interleave, ratio } from '../rounds.js';
import { flush, ROOT, storedUsage, tool, withRedis } from '../servers.js';
import { pick, type Slice } from '../slice.js';
import type { AppWorker, Framework, Guarded } from '../workers/app.js';
import type { ClientName } from '../workers/clients.js';

const CONNECTIONS: number = 128;

type Row = readonly [framework: Framework, peer: string, ...clients: ClientName[]];

/** By the names that `--only` takes. */
const ROWS: Readonly<Record<string, Row>> = {
  express: ['Express', 'express-rate-limit', 'node-redis', 'ioredis'],
  koa: ['Koa', 'koa-ratelimit', 'ioredis', 'ioredis, auto-pipelined'],
  fastify: ['Fastify', '@fastify/rate-limit', 'ioredis', 'ioredis, auto-pipelined'],
};

async function wrk(program: string, port: number): Promise<{ answered: number; perSecond: number }> {
  const args = ['-t1', `-c${CONNECTIONS}`, '-d1s', '-s', `${ROOT}bench/users.lua`, `http://127.0.0.1:${port}/`];
  const { stdout } = await promisify(execFile)(program, args);
  const { answered, microseconds, failed } = JSON.parse(stdout.slice(stdout.lastIndexOf('{')));
  if (failed > 0) throw new Error(`${failed} requests failed:\n${stdout}`);
  return { answered, perSecond: (answered * 1e6) / microseconds };
}

async function measure([framework, peer, ...clients]: Row, server: RedisServer, slice: Slice): Promise<string[]> {
  const program = tool('wrk');
  const setups: [Guarded, ClientName][] = [
    ['bare', 'node-redis'],
    ['Tallygate', slice.client],
    ...clients.map((client): [Guarded, ClientName] => ['peer', client]),
  ];
  const apps = setups.map(([guarded, client]) => ({
    guarded,
    worker: startWorker<AppWorker>('app', framework, guarded, client, server.url),
  }));
  const [bare = [], ours = [], ...theirs] = await withWorkers(apps, () =>
    interleave(framework, apps, slice.rounds ?? 7, async ({ guarded, worker }) => {
      await flush([server]);
      const { answered, perSecond } = await wrk(program, await worker.call('port'));
      await worker.call('idle');
      const stored = await storedUsage([server]);
      if (guarded !== 'bare') checkCount(`${guarded} on ${framework}`, stored, answered, answered + CONNECTIONS);
      return perSecond;
    }),
  );
  const fastest = highest(theirs);
  const rates = [bare, ours, fastest].map((series) => spread(series));
  return [`${framework}, ${peer}`, ...rates, times(ratio(ours, fastest)), times(ratio(ours, bare))];
}

export async function http(slice: Slice): Promise<Section> {
  const rows = [['', 'bare', 'Tallygate', 'peer', 'to the peer', 'to bare']];
  await withRedis(async (server) => {
    for (const row of pick('row', slice.only, ROWS)) rows.push(await measure(row, server, slice));
  });
  const about =
    'Requests a second to a route that only sends `{"ok":true}`, from wrk with 128 connections and 10,000 users. Each limiter counts in Redis and sends its default headers. The peer is on the faster of two clients.';
  return { title: 'HTTP', tables: [{ about, rows }] };
}
