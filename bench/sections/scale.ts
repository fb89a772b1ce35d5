import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../test/support/redis.js';
import { startWorker, withWorkers } from '../remote.js';
import { figure, type Section, spread } from '../report.js';
import { checkCount, interleave, ratio } from '../rounds.js';
import { infoField, storedUsage, withRedis } from '../servers.js';
import type { RedisWorker } from '../workers/redis.js';

/** With the default timeout, every receipt has expired by then. */
const RECEIPTS_GONE_MS: number = 3000;

async function compare(servers: readonly [RedisServer, RedisServer]): Promise<Section> {
  const stores = servers.map((server, index) => ({
    server,
    keys: index === 0 ? 100_000 : 1_000_000,
    sent: 0,
    bytes: 0,
    worker: startWorker<RedisWorker>('redis', 'Tallygate', 'node-redis', server.url),
  }));
  const usedMemory = async (server: RedisServer): Promise<number> => Number(await infoField(server, 'used_memory'));
  const rates = await withWorkers(stores, async () => {
    for (const store of stores) {
      const { server, keys, worker } = store;
      const before = await usedMemory(server);
      store.sent = (await worker.call('saturate', { keys, inFlight: 256, decisions: keys }, 1)).sent;
      await sleep(RECEIPTS_GONE_MS);
      store.bytes = ((await usedMemory(server)) - before) / keys;
    }
    return interleave('1,000,000 keys', stores, async (store) => {
      const { sent, perSecond } = await store.worker.call('saturate', { keys: store.keys, inFlight: 256, ms: 500 }, 1);
      store.sent += sent;
      return perSecond;
    });
  });
  for (const { server, sent } of stores) checkCount('Tallygate', await storedUsage([server]), sent);

  const [small = [], large = []] = rates;
  const growth = (stores[1]?.bytes as number) / (stores[0]?.bytes as number);
  return {
    title: 'Many keys in Redis',
    about: 'Tallygate on node-redis, with 256 in flight.',
    rows: [
      ['keys', 'decisions a second', 'bytes a key'],
      ...stores.map(({ keys, bytes }, index) => [figure(keys), spread(rates[index] ?? []), figure(bytes)]),
    ],
    aims: [
      { name: 'in Redis, size of a key among 1,000,000, to 100,000', series: [growth], unit: 'x', atMost: 1.1 },
      { name: 'in Redis, time among 1,000,000 keys, to 100,000', series: ratio(small, large), unit: 'x', atMost: 1.5 },
    ],
  };
}

export function scale(): Promise<Section> {
  return withRedis((small) => withRedis((large) => compare([small, large])));
}
