import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { streamSSE } from 'hono/streaming';
import { quota, rateLimit } from 'tallygate/hono';
import { createClock, standing, useLimiters } from '../support/stores';
import { coded, heldHandler, statuses, until, useClients, warningsOf } from './support/client';
import { serveFetch } from './support/web-frameworks';

const api = { name: 'api', limit: 1, window: '1m' };
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const ok = (c) => c.text('ok');
const showErrors = (app) => app.onError(({ code, message }, c) => c.json({ code, message }, 500));

test("the subject of Hono's own JWT middleware pays", async () => {
  const signIn = (c, next) => next(c.set('jwtPayload', { sub: c.req.query('sub') }));
  const app = new Hono().use(signIn, rateLimit({ ...api, limiter: limiters() })).get('/', ok);
  expect(await statuses(['ann', 'bob', 'ann'], (sub) => app.request(`/?sub=${sub}`))).toEqual([200, 200, 429]);
});

test('on a runtime that gives no address, requests share one allowance, with a warning', async () => {
  const limiter = limiters();
  const warnings = warningsOf(limiter);
  const app = new Hono().use(rateLimit({ ...api, limiter })).get('/', ok);
  expect([await statuses(2, () => app.request('/')), warnings]).toEqual([
    [200, 429],
    [coded('SUSPECT_KEY', 'give key')],
  ]);
});

test("a handler that writes Node's response itself keeps its slot until it ends that", async () => {
  const limiter = limiters();
  const { handler, reached } = heldHandler();
  const app = new Hono().post('/', quota({ ...slots, limiter }), ({ env: { outgoing } }) => {
    outgoing.write('first');
    void handler({}).then(() => outgoing.end());
    return RESPONSE_ALREADY_SENT;
  });
  const client = clientOf(await serveFetch(app.fetch));
  await client.dial('/').begun;
  await client.post().expect(429);
  (await reached(1)).answer();
  await until(async () => (await standing(limiter, slots)).used, 0);
});

test('mounting rateLimit itself says to call it', async () => {
  const app = showErrors(new Hono()).use(rateLimit).get('/', ok);
  expect(await (await app.request('/')).json()).toEqual(coded('INVALID_OPTION', 'write rateLimit({ ... })'));
});

test.each([
  ['the problem', undefined],
  ['onRefused', (c) => c.text('mine')],
  ['an HTTPException', () => Promise.reject(new HTTPException(429))],
])('a refusal by %s keeps its headers and those of earlier middleware', async (_by, onRefused) => {
  const tag = (c, next) => next(c.header('x-request-id', '7'));
  const app = new Hono().use(tag, rateLimit({ ...api, key: 'k', limiter: limiters(), onRefused })).get('/', ok);
  await app.request('/');
  const { status, headers } = await app.request('/');
  expect([status, headers.get('x-request-id'), headers.get('retry-after')]).toEqual([429, '7', '60']);
});

test('an event stream keeps its slot until it ends', async () => {
  const limiter = limiters();
  const { handler, reached } = heldHandler();
  const app = new Hono().post('/', quota({ ...slots, limiter }), (c) =>
    streamSSE(c, (stream) => stream.writeSSE({ data: 'first' }).then(() => handler({}))),
  );
  const client = clientOf(await serveFetch(app.fetch));
  const events = client.post().buffer().then();
  const { answer } = await reached(1);
  await client.post().expect(429);
  answer();
  expect((await events).text).toBe('data: first\n\n');
  expect((await standing(limiter, slots)).used).toBe(0);
});

test('a slot is freed if its client left before the limit ran, or outer middleware drops the stream', async () => {
  const limiter = limiters();
  const { handler, abandon } = heldHandler();
  const decided = jest.fn();
  const app = new Hono()
    .use('/late', (c, next) => handler({ raw: c.env.outgoing }).then(next))
    .use('/dropped', (c, next) => next().then(() => void Object.assign(c, { res: c.text('other') })))
    .post('*', quota({ ...slots, limiter: limiter.on('decision', decided) }), () => new Response(new ReadableStream()));
  const client = clientOf(await serveFetch(app.fetch));
  const used = async () => [decided.mock.calls.length, (await standing(limiter, slots)).used];
  (await abandon(client, '/late')).answer();
  await until(used, [1, 0]);
  await client.post('/dropped').expect(200, 'other');
  await until(used, [2, 0]);
});
