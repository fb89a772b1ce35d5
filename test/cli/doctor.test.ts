import { createLimiter } from 'tallygate';
import { RedisCluster } from '../support/cluster';
import { RedisServer } from '../support/redis';
import { cellsOf, commandFor, tallygate } from './run';

let server: RedisServer;
afterEach(() => server.stop());

/** A loaded machine makes anything slow, so the slow log starts off and latency is left out. */
async function start(...args) {
  server = await RedisServer.start(['--slowlog-log-slower-than', '-1', ...args]);
  const limiter = createLimiter({ redis: server.url, timeout: '20s' });
  await limiter.counter({ name: 'points' }).set('alice', 5);
  await limiter.close();
}

const troubles = (checks) =>
  Object.fromEntries(
    checks
      .filter(({ check, status }) => status !== 'ok' && check !== 'latency')
      .map(({ check, status, detail }) => [check, `${status}: ${detail}`]),
  );

test('a sound server passes every check', async () => {
  await start('--appendonly', 'yes');
  const { code, stdout } = await commandFor(server.url).text('doctor');
  expect(code).toBe(0);
  expect(cellsOf(stdout).slice(0, 15)).toEqual([
    [`Server 127.0.0.1:${server.port}`],
    [''],
    ['STATUS', 'CHECK', 'FOUND'],
    ['ok', 'version', expect.stringMatching(/^(redis|valkey) \d+\.\d+\.\d+$/)],
    ['ok', 'slow scripts', 'none in the slow log'],
    ['ok', 'script', 'charged, reserved, settled and reset a trial key'],
    ['ok', 'TIME permission', 'scripts may call TIME'],
    ['ok', 'clock offset', 'within 1s of this machine'],
    [expect.stringMatching(/^(ok|warn)$/), 'latency', expect.stringMatching(/^\d+\.\d ms a decision/)],
    ['ok', 'eviction policy', 'noeviction'],
    ['ok', 'memory', expect.stringMatching(/^\d+ MB used, with no maxmemory$/)],
    ['ok', 'persistence', 'append-only file'],
    ['ok', 'keys', '1 under the prefix tg'],
    ['ok', 'keys without a TTL', 'none, apart from counters'],
    ['ok', 'corrupt values', 'none'],
  ]);
});

test('a neglected server gets advice for each fault, and exit code 1', async () => {
  await start('--maxmemory-policy', 'allkeys-lru');
  const { admin } = server;
  await admin.set('tg:1:{bob}:points', '\x1b[31mnan');
  await admin.hset('tg:1:{bob}:stock', 'a', 1);
  await admin.set('tg:1:{bob}:exports:slots', '-1');
  await admin.set('tg:1:{bob}:stock:holds', '1');
  await admin.set('tg:1:{bob}:~once:x', '[');
  await admin.set('tg:1:{bob}:api:1m:20200101T0000', '3');
  await admin.set('tg:1:{bob}:api:60s:now', '3');
  await admin.config('SET', 'slowlog-log-slower-than', '0');
  await admin.eval('return 1', 0, 'a-secret');
  await admin.config('SET', 'slowlog-log-slower-than', '-1');

  // Every reading of the process's own clock is an hour behind, to the nearest minute.
  const slowClock = ['--import', 'data:text/javascript,const{now}=Date;Date.now=()=>now()-3570000'];
  const { code, stdout } = await tallygate(['doctor', '--json'], { REDIS_URL: server.url }, slowClock);
  const { checks } = JSON.parse(stdout);
  expect(code).toBe(1);
  expect(troubles(checks)).toEqual({
    'slow scripts': expect.stringMatching(/^warn: 1 in the slow log, the longest \d+ ms$/),
    'clock offset': expect.stringMatching(/^warn: 59m \d+s ahead of this machine$/),
    'eviction policy': 'warn: allkeys-lru, with no key evicted so far',
    persistence: 'warn: no append-only file',
    keys: 'warn: 6 under the prefix tg, and 1 that Tallygate did not write',
    'keys without a TTL': 'warn: 1 key that should expire',
    'corrupt values': 'fail: 5 keys, on which every decision fails',
  });
  expect(checks.filter(({ status, advice }) => (status === 'ok') !== (advice === undefined))).toEqual([]);
  expect(checks.at(-1).examples).toEqual([
    '"tg:1:{bob}:exports:slots" (key bob, name exports) holds "-1"',
    '"tg:1:{bob}:points" (key bob, name points) holds "\\u001b[31mnan"',
    '"tg:1:{bob}:stock" (key bob, name stock) is of the wrong Redis type',
    '"tg:1:{bob}:stock:holds" (key bob, name stock) is of the wrong Redis type',
    '"tg:1:{bob}:~once:x" holds "["',
  ]);
  expect(stdout).not.toContain('a-secret');
});

test('a full server that has evicted keys fails the script and the eviction check', async () => {
  await start('--appendonly', 'yes', '--maxmemory-policy', 'volatile-lru');
  await server.admin.set('cached', 'x', 'EX', 100);
  await server.admin.config('SET', 'maxmemory', '1');
  const { code, checks } = await commandFor(server.url).json('doctor');
  expect(code).toBe(1);
  expect(troubles(checks)).toEqual({
    script: expect.stringMatching(/^fail: .*out of memory \(OOM\)/),
    'eviction policy': expect.stringMatching(/^fail: volatile-lru, and \d+ keys? evicted so far$/),
    memory: expect.stringMatching(/^warn: \d+ MB used of 1 MB$/),
  });
});

test('a check that the server forbids is reported as such, and the others are still made', async () => {
  await start();
  await server.admin.acl('SETUSER', 'app', 'on', '>pw', '~tg:*', '+@read', '+@write', '+@scripting', '-scan');
  await server.admin.acl('SETUSER', 'viewer', 'on', '>pw', '~*', '+@all', '-@scripting');
  const [app, viewer] = await Promise.all(
    ['app', 'viewer'].map((user) => commandFor(server.url.replace('//', `//${user}:pw@`)).json('doctor')),
  );
  const forbids = (what) => `forbidden: not checked: the server forbids ${what}`;
  expect(JSON.stringify(viewer)).not.toContain('viewer');
  expect([app.code, viewer.code]).toEqual([0, 1]);
  expect(troubles(app.checks)).toEqual({
    'slow scripts': forbids('SLOWLOG'),
    'TIME permission': 'warn: scripts may not call TIME',
    'clock offset': forbids('TIME'),
    'eviction policy': forbids('INFO'),
    memory: forbids('INFO'),
    persistence: forbids('INFO'),
    keys: forbids('SCAN'),
    'keys without a TTL': forbids('SCAN'),
    'corrupt values': forbids('SCAN'),
  });
  expect(troubles(viewer.checks)).toMatchObject({
    script: expect.stringMatching(/^fail: .*NOPERM/),
    'corrupt values': forbids('the script or a command in it'),
  });
});

test.each([
  ['that announces an address which cannot be reached', ['CONFIG', 'SET', 'cluster-announce-port', '1']],
  ['that hides its slots', ['ACL', 'SETUSER', 'default', '-cluster']],
])('one endpoint %s is named, and its keys are read', async (_, command) => {
  [server] = (await RedisCluster.start(1)).servers;
  await server.admin.call(...command);
  for (const key of ['ann', 'bob', 'cy']) await server.admin.set(`tg:1:{${key}}:points`, 5);
  const { text, json } = commandFor(server.url);
  const [{ code, topology, checks }, { stdout }] = await Promise.all([json('doctor'), text('top', '--name', 'points')]);
  expect([code, topology]).toEqual([0, 'endpoint']);
  expect(checks.filter(({ check }) => ['topology', 'script', 'keys'].includes(check))).toMatchObject([
    { status: 'ok', detail: expect.stringContaining('enforces Cluster slots') },
    { status: 'ok' },
    { status: 'ok', detail: '3 under the prefix tg' },
  ]);
  expect(stdout).toMatch(/ann.*bob.*cy/s);
});

test('a server without HELLO is examined, and its lack of ZMSCORE fails the script', async () => {
  server = await RedisServer.start(['--rename-command', 'HELLO', '', '--rename-command', 'ZMSCORE', '']);
  const { code, topology, checks } = await commandFor(`${server.url}?family=0`).json('doctor');
  expect([code, topology, checks[0].status]).toEqual([1, 'single', 'ok']);
  expect(troubles(checks).script).toMatch(/^fail: Redis lacks or forbids ZMSCORE/);
});

test('partitions are followed, and a count that was stored without them fails', async () => {
  await start();
  await server.admin.set('tg:1:{~}:~partitions', 4);
  const limiter = createLimiter({ redis: server.url, timeout: '20s', partitions: 4 });
  await limiter.counter({ name: 'points' }).set('bob', 7);
  await limiter.close();
  const { json } = commandFor(server.url);
  expect(troubles((await json('doctor')).checks)).toEqual({
    persistence: 'warn: no append-only file',
    keys: 'fail: 2 under the prefix tg, in 4 partitions, of which 1 stored without partitions',
  });
  expect(await json('reset', 'bob', '--name', 'points')).toMatchObject({ cleared: [{ key: 'bob', value: 7 }] });
  expect(await server.admin.keys('*bob*points')).toEqual([]);
});
