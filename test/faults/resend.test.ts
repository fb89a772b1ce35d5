import { eventually, LONG, scriptCalls, usedOf, useRig } from '../support/faults';
import { admitted, times } from '../support/stores';

const rig = useRig();
const api = { name: 'api', limit: 100, key: 'ann', ...LONG };
const EVAL = /\neval\r/i;

async function proxied() {
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  return { server, proxy, limiter: await rig.ready(proxy.url) };
}

/** A process's first call on a key starts with a read, which is not the call to harm. */
const firstUse = (stock) => stock.get('sku');

test('after a lost reply, every kind of write is applied once and gives its first result', async () => {
  const { proxy, limiter } = await proxied();
  const budget = { ...api, name: 'budget', hold: '1h' };
  const stock = limiter.counter({ name: 'stock', lower: 0, upper: 100 });
  const lost = (call) => {
    proxy.loseReply();
    return call();
  };

  await firstUse(stock);
  expect(await lost(() => stock.set('sku', 100, { ifAbsent: true }))).toEqual({ ok: true, value: 100, applied: 100 });
  expect(await lost(() => stock.add('sku', -10))).toEqual({ ok: true, value: 90, applied: -10 });
  await limiter.consume({ ...api, cost: 20 });
  const charge = await lost(() => limiter.consume({ ...api, cost: 5 }, { idempotencyKey: 'order' }));
  expect(charge).toMatchObject({ allowed: true, replayed: false, limits: [{ used: 25 }] });
  await lost(() => charge.refund());
  await lost(() => limiter.grant(api, 7));
  const first = await lost(() => limiter.reserve({ ...budget, cost: 30 }));
  const second = await lost(() => limiter.reserve({ ...budget, cost: 30 }));
  expect(await lost(() => limiter.settle(first.reservationId, 12))).toEqual({ status: 'settled' });
  expect(await lost(() => limiter.cancel(second.reservationId))).toEqual({ status: 'cancelled' });

  expect(proxy.faults).toBe(9);
  expect(await stock.get('sku')).toBe(90);
  expect((await limiter.peek([api, budget])).limits).toMatchObject([{ limit: 107, used: 20 }, { used: 12 }]);
  expect(limiter.errors).toEqual([]);
});

test('a batch whose reply is lost gives each caller its own result', async () => {
  const { proxy, limiter } = await proxied();
  proxy.loseReply();
  const decisions = await times(5, () => limiter.consume({ ...api, limit: 3 }));
  expect(decisions.map(({ allowed, limits }) => [allowed, limits[0].used])).toEqual([
    [true, 1],
    [true, 2],
    [true, 3],
    [false, 3],
    [false, 3],
  ]);
  expect(proxy.faults).toBe(1);
});

test('a call that never arrived is sent again', async () => {
  const { proxy, limiter } = await proxied();
  proxy.loseRequest();
  expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false, limits: [{ used: 1 }] });
  expect(proxy.faults).toBe(1);
});

describe('a call whose reply is lost for good', () => {
  /** Makes a call that Redis applies, and whose process hears nothing more until `mend`. */
  async function unheard(call) {
    const [server, gone] = [await rig.server(), await rig.server()];
    const proxy = await rig.proxy(server);
    const limiter = await rig.ready(proxy.url, { timeout: 500, prefix: 'shop' });
    const other = await rig.ready(server.url, { prefix: 'shop' });
    const stockOf = (each) => each.counter({ name: 'stock' });
    await stockOf(other).set('sku', 1);
    await firstUse(stockOf(limiter));
    await gone.kill();
    proxy.target = gone.port;
    proxy.loseReply();
    await call(limiter, stockOf(limiter)).catch(() => undefined);
    expect(limiter.errors[0].code).toBe('STORE_UNAVAILABLE');
    const mend = () => {
      proxy.target = server.port;
    };
    return { limiter, other, stockOf, mend };
  }
  const buy = (limiter, counter) => limiter.consume([api, { counter, key: 'sku' }], { idempotencyKey: 'order' });

  test('stays charged if it has no idempotency key', async () => {
    const { limiter, mend } = await unheard((each) => each.consume(api));
    mend();
    expect(await usedOf(limiter, api)).toBe(1);
  });

  test('is taken back if it has one, so that a retry from any process runs the work once', async () => {
    const { other, stockOf, mend } = await unheard(buy);
    expect(await stockOf(other).get('sku')).toBe(0);
    mend();
    await eventually(async () => expect(await stockOf(other).get('sku')).toBe(1));
    expect(await buy(other, stockOf(other))).toMatchObject({
      allowed: true,
      replayed: false,
      limits: [{ used: 1 }, {}],
    });
    expect(await buy(other, stockOf(other))).toMatchObject({ replayed: true, limits: [{ used: 1 }, { remaining: 0 }] });
  });

  test('is taken back when a copy that was answered from it went unheard too', async () => {
    const { other, stockOf, mend } = await unheard((...args) => Promise.all([buy(...args), buy(...args)]));
    mend();
    await eventually(async () => expect(await stockOf(other).get('sku')).toBe(1));
    expect(await buy(other, stockOf(other))).toMatchObject({
      allowed: true,
      replayed: false,
      limits: [{ used: 1 }, {}],
    });
  });

  test('is taken back before a retry from its own process, however soon that comes', async () => {
    const { limiter, stockOf, mend } = await unheard(buy);
    mend();
    const retry = await eventually(async () => {
      const decision = await buy(limiter, stockOf(limiter));
      expect(decision.degraded).toBe(false);
      return decision;
    });
    expect(retry).toMatchObject({ allowed: true, replayed: false, limits: [{ used: 1 }, { remaining: 0 }] });
  });

  test.each([
    ['a retry has been answered from it', buy, buy],
    [
      'what it added has been sold',
      (_, stock) => stock.add('sku', 3, { idempotencyKey: 'delivery' }),
      (_, stock) => stock.add('sku', -4),
    ],
  ])('stands if %s', async (_, call, meanwhile) => {
    const { limiter, other, stockOf, mend } = await unheard(call);
    await meanwhile(other, stockOf(other));
    mend();
    await usedOf(limiter, api);
    await limiter.close();
    expect([await call(other, stockOf(other)), await stockOf(other).get('sku')]).toMatchObject([{ replayed: true }, 0]);
  });
});

test.each([
  ['a second', { name: 'api', limit: 5, window: '1h' }, 61_000],
  ['two and a half minutes, if it may have to be taken back,', api, 211_000],
])('a batch leaves one receipt, which expires %s after the timeout; a read leaves none', async (_, limit, ttlMs) => {
  const server = await rig.server();
  const limiter = rig.limiter(server.url, { timeout: '1m' });
  await limiter.peek(api);
  expect(await server.admin.keys('*:~call:*')).toEqual([]);
  expect(admitted(await times(20, (key) => limiter.consume({ ...limit, key })))).toBe(20);
  const receipts = await server.admin.keys('*:~call:*');
  expect(receipts).toHaveLength(1);
  const ttl = await server.admin.pttl(receipts[0]);
  expect(ttl).toBeGreaterThan(ttlMs - 11_000);
  expect(ttl).toBeLessThanOrEqual(ttlMs);
});

test('after SCRIPT FLUSH the next call works and counts once', async () => {
  const { server, limiter } = await proxied();
  await limiter.consume(api);
  await server.admin.script('FLUSH');
  const loads = await scriptCalls(server, 'eval');
  expect((await limiter.consume(api)).limits[0].used).toBe(2);
  expect((await limiter.consume(api)).limits[0].used).toBe(3);
  expect(await scriptCalls(server, 'eval')).toBe(loads + 1);
});

test.each(['loseRequest', 'loseReply'])(
  'a connection that drops while the script loads costs nothing: %s',
  async (fault) => {
    const { server, proxy, limiter } = await proxied();
    await server.admin.script('FLUSH');
    proxy[fault](EVAL);
    expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false, limits: [{ used: 1 }] });
    expect(proxy.faults).toBe(1);
  },
);

test.each(['a URL', 'redis 6', 'ioredis 6'])(
  'a call made during a restart works and counts once, with %s',
  async (client) => {
    const server = await rig.server();
    const limiter = await rig.ready(await rig.client(client, server));
    await limiter.consume(api);
    await server.admin.save();
    await server.kill();
    const pending = limiter.consume(api);
    await server.boot();
    expect(await pending).toMatchObject({ allowed: true, degraded: false, limits: [{ used: 2 }] });
  },
);

test.each(['a URL', 'redis 6', 'ioredis 5', 'ioredis 6', 'iovalkey'])(
  'a first copy that arrives after the second was refused takes nothing, with %s',
  async (client) => {
    const proxy = await rig.proxy(await rig.server());
    const stock = (await rig.ready(await rig.client(client, proxy))).counter({ name: 'stock' });
    await firstUse(stock);
    proxy.delayRequest();
    expect(await stock.add('sku', -1)).toMatchObject({ ok: false });
    await stock.set('sku', 5);
    await proxy.deliver();
    expect([proxy.faults, await stock.get('sku')]).toEqual([1, 5]);
  },
);

test.each(['a URL', 'ioredis 6'])('refusals leave no receipts, with %s', async (client) => {
  const server = await rig.server();
  const limiter = await rig.ready(await rig.client(client, server), { timeout: '30s' });
  await limiter.consume({ ...api, cost: 100 });
  const receipts = (await server.admin.keys('*:~call:*')).sort();
  for (let round = 0; round < 50; round++) expect(admitted(await times(5, () => limiter.consume(api)))).toBe(0);
  expect((await server.admin.keys('*:~call:*')).sort()).toEqual(receipts);
});
