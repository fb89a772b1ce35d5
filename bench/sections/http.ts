import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { RedisServer } from '../../test/support/redis.js';
import { startWorker, withWorkers } from '../remote.js';
import { type Aim, type Section, spread } from '../report.js';
import { checkCount, highest, interleave, ratio } from '../rounds.js';
import { flush, ROOT, storedUsage, tool, withRedis } from '../servers.js';
import type { AppWorker, Framework, Guarded } from '../workers/app.js';
import type { ClientName } from '../workers/clients.js';

const CONNECTIONS: number = 128;

const PEERS: Readonly<Record<Framework, readonly [name: string, ...clients: ClientName[]]>> = {
  Express: ['express-rate-limit', 'node-redis', 'ioredis'],
  Koa: ['koa-ratelimit', 'ioredis', 'ioredis, auto-pipelined'],
  Fastify: ['@fastify/rate-limit', 'ioredis', 'ioredis, auto-pipelined'],
};

async function wrk(program: string, port: number): Promise<{ answered: number; perSecond: number }> {
  const args = ['-t1', `-c${CONNECTIONS}`, '-d1s', '-s', `${ROOT}bench/users.lua`, `http://127.0.0.1:${port}/`];
  const { stdout } = await promisify(execFile)(program, args);
  const { answered, microseconds, failed } = JSON.parse(stdout.slice(stdout.lastIndexOf('{')));
  if (failed > 0) throw new Error(`${failed} requests failed:\n${stdout}`);
  return { answered, perSecond: (answered * 1e6) / microseconds };
}

async function compare(framework: Framework, server: RedisServer): Promise<{ row: string[]; aims: Aim[] }> {
  const program = tool('wrk');
  const [peer, ...clients] = PEERS[framework];
  const setups: [Guarded, ClientName][] = [
    ['bare', 'node-redis'],
    ['Tallygate', 'node-redis'],
    ...clients.map((client): [Guarded, ClientName] => ['peer', client]),
  ];
  const apps = setups.map(([guarded, client]) => ({
    guarded,
    worker: startWorker<AppWorker>('app', framework, guarded, client, server.url),
  }));
  const [bare = [], ours = [], ...theirs] = await withWorkers(apps, () =>
    interleave(framework, apps, async ({ guarded, worker }) => {
      await flush([server]);
      const { answered, perSecond } = await wrk(program, await worker.call('port'));
      await worker.call('idle');
      const stored = await storedUsage([server]);
      if (guarded !== 'bare') checkCount(`${guarded} on ${framework}`, stored, answered, answered + CONNECTIONS);
      return perSecond;
    }),
  );
  return {
    row: [framework, spread(bare), spread(ours), spread(highest(theirs)), peer],
    aims: [
      { name: `${framework}, to ${peer}`, series: ratio(ours, highest(theirs)), unit: 'x', atLeast: 1.2 },
      { name: `${framework}, to the bare app`, series: ratio(ours, bare), unit: 'x', atLeast: 0.85 },
    ],
  };
}

export async function http(): Promise<Section> {
  const results = await withRedis(async (server) => [
    await compare('Express', server),
    await compare('Koa', server),
    await compare('Fastify', server),
  ]);
  return {
    title: 'HTTP',
    about:
      'Requests a second to a route that only sends `{"ok":true}`, from wrk with 128 connections and 10,000 users. Each limiter counts in Redis and sends its default headers. Tallygate is on node-redis, and the peer on the faster of two clients.',
    rows: [['', 'bare', 'Tallygate', 'peer', ''], ...results.map(({ row }) => row)],
    aims: results.flatMap(({ aims }) => aims),
  };
}
