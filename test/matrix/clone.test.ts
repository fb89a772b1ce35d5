import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { copySource, install, limitsBy, run, USER_ENV, useFolders } from '../consumers/projects';
import { clientOf, statuses } from '../examples/apps';
import { freePort } from '../support/redis';
import { inTurn, useRedis } from '../support/stores';

jest.setTimeout(300_000);

const folder = useFolders();
const redis = useRedis();
let clone = '';

beforeAll(async () => {
  clone = await copySource(folder());
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await run(clone, 'git', 'init', '--quiet');
  await run(clone, 'git', 'add', '--all');
  await run(clone, 'git', ...author, 'commit', '--quiet', '--no-verify', '--message', 'Source');
});

test('npm install git+file://… builds a package that runs a limit by import and by require', async () => {
  const project = await install(folder(), `git+${pathToFileURL(clone)}`);
  for (const how of ['import', 'require']) {
    expect(await limitsBy(how, project, redis.server.url)).toBe('true true false\ntrue true false\n');
  }
});

test('npm start installs, builds and serves the demo', async () => {
  const port = await freePort();
  // In a process group of its own, so that the demo ends with npm.
  const npm = spawn('npm', ['start'], {
    cwd: clone,
    env: { ...USER_ENV, PORT: String(port), HOST: '127.0.0.1', REDIS_URL: '' },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
    timeout: 280_000,
  });
  const closed = once(npm, 'close');
  try {
    await new Promise((resolve, reject) => {
      let output = '';
      const hear = (chunk) => {
        output += chunk;
        if (output.includes(`Listening on http://127.0.0.1:${port}`)) resolve(undefined);
      };
      npm.stdout.on('data', hear);
      npm.stderr.on('data', hear);
      npm.on('exit', () => reject(new Error(output)));
    });
    expect(statuses(await inTurn(6, () => clientOf(port)('POST /buy')))).toEqual([200, 200, 200, 200, 200, 409]);
  } finally {
    if (npm.exitCode === null) process.kill(-npm.pid, 'SIGKILL');
    await closed;
  }
});
