import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createClock, START, standing, useLimiters, useRedis } from '../support/stores';

const redis = useRedis();
const make = useLimiters(() => ({ redis: redis.server.url, prefix: 'tg', clock: createClock() }));
const api = { name: 'api', limit: 100, window: '1m', key: 'ann' };
let racers = [];

const answers = () => Promise.all(racers.map(async (racer) => (await once(racer, 'message'))[0]));

/** Each of four processes makes 500 attempts, 20 at a time. Returns how many won in all. */
async function race(task, argument) {
  const counts = answers();
  for (const racer of racers) racer.send({ task, argument, lanes: 20, attempts: 25 });
  return (await counts).reduce((sum, won) => sum + won);
}

beforeAll(() => {
  racers = Array.from({ length: 4 }, () => fork(require.resolve('./racer.js'), [redis.server.url, START]));
  return answers();
});

afterAll(() => {
  for (const racer of racers) racer.kill();
});

describe('of 2,000 attempts from four processes', () => {
  test.each([
    { algorithm: 'fixed' },
    { algorithm: 'sliding' },
    { algorithm: 'token-bucket' },
    { algorithm: 'concurrency', window: undefined, hold: '1m' },
  ])('a $algorithm limit of 100 admits exactly 100', async (fields) => {
    const limit = { ...api, ...fields, name: fields.algorithm };
    expect(await race('consume', limit)).toBe(100);
    expect((await standing(make(), limit)).used).toBe(100);
  });

  test.each([1, 4])('stock of 100 in %i shards sells exactly 100', async (shards) => {
    const options = { name: `stock${shards}`, shards };
    const stock = make().counter(options);
    await stock.set('sku', 100);
    expect(await race('buy', options)).toBe(100);
    expect(await stock.get('sku')).toBe(0);
  });

  test('one idempotency key is charged once', async () => {
    expect(await race('order', api)).toBe(1);
    expect((await standing(make(), api)).used).toBe(1);
  });

  test('one reservation is settled once', async () => {
    const [limiter, limit] = [make(), { ...api, name: 'tokens', hold: '1m', cost: 50 }];
    expect(await race('settle', (await limiter.reserve(limit)).reservationId)).toBe(1);
    expect((await standing(limiter, limit)).used).toBe(7);
  });
});
