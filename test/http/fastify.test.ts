import Fastify from 'fastify';
import { Quota, quota, rateLimit } from 'tallygate/fastify';
import { createClock, useLimiters } from '../support/stores';
import { heldHandler, statuses, until, useClients } from './support/client';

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

  test("another limiter's config.rateLimit fails too if it was declared that early", async () => {
    const app = Fastify();
    app.register(rateLimit, { limiter: limiters() });
    const client = await start(app.get('/', { config: { rateLimit: { max: 1 } } }, ok));
    expect((await client.get().expect(500)).body).toEqual(invalid('use config.quota'));
  });

  test("a quota outside the plugin's scope fails, wherever it is declared, and other routes there pass", async () => {
    const limited = { config: { quota: api } };
    const app = Fastify().get('/root', limited, ok).get('/open', ok);
    app.register(async (scope) => void scope.get('/before', limited, ok));
    app.register(async (outer) => {
      outer.register(async (scope) => void (await withPlugin({}, scope)).app.get('/inside', limited, ok));
    });
    app.register(async (scope) => void scope.get('/after', limited, ok));
    const client = await start(app);
    for (const path of ['/root', '/before', '/after']) {
      expect((await client.get(path).expect(500)).body).toEqual(invalid('in this scope or one around it'));
    }
    expect(await statuses(['/open', '/inside', '/inside'], client.get)).toEqual([200, 200, 429]);
  });

  test.each(['quota', 'rateLimit'])('%s beside config, where Fastify would ignore it, throws', async (field) => {
    const { app } = await withPlugin();
    expect(() => app.get('/', { [field]: api }, ok)).toThrow(invalid(`{ config: { ${field} } }`));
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

test.each([
  ['a Response', () => new Response('text', { status: 201 }), 201],
  ['a web stream', () => new Response('text').body, 200],
])('%s for a client that has hung up is an outcome', async (_what, answer, status) => {
  const { handler, abandon } = heldHandler();
  const seen = [];
  const { app } = await withPlugin({ ...api, refundIf: (each) => void seen.push(each) });
  const client = await start(app.post('/', (_request, reply) => handler({ raw: reply.raw })));
  (await abandon(client, '/')).answer(answer());
  await until(() => seen, [status]);
});

test('calling the plugin, as in Express, says how to register it', async () => {
  await expect(rateLimit(api)).rejects.toEqual(invalid('app.register(rateLimit, options)'));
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
