import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { eventually, LONG, scriptCalls, usedOf, useRig, within } from '../support/faults';
import { holdRepeats } from '../support/steps';
import { admitted, times } from '../support/stores';

const rig = useRig();
const api = { name: 'api', limit: 1000, key: 'ann', ...LONG };

async function hung(client, options = {}) {
  const server = await rig.server();
  const limiter = await rig.ready(await rig.client(client, server), { timeout: 100, ...options });
  const callsBefore = await scriptCalls(server);
  server.signal('SIGSTOP');
  return { server, limiter, callsSince: async () => (await scriptCalls(server)) - callsBefore };
}

function heapUsed() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

describe.each(['a URL', 'redis 6', 'ioredis 6'])('when Redis hangs, with %s', (client) => {
  test('a timeout of 100 ms gives an answer within 150 ms', async () => {
    const { limiter } = await hung(client);
    const decision = await within(150, limiter.consume(api));
    expect(decision).toMatchObject({ allowed: false, reason: 'store-error', degraded: true, retryAfterMs: 1000 });
    expect(limiter.errors).toMatchObject([
      { code: 'STORE_UNAVAILABLE', message: 'Redis did not answer within 100 ms' },
    ]);
  });

  test('none of 500 calls that timed out is charged when it resumes', async () => {
    const { server, limiter, callsSince } = await hung(client);
    const decisions = await times(500, (index) => limiter.consume({ ...api, key: index }));
    expect(decisions.filter(({ reason }) => reason === 'store-error')).toHaveLength(500);
    server.signal('SIGCONT');
    await usedOf(limiter, api);
    expect(await callsSince()).toBeGreaterThan(2);
    expect(await server.admin.keys('*:api:*')).toEqual([]);
  });

  test('after two timeouts decisions stop waiting, and within 1 s of its return they are exact', async () => {
    const { server, limiter } = await hung(client, { timeout: 300 });
    await limiter.consume(api);
    await limiter.consume(api);
    expect(await within(1, limiter.consume(api))).toMatchObject({ reason: 'store-error' });
    server.signal('SIGCONT');
    await server.admin.ping();
    expect(await within(1000, usedOf(limiter, api))).toBe(0);
    expect(admitted(await times(5, () => limiter.consume({ ...api, limit: 3 })))).toBe(3);
  });

  test('100,000 decisions leave memory flat and the client with a short queue', async () => {
    const { server, limiter, callsSince } = await hung(client);
    async function decide(count) {
      for (let done = 0; done < count; done += 500) {
        await times(500, (index) => limiter.consume({ ...api, key: done + index }));
        limiter.errors.length = 0;
      }
      return heapUsed();
    }
    const before = await decide(5000);
    // Ten bytes kept for each decision would fail this.
    expect((await decide(100_000)) - before).toBeLessThan(1_000_000);
    server.signal('SIGCONT');
    await usedOf(limiter, api);
    expect(await callsSince()).toBeLessThan(100);
  }, 60_000);
});

test('calls beyond the first 512 wait in the limiter, and are dropped unsent when they time out', async () => {
  const { server, limiter, callsSince } = await hung('ioredis 6', { timeout: '2s' });
  const pending = [];
  for (let turn = 0; turn < 1000; turn++) {
    pending.push(limiter.consume(api));
    await nextTurn();
  }
  await Promise.all(pending);
  server.signal('SIGCONT');
  expect(await usedOf(limiter, api)).toBe(0);
  expect(await callsSince()).toBeGreaterThan(512);
  expect(await callsSince()).toBeLessThan(530);
});

test('a hang shorter than the timeout loses nothing, however many calls wait', async () => {
  const { server, limiter } = await hung('a URL', { timeout: '20s' });
  const pending = [];
  for (let turn = 0; turn < 700; turn++) {
    pending.push(limiter.consume({ ...api, limit: 600 }));
    await nextTurn();
  }
  server.signal('SIGCONT');
  expect((await Promise.all(pending)).map(({ allowed }) => allowed)).toEqual(pending.map((_, index) => index < 600));
  expect(limiter.errors).toEqual([]);
});

test('no kind of write is applied late', async () => {
  const server = await rig.server();
  const patient = rig.limiter(server.url, { prefix: 'shared' });
  const limiter = await rig.ready(server.url, { prefix: 'shared', timeout: 500 });
  const budget = { ...api, name: 'budget', hold: '1h' };
  const stock = limiter.counter({ name: 'stock', lower: 0, upper: 100 });
  await patient.counter({ name: 'stock', lower: 0, upper: 100 }).set('sku', 50);
  const { reservationId } = await patient.reserve({ ...budget, cost: 7 });
  const charge = await limiter.consume(api);
  const stored = async () => {
    const keys = (await server.admin.keys('*')).filter((key) => !key.includes('~call')).sort();
    return Promise.all(keys.map(async (key) => [key, await server.admin.dumpBuffer(key)]));
  };
  const before = await stored();

  // An ending is tried again in a new call, which endings.test.ts covers. These are the calls that timed out.
  const again = holdRepeats();
  server.signal('SIGSTOP');
  const results = await Promise.allSettled([
    charge.refund(),
    limiter.settle(reservationId, 3),
    limiter.cancel(reservationId),
    limiter.grant(api, 5),
    limiter.reset(budget),
    stock.add('sku', -1, { idempotencyKey: 'order' }),
    stock.set('sku', 1),
    limiter.reserve(budget),
    limiter.consume({ ...api, name: 'login', limit: 1, cost: 1, blockFor: '1h' }),
  ]);
  expect(results.map(({ reason, value }) => reason?.code ?? value.reason)).toEqual([
    ...Array(7).fill('STORE_UNAVAILABLE'),
    'store-error',
    'store-error',
  ]);
  server.signal('SIGCONT');
  await usedOf(limiter, api);
  again.restore();
  expect(await stored()).toEqual(before);
  expect(again.verbs.sort()).toEqual(['cancel', 'refund', 'settle']);
});

test('a stall of this process is not taken for an outage', async () => {
  const server = await rig.server();
  const limiter = await rig.ready(await rig.client('ioredis 6', server), { timeout: 500 });
  const pending = limiter.consume(api);
  await nextTurn();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
  expect(await pending).toMatchObject({ allowed: true, degraded: false });
});

test('a client that forgets its unanswered commands still recovers', async () => {
  const server = await rig.server();
  const proxy = await rig.proxy(server);
  const client = await rig.client('ioredis 6', proxy, { autoResendUnfulfilledCommands: false, retryStrategy: () => 1 });
  const limiter = await rig.ready(client, { timeout: 50 });
  // Each outage swallows a probe.
  for (let outage = 0; outage < 9; outage++) {
    proxy.silence();
    await limiter.consume(api);
    await limiter.consume(api);
    proxy.cut();
    await eventually(() => limiter.ready(), 5000);
  }
  expect(await usedOf(limiter, api)).toBe(0);
});
