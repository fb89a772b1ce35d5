import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { RedisCluster } from '../support/cluster';
import { LONG, usedOf, useRig } from '../support/faults';

const rig = useRig();
const api = { name: 'api', limit: 1000, key: 'ann', ...LONG };

/** Runs a program that never closes its limiter, and gives what it printed before it ended by itself. */
async function outputOf(url, body, options = {}) {
  const program = `
    const settings = ${JSON.stringify({ redis: url, prefix: 'tg', timeout: '10s', ...options })};
    const limiter = require('tallygate').createLimiter(settings).on('warning', () => {});
    const api = ${JSON.stringify(api)};
    (async () => { ${body} })();`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', program], { cwd: __dirname, timeout: 20_000 });
  return stdout.trim();
}

describe('a limiter on a URL, which is never closed,', () => {
  test('lets the process end after each call has been answered', async () => {
    const body = `
      await limiter.ready();
      await limiter.consume(api);
      await limiter.flush();
      await limiter.override({ key: 'bob' }, { limit: 0 });
      await limiter.overrides();
      console.log((await limiter.consume(api)).limits[0].used);`;
    expect(await outputOf((await rig.server()).url, body, { insights: true })).toBe('2');
  });

  test('lets it end on a Cluster', async () => {
    const cluster = await rig.own(RedisCluster.start());
    const limits = JSON.stringify([0, 1, 2].map((shard) => ({ ...api, key: cluster.keyOn(shard) })));
    const body = `console.log((await limiter.consume(${limits})).allowed);`;
    expect(await outputOf(cluster.servers[0].url, body)).toBe('true');
  });

  test.each([
    ['is down', (server) => server.kill()],
    ['hangs', (server) => server.signal('SIGSTOP')],
  ])('lets it end while Redis %s', async (_, harm) => {
    const server = await rig.server();
    await harm(server);
    const body = 'console.log((await limiter.consume(api)).reason);';
    expect(await outputOf(server.url, body, { timeout: 200, insights: true })).toBe('store-error');
  });

  test('lets a server end that closes on SIGTERM', async () => {
    const body = `
      const server = require('node:http').createServer().listen(0, '127.0.0.1');
      process.on('SIGTERM', () => server.close(() => console.log('closed')));
      await limiter.consume(api);
      process.kill(process.pid, 'SIGTERM');`;
    expect(await outputOf((await rig.server()).url, body)).toBe('closed');
  });

  test('applies a call that no one waits for', async () => {
    const { url } = await rig.server();
    await outputOf(url, 'limiter.consume(api);');
    expect(await usedOf(rig.limiter(url, { prefix: 'tg' }), api)).toBe(1);
  });

  test('gives back what it has leased', async () => {
    const { url } = await rig.server();
    await outputOf(url, 'for (let call = 0; call < 50; call++) await limiter.consume({ ...api, lease: 100 });');
    expect(await usedOf(rig.limiter(url, { prefix: 'tg' }), api)).toBe(50);
  });

  test('stays until it has taken back a charge that was never heard of', async () => {
    const server = await rig.server();
    // The call times out, and Redis then refuses the limiter's user for longer than any of its pauses.
    const body = `
      const admin = new (require('ioredis'))(settings.redis.replace('app:x@', ''));
      while (await limiter.consume(api).then(({ degraded }) => degraded));
      await admin.client('PAUSE', 10000, 'WRITE');
      const { reason } = await limiter.consume(api, { idempotencyKey: 'order' });
      await admin.acl('SETUSER', 'app', '-evalsha');
      await admin.client('UNPAUSE');
      admin.stream.unref();
      let wasAllowed = false;
      setTimeout(() => { wasAllowed = true; admin.acl('SETUSER', 'app', '+evalsha'); }, 700).unref();
      process.on('exit', () => console.log(reason, wasAllowed));`;
    await server.admin.acl('SETUSER', 'app', 'on', '>x', '~*', '+@all');
    expect(await outputOf(server.url.replace('//', '//app:x@'), body, { timeout: 300 })).toBe('store-error true');
  });
});
