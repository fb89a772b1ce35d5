import { CLIENTS } from '../support/clients';
import { eventually, LONG, usedOf, useRig, within } from '../support/faults';
import { startSentinel } from '../support/sentinel';
import { admitted, times } from '../support/stores';

const rig = useRig();

/** ioredis and iovalkey leave a primary that hangs only if they listen to Sentinel. redis 5 has no key prefix. */
const optionsFor = (name) => ({ failoverDetector: true, keyPrefix: name === 'redis 5' ? undefined : 'app:' });

/** The listener of docs/redis.md, for the clients that it names. */
function reconnectIfEnded(name, client) {
  if (name !== 'ioredis 5' && name !== 'iovalkey') return;
  client.on('error', ({ message }) => {
    if (message !== 'Connection is closed.') return;
    setImmediate(() => client.status === 'end' && client.connect().catch(() => undefined));
  });
}

test.each([
  ['dies', (server) => server.kill(), {}],
  ['hangs', (server) => server.signal('SIGSTOP'), {}],
  [
    'dies, and the news comes while the clients are asking Sentinel',
    (server, proxy) => {
      proxy.roundTripMs = 300;
      return server.kill();
    },
    { retryStrategy: () => 1 },
  ],
])(
  'when the primary %s, every client is answered, and goes on from the replicated count',
  async (_, harm, options) => {
    const { primary, replica, sentinel } = await startSentinel(rig);
    const proxy = await rig.proxy(sentinel);
    const apps = await Promise.all(
      CLIENTS.filter((each) => each.sentinel).map(async ({ name, sentinel: connect }) => {
        const { client } = await rig.own(connect(proxy.port, { ...optionsFor(name), ...options }));
        reconnectIfEnded(name, client);
        return {
          name,
          limiter: await rig.ready(client, { timeout: 500 }),
          api: { name: 'api', limit: 10, key: name, ...LONG },
        };
      }),
    );
    const onEach = async (ask) =>
      Object.fromEntries(await Promise.all(apps.map(async (app) => [app.name, await ask(app)])));
    const all = (value) => Object.fromEntries(apps.map(({ name }) => [name, value]));
    const spend =
      (count) =>
      async ({ limiter, api }) =>
        admitted(await times(count, () => limiter.consume(api)));

    expect(await onEach(spend(4))).toEqual(all(4));
    await eventually(async () => expect(await replica.admin.keys('*:api:*')).toHaveLength(apps.length));
    expect(await replica.admin.keys('app:*:api:*')).toHaveLength(apps.length - 1);
    await harm(primary, proxy);

    // Sentinel takes at least a second to notice, so these time out in the clients' queues.
    const during = await onEach(async ({ limiter, api }) => (await within(550, limiter.consume(api))).reason);
    expect(during).toEqual(all('store-error'));
    expect(await onEach(({ limiter, api }) => usedOf(limiter, api).catch(() => limiter.errors.at(-1).message))).toEqual(
      all(4),
    );
    expect(await onEach(spend(10))).toEqual(all(6));
    expect(await replica.admin.info('replication')).toContain('role:master');
  },
  90_000,
);
