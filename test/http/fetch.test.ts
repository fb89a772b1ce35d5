import { createServer } from 'node:http';
import { decisionOf, withQuota, withRateLimit } from 'tallygate/fetch';
import { createClock, standing, useLimiters } from '../support/stores';
import { coded, listen, statuses, useClients, warningsOf } from './support/client';

const api = { name: 'api', limit: 2, window: '1m', key: 'k' };
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
const limiters = useLimiters(() => ({ clock: createClock() }));
const clientOf = useClients();
const get = (init = {}) => new Request('http://app.test/', init);
const ok = () => new Response('ok');

test('a limit with no key is refused at once, and so is what is no handler or no Request', async () => {
  const { key, ...keyless } = api;
  const limiter = limiters();
  expect(() => withQuota({ ...keyless, limiter }, ok)).toThrow(coded('INVALID_OPTION', 'give key'));
  expect(() => withRateLimit({ limits: [api, { ...keyless, name: 'b' }] }, ok)).toThrow(
    coded('INVALID_OPTION', 'give key'),
  );
  await expect(withRateLimit({ limiter }, withQuota(keyless, ok))(get())).rejects.toEqual(
    coded('INVALID_OPTION', 'give key'),
  );
  expect(() => withQuota({ ...api, limiter })).toThrow(coded('INVALID_OPTION', 'handler undefined'));
  await expect(withQuota({ ...api, limiter }, ok)({ headers: {} })).rejects.toEqual(
    coded('INVALID_OPTION', 'no web Request'),
  );
});

test('each call is charged, even with a Request that was used before', async () => {
  const [handler, request] = [withQuota({ ...api, limiter: limiters() }, ok), get()];
  expect(await statuses(3, () => handler(request))).toEqual([200, 200, 429]);
  expect((await handler(request)).headers.get('ratelimit')).toBe('"api";r=0;t=60');
});

test('the handler and the callbacks get every argument, and an inherited key those of its own wrapper', async () => {
  const limiter = limiters();
  const inner = withQuota(
    { name: 'inner', limit: 9, window: '1m', cost: (_request, { cost }) => cost },
    (_request, route) => Response.json(route),
  );
  const app = withRateLimit({ limiter, key: (_request, server) => server.address }, (request) =>
    inner(request, { cost: 3 }),
  );
  expect(await (await app(get(), { address: 'ann' })).json()).toEqual({ cost: 3 });
  expect((await standing(limiter, { name: 'inner', limit: 9, window: '1m', key: 'ann' })).used).toBe(3);
});

test('tests that each make a limiter and call a handler at once get no warning', async () => {
  for (const limiter of Array.from({ length: 4 }, () => limiters())) {
    const warnings = warningsOf(limiter);
    await withQuota({ ...api, name: 'tested', limiter }, ok)(get());
    expect(warnings).toEqual([]);
  }
});

test('an event that has a request, as in SvelteKit, stands for it', async () => {
  const handler = withQuota({ ...api, limiter: limiters(), key: (event) => event.locals.user }, (event) =>
    Response.json([event, event.request].map((each) => decisionOf(each).limits[0].remaining)),
  );
  const response = await handler({ request: get(), locals: { user: 'ann' } });
  expect([await response.json(), response.headers.get('ratelimit')]).toEqual([[1, 1], '"api";r=1;t=60']);
});

describe('as Next.js middleware', () => {
  class NextRequest extends Request {
    get request() {
      throw new Error('The middleware now accepts an async API directly');
    }
  }
  const call = (handler) => handler(new NextRequest('http://app.test/'), { sourcePage: '/proxy' });

  test('a handler that returns nothing lets the request go on, with the headers', async () => {
    const proxy = withRateLimit({ ...api, limiter: limiters() }, () => undefined);
    const { headers } = await call(proxy);
    expect([headers.get('x-middleware-next'), headers.get('ratelimit')]).toEqual(['1', '"api";r=1;t=60']);
    expect(await statuses(2, () => call(proxy))).toEqual([200, 429]);
  });

  test.each([slots, { ...api, refundIf: () => true }])('a limit that needs the response fails (%#)', async (limit) => {
    const proxy = withRateLimit({ ...limit, limiter: limiters() }, () => undefined);
    await expect(call(proxy)).rejects.toEqual(coded('INVALID_OPTION', 'on the route handler'));
  });
});

test('headers reach a redirect and a fetched response, and never stick to one that is shared', async () => {
  const upstream = await listen(createServer((_req, res) => res.setHeader('Content-Type', 'text/plain').end('far')));
  clientOf(upstream);
  const shared = new Response(null, { status: 204 });
  const answers = [
    Response.redirect('http://app.test/next'),
    await fetch(`http://127.0.0.1:${upstream.address().port}`),
    shared,
    shared,
  ];
  const handler = withQuota({ ...api, limit: 4, limiter: limiters() }, () => answers.shift());
  const seen = [];
  while (answers.length > 0) {
    const response = await handler(get());
    seen.push([response.status, response.headers.get('ratelimit').slice(6, 9), await response.text()]);
  }
  expect(seen).toEqual([
    [302, 'r=3', ''],
    [200, 'r=2', 'far'],
    [204, 'r=1', ''],
    [204, 'r=0', ''],
  ]);
});

test.each([
  ['no status', () => new Response('mine'), 429, 'mine'],
  ['a status', () => new Response('mine', { status: 403 }), 403, 'mine'],
  ['nothing', () => undefined, 429, expect.stringContaining('Quota exceeded')],
])('an onRefused that answers with %s still refuses', async (_what, onRefused, status, text) => {
  const response = await withQuota({ ...api, limit: 0, limiter: limiters(), onRefused }, ok)(get());
  expect([response.status, await response.text()]).toEqual([status, text]);
});

test.each([
  ['an error', new Error('failed'), 500],
  ['a Response', new Response(null, { status: 404 }), 404],
  ['a redirect of Next.js', Object.assign(new Error(), { digest: 'NEXT_REDIRECT;replace;/next;307;' }), 307],
])('refundIf is told the status of %s that is thrown', async (_what, thrown, status) => {
  const refundIf = jest.fn();
  await expect(withQuota({ ...api, limiter: limiters(), refundIf }, () => Promise.reject(thrown))(get())).rejects.toBe(
    thrown,
  );
  expect(refundIf.mock.calls.map(([each]) => each)).toEqual([status]);
});

describe('a slot', () => {
  async function respond(body, init = {}) {
    const limiter = limiters();
    const response = await withQuota({ ...slots, limiter }, () => new Response(body))(get(init));
    return { response, used: async () => (await standing(limiter, slots)).used };
  }

  function source() {
    const held = { cancelled: false, controller: undefined, stream: undefined };
    held.stream = new ReadableStream({
      start: (controller) => Object.assign(held, { controller }).controller.enqueue(Buffer.from('a')),
      cancel: () => void Object.assign(held, { cancelled: true }),
    });
    return held;
  }

  test.each(['text', '', null])('is free as soon as the body %j is returned, read or not', async (body) => {
    const { response, used } = await respond(body);
    expect(await used()).toBe(0);
    expect(await response.text()).toBe(body ?? '');
  });

  test('lasts until a stream has been read to its end, which arrives whole', async () => {
    const { stream, controller } = source();
    const { response, used } = await respond(stream);
    const text = response.text();
    for (const letter of 'bcd') controller.enqueue(Buffer.from(letter));
    expect(await used()).toBe(1);
    controller.close();
    expect([await text, await used()]).toEqual(['abcd', 0]);
  });

  test('is freed when a stream fails, and the reader gets the error', async () => {
    const { stream, controller } = source();
    const { response, used } = await respond(stream);
    controller.error(new Error('broken'));
    await expect(response.text()).rejects.toThrow('broken');
    expect(await used()).toBe(0);
  });

  test('is freed when a stream is cancelled, which its source is told', async () => {
    const held = source();
    const { response, used } = await respond(held.stream);
    await response.body.cancel();
    expect([held.cancelled, await used()]).toEqual([true, 0]);
  });

  test('is freed when the client leaves a stream that nobody reads, or asks with HEAD', async () => {
    const client = new AbortController();
    const { used } = await respond(source().stream, { signal: client.signal });
    expect(await used()).toBe(1);
    client.abort();
    expect(await used()).toBe(0);
    expect(await (await respond(source().stream, { method: 'HEAD' })).used()).toBe(0);
  });

  test('on a WebSocket that the host does not show cannot be followed, which is said once', async () => {
    const limiter = limiters();
    const warnings = warningsOf(limiter);
    const handler = withQuota({ ...slots, limiter }, (_request, response) => response);
    const ask = (response) => handler(get({ headers: { upgrade: 'websocket' } }), response);
    await ask(ok());
    expect(warnings).toEqual([]);
    expect([await ask(undefined), await ask(undefined)]).toEqual([undefined, undefined]);
    expect(warnings).toEqual([coded('NOT_ENFORCED', 'WebSocket')]);
  });
});
