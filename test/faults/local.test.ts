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

test.each([
  ['deny', { allowed: false, degraded: true, reason: 'store-error' }],
  ['allow', { allowed: true, degraded: true }],
])('an outage ends every wait as onStoreError %s says', async (onStoreError, decision) => {
  const { server, limiter } = await start({ onStoreError });
  await limiter.consume(slots);
  const waiting = times(50, () => limiter.consume(slots, { maxWait: Infinity }));
  server.signal('SIGSTOP');
  expect(await within(3000, waiting)).toMatchObject(Array(50).fill(decision));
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

test('a refusal for an outage is not cached', async () => {
  const { server, limiter } = await start({ cacheRefusals: '1h' });
  server.signal('SIGSTOP');
  expect((await limiter.consume(slots)).reason).toBe('store-error');
  server.signal('SIGCONT');
  await eventually(async () => expect((await limiter.consume(slots)).allowed).toBe(true));
});
