/** The servers under test, and what they tell of themselves. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { RedisCluster } from '../test/support/cluster.js';
import { RedisServer } from '../test/support/redis.js';

/** This file runs from bench/dist/bench/. */
export const ROOT: string = fileURLToPath(new URL('../../../', import.meta.url));

const HOUR_MS: number = 3_600_000;
const LONGEST_RACE_MS: number = 90_000;

/** The path of a program, which is installed if it is missing. */
export function tool(name: string): string {
  return execFileSync(process.execPath, [`${ROOT}scripts/tools.js`, name], { encoding: 'utf8' }).trim();
}

const started: RedisServer[] = [];
process.on('exit', () => {
  for (const server of started) void server.kill();
});

export async function withRedis<Result>(use: (server: RedisServer) => Promise<Result>): Promise<Result> {
  const server = await RedisServer.start();
  started.push(server);
  return use(server).finally(() => server.stop());
}

export async function withCluster<Result>(use: (servers: RedisServer[]) => Promise<Result>): Promise<Result> {
  const cluster = await RedisCluster.start(3);
  started.push(...cluster.servers);
  return use(cluster.servers).finally(() => cluster.stop());
}

async function sum<Item>(items: readonly Item[], read: (item: Item) => Promise<number>): Promise<number> {
  return (await Promise.all(items.map(read))).reduce((total, value) => total + value, 0);
}

export async function infoField({ admin }: RedisServer, field: string): Promise<string> {
  return new RegExp(`^${field}:(\\S+)`, 'm').exec(await admin.info())?.[1] ?? '';
}

export function cpuSeconds(servers: readonly RedisServer[]): Promise<number> {
  return sum(servers, (server) =>
    sum(['used_cpu_user', 'used_cpu_sys'], async (field) => Number(await infoField(server, field))),
  );
}

/** Windows are of an hour, and none may end before its counts are checked. */
export async function awaitRoomInHour(): Promise<void> {
  const leftMs = HOUR_MS - (Date.now() % HOUR_MS);
  if (leftMs < LONGEST_RACE_MS) await sleep(leftMs + 1000);
}

/** Whatever is counted starts with this. */
export async function flush(servers: readonly RedisServer[]): Promise<void> {
  await awaitRoomInHour();
  await Promise.all(servers.map(({ admin }) => admin.flushall('SYNC')));
}

/** A log is a sorted set, and any other usage starts with a number. `:~` marks Tallygate's receipts and records. A journal repeats what its window holds, and a lease's witness is no count. */
const COUNT_PAGE: string = `
  local page, total = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 10000), 0
  for _, key in ipairs(page[2]) do
    local text = not (string.find(key, ':~', 1, true) or string.find(key, ':journal$') or string.find(key, 'tallygate.lease')) and redis.pcall('GET', key) or '0'
    total = total + (type(text) == 'table' and redis.call('ZCARD', key) or tonumber(string.match(text, '^%S+')))
  end
  return { page[1], total }`;

/** All the usage under the keys that have `stem` in them, read past the limiter that wrote it. */
export function storedUsage(servers: readonly RedisServer[], stem: string = ''): Promise<number> {
  return sum(servers, async ({ admin }) => {
    let total = 0;
    let cursor = '0';
    do {
      const [next, count] = (await admin.eval(COUNT_PAGE, 0, cursor, `*${stem}*`)) as [string, number];
      total += count;
      cursor = next;
    } while (cursor !== '0');
    return total;
  });
}
