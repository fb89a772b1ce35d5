import { APP_FILTER } from '@nestjs/core';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { TallygateStore } from 'tallygate/express-rate-limit';
import { TallygateStorage } from 'tallygate/throttler';
import { coded, listen, useClients } from '../http/support/client';
import { documentedAcl, LOGIN } from '../support/acl';
import { useCluster } from '../support/cluster-rig';
import { scriptCalls } from '../support/faults';
import { createClock, times } from '../support/stores';
import { startThrottled } from './nest';

const clientOf = useClients();
const rig = useCluster();

function storeOn(limiter, name = 'api') {
  const store = new TallygateStore({ limiter, name });
  store.init({ windowMs: 60_000 });
  return store;
}

describe.each(['deny', 'allow', 'memory'])('with onStoreError %p, a Redis that refuses writes', (onStoreError) => {
  const fault = coded('STORE_UNAVAILABLE', 'OOM command not allowed');
  const fullLimiter = async () => rig.limiter((await rig.server(['--maxmemory', '1'])).url, { onStoreError });

  test('reaches express-rate-limit as an error with its cause, so passOnStoreError decides', async () => {
    const limiter = await fullLimiter();
    const seen = [];
    const logger = { error: (error) => seen.push(error), warn: () => undefined };
    const limit = (name, passOnStoreError) =>
      rateLimit({ logger, passOnStoreError, store: new TallygateStore({ limiter, name }) });
    const app = express()
      .get('/closed', limit('closed', false), (_req, res) => res.end())
      .get('/open', limit('open', true), (_req, res) => res.end())
      .use((error, _req, res, _next) => res.sendStatus(seen.push(error) && 500));
    const client = clientOf(await listen(app));
    expect([(await client.get('/closed')).status, (await client.get('/open')).status]).toEqual([500, 200]);
    expect(seen).toEqual([fault, fault]);
    expect(limiter.errors).toEqual(expect.arrayContaining(seen));
    await expect(storeOn(limiter).resetAll()).rejects.toEqual(fault);
  });

  test('reaches the throttler as an error with its cause', async () => {
    const seen = [];
    const filter = {
      catch: (error, host) =>
        host
          .switchToHttp()
          .getResponse()
          .sendStatus(seen.push(error) && 500),
    };
    const storage = new TallygateStorage({ limiter: await fullLimiter() });
    const app = await startThrottled({ throttlers: [{ ttl: 1000, limit: 1 }], storage }, [
      { provide: APP_FILTER, useValue: filter },
    ]);
    expect((await clientOf(app).get('/a')).status).toBe(500);
    expect(seen).toEqual([fault]);
  });
});

test('a Redis that hangs fails every call by the deadline, and counts none of them later', async () => {
  const server = await rig.server();
  const limiter = await rig.ready(server.url, { timeout: '200ms' });
  const [store, storage] = [storeOn(limiter), new TallygateStorage({ limiter })];
  server.signal('SIGSTOP');
  const results = await Promise.allSettled([
    ...['increment', 'get', 'decrement', 'resetKey'].map((method) => store[method]('ada')),
    storage.increment('ada', 60_000, 5, 60_000, 'default'),
  ]);
  server.signal('SIGCONT');
  expect(results.map(({ reason }) => reason?.code)).toEqual(Array(5).fill('STORE_UNAVAILABLE'));
  await rig.warm(limiter);
  expect(await server.admin.keys('*{ada}:[^~]*')).toEqual([]);
});

test('hits that come at once share script calls, and a busy store reads its resets once a second', async () => {
  const [server, clock] = [await rig.server(), createClock()];
  const limiter = await rig.ready(server.url, { clock });
  const store = storeOn(limiter);
  // The first use of a counter, which the resets are, also looks for shards.
  await store.increment('first');
  clock.advance(1000);
  const sizes = [];
  limiter.on('call', ({ size }) => sizes.push(size));
  const before = await scriptCalls(server);
  for (let round = 0; round < 4; round++) {
    await times(50, (index) => store.increment(`user${index}`));
    clock.advance(500);
  }
  expect(sizes).toEqual([51, 50, 51, 50]);
  expect((await scriptCalls(server)) - before).toBe(4);
});

test('a decrement and a reset time do not depend on this process’s clock agreeing with that of Redis', async () => {
  const store = storeOn(await rig.ready((await rig.server()).url));
  const behind = Date.now() - 3_600_000;
  const now = jest.spyOn(Date, 'now').mockReturnValue(behind);
  try {
    expect(await store.increment('ada')).toEqual({ totalHits: 1, resetTime: new Date(behind + 60_000) });
    await store.decrement('ada');
    expect((await store.get('ada')).totalHits).toBe(0);
  } finally {
    now.mockRestore();
  }
});

test('both work under the least ACL, and one process sees the resetAll of another', async () => {
  const server = await rig.server();
  await server.admin.acl(...documentedAcl()[0]);
  const connect = () =>
    rig.limiter(server.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`), { prefix: 'tg' });
  const store = storeOn(connect());
  await store.increment('ada');
  await store.decrement('ada');
  await store.resetKey('ada');
  await store.increment('ada');
  expect((await storeOn(connect()).get('ada')).totalHits).toBe(1);
  await store.resetAll();
  expect(await storeOn(connect()).get('ada')).toBeUndefined();

  const storage = new TallygateStorage({ limiter: connect() });
  const records = await times(2, () => storage.increment('ada', 60_000, 1, 60_000, 'default'));
  expect(records.map(({ isBlocked }) => isBlocked)).toEqual([false, true]);
});

test('on Cluster, counting goes on while the node that holds the resets hangs', async () => {
  const limiter = await rig.connect('redis 6', { timeout: '1s' });
  const store = storeOn(limiter, rig.cluster.keyOn(0));
  rig.cluster.servers[0].signal('SIGSTOP');
  try {
    expect((await store.increment(rig.cluster.keyOn(1))).totalHits).toBe(1);
    expect(limiter.errors).toMatchObject([{ code: 'STORE_UNAVAILABLE' }]);
  } finally {
    rig.cluster.servers[0].signal('SIGCONT');
  }
});
