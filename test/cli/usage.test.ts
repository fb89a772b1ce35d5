import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLimiter } from 'tallygate';
import { parseCommandLine } from '../../packages/console/src/command/arguments';
import { freePort, RedisServer } from '../support/redis';
import { useRedis } from '../support/stores';
import { addSupportUser, commandFor, tallygate } from './run';

const redis = useRedis();
beforeAll(async () => {
  const limiter = createLimiter({ redis: redis.server.url, prefix: 'shop', timeout: '20s' });
  await limiter.reserve({ name: 'api', limit: 5, window: '36500d', hold: '1h', key: 'alice' });
  await limiter.close();
});

test('help needs no server', async () => {
  const { code, stdout } = await tallygate(['inspect', '--help']);
  expect([code, stdout]).toEqual([0, expect.stringContaining('tallygate reset <key> --name <name>')]);
});

test('there is no default server', async () => {
  const message = 'no server was given: add --redis redis://host:port, or set REDIS_URL';
  const [text, json] = await Promise.all([tallygate(['doctor']), tallygate(['doctor', '--json'], { REDIS_URL: ' ' })]);
  expect(text).toEqual({ code: 2, stdout: '', stderr: `tallygate: ${message}\n` });
  expect([json.code, JSON.parse(json.stdout)]).toEqual([2, { error: { code: 'INVALID_OPTION', message } }]);
});

test.each([
  ['inspct a', 'command "inspct" is not known: use one of "inspect", "reset", "top", "doctor"'],
  ['inspect', 'inspect needs a user id or an address'],
  ['inspect a b', 'inspect takes one key, not 2'],
  ['inspect -5', 'A key that starts with a dash goes after --'],
  ['inspect a --all', '--all does not apply to inspect'],
  ['inspect a --as address', 'is not an IP address'],
  ['inspect [a] --as json', 'is not a key in JSON'],
  ['inspect a --prefix {x}', 'prefix "{x}" is not valid'],
  ['reset a', 'reset needs either --name <name> or --all'],
  ['reset a --all --name api', 'reset needs either --name <name> or --all'],
  ['reset a --all=false', '--all takes no value'],
  ['reset a --name --dry-run', '--name needs a value'],
  ['reset a --name x --name y', '--name is given twice'],
  ['reset a --all --dryrun', '"--dryrun" is not an option'],
  ['top api', 'top takes no key: write top --name <name>'],
  ['top --name api --count 0', '--count "0" is not valid'],
  ['doctor --timeout soon', '--timeout "soon" is not a duration'],
  ['doctor --redis redis://', 'host'],
  ['redis://:hunter2@127.0.0.1:1 doctor', 'a Redis URL goes after --redis'],
  ['doctor --url=redis://:hunter2@127.0.0.1:1', 'a Redis URL goes after --redis'],
  ['doctor --redis :hunter2@127.0.0.1:1', 'is not a valid URL'],
  ['doctor --redis redis://hunter2:1#@127.0.0.1:1', /%23|percent-encoded/],
])('"%s" is refused before any connection is made', (line, message) => {
  const parse = () => parseCommandLine(line.split(' '), { REDIS_URL: redis.server.url });
  expect(parse).toThrow(message);
  expect(parse).not.toThrow('hunter2');
});

test('finding nothing exits with 1 and says what there is instead', async () => {
  const shop = commandFor(redis.server.url, 'shop');
  const runs = await Promise.all([
    commandFor(redis.server.url).text('inspect', 'alice'),
    shop.text('reset', 'alice', '--name', 'API'),
    shop.text('top', '--name', 'apl'),
  ]);
  expect(runs.map(({ code, stdout }) => [code, stdout])).toEqual([
    [1, 'Nothing is stored for alice.\nNo usage was seen under the prefix tg: try --prefix with shop.\n'],
    [1, 'Nothing is stored for alice under the name API.\nIt has: api.\n'],
    [1, 'No one is using apl just now.\nNames seen under the prefix shop: api.\n'],
  ]);
});

test('a server that is absent, refuses the password or hangs is exit code 3, with no credentials', async () => {
  const { server } = redis;
  const closed = await freePort();
  const at = (port, ...more) => tallygate(['doctor', '--redis', `redis://someone:hunter2@127.0.0.1:${port}`, ...more]);
  const runs = await Promise.all([at(closed), at(server.port)]);
  server.signal('SIGSTOP');
  runs.push(await at(server.port, '--timeout', '200ms').finally(() => server.signal('SIGCONT')));
  expect(runs.map(({ code, stdout, stderr }) => [code, stdout, stderr])).toEqual([
    [3, '', expect.stringMatching(`^tallygate: cannot connect to 127.0.0.1:${closed}: .*ECONNREFUSED.*\n$`)],
    [3, '', expect.stringContaining('check the credentials')],
    [3, '', `tallygate: cannot connect to 127.0.0.1:${server.port}: no answer within 200ms\n`],
  ]);
  expect(JSON.stringify(runs)).not.toMatch(/someone|hunter2/);
});

test('a Sentinel, and a Cluster with slots that no one serves, are named as such', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tallygate-sentinel-'));
  writeFileSync(join(folder, 'sentinel.conf'), '');
  const servers = await Promise.all([
    RedisServer.start([join(folder, 'sentinel.conf'), '--sentinel']),
    RedisServer.start(['--cluster-enabled', 'yes', '--cluster-port', String(await freePort())]),
  ]);
  const runs = await Promise.all(servers.map(({ url }) => commandFor(url).text('inspect', 'alice')));
  await Promise.all(servers.map((server) => server.stop()));
  rmSync(folder, { recursive: true });
  expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual([
    [2, expect.stringContaining('is a Sentinel: give the primary')],
    [3, 'tallygate: the Cluster has 16,384 slots with no server: run redis-cli --cluster check\n'],
  ]);
});

test('the documented ACL lets support look but not reset', async () => {
  await addSupportUser(redis.server, 'shop', 'password');
  const { json } = commandFor(redis.server.url.replace('//', '//support:password@'), 'shop');
  const [inspected, reset, log] = await Promise.all([
    json('inspect', 'alice'),
    json('reset', 'alice', '--all'),
    json('audit'),
  ]);
  expect(log).toEqual({ code: 1, entries: [] });
  expect(inspected).toMatchObject({ code: 0, entries: [{ value: 1, holds: [{ amount: 1 }] }] });
  expect(reset).toMatchObject({ code: 3, error: { message: expect.stringMatching(/NOPERM/) } });
  expect(reset.error.message).not.toContain('support');
});

test('a long scan shows its progress on standard error, apart from the JSON', async () => {
  const { admin, url } = redis.server;
  await admin.select(1);
  await admin.eval("for index = 1, 110000 do redis.call('SET', index, 1) end", 0);
  const { stdout, stderr } = await commandFor(`${url}/1`).text('inspect', 'alice', '--json');
  expect(stderr).toMatch(/^(Scanning: about [\d,]+ of 110,000 keys\n)+$/);
  expect(JSON.parse(stdout)).toEqual({ entries: [] });
});
