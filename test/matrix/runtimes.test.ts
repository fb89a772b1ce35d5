import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createLimiter } from 'tallygate';
import { WebSocket } from 'ws';
import { clientOf, statuses, tally } from '../examples/apps';
import { until } from '../http/support/client';
import { freePort } from '../support/redis';
import { inTurn, standing, times, useRedis } from '../support/stores';

jest.setTimeout(300_000);

const ROOT = join(__dirname, '../..');
const OFFLINE = { ...process.env, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1', NO_COLOR: '1' };
const outputOf = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', env: OFFLINE }).trim();
const redis = useRedis();
beforeEach(() => redis.server.admin.flushall());

describe.each([
  ['bun', ['--no-install']],
  [
    'deno',
    ['run', '--no-lock', '--cached-only', '--allow-net=127.0.0.1', '--allow-env', '--allow-read', '--allow-sys'],
  ],
])('on %s', (runtime, flags) => {
  /** Runs a program for the enclosing `describe`. */
  function useProgram(file, env = {}) {
    const app = { child: undefined, port: 0, send: undefined, stderr: '' };
    beforeAll(async () => {
      const found = outputOf(process.execPath, join(ROOT, 'scripts/tools.js'), runtime);
      // npm's deno is a launcher, and killing that would leave the program running.
      const program = runtime === 'deno' ? outputOf(found, 'eval', 'console.log(Deno.execPath())') : found;
      app.port = await freePort();
      app.send = clientOf(app.port);
      app.child = spawn(program, [...flags, join(ROOT, file)], {
        cwd: join(ROOT, file, '..'),
        env: { ...OFFLINE, ...env, PORT: String(app.port), REDIS_URL: redis.server.url },
      });
      app.child.stderr.on('data', (chunk) => {
        app.stderr += chunk;
      });
      await new Promise((resolve, reject) => {
        app.child.stdout.once('data', resolve);
        app.child.once('close', () => reject(new Error(app.stderr)));
      });
    });
    afterAll(() => void app.child?.kill('SIGKILL'));
    return app;
  }

  describe('the fetch example', () => {
    const app = useProgram('examples/dist/fetch.js');

    test('counts each address in Redis, and refuses what is past a quota', async () => {
      const responses = await inTurn(4, () => app.send('POST /coupons'));
      expect(responses.map(({ status, body }) => [status, body.leftToday ?? body['violated-policies']])).toEqual([
        [200, 2],
        [200, 1],
        [200, 0],
        [429, ['coupons']],
      ]);
      expect(responses[3].headers.ratelimit).toMatch(/^"api";r=\d+;t=\d+, "coupons";r=0;t=\d+$/);
      expect(await redis.server.admin.keys('tg:1:{(ip,127.0.0.1)}:coupons:day:*')).toHaveLength(1);
      expect(tally(await times(20, () => app.send('POST /reports')))).toEqual({ 200: 2, 429: 18 });
      expect(app.stderr).toBe('');
    });
  });

  describe.each(['hono', 'hono5'])('with %s', (HONO) => {
    const app = useProgram('test/matrix/runtime-app.mjs', { HONO });

    test("Hono counts by the runtime's client address", async () => {
      expect(statuses(await inTurn(3, () => app.send('GET /hono/daily')))).toEqual([200, 200, 429]);
      expect(await redis.server.admin.get('tg:1:{(ip,127.0.0.1)}:daily:day:19700101')).toBe('2');
    });

    test.each(['hono', 'fetch', 'counted'])(
      'a whole body below /%s is sent as it is without a limit',
      async (prefix) => {
        const shapeOf = ({ status, headers, body }) => [
          status,
          headers['content-type'],
          headers['content-length'],
          body,
        ];
        for (const name of ['text', 'json']) {
          const limited = await app.send(`GET /${prefix}/${name}`);
          expect(shapeOf(limited)).toEqual(shapeOf(await app.send(`GET /unlimited/${name}`)));
          expect(limited.headers.ratelimit).toMatch(/;r=\d/);
        }
      },
    );

    test.each(['hono', 'fetch'])('a stream below /%s keeps its slot until its client leaves', async (prefix) => {
      const limiter = createLimiter({ redis: redis.server.url, clock: () => 0, timeout: '20s' });
      const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' };
      const client = new AbortController();
      const cancelled = async () => (await app.send('GET /cancelled')).body;
      const before = await cancelled();
      const { body } = await fetch(`http://127.0.0.1:${app.port}/${prefix}/stream`, { signal: client.signal });
      expect(Buffer.from((await body.getReader().read()).value).toString()).toBe('first');
      expect((await app.send(`GET /${prefix}/text`)).status).toBe(429);
      client.abort();
      await until(async () => (await standing(limiter, slots)).used, 0).finally(() => limiter.close());
      await until(cancelled, before + 1);
    });

    // Bun shows a socket only to the server's own listeners, which Hono's upgradeWebSocket has and a bare handler has not.
    test.each(['/hono/socket', ...(runtime === 'deno' ? ['/fetch/slot-socket'] : [])])(
      'a WebSocket on %s keeps its slot, and is renewed, until either end closes it',
      async (path) => {
        const limiter = createLimiter({ redis: redis.server.url, clock: () => 0, timeout: '20s' });
        const taken = async () =>
          (await standing(limiter, { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1m', key: 'k' })).used;
        const calls = async () =>
          Number(/evalsha:calls=(\d+)/.exec(await redis.server.admin.info('commandstats'))?.[1] ?? 0);
        const closed = async () => (await app.send('GET /closed')).body;
        async function open() {
          const socket = new WebSocket(`ws://127.0.0.1:${app.port}${path}`);
          await once(socket, 'open');
          return socket;
        }
        const ends = path === '/hono/socket' ? ['close', 'terminate', 'ask'] : ['close', 'terminate'];
        const closedBefore = await closed();
        try {
          for (const end of ends) {
            const socket = await open();
            const before = await calls();
            await until(async () => (await calls()) > before + 5, true);
            await expect(open()).rejects.toThrow('429');
            if (end === 'ask') socket.send('close it');
            else socket[end]();
            await until(taken, 0);
          }
        } finally {
          await limiter.close();
        }
        if (path === '/hono/socket') expect(await closed()).toBe(closedBefore + 3);
      },
    );

    test('WebSocket handshakes are counted, and refused past the limit', async () => {
      async function open() {
        const socket = new WebSocket(`ws://127.0.0.1:${app.port}/fetch/socket`);
        await once(socket, 'open');
        socket.close();
      }
      await inTurn(2, open);
      await expect(open()).rejects.toThrow('429');
      // Deno has a notice for any program that reads a request's signal.
      expect(app.stderr.replace(/^Deno\.serve: request\.signal .*\n/, '')).toBe('');
    });
  });
});
