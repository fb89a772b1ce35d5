import { execFile } from 'node:child_process';
import { inspect, promisify } from 'node:util';
import { createLimiter } from 'tallygate';
import { eventually, LONG, scriptCalls, usedOf, useRig, within } from '../support/faults';
import { admitted, times } from '../support/stores';

const rig = useRig();
const api = { name: 'api', limit: 100, key: 'ann', ...LONG };
const withLogin = (server, login) => server.url.replace('//', `//${login}@`);

async function stopped() {
  const server = await rig.server();
  await server.kill();
  return server;
}

test('with Redis down at start, decisions are answered, and are exact within 1 s of its arrival', async () => {
  const server = await stopped();
  const limiter = rig.limiter(server.url, { timeout: 300 });
  await expect(limiter.ready()).rejects.toThrow('ECONNREFUSED');
  for (let index = 0; index < 3; index++) {
    expect(await within(350, limiter.consume(api))).toMatchObject({ reason: 'store-error' });
  }
  await server.boot();
  expect(await within(1000, usedOf(limiter, api))).toBe(0);
  expect((await limiter.consume(api)).limits[0].used).toBe(1);
  expect(limiter.warnings).toHaveLength(1);
});

test('a server that accepts the connection and says nothing is reported as such', async () => {
  const server = await rig.server();
  server.signal('SIGSTOP');
  const limiter = rig.limiter(server.url, { timeout: 100 });
  await expect(within(150, limiter.ready())).rejects.toThrow('Redis did not answer within 100 ms: "still connecting"');
  server.signal('SIGCONT');
  expect(await usedOf(limiter, api)).toBe(0);
});

test('a process whose Redis is down raises nothing unhandled, and ends after close()', async () => {
  const server = await stopped();
  const program = `
    const limiter = require('tallygate').createLimiter({ redis: process.argv[1], timeout: 300 });
    limiter.consume({ name: 'api', limit: 1, window: '1m', key: 'ann' }).then(({ reason }) => {
      console.log(reason);
      return limiter.close();
    });`;
  const options = { cwd: __dirname, timeout: 20_000 };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['-e', program, server.url], options);
  expect(stdout).toBe('store-error\n');
  expect(stderr).toMatch(/\[STORE_OUTAGE\] TallygateWarning: Redis did not answer/);
});

describe('credentials', () => {
  test('a user, an encoded password and a database are taken from the URL', async () => {
    const server = await rig.server();
    await server.admin.acl('SETUSER', 'app', 'on', '>p@ss/word', '~*', '+@all');
    const limiter = rig.limiter(` ${withLogin(server, 'app:p%40ss%2Fword')}/3\n`);
    expect((await limiter.consume(api)).degraded).toBe(false);
    expect(await server.admin.client('LIST')).toMatch(/db=3 .*user=app/);
  });

  test.each([
    ['wrong', 'app:hunter2'],
    ['missing', 'app'],
  ])('a %s password is named at once, and is in no message', async (_, login) => {
    const server = await rig.server();
    await server.admin.acl('SETUSER', 'app', 'on', '>right', '~*', '+@all');
    await server.admin.config('SET', 'requirepass', 'another');
    const limiter = rig.limiter(withLogin(server, login), { timeout: '1h' });
    await expect(limiter.ready()).rejects.toThrow('check the credentials');
    expect(await limiter.consume(api)).toMatchObject({ reason: 'store-error' });
    expect(inspect(limiter, { depth: 20, showHidden: true })).not.toContain('hunter2');
  });

  test('a password that starts to work needs no restart', async () => {
    const server = await rig.server();
    const limiter = rig.limiter(withLogin(server, 'app:new'));
    await expect(limiter.ready()).rejects.toThrow('WRONGPASS');
    await server.admin.acl('SETUSER', 'app', 'on', '>new', '~*', '+@all');
    expect(await usedOf(limiter, api)).toBe(0);
  });

  test.each([
    ['as the default user', (server) => withLogin(server, 'app:wrong'), 'WRONGPASS'],
    ['in database 0', (server) => `${server.url}/99`, 'DB index is out of range'],
  ])('a failed handshake runs nothing %s', async (_, urlOf, cause) => {
    const server = await rig.server();
    const limiter = rig.limiter(urlOf(server));
    for (let index = 0; index < 3; index++) await expect(limiter.reset(api)).rejects.toThrow(cause);
    expect(await scriptCalls(server)).toBe(0);
  });

  test.each([
    'http://app:hunter2@127.0.0.1',
    'redis://app:hunter2/x@127.0.0.1',
    'redis://app:hunter2%@127.0.0.1',
    'app:hunter2',
    'redis://',
    'redis:///0',
    'redis://:hunter2@',
    'redis://127.0.0.1:1#hunter2@127.0.0.1',
    'redis://127.0.0.1:1?hunter2@127.0.0.1',
  ])('the bad URL %s is refused without being repeated', (redis) => {
    expect(() => createLimiter({ redis })).toThrow(/^redis is not a valid URL(?!.*hunter2)/);
  });
});

test('a server that is still loading is named as the cause', async () => {
  const server = await rig.server(['--key-load-delay', '20000', '--loading-process-events-interval-bytes', '1024']);
  const filler = Array.from({ length: 2000 }, (_, index) => [`filler${index}`, 'x'.repeat(1024)]);
  await server.admin.config('SET', 'rdbcompression', 'no');
  await server.admin.mset(filler.flat());
  await server.admin.save();
  const limiter = await rig.ready(server.url, { timeout: 300 });
  await server.kill();
  // It is ended long before it has loaded.
  server.boot().catch(() => undefined);
  await eventually(() => expect(limiter.reset(api)).rejects.toThrow('still loading its data (LOADING)'));
});

test('a primary that has lost its replicas refuses writes, if it is told to', async () => {
  const server = await rig.server(['--min-replicas-to-write', '1']);
  await expect(rig.limiter(server.url, { timeout: '1h' }).reset(api)).rejects.toThrow('NOREPLICAS');
});

test('a connection that has gone silent is replaced', async () => {
  const proxy = await rig.proxy(await rig.server());
  const limiter = await rig.ready(proxy.url, { timeout: 200 });
  proxy.silence();
  expect(await limiter.consume(api)).toMatchObject({ reason: 'store-error' });
  expect(await usedOf(limiter, api)).toBe(0);
});

test('after READONLY it connects again, in case the address now leads to the new primary', async () => {
  const [old, promoted] = [await rig.server(), await rig.server()];
  const proxy = await rig.proxy(old);
  const limiter = await rig.ready(proxy.url);
  await old.admin.replicaof('127.0.0.1', promoted.port);
  proxy.target = promoted.port;
  expect(await limiter.consume(api)).toMatchObject({ reason: 'store-error' });
  expect(await limiter.consume(api)).toMatchObject({ allowed: true, degraded: false });
});

describe('close()', () => {
  test('lets the calls under way finish, closes the connection and refuses later calls', async () => {
    const server = await rig.server();
    const limiter = rig.limiter(server.url);
    const pending = times(300, (key) => limiter.consume({ ...api, key }));
    await limiter.close();
    expect(admitted(await within(1, pending))).toBe(300);
    await expect(limiter.consume(api)).rejects.toMatchObject({ code: 'LIMITER_CLOSED' });
    await eventually(async () => expect(await server.admin.info('clients')).toContain('connected_clients:1\r'));
  });

  test.each([
    ['the timeout', { name: 'api', limit: 5, window: '1m', key: 'ann' }, 50],
    ['one more, if it has a charge to take back,', api, 150],
  ])('ends within %s when Redis hangs', async (_, limit, moreMs) => {
    const server = await rig.server();
    const limiter = await rig.ready(server.url, { timeout: 100 });
    server.signal('SIGSTOP');
    const pending = limiter.consume(limit);
    const closing = limiter.close();
    expect(await within(150, pending)).toMatchObject({ reason: 'store-error' });
    await within(moreMs, closing);
  });

  test('leaves no connection when it comes before the first is made', async () => {
    const server = await rig.server();
    await server.admin.ping();
    await rig.limiter(server.url).close();
    await eventually(async () => expect(await server.admin.info('stats')).toContain('total_connections_received:2\r'));
    await eventually(async () => expect(await server.admin.info('clients')).toContain('connected_clients:1\r'));
  });
});
