// Served by Bun and by Deno: Hono of the major version in HONO, and below /fetch the same routes as bare handlers.
import { createLimiter } from 'tallygate';
import { withQuota } from 'tallygate/fetch';
import { quota } from 'tallygate/hono';

const { HONO, PORT, REDIS_URL } = process.env;
const { Hono } = await import(HONO);
// Hono 5 has these in packages of their own.
const { upgradeWebSocket, websocket } = await import('Deno' in globalThis ? 'hono/deno' : 'hono/bun');
const limiter = createLimiter({ redis: REDIS_URL, clock: () => 0, timeout: '20s' });
const slots = { limiter, name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
const daily = { limiter, name: 'daily', limit: 2, window: 'day' };

let cancelled = 0;
let closed = 0;
const endless = () =>
  new ReadableStream({
    start: (controller) => controller.enqueue(new TextEncoder().encode('first')),
    cancel: () => void cancelled++,
  });

function upgrade(request, server) {
  return 'Deno' in globalThis ? Deno.upgradeWebSocket(request).response : void server.upgrade(request);
}

const handlers = {
  text: () => new Response('text'),
  json: () => Response.json({ ok: true }),
  stream: () => new Response(endless()),
};

const hono = new Hono().get('/hono/daily', quota(daily), (c) => c.text('ok'));
const farewell = { onMessage: (_event, socket) => socket.close(), onClose: () => void closed++ };
hono.get(
  '/hono/socket',
  quota({ ...slots, hold: 30 }),
  upgradeWebSocket(() => farewell),
);
const bare = {
  '/closed': () => Response.json(closed),
  '/fetch/slot-socket': withQuota({ ...slots, hold: 30 }, upgrade),
  '/cancelled': () => Response.json(cancelled),
  '/fetch/socket': withQuota({ ...daily, key: 'k' }, upgrade),
};
for (const [name, handler] of Object.entries(handlers)) {
  hono.get(`/hono/${name}`, quota(slots), handler);
  bare[`/fetch/${name}`] = withQuota(slots, handler);
  bare[`/counted/${name}`] = withQuota({ ...daily, key: name }, handler);
  bare[`/unlimited/${name}`] = handler;
}

const fetch = (request, info) => (bare[new URL(request.url).pathname] ?? hono.fetch)(request, info);
// Hono's listeners serve only the sockets that Hono has upgraded.
const forHono =
  (name) =>
  (socket, ...rest) =>
    socket.data && websocket[name](socket, ...rest);
const listeners = { message: forHono('message'), close: forHono('close') };
const where = { port: Number(PORT), hostname: '127.0.0.1' };
if ('Deno' in globalThis) Deno.serve({ ...where, onListen: () => undefined }, fetch);
else Bun.serve({ ...where, fetch, websocket: listeners });
console.log('Listening on', PORT);
