import { once } from 'node:events';
import { cpSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, copySource, install, lend, limitsBy, ROOT, run, tool, useFolders } from '../consumers/projects';
import { clientOf, launch } from '../examples/apps';
import { inTurn, useRedis } from '../support/stores';

jest.setTimeout(300_000);

const folder = useFolders();
const redis = useRedis();
let tarball = '';
let project = '';

beforeAll(async () => {
  const source = await copySource(folder());
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  tarball = join(source, (await run(source, 'npm', 'pack', '--silent')).trim());
  project = await install(folder(), tarball);
});

test.each(['import', 'require'])('a limit runs by %s, in memory and on Redis', async (how) => {
  expect(await limitsBy(how, project, redis.server.url)).toBe('true true false\ntrue true false\n');
});

test('it holds the build and the manual, and installs no framework', () => {
  expect(readdirSync(join(project, 'node_modules/tallygate')).sort()).toEqual([
    'ARCHITECTURE.md',
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'dist',
    'docs',
    'examples',
    'monitoring',
    'package.json',
  ]);
  const installed = readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'));
  expect(installed.sort()).toEqual(['@redis', 'cluster-key-slot', 'fastify-plugin', 'ipaddr.js', 'redis', 'tallygate']);
});

test('it installs beside older frameworks, and limits an Express app there', async () => {
  const own = folder();
  const older = ['@nestjs/common@10', '@nestjs/core@10', 'fastify@4', 'hono@3', 'prom-client@14', 'express@4'];
  writeFileSync(join(own, 'package.json'), '{ "private": true }');
  for (const packages of [older, [tarball]]) await run(own, 'npm', 'install', '--no-audit', '--no-fund', ...packages);
  const script = `
    const app = require('express')().use(require('tallygate/express').rateLimit({ limit: 1, window: 'year' }));
    const server = app.use((req, res) => res.end()).listen(0, '127.0.0.1', async () => {
      for (const _ of [1, 2]) console.log((await fetch('http://127.0.0.1:' + server.address().port)).status);
      server.close();
    });`;
  expect(await run(own, 'node', '-e', script)).toBe('200\n429\n');
});

test('the imported and the required copy know each other’s limiters and errors', async () => {
  const script = `
    import('tallygate').then(({ createLimiter, TallygateError }) => {
      const { quota } = require('tallygate/express');
      console.log(typeof quota({ limiter: createLimiter(), name: 'a', limit: 1, window: '1m' }));
      try { quota({}); } catch (error) { console.log(error instanceof TallygateError); }
    });`;
  expect(await run(project, 'node', '-e', script)).toBe('function\ntrue\n');
});

test('tallygate/lua/counter.lua runs by itself', async () => {
  const script = await run(
    project,
    'node',
    '-p',
    'fs.readFileSync(require.resolve("tallygate/lua/counter.lua"), "utf8")',
  );
  const add = (delta, policy) => redis.server.admin.eval(script, 1, 'seats', delta, 0, 10, policy);
  expect([await add(7, 'reject'), await add(7, 'reject'), await add(7, 'clamp')]).toEqual([
    [0, 7, 7],
    [1, 7, 0],
    [0, 10, 3],
  ]);
});

test('the tallygate command reads and resets what a limiter stored', async () => {
  const key = 'tg:1:{widget}:stock';
  const tallygate = (...args) => run(project, 'node_modules/.bin/tallygate', ...args, '--redis', redis.server.url);
  await redis.server.admin.set(key, 41);
  expect(await tallygate('inspect', 'widget')).toMatch(/stock.*\b41\b/);
  await tallygate('reset', 'widget', '--name', 'stock');
  expect(await redis.server.admin.get(key)).toBeNull();
});

test('publint finds nothing', async () => {
  expect(await run(project, tool('publint'), 'run', tarball, '--strict')).toContain('All good!');
});

test('attw finds nothing', async () => {
  const report = await run(project, tool('attw'), tarball, '--exclude-entrypoints', 'lua/counter.lua');
  expect(report).toContain('No problems found');
});

describe('with only its own framework installed, strict TypeScript needs no cast', () => {
  /** Compiles one of consumers/programs as ESM and as CommonJS, and returns the two files. */
  async function build(name, packages, options = {}) {
    const own = folder();
    cpSync(join(project, 'node_modules'), join(own, 'node_modules'), { recursive: true });
    lend(own, ['@types/node', ...packages]);
    const files = [`${name}.mts`, `${name}.cts`];
    for (const file of files) cpSync(join(__dirname, `../consumers/programs/${name}.ts`), join(own, file));
    await compile(own, files, options);
    return files.map((file) => join(own, file.replace(/ts$/, 'js')));
  }

  test.each([
    ['core', [], 'true false 60000 3 INVALID_OPTION\n'],
    ['prometheus', ['prom-client'], '1 allowed, 2 refused\n'],
    ['opentelemetry', ['@opentelemetry/api', '@opentelemetry/sdk-metrics'], '1 allowed, 2 refused\n'],
  ])('%s', async (name, packages, output) => {
    for (const file of await build(name, packages)) expect(await run(project, 'node', file)).toBe(output);
  });

  test.each([
    ['express', ['express', '@types/express'], {}],
    ['koa', ['koa', '@types/koa'], {}],
    ['fastify', ['fastify'], {}],
    ['hono', ['hono', '@hono/node-server'], {}],
    ['fetch', [], {}],
    ['express-rate-limit', ['express', '@types/express', 'express-rate-limit'], {}],
    [
      'throttler',
      ['@nestjs/common', '@nestjs/core', '@nestjs/platform-fastify', '@nestjs/throttler', 'rxjs'],
      { experimentalDecorators: true },
    ],
    [
      'nestjs',
      ['@nestjs/common', '@nestjs/core', '@nestjs/platform-fastify', 'rxjs'],
      { experimentalDecorators: true },
    ],
  ])('%s', async (name, packages, options) => {
    for (const file of await build(name, packages, options)) {
      const app = launch(file);
      try {
        const [{ port }] = await Promise.race([
          once(app.child, 'message'),
          app.ended.then(() => Promise.reject(new Error(app.stderr))),
        ]);
        expect(await inTurn(2, () => clientOf(port)('GET /orders/7'))).toMatchObject([
          { status: 200, body: 'orders' },
          { status: 429, body: 'exhausted' },
        ]);
      } finally {
        await app.stop();
      }
    }
  });
});
