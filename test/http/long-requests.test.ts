import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { withQuota } from 'tallygate/fetch';
import { createClock, describeRedis, standing, useLimiters } from '../support/stores';
import { coded, heldHandler, statuses, tally, until, warningsOf } from './support/client';
import { describeFrameworks, describeFrameworksAndStores } from './support/suite';

const HOLD_MS = 30;
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: HOLD_MS, key: 'k' };
const tokens = { name: 'tokens', limit: 100, window: 'day', cost: 40, hold: HOLD_MS, key: 'k' };
const limiters = useLimiters();

/** Moves the limiter's clock past its hold, waiting at each step until the entries have been renewed. */
async function outlastHolds(limiter, clock, entries = [slots]) {
  for (let step = 0; step < 2; step++) {
    clock.advance(HOLD_MS - 1);
    for (const each of entries) await until(async () => (await limiter.peek(each)).retryAfterMs, HOLD_MS);
  }
}

/** Whether the slot lapses, with time for any renewal to come. */
async function lapses(limiter, clock) {
  await sleep(HOLD_MS);
  clock.advance(HOLD_MS - 1);
  await sleep(HOLD_MS);
  clock.advance(1);
  return (await limiter.peek(slots)).allowed;
}

describeFrameworksAndStores('renewing', ({ entry, serve, serveQuota, makeLimiter }) => {
  /** One item in stock and one slot, each on a route of its own. */
  async function shop(defaults = {}, options = {}) {
    const { limiter, clock } = makeLimiter();
    const held = heldHandler();
    const stock = limiter.counter({ name: 'stock', lower: 0, hold: HOLD_MS });
    await stock.set('hat', 1);
    const hat = { counter: stock, key: 'hat' };
    const routes = {
      'POST /hat': { quota: { ...hat, ...options }, handler: held.handler },
      'POST /slot': { quota: slots, handler: held.handler },
    };
    const client = await serve({ rateLimit: { limiter, ...defaults }, routes });
    return { client, limiter, clock, stock, hat, ...held };
  }

  test('serves one of three handlers that outlast their hold, on a stock of 1 and on one slot', async () => {
    const { client, limiter, clock, stock, hat, calls, reached } = await shop();
    const firsts = [client.post('/hat').then(), client.post('/slot').then()];
    await reached(2);
    for (let rival = 0; rival < 2; rival++) {
      await outlastHolds(limiter, clock, [hat, slots]);
      expect(await statuses(['/hat', '/slot'], client.post)).toEqual([429, 429]);
    }
    for (const { answer } of calls) answer();
    expect(tally(await Promise.all(firsts))).toEqual({ 200: 2 });
    await limiter.flush();
    clock.advance(10 * HOLD_MS);
    expect([await stock.get('hat'), (await standing(limiter, slots)).used]).toEqual([0, 0]);
  });

  test.each([
    [200, 0],
    [500, 1],
  ])('that is off frees a slot after its hold and lets the estimate stand: %i leaves %i', async (status, left) => {
    const refundIf = (answered) => answered >= 500;
    const { client, limiter, clock, stock, hat, reached } = await shop({ renew: false }, { refundIf });
    client.dial('/slot');
    await reached(1);
    const response = client.post('/hat').then();
    const { answer } = await reached(2);
    await until(async () => (await standing(limiter, hat)).held, 0);
    expect(await lapses(limiter, clock)).toBe(true);
    await client.post('/hat').expect(429);
    answer({ status });
    await response;
    await limiter.flush();
    expect(await stock.get('hat')).toBe(left);
  });

  test('that is off lets a settlement after the hold replace the estimate', async () => {
    const { handler, reached } = heldHandler();
    const { client, limiter, clock } = await serveQuota({ ...tokens, renew: false }, handler);
    client.dial('/');
    const { request } = await reached(1);
    await until(async () => (await standing(limiter, tokens)).held, 0);
    clock.advance(10 * HOLD_MS);
    expect(await entry.settle(request, 7)).toEqual({ status: 'settled', late: true });
    expect((await standing(limiter, tokens)).used).toBe(7);
  });

  test('keeps a slot and an estimate past their hold, and the slot past a settlement', async () => {
    const { handler, reached } = heldHandler();
    const { client, limiter, clock } = await serveQuota({ limits: [slots, tokens] }, handler);
    const response = client.post().then();
    const { request, answer } = await reached(1);
    await outlastHolds(limiter, clock, [slots, { ...tokens, cost: 100 }]);
    expect((await standing(limiter, tokens)).used).toBe(40);
    await entry.settle(request, 7);
    await outlastHolds(limiter, clock);
    answer();
    await response;
    await limiter.flush();
    expect([(await standing(limiter, slots)).used, (await standing(limiter, tokens)).used]).toEqual([0, 7]);
  });
});

describeFrameworks('renewing', ({ serveQuota }) => {
  test('lasts as long as a stream', async () => {
    const body = new PassThrough();
    body.write('first');
    const { client, limiter, clock } = await serveQuota(slots, () => ({ body }));
    await client.dial('/').begun;
    await outlastHolds(limiter, clock);
    body.end();
    await until(async () => (await standing(limiter, slots)).used, 0);
  });

  test('stops when the client leaves, so a handler that never ends loses its slot', async () => {
    const { handler, abandon } = heldHandler();
    const { client, limiter, clock } = await serveQuota(slots, handler);
    await abandon(client, '/');
    expect(await lapses(limiter, clock)).toBe(true);
  });
});

test('a stream that nobody reads loses its slot, and its estimate stands', async () => {
  const clock = createClock();
  const limiter = limiters({ clock });
  const unread = withQuota({ limits: [slots, tokens], limiter }, () => new Response(new ReadableStream()));
  await unread(new Request('http://app.test'));
  expect((await limiter.peek(slots)).allowed).toBe(false);
  await until(async () => (await standing(limiter, tokens)).held, 0);
  expect([await lapses(limiter, clock), (await standing(limiter, tokens)).used]).toEqual([true, 40]);
});

describeRedis('a request that ends quickly', (makeLimiter) => {
  test('costs its charge and its ending, and no renewal', async () => {
    const { limiter } = makeLimiter();
    const handler = withQuota({ ...slots, hold: 900, limiter }, () => new Response());
    const ask = () => handler(new Request('http://app.test')).then(() => limiter.flush());
    await ask();
    let jobs = 0;
    limiter.on('call', ({ size }) => (jobs += size));
    await ask();
    await sleep(350);
    expect(jobs).toBe(2);
  });
});

describeFrameworks('what follows a response', ({ serve, serveQuota, makeLimiter }) => {
  /** A quota whose refund waits for the test. */
  function slowRefund() {
    const { handler, reached } = heldHandler();
    return { quota: { ...tokens, refundIf: () => handler({}) }, allow: async () => (await reached(1)).answer(true) };
  }
  const isPending = (promise) => Promise.race([promise.then(() => false), sleep(5, true)]);

  test('is handed to waitUntil during the request, and a quota inherits that', async () => {
    const { limiter } = makeLimiter();
    const { quota, allow } = slowRefund();
    const waitUntil = jest.fn();
    const handler = () => ({ body: { handed: waitUntil.mock.calls.length } });
    const rateLimit = { limiter, waitUntil, name: 'api', limit: 9, window: '1m' };
    const client = await serve({ rateLimit, routes: { 'POST /': { quota, handler } } });
    await client.post('/', { 'x-id': 7 }).expect(200, { handed: 1 });
    const [[stored, request]] = waitUntil.mock.calls;
    expect([await isPending(stored), request.headers['x-id']]).toEqual([true, '7']);
    await allow();
    await stored;
    expect((await standing(limiter, tokens)).used).toBe(0);
  });

  test('is what flush waits for', async () => {
    const { quota, allow } = slowRefund();
    const { client, limiter } = await serveQuota(quota);
    await client.post().expect(200);
    const flushed = limiter.flush();
    expect(await isPending(flushed)).toBe(true);
    await allow();
    await flushed;
    expect((await standing(limiter, tokens)).used).toBe(0);
  });

  test('keeps flush waiting only once the response has ended', async () => {
    const { handler, reached } = heldHandler();
    const { client, limiter } = await serveQuota(slots, handler);
    client.dial('/');
    await reached(1);
    await limiter.flush();
    expect((await standing(limiter, slots)).used).toBe(1);
  });

  test('is stored all the same if waitUntil throws', async () => {
    const { client, limiter } = await serveQuota({ ...slots, waitUntil: () => JSON.parse('{') });
    const warnings = warningsOf(limiter);
    await client.post().expect(200);
    expect([(await standing(limiter, slots)).used, warnings]).toEqual([0, [coded('CALLBACK_FAILED', 'waitUntil')]]);
  });
});
