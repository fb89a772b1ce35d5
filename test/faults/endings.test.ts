/** What ends something is made though Redis stalls, and a store error is not a charge. On one server and on Cluster. */
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import request from 'supertest';
import { quota } from 'tallygate/express';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, usedOf } from '../support/faults';
import { inTurn, times } from '../support/stores';

const rig = useCluster({ proxied: true });
const TIMEOUT_MS = 400;

const TOPOLOGIES = {
  async 'one Redis'() {
    const server = await rig.server();
    const proxy = await rig.proxy(server);
    return { servers: [server], proxies: [proxy], limiter: await rig.ready(proxy.url, { timeout: TIMEOUT_MS }) };
  },
  async Cluster() {
    const { servers, proxies } = rig.cluster;
    return { servers, proxies, limiter: await rig.connect('ioredis 6', { timeout: TIMEOUT_MS }) };
  },
};

describe.each(Object.keys(TOPOLOGIES))('on %s', (topology) => {
  async function shop(options = {}) {
    const { servers, proxies, limiter } = await TOPOLOGIES[topology]();
    const stock = limiter.counter({ name: 'stock', ...options });
    const [sku, ann] = [0, 1].map((shard) => rig.cluster.keyOn(shard));
    await eventually(() => stock.set(sku, 5));
    const monthly = { name: 'monthly', limit: 9, key: ann, ...LONG, ...options };
    const onEach = (act) => Promise.all(servers.map(act));
    const stall = () => {
      onEach((server) => server.signal('SIGSTOP'));
      return sleep(1500).then(() => onEach((server) => server.signal('SIGCONT')));
    };
    const figures = async () => [
      ...(await stock.read([sku])).map(({ value, held }) => [value, held]),
      await usedOf(limiter, monthly),
    ];
    return { limiter, proxies, onEach, stall, monthly, lines: [monthly, { counter: stock, key: sku }], figures };
  }

  test.each([
    ['a 500 is refunded', 500, {}, [[5, 0], 0]],
    ['the estimate of a 200 stands', 200, { hold: '1s' }, [[4, 0], 1]],
  ])('%s, though Redis stalls for 1.5 s as the handler answers', async (_, status, options, after) => {
    const { limiter, stall, lines, figures } = await shop(options);
    const limits = lines.map((line) => ({ ...line, key: () => line.key }));
    let stalled = null;
    const app = express().get('/', quota({ limiter, limits, refundIf: (code) => code >= 500 }), (_req, res) => {
      stalled = stall();
      res.sendStatus(status);
    });
    await request(app).get('/').expect(status);
    await stalled;
    await eventually(async () => expect(await figures()).toEqual(after));
    await limiter.close();
    expect(limiter.warnings.map(({ code }) => code)).not.toContain('CLEANUP_FAILED');
  });

  test('the slots of a run are freed, though Redis refuses writes as it ends', async () => {
    const { limiter, onEach } = await shop();
    const slots = [0, 1].map((shard) => ({
      name: 'jobs',
      algorithm: 'concurrency',
      limit: 1,
      hold: '1h',
      key: rig.cluster.keyOn(shard),
    }));
    // A node of a Cluster cannot be made a replica of nothing.
    const refuse = (on) =>
      onEach(({ admin }) =>
        topology === 'Cluster'
          ? admin.config('SET', 'min-replicas-to-write', on ? 1 : 0)
          : admin.replicaof(...(on ? ['127.0.0.1', 0] : ['NO', 'ONE'])),
      );
    await limiter.run(slots, () => refuse(true));
    await refuse(false);
    await eventually(async () => expect(await limiter.peek(slots)).toMatchObject({ allowed: true }));
  });

  test.each([
    ['of stock', (lines) => lines.slice(1), /stock/],
    ['of stock and a monthly limit', (lines) => lines, /stock/],
  ])('a purchase %s with no key, whose reply is lost, is taken back', async (_, choose, pattern) => {
    const { limiter, proxies, onEach, lines, figures } = await shop();
    proxies[0].loseReply(pattern);
    // Its connection drops with the reply, and no new one reaches Redis.
    proxies[0].refuses = true;
    expect(await limiter.consume(choose(lines))).toMatchObject({ reason: 'store-error' });
    const values = await onEach(async ({ admin }) =>
      Promise.all((await admin.keys('*:stock')).map((key) => admin.get(key))),
    );
    expect(Number.parseInt(values.flat()[0], 10)).toBe(4);
    proxies[0].refuses = false;
    await eventually(async () => expect(await figures()).toEqual([[5, 0], 0]));
  });

  test('receipts do not grow with traffic', async () => {
    const { limiter, onEach, monthly } = await shop();
    const receipts = async () => (await onEach(({ admin }) => admin.keys('*~call*'))).flat();
    const before = new Set(await receipts());
    await inTurn(100, () => times(3, () => limiter.consume({ ...monthly, limit: 1000 })));
    expect((await receipts()).filter((key) => !before.has(key)).length).toBeLessThanOrEqual(2);
  });
});
