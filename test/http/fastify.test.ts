import Fastify from 'fastify';
import { Quota, quota, rateLimit } from 'tallygate/fastify';
import { createClock, useLimiters } from '../support/stores';
import { statuses, useClients } from './support/client';

const api = { name: 'api', limit: 1, window: '1m' };
const clientOf = useClients();
const limiters = useLimiters(() => ({ clock: createClock() }));
const ok = async () => 'ok';
const invalid = (text) => expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(text) });

async function withPlugin(options = {}, app = Fastify()) {
  await app.register(rateLimit, { limiter: limiters(), ...options });
  return { app };
}

async function start(app) {
  await app.listen({ port: 0, host: '127.0.0.1' });
  return clientOf(app.server);
}

describe('hook', () => {
  /** An app that notes on each request which of its hooks has run last. */
  function tracingApp() {
    const app = Fastify();
    for (const name of ['onRequest', 'preValidation', 'preHandler']) {
      app.addHook(name, async (request) => {
        request.stage = name;
      });
    }
    return app;
  }

  test.each([
    [undefined, undefined, ['app onRequest', 'route preHandler']],
    ['preValidation', 'preValidation', ['app preValidation', 'route preValidation']],
    ['preHandler', 'onRequest', ['route onRequest', 'app preHandler']],
  ])('%s for the app and %s for the route decide at %j', async (appHook, routeHook, expected) => {
    const seen = [];
    const noting = (name) => ({ ...api, name, skip: ({ stage }) => void seen.push(`${name} ${stage}`) });
    const { app } = await withPlugin({ ...noting('app'), hook: appHook }, tracingApp());
    app.get('/', { config: { quota: { ...noting('route'), hook: routeHook } } }, ok);
    await (await start(app)).get().expect(200);
    expect(seen).toEqual(expected);
  });

  test('one that is unknown, or given to a quota hook, throws', async () => {
    await expect(withPlugin({ hook: 'onSend' })).rejects.toEqual(invalid('"onRequest", "preValidation", "preHandler"'));
    expect(() => quota({ ...api, hook: 'onRequest' })).toThrow(invalid('"hook" is not an option'));
  });
});

describe('route config', () => {
  test("a quota runs after the route's own hooks, and not for a request that fails validation", async () => {
    const { app } = await withPlugin();
    const preHandler = async (request) => {
      request.user = { id: request.query.user };
    };
    const schema = { querystring: { type: 'object', required: ['user', 'page'] } };
    const client = await start(app.get('/', { schema, preHandler, config: { quota: api } }, ok));
    const paths = ['/?user=ann', '/?user=ann&page=1', '/?user=bob&page=1', '/?user=ann&page=1'];
    expect(await statuses(paths, client.get)).toEqual([400, 200, 200, 429]);
  });

  test('options that routes share are left as they were, and each request is charged once', async () => {
    const { app } = await withPlugin();
    const shared = Object.freeze({
      preHandler: Object.freeze([]),
      config: Object.freeze({ quota: { ...api, limit: 3 } }),
    });
    app.register(
      async (scope) => {
        await scope.register(rateLimit, { headers: 'legacy' });
        scope.get('/', shared, ok).post('/other', shared, ok);
      },
      { prefix: '/v1' },
    );
    const client = await start(app);
    await client.get('/v1').expect('x-ratelimit-remaining', '2');
    await client.get('/v1/').expect('x-ratelimit-remaining', '1');
    await client.post('/v1/other').expect('x-ratelimit-remaining', '0');
  });

  test('a response schema does not touch the problem body', async () => {
    const { app } = await withPlugin({ ...api, limit: 0 });
    const client = await start(
      app.get('/', { schema: { response: { '4xx': { type: 'object', properties: {} } } } }, ok),
    );
    expect((await client.get().expect(429)).body['violated-policies']).toEqual(['api']);
  });

  test('config.rateLimit takes only false', async () => {
    const { app } = await withPlugin();
    expect(() => app.get('/', { config: { rateLimit: { max: 1 } } }, ok)).toThrow(invalid('use config.quota'));
  });

  test('a quota that was declared before the plugin had loaded fails, and says why', async () => {
    const app = Fastify();
    app.register(rateLimit, { limiter: limiters() });
    const client = await start(app.get('/', { config: { quota: api } }, ok));
    expect((await client.get().expect(500)).body).toEqual(invalid('await app.register(rateLimit)'));
  });
});

test('the plugin limits its own scope, where its defaults come before those of an outer one', async () => {
  const limiter = limiters();
  const { app } = await withPlugin({ limiter, key: 'outer', hook: 'preHandler' });
  app.get('/open', ok).register(async (scope) => {
    await scope.register(rateLimit, { ...api, limiter, key: 'inner' });
    scope.get('/', { config: { quota: { ...api, name: 'route' } } }, ok);
  });
  expect(await statuses(['/', '/', '/open'], (await start(app)).get)).toEqual([200, 429, 200]);
  expect((await limiter.peek({ ...api, name: 'route', key: 'inner' })).limits[0].used).toBe(1);
});

test('@Quota waits for a handler that replies later, and stops a refused one under a slow onSend', async () => {
  let calls = 0;
  class Reports {
    @Quota(api)
    create(_request, reply) {
      setImmediate(() => reply.send({ calls: ++calls }));
    }
  }
  const { app } = await withPlugin();
  app.addHook('onSend', () => new Promise((resolve) => setImmediate(resolve)));
  const client = await start(app.get('/', new Reports().create));
  await client.get().expect(200, { calls: 1 });
  expect((await client.get().expect(429)).body.status).toBe(429);
  expect(calls).toBe(1);
});
