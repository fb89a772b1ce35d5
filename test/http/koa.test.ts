import Koa3 from 'koa';
import Koa2 from 'koa2';
import { rateLimit } from 'tallygate/koa';
import { createClock, useLimiters } from '../support/stores';
import { heldHandler, limitHeaders, listen, until, useClients } from './support/client';

const api = { name: 'api', limit: 1, window: '1m' };
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const REFUSED = { 'ratelimit-policy': '"api";q=1;w=60', ratelimit: '"api";r=0;t=60', 'retry-after': '60' };

describe.each([
  ['Koa 3', Koa3],
  ['Koa 2', Koa2],
])('%s', (_name, Koa) => {
  async function serve(...middleware) {
    const app = Object.assign(new Koa(), { silent: true });
    for (const each of middleware) app.use(each);
    return clientOf(await listen(app));
  }

  test("a 429 that passes through Koa's default error handler keeps its headers", async () => {
    const inside = await serve(rateLimit({ ...api, limiter: limiters(), onRefused: (ctx) => ctx.throw(429) }));
    const rethrow = (ctx, next) => next().then(() => ctx.throw(ctx.status));
    const outside = await serve(rethrow, rateLimit({ ...api, limiter: limiters() }));
    for (const client of [inside, outside]) {
      await client.get().expect(404).expect('ratelimit', REFUSED.ratelimit);
      expect(limitHeaders(await client.get().expect(429))).toEqual(REFUSED);
    }
  });

  test("an error that is thrown again does not carry one client's headers to the next", async () => {
    const error = Object.assign(new Error('shared'), { status: 400, headers: { 'x-own': 'kept' } });
    const fail = () => Promise.reject(error);
    const client = await serve(rateLimit({ ...api, limiter: limiters(), skip: (ctx) => ctx.query.skip }), fail);
    await client.get().expect('x-own', 'kept').expect('ratelimit', REFUSED.ratelimit);
    expect(limitHeaders(await client.get('/?skip=1').expect('x-own', 'kept'))).toEqual({});
  });

  test('a slot is freed when its client leaves while outer middleware is still at work', async () => {
    const limiter = limiters();
    const { handler, abandon } = heldHandler();
    const slow = (ctx, next) => next().then(() => handler({ raw: ctx.res }));
    await abandon(await serve(slow, rateLimit({ ...slots, limiter })), '/');
    await until(async () => (await limiter.peek(slots)).allowed, true);
  });

  test.each([
    ['an error that outer middleware answers', (call) => call.fail(new Error('declined')), 402],
    ['a result that outer middleware turns down', (call) => call.answer(), 403],
  ])('after a hang-up, refundIf sees the status of %s', async (_what, end, status) => {
    const { handler, abandon } = heldHandler();
    const seen = [];
    const answer = async (ctx, next) => {
      ctx.status = await next().then(
        () => 403,
        () => 402,
      );
    };
    const limit = rateLimit({ ...api, limiter: limiters(), refundIf: (each) => void seen.push(each) });
    end(await abandon(await serve(answer, limit, (ctx) => handler({ raw: ctx.res })), '/'));
    await until(() => seen.length, 1);
    expect(seen).toEqual([status]);
  });

  test('after a hang-up, refundIf sees 500 for an error that nothing catches', async () => {
    const { handler, abandon } = heldHandler();
    const seen = [];
    const limit = rateLimit({ ...api, limiter: limiters(), refundIf: (each) => void seen.push(each) });
    (await abandon(await serve(limit, (ctx) => handler({ raw: ctx.res })), '/')).fail(new Error('failed'));
    await until(() => seen, [500]);
  });

  test('a handler that responds by itself keeps its slot until it ends the response', async () => {
    const limiter = limiters();
    const { handler, abandon } = heldHandler();
    const client = await serve(rateLimit({ ...slots, limiter }), (ctx) => {
      ctx.respond = false;
      handler({ raw: ctx.res });
    });
    const { raw } = await abandon(client, '/');
    expect((await limiter.peek(slots)).allowed).toBe(false);
    raw.end();
    expect((await limiter.peek(slots)).allowed).toBe(true);
  });
});
