// A real Next.js app, built for production, with the package installed from its build as a user's would be.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { install, ROOT, run, USER_ENV, useFolders } from '../consumers/projects';
import { clientOf, statuses } from '../examples/apps';
import { until } from '../http/support/client';
import { freePort } from '../support/redis';
import { inTurn, useRedis } from '../support/stores';

jest.setTimeout(300_000);

const folder = useFolders();
const redis = useRedis();
let server: ChildProcess;
let send: ReturnType<typeof clientOf>;

beforeAll(async () => {
  const [source, project] = [folder(), folder()];
  cpSync(join(ROOT, 'dist'), join(source, 'dist'), { recursive: true });
  // Without its scripts, packing does not build it again.
  const { scripts, ...manifest } = require('../../package.json');
  writeFileSync(join(source, 'package.json'), JSON.stringify(manifest));
  const tarball = join(source, (await run(source, 'npm', 'pack', '--silent')).trim());
  await install(project, tarball, 'next@16', 'react@19', 'react-dom@19');
  cpSync(join(__dirname, 'next-app'), project, { recursive: true });

  const port = await freePort();
  const env = { ...USER_ENV, NODE_ENV: 'production', NEXT_TELEMETRY_DISABLED: '1', REDIS_URL: redis.server.url };
  const next = join(project, 'node_modules/next/dist/bin/next');
  await promisify(execFile)(process.execPath, [next, 'build'], { cwd: project, env });
  server = spawn(process.execPath, [next, 'start', '-H', '127.0.0.1', '-p', String(port)], { cwd: project, env });
  send = clientOf(port);
  await until(
    () =>
      send('GET /open').then(
        ({ status }) => status,
        () => 0,
      ),
    200,
  );
});

afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'close');
});

test('proxy.js limits in Redis, and adds its headers when its handler returns nothing', async () => {
  const responses = await inTurn(3, () => send('GET /api/hello', { 'x-user': 'ann' }));
  expect(responses.map(({ status, headers, body }) => [status, headers.ratelimit, body.hello ?? body.title])).toEqual([
    [200, '"api";r=1;t=86400', 'world'],
    [200, '"api";r=0;t=86400', 'world'],
    [429, '"api";r=0;t=86400', 'Quota exceeded'],
  ]);
  expect(responses[2].headers['retry-after']).toBe('86400');
  expect(await redis.server.admin.get('tg:1:{ann}:api:day:19700101')).toBe('2');
});

test.each([
  ['next', { hello: 'world' }],
  ['rewrite', 'open'],
])('it keeps what NextResponse.%s means', async (how, expected) => {
  const { status, headers, body } = await send(`GET /api/hello?${how}`, { 'x-user': how });
  expect([status, headers.ratelimit, body]).toEqual([200, '"api";r=1;t=86400', expected]);
});

test('a route handler behind it holds an estimate, and settles it', async () => {
  const responses = await inTurn(2, (index) => send('POST /api/chat', { 'x-user': `user${index}` }));
  expect([statuses(responses), responses[0].body]).toEqual([[200, 429], { status: 'settled' }]);
  expect(await redis.server.admin.get('tg:1:{all}:tokens:day:19700101')).toBe('70');
});
