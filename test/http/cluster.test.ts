import { Cluster } from 'ioredis';
import { RedisCluster } from '../support/cluster';
import { times } from '../support/stores';
import { statuses, tally, until } from './support/client';
import { describeFrameworks } from './support/suite';

let cluster: RedisCluster;
let redis: Cluster;
beforeAll(async () => {
  cluster = await RedisCluster.start();
  redis = new Cluster([{ host: '127.0.0.1', port: cluster.servers[0].port }]);
}, 60_000);
afterAll(() => {
  redis?.disconnect();
  return cluster?.stop();
});

describeFrameworks('on a Cluster', ({ serve, makeLimiter }) => {
  test('a sale across slots refunds a failure, ignores a copy and sells exactly its stock', async () => {
    const { limiter } = makeLimiter({ redis, prefix: `sale${await redis.incr('sales')}` });
    const stock = limiter.counter({ name: 'stock', lower: 0, upper: 10 });
    await stock.set('hat', 10);
    const quota = {
      limits: [
        { name: 'purchases', limit: 1, window: 'day' },
        { counter: stock, key: 'hat' },
      ],
      refundIf: (status) => status >= 500,
      idempotencyKey: (req) => req.headers['idempotency-key'],
    };
    const client = await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota } } });
    const buy = (user, headers = {}) => client.post('/', { 'x-user': user, ...headers });

    await buy('ann', { 'x-status': 500 }).expect(500);
    await until(() => stock.get('hat'), 10);
    expect(await statuses(['a', 'a', 'b'], (key) => buy('bob', { 'idempotency-key': key }))).toEqual([200, 409, 429]);
    expect(tally(await times(15, (index) => buy(`user${index}`)))).toEqual({ 200: 9, 429: 6 });
    expect(await stock.get('hat')).toBe(0);
  });
});
