// One quota whose limits each have another key. On Cluster they are in as many slots, and no one script covers them.
import { standing, times } from '../support/stores';
import { heldHandler, tally, until, warningsOf } from './support/client';
import { describeFrameworksAndStores } from './support/suite';

const daily = { name: 'daily', limit: 50, window: 'day', key: 'ann' };
const slots = { name: 'slots', limit: 2, algorithm: 'concurrency', hold: '1m', key: 'all' };
const tokens = { name: 'tokens', limit: 5000, window: 'month', key: 'org', cost: 100, hold: '1m' };

describeFrameworksAndStores('a quota on several keys', ({ entry, serve, makeLimiter }) => {
  /** `books` gives what is used of each limit and what is left of the credit, once all is stored. */
  async function start(options, handler = undefined, hold = '1m') {
    const { limiter, clock } = makeLimiter();
    const warnings = warningsOf(limiter);
    const credit = limiter.counter({ name: 'credit', hold });
    await credit.set('payer', 100);
    const limits = [daily, { ...slots, hold }, { ...tokens, hold }];
    const quota = { limits: [...limits, { counter: credit, key: 'payer', cost: 10 }], ...options };
    const client = await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota, handler } } });
    async function books() {
      await limiter.flush();
      expect(warnings).toEqual([]);
      const used = await Promise.all(limits.map(async (limit) => (await standing(limiter, limit)).used));
      return [...used, await credit.get('payer')];
    }
    return { client, limiter, clock, books };
  }

  test('frees the slot and keeps the estimates of a success, and gives all of a failure back', async () => {
    const { client, clock, books } = await start({ refundIf: (status) => status >= 500 });
    await client.post().expect(200);
    expect(await books()).toEqual([1, 0, 100, 90]);
    await client.post('/', { 'x-status': 500 }).expect(500);
    expect(await books()).toEqual([1, 0, 100, 90]);
    clock.advance(120_000);
    expect(await books()).toEqual([1, 0, 100, 90]);
  });

  test.each([
    ['bills the estimates of limits', false],
    ['bills them with a counter that can still give its own', true],
  ])('that outlasts its hold %s, until the real costs replace them', async (_, hasCounter) => {
    const { limiter, clock } = makeLimiter();
    const limits = [tokens, { ...tokens, key: 'team' }];
    const debt = { counter: limiter.counter({ name: 'debt', lower: -Infinity, hold: '1m' }), key: 'payer', cost: 100 };
    const { handler, reached } = heldHandler();
    const quota = { limits: hasCounter ? [...limits, debt] : limits };
    const client = await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota, handler } } });
    const used = () =>
      limiter.flush().then(() => Promise.all(limits.map(async (each) => (await standing(limiter, each)).used)));
    const response = client.post().then();
    const { request, answer } = await reached(1);
    clock.advance(120_000);
    answer();
    await response;
    expect(await used()).toEqual([100, 100]);
    await entry.settle(request, 3);
    expect(await used()).toEqual([3, 3]);
  });

  test('that outlasts its hold is billed once for its idempotency key', async () => {
    const { limiter, clock } = makeLimiter();
    const quota = { limits: [daily, tokens, { ...tokens, key: 'team' }], idempotencyKey: () => 'job' };
    const handler = () => clock.advance(120_000);
    const client = await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota, handler } } });
    await client.post().expect(200);
    await limiter.flush();
    await client.post().expect(409);
    expect((await standing(limiter, tokens)).used).toBe(100);
  });

  test('is settled by name in time, after its hold, and after its client has left', async () => {
    const { handler, reached, abandon } = heldHandler();
    const { client, clock, books } = await start({}, handler);
    const finish = async ({ request, answer }) =>
      answer({ body: await entry.settle(request, { tokens: 7, credit: 3 }) });
    for (const [index, workMs] of [0, 120_000].entries()) {
      const response = client.post().then();
      const call = await reached(index + 1);
      clock.advance(workMs);
      await finish(call);
      await response;
    }
    expect(await books()).toEqual([2, 0, 14, 94]);
    await finish(await abandon(client, '/'));
    await until(books, [3, 0, 21, 91]);
  });

  test('charges nothing to a request that finds no slot', async () => {
    const { handler, reached } = heldHandler();
    const { client, books } = await start({}, handler);
    client.dial('/');
    client.dial('/');
    await reached(2);
    expect(tally(await times(4, () => client.post()))).toEqual({ 429: 4 });
    expect(await books()).toEqual([2, 2, 200, 80]);
  });

  test('serves waiting requests until the credit is spent', async () => {
    const handler = async ({ request }) => ({ body: await entry.settle(request, { credit: 20 }) });
    const { client, books } = await start({ maxWait: '20s' }, handler);
    expect(tally(await times(5, () => client.post()))).toEqual({ 200: 5 });
    expect(await books()).toEqual([5, 0, 500, 0]);
    await client.post().expect(429);
  });

  test('charges copies once, and a copy of a refunded request anew', async () => {
    const { client, books } = await start({ idempotencyKey: () => 'order', refundIf: (status) => status >= 500 });
    await client.post('/', { 'x-status': 500 }).expect(500);
    expect(await books()).toEqual([0, 0, 0, 100]);
    expect(tally(await times(6, () => client.post()))).toEqual({ 200: 1, 409: 5 });
    await client.post().expect(409);
    expect(await books()).toEqual([1, 0, 100, 90]);
  });

  test('renews each of its holds', async () => {
    const { handler, reached } = heldHandler();
    const { client, limiter, clock, books } = await start({}, handler, 30);
    const response = client.post().then();
    const { answer } = await reached(1);
    const credit = limiter.counter({ name: 'credit', hold: 30 });
    // Each of these would fit once the request's hold had lapsed.
    const waits = [
      { ...slots, limit: 1 },
      { ...tokens, limit: 100 },
      { counter: credit, key: 'payer', cost: 100 },
    ];
    for (let step = 0; step < 2; step++) {
      clock.advance(29);
      for (const wait of waits) await until(async () => (await limiter.peek(wait)).retryAfterMs, 30);
    }
    answer();
    await response;
    expect(await books()).toEqual([1, 0, 100, 90]);
  });
});
