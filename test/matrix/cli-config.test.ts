import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { declare, serveWithConfig } from '../cli/config-suite';
import { commandWithConfig, deskFor, onCluster, tallygate } from '../cli/run';
import { ROOT, useFolders } from '../consumers/projects';
import { useRedis } from '../support/stores';

jest.setTimeout(120_000);

const redis = useRedis();
const folder = useFolders();

test.each([undefined, 12])('with a config, a customer is served on a Cluster with partitions: %s', (partitions) =>
  onCluster(3, (url, client) => serveWithConfig(deskFor(url, 'tg', { redis: client, partitions }))),
);

test('a name that is not declared goes no further, and nothing is stored', async () => {
  const { json } = deskFor(redis.server.url, 'names').declaring(declare);
  const lines = [
    'inspect a',
    'grant a 5',
    'override a 5',
    'block a',
    'unblock a',
    'reset a',
    'top',
    'export',
    'export a',
    'credits a',
  ];
  const message = 'name "token" is not declared: use one of "tokens", "login", "wallet"';
  for (const line of lines) {
    expect([line, await json(...line.split(' '), '--name', 'token')]).toEqual([
      line,
      { code: 2, error: { code: 'INVALID_OPTION', message } },
    ]);
  }
  expect(await redis.server.admin.keys('names:*audit*')).toEqual([]);
});

test('a ban by the command is logged for both forms of an address, and list knows what is not stored yet', async () => {
  const { json } = deskFor(redis.server.url, 'bans').declaring(declare);
  await json('block', '203.0.113.7', '--note', 'flood');
  await json('unblock', '203.0.113.7', '--as', 'address', '--note', 'over');
  const { entries } = await json('audit');
  expect(entries.map(({ action, key, note }) => [action, key, note])).toEqual([
    ['unban', '["ip","203.0.113.7"]', 'over'],
    ['ban', '["ip","203.0.113.7"]', 'flood'],
    ['ban', '203.0.113.7', 'flood'],
  ]);
  expect((await json('list')).limits.map(({ name, values }) => [name, values])).toEqual([
    ['login', 0],
    ['tokens', 0],
    ['wallet', 0],
  ]);
});

test('a campaign is inspected, ranked, exported and reset, with a config and without', async () => {
  const { app, json, knowing } = deskFor(redis.server.url, 'sale');
  const sale = {
    name: 'sale',
    limit: 5,
    window: { from: '2020-01-01', until: '2100-01-01' },
    timeZone: 'Asia/Tokyo',
    key: 'ann',
  };
  await app((limiter) => limiter.consume({ ...sale, cost: 2 }));
  const resetAt = '2099-12-31T15:00:00.000Z';
  expect(await json('inspect', 'ann')).toMatchObject({ entries: [{ value: 2, resetAt }] });
  expect(await json('top', '--name', 'sale')).toMatchObject({ entries: [{ value: 2 }] });
  expect(await json('export', '--name', 'sale')).toMatchObject({ code: 0, settled: 2 });
  await knowing(sale).json('grant', 'ann', '1', '--name', 'sale');
  expect(await knowing(sale).json('inspect', 'ann')).toMatchObject({ standings: [{ used: 2, limit: 6, resetAt }] });
  expect(await knowing(sale).json('export', 'ann', '--name', 'sale')).toMatchObject({ used: 2, end: resetAt });
  expect(await json('reset', 'ann', '--all')).toMatchObject({ cleared: [{ value: 2 }] });
});

test("a CommonJS config with the app's own client needs a URL only for what walks the keys", async () => {
  const { url } = redis.server;
  const file = join(folder(), 'config.cjs');
  const [ours, ioredis] = [join(ROOT, 'dist/cjs/main/src/index.js'), require.resolve('ioredis')].map((path) =>
    JSON.stringify(path),
  );
  writeFileSync(
    file,
    `const limiter = require(${ours}).createLimiter({ redis: new (require(${ioredis}).Redis)('${url}'), prefix: 'own', timeout: '20s' });
    exports.default = { limiter, limits: [{ name: 'api', limit: 5, window: '36500d' }] };`,
  );
  const run = (line, env = {}) => tallygate([...line.split(' '), '--config', file], env);
  expect((await run('grant ann 2 --name api')).code).toBe(0);
  expect((await run('inspect ann')).stdout).toContain('0 of 7');
  expect(await run('top --name api')).toMatchObject({ code: 2, stderr: expect.stringContaining('add --redis') });
  expect((await run('top --name api', { REDIS_URL: url })).stdout).toMatch(/0 used +ann/);
});

test('a config that is missing, wrong, in memory or contradicted is wrong usage, and says so', async () => {
  const { url } = redis.server;
  const sound = commandWithConfig({ redis: url }, declare);
  const runs = await Promise.all([
    tallygate(['audit', '--config', 'nowhere.js']),
    tallygate(['audit'], { TALLYGATE_CONFIG: require.resolve('../jest.config.js') }),
    commandWithConfig({}, declare).text('audit'),
    sound.text('audit', '--prefix', 'other'),
    tallygate(['credits', 'acme', '--redis', url]),
  ]);
  const causes = [
    'cannot load the config nowhere.js',
    'write export default',
    'counts in memory',
    'leave out --redis and --prefix',
    'add --config',
  ];
  expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual(
    causes.map((cause) => [2, expect.stringContaining(cause)]),
  );
});
