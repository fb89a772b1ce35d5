/** Waiters, leases and cached refusals while Redis hangs. */
import { eventually, LONG, usedOf, useRig, within } from '../support/faults';
import { isOpen } from '../support/local';
import { admitted, inTurn, times } from '../support/stores';

const rig = useRig();
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1h', key: 'ann' };
const leased = { name: 'api', limit: 1000, lease: 100, key: 'all', ...LONG };

async function start(options = {}) {
  const server = await rig.server();
  return { server, limiter: await rig.ready(server.url, { timeout: 300, ...options }) };
}

test('with onStoreError allow, an outage ends every wait', async () => {
  const { server, limiter } = await start({ onStoreError: 'allow' });
  await limiter.consume(slots);
  const waiting = times(50, () => limiter.consume(slots, { maxWait: Infinity }));
  server.signal('SIGSTOP');
  expect(await within(3000, waiting)).toMatchObject(Array(50).fill({ allowed: true, degraded: true }));
});

test('a waiter outlasts an outage, and is refused for it only when its own time is up', async () => {
  const { server, limiter } = await start({ timeout: 100 });
  const ample = { name: 'ample', limit: 100, key: 'ann', ...LONG };
  server.signal('SIGSTOP');
  const patient = times(50, () => limiter.consume(ample, { maxWait: '20s' }));
  const startedAt = performance.now();
  const hasty = await within(3000, limiter.consume(ample, { maxWait: 500 }));
  expect(hasty).toMatchObject({ allowed: false, degraded: true, reason: 'store-error', retryAfterMs: 1000 });
  expect(performance.now() - startedAt).toBeGreaterThanOrEqual(500);
  server.signal('SIGCONT');
  expect(await patient).toMatchObject(Array(50).fill({ allowed: true, degraded: false }));
});

test('60 jobs that wait while Redis restarts all run, once and in order', async () => {
  const { server, limiter } = await start();
  const ran = [];
  const rate = { name: 'vendor', limit: 20, window: 200, key: 'all' };
  const jobs = times(60, (job) => limiter.run(rate, () => ran.push(job)));
  await eventually(() => expect(ran).not.toEqual([]));
  await server.kill();
  await eventually(() => expect(limiter.errors.length).toBeGreaterThan(2));
  expect(ran.length).toBeLessThan(60);
  await server.boot();
  await jobs;
  expect(ran).toEqual([...Array(60).keys()]);
});

test('stock cannot be guessed at, so its waiter outlasts an outage under onStoreError allow too', async () => {
  const { server, limiter } = await start({ onStoreError: 'allow', timeout: 100 });
  const counter = limiter.counter({ name: 'stock' });
  await eventually(() => counter.set('sku', 5));
  server.signal('SIGSTOP');
  const waiting = limiter.consume({ counter, key: 'sku' }, { maxWait: '20s' });
  expect(await isOpen(waiting, 400)).toBe(true);
  server.signal('SIGCONT');
  expect(await waiting).toMatchObject({ allowed: true, degraded: false });
});

test('with onStoreError memory, waiters take turns in this process', async () => {
  const { server, limiter } = await start({ onStoreError: 'memory' });
  server.signal('SIGSTOP');
  const held = await limiter.consume(slots, { maxWait: Infinity });
  const waiting = limiter.consume(slots, { maxWait: Infinity });
  expect(await isOpen(waiting, 400)).toBe(true);
  await held.refund();
  expect(await waiting).toMatchObject({ allowed: true, degraded: true });
});

test('with onStoreError memory, the decision event of a waiter that gives up has the cause', async () => {
  const { server, limiter } = await start({ onStoreError: 'memory' });
  server.signal('SIGSTOP');
  await limiter.consume(slots);
  const events = [];
  limiter.on('decision', ({ allowed, degraded }, { error }) => events.push([allowed, degraded, error?.code]));
  await limiter.consume(slots, { maxWait: 400 });
  expect(events).toEqual([[false, true, 'STORE_UNAVAILABLE']]);
});

test('a call that is aborted as the limiter closes is not left charged', async () => {
  const { server, limiter } = await start({ prefix: 'tg', timeout: '10s' });
  const controller = new AbortController();
  const call = limiter.consume(slots, { signal: controller.signal }).catch(({ name }) => name);
  controller.abort();
  await limiter.close();
  expect([await call, await usedOf(rig.limiter(server.url, { prefix: 'tg' }), slots)]).toEqual(['AbortError', 0]);
});

test('a lease is spent through an outage, and then onStoreError decides', async () => {
  const { server, limiter } = await start();
  await inTurn(65, () => limiter.consume(leased));
  const { lease: _, ...plain } = leased;
  const paid = await usedOf(limiter, plain);
  server.signal('SIGSTOP');
  const decisions = await within(
    3000,
    times(200, () => limiter.consume(leased)),
  );
  expect(paid).toBeGreaterThan(65);
  expect(admitted(decisions)).toBe(paid - 65);
  expect(decisions.at(-1)).toMatchObject({ reason: 'store-error', degraded: true });
  server.signal('SIGCONT');
  await eventually(async () => expect(await limiter.consume(leased)).toMatchObject({ allowed: true, degraded: false }));
});

test('a reset that comes just as a lease goes back takes nothing from the new count', async () => {
  const { server, limiter: support } = await start({ prefix: 'tg', timeout: '10s' });
  const proxy = await rig.proxy(server);
  const holder = rig.limiter(proxy.url, { prefix: 'tg' });
  const { lease: _, ...plain } = leased;
  await inTurn(140, () => holder.consume(leased));
  proxy.roundTripMs = 600;
  const closing = holder.close();
  await new Promise((resolve) => holder.on('call', ({ size }) => size > 0 && resolve(size)));
  await Promise.all([support.reset(plain), support.consume({ ...plain, cost: 500 }), closing]);
  expect(await usedOf(support, plain)).toBe(500);
});

test('a refusal for an outage is not cached', async () => {
  const { server, limiter } = await start({ cacheRefusals: '1h' });
  server.signal('SIGSTOP');
  expect((await limiter.consume(slots)).reason).toBe('store-error');
  server.signal('SIGCONT');
  await eventually(async () => expect((await limiter.consume(slots)).allowed).toBe(true));
});
