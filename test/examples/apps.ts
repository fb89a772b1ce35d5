import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { freePort } from '../support/redis';
import { START, useRedis } from '../support/stores';

const PRELOAD = pathToFileURL(join(__dirname, 'clock/preload.mjs')).href;

/** Runs a program in a process of its own, whose clock stands at START. */
export function launch(file, env = {}) {
  const child = spawn(process.execPath, ['--import', PRELOAD, file], {
    env: { PATH: process.env.PATH, TEST_NOW: String(START), ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  async function ask(message) {
    child.send(message);
    return (await once(child, 'message'))[0];
  }
  const run = {
    child,
    stdout: '',
    stderr: '',
    ended: once(child, 'close').then(([code]) => code),
    /** Returns the new time. */
    advance: (ms) => ask(ms),
    /** Waits until what follows its responses is stored. */
    flush: () => ask('flush'),
    async stop() {
      child.kill('SIGKILL');
      await run.ended;
    },
  };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].on('data', (chunk) => {
      run[stream] += chunk;
    });
  }
  return run;
}

/** Returns a function that sends a request, such as `'POST /coupons'`, with headers and a JSON body. */
export const clientOf =
  (port) =>
  async (line, headers = {}, json = undefined) => {
    const [method, path] = line.split(' ');
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method,
      headers: json ? { ...headers, 'content-type': 'application/json' } : headers,
      body: JSON.stringify(json),
    });
    const isJson = response.headers.get('content-type')?.includes('json');
    const body = await (isJson ? response.json() : response.text());
    return { status: response.status, headers: Object.fromEntries(response.headers), body };
  };

/** Returns a function that starts a program on a free port and waits until it listens. It is stopped by `after`. */
export function useApps(after = afterEach) {
  const running = [];
  after(() => Promise.all(running.splice(0).map((app) => app.stop())));
  return async function start(name, env = {}, attempts = 3) {
    const port = await freePort();
    const app = launch(resolve(__dirname, '../../examples/dist', name), { PORT: String(port), ...env });
    running.push(app);
    const listening = new Promise((done) => {
      app.child.stdout.on('data', () => app.stdout.includes('Listening on') && done(true));
    });
    if (await Promise.race([listening, app.ended.then(() => false)])) {
      return Object.assign(app, { port, send: clientOf(port) });
    }
    // Another process may take the port first.
    if (attempts > 1 && app.stderr.includes('EADDRINUSE')) return start(name, env, attempts - 1);
    throw new Error(`${name} ended before it listened:\n${app.stdout}${app.stderr}`);
  };
}

export type App = Awaited<ReturnType<ReturnType<typeof useApps>>>;

/** Two processes of one example on one Redis, for the enclosing file. Requests go to each in turn. */
export function useFleet(name) {
  const start = useApps(afterAll);
  const redis = useRedis();
  let sent = 0;
  const fleet = {
    apps: [],
    redis,
    startAnother: () => start(name, { REDIS_URL: redis.server.url }),
    send: (...args) => fleet.apps[sent++ % fleet.apps.length].send(...args),
    advance: async (ms) => (await Promise.all(fleet.apps.map((app) => app.advance(ms))))[0],
  };
  beforeAll(async () => {
    fleet.apps = await Promise.all([fleet.startAnother(), fleet.startAnother()]);
  });
  beforeEach(async () => {
    // A refund from the last test would otherwise come off this one's count.
    await Promise.all(fleet.apps.map((app) => app.flush()));
    await redis.server.admin.flushall();
  });
  afterEach(() => expect(fleet.apps.map(({ stderr }) => stderr)).toEqual(['', '']));
  return fleet;
}

/** How many responses have each status. */
export function tally(responses) {
  const counts = {};
  for (const { status } of responses) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

export const statuses = (responses) => responses.map(({ status }) => status);
