import { times } from '../support/stores';
import { statuses, tally } from './support/client';
import { describeFrameworksAndStores } from './support/suite';

const orders = {
  name: 'orders',
  limit: 5,
  window: 'day',
  cost: (req) => req.query.cost ?? 1,
  idempotencyKey: (req) => req.headers['idempotency-key'],
};
const keyed = (key, more = {}) => ({ 'idempotency-key': key, ...more });

describeFrameworksAndStores('idempotencyKey', ({ serveQuota }) => {
  test('twenty copies at once run the handler once and are charged once', async () => {
    const handler = jest.fn();
    const { client } = await serveQuota(orders, handler);
    expect(tally(await times(20, () => client.post('/', keyed('a'))))).toEqual({ 200: 1, 409: 19 });
    const copy = await client.post('/', keyed('a')).expect('ratelimit', /;r=4;/);
    expect(copy).toMatchObject({ type: 'application/problem+json', body: { title: 'Conflict', status: 409 } });
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test('the same key with another cost is 422, and costs nothing', async () => {
    const { client } = await serveQuota({ ...orders, onReplay: 'pass' });
    await client.post('/', keyed('a'));
    const other = await client.post('/?cost=2', keyed('a')).expect(422);
    expect(other).toMatchObject({ type: 'application/problem+json', body: { status: 422 } });
    await client.post().expect('ratelimit', /;r=3;/);
  });

  test("onReplay: 'pass' runs the handler uncharged, and a copy that fails refunds nothing", async () => {
    const { client } = await serveQuota({ ...orders, onReplay: 'pass', refundIf: (status) => status >= 500 });
    await client.post('/', keyed('a'));
    const copy = await client.post('/', keyed('a', { 'x-status': 500 })).expect(500);
    expect(copy.body.decision).toMatchObject({ allowed: true, replayed: true });
    await client.post().expect('ratelimit', /;r=3;/);
  });

  test("a missing or empty key is no key, and one user's key is not another's", async () => {
    const { client } = await serveQuota({ ...orders, idempotencyKey: async (req) => req.headers['idempotency-key'] });
    const requests = [{}, {}, keyed(''), keyed(''), keyed('a'), keyed('a', { 'x-user': 'bob' }), keyed('a')];
    expect(await statuses(requests, (headers) => client.post('/', headers))).toEqual([
      200, 200, 200, 200, 200, 200, 409,
    ]);
  });

  test('a refused or refunded attempt does not use the key up', async () => {
    const { client, clock } = await serveQuota({
      ...orders,
      limit: 1,
      window: '1m',
      refundIf: (status) => status >= 500,
    });
    await client.post().expect(200);
    await client.post('/', keyed('a')).expect(429);
    clock.advance(60_000);
    const attempt = (status) => client.post('/', keyed('a', { 'x-status': status }));
    expect(await statuses([500, 200, 200], attempt)).toEqual([500, 200, 409]);
  });

  test('a key outlasts the hold and the slot of its request', async () => {
    const { idempotencyKey, ...limit } = orders;
    const limits = [
      { ...limit, hold: '1m' },
      { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m' },
    ];
    const { client, clock } = await serveQuota({ limits, idempotencyKey });
    await client.post('/', keyed('a')).expect(200);
    clock.advance(120_000);
    expect(await statuses(['a', 'b'], (key) => client.post('/', keyed(key)))).toEqual([409, 200]);
  });
});
