// Estimates that are settled after the response has ended, or after their hold.
import { PassThrough } from 'node:stream';
import { standing } from '../support/stores';
import { heldHandler, until } from './support/client';
import { describeFrameworks } from './support/suite';

const tokens = { name: 'tokens', limit: 5000, window: 'month', key: 'org', cost: 4500, hold: '1m' };

describeFrameworks('an estimate under notifyAt', ({ entry, serveQuota }) => {
  async function start(options = {}) {
    const held = heldHandler();
    const app = await serveQuota({ ...tokens, notifyAt: ['80%'], ...options }, held.handler);
    const marks = [];
    app.limiter.on('threshold', ({ used }) => marks.push(used));
    async function books() {
      const { used, held } = await standing(app.limiter, tokens);
      return { used, held, marks };
    }
    return { ...app, ...held, books };
  }

  test('fires no mark for a client that hangs up before the response', async () => {
    const { client, abandon, books } = await start();
    const { request, answer } = await abandon(client, '/');
    expect(await books()).toEqual({ used: 4500, held: 4500, marks: [] });
    answer({ body: await entry.settle(request, 3) });
    expect(await books()).toEqual({ used: 3, held: 0, marks: [] });
  });

  test('nor for one that hangs up on a stream, and a host is kept waiting for the settlement', async () => {
    const [refundIf, handed] = [jest.fn(), []];
    const { client, reached, books } = await start({ refundIf, waitUntil: (promise) => void handed.push(promise) });
    const { begun, hangUp } = client.dial('/');
    const { request, answer } = await reached(1);
    const body = new PassThrough();
    body.write('first');
    answer({ body });
    await begun;
    const stored = jest.fn();
    void handed[0].then(stored);
    hangUp();
    await until(() => refundIf.mock.calls.length, 1);
    expect(await books()).toEqual({ used: 4500, held: 4500, marks: [] });
    expect(stored).not.toHaveBeenCalled();
    await entry.settle(request, 3);
    await handed[0];
    expect(await books()).toEqual({ used: 3, held: 0, marks: [] });
  });

  test.each([
    ['before its hold is up', 39_980],
    ['at once near the end of its hold', 59_000],
  ])('that is never settled stands %s', async (_, workMs) => {
    const { client, clock, reached, books } = await start();
    const { hangUp } = client.dial('/');
    await reached(1);
    clock.advance(workMs);
    hangUp();
    await until(books, { used: 4500, held: 0, marks: [4500] });
  });

  test.each(['flush', 'close'])('stands at %s, since the process may end', async (method) => {
    const { client, limiter, abandon } = await start();
    const marks = [];
    limiter.on('threshold', ({ used }) => marks.push(used));
    await abandon(client, '/');
    await limiter[method]();
    expect(marks).toEqual([4500]);
  });

  test('is refunded if the handler fails after the hang-up', async () => {
    const handed = [];
    const options = { refundIf: (status) => status >= 500, waitUntil: (promise) => void handed.push(promise) };
    const { client, abandon, books } = await start(options);
    (await abandon(client, '/')).answer({ status: 502 });
    await handed[0];
    expect(await books()).toEqual({ used: 0, held: 0, marks: [] });
  });
});

describeFrameworks('settle(request, costs)', ({ entry, serveQuota }) => {
  test.each([
    ['takes a cost that comes after the hold', [60_000], 3],
    ['takes it once', [0, 60_000], 3],
    ['takes nothing a day after that', [60_000 + 86_400_000], 0],
  ])('%s', async (_, pauses, used) => {
    const { client, limiter, clock } = await serveQuota(tokens, async ({ request }) => {
      for (const pauseMs of pauses) {
        clock.advance(pauseMs);
        await entry.settle(request, 3);
      }
    });
    await client.post().expect(200);
    await limiter.flush();
    expect((await standing(limiter, tokens)).used).toBe(used);
  });
});
