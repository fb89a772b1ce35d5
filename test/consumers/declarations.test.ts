// What a user's editor and compiler get from the built declarations.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, copyBuild, errorsOf, lend, readSurface, useFolders } from './projects';

jest.setTimeout(120_000);

const PACKAGES = `express-rate-limit fastify hono @koa/router @nestjs/common @nestjs/core @nestjs/throttler
  @opentelemetry/api prom-client @types/express @types/koa @types/node`.split(/\s+/);

const EXPRESS = `import type { Express, Request, Response } from 'express'; declare const app: Express;`;
const NEST = `import { Get, Post, UseGuards } from '@nestjs/common';`;

/** What an example takes for granted, beside its entry point's exports and the names in examples.d.ts. */
const SETTINGS = {
  tallygate: EXPRESS,
  'tallygate/express': `${EXPRESS} declare const req: Request;`,
  'tallygate/koa': `import type Koa from 'koa'; import type { Context } from 'koa'; import type Router from '@koa/router';
    declare const app: Koa, router: Router, ctx: Context;`,
  'tallygate/fastify': `import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
    declare const app: FastifyInstance, request: FastifyRequest;`,
  'tallygate/nestjs': `${NEST} declare const request: object;`,
  'tallygate/hono': `import type { Context, Hono } from 'hono'; declare const app: Hono, c: Context;`,
  'tallygate/fetch': 'declare const request: Request;',
  'tallygate/express-rate-limit': `${EXPRESS} import { rateLimit } from 'express-rate-limit';
    declare const store: TallygateStore;`,
  'tallygate/throttler': `import { ThrottlerModule } from '@nestjs/throttler'; declare const storage: TallygateStorage;`,
  'tallygate/console': `${EXPRESS} import type Router from '@koa/router';
    declare const router: Router, support: SupportConsole;`,
  'tallygate/prometheus': `${EXPRESS} import { register } from 'prom-client';`,
  'tallygate/opentelemetry': `declare const meterProvider: import('@opentelemetry/api').MeterProvider;`,
};

const folder = useFolders();
let surface = [];
let project = '';

beforeAll(async () => {
  surface = await readSurface();
  project = folder();
  copyBuild(project);
  lend(project, PACKAGES);
});

/** Every function, class and method, with the entry point that exports it. */
const callables = () =>
  surface.flatMap((entry) =>
    entry.exports.flatMap(({ name, isValue, examples, methods }) => [
      ...(isValue ? [{ entry, name, examples }] : []),
      ...methods.map((method) => ({ entry, name: `${name}.${method.name}`, examples: method.examples })),
    ]),
  );

function moduleOf(entry, example) {
  const names = entry.exports.map(({ name }) => name);
  const code = example.replace(/^```\w*$/gm, '').trim();
  const body = code.startsWith('@') ? `class Example {\n${code}\n}` : code;
  return `import { ${names} } from '${entry.name}';\n${SETTINGS[entry.name] ?? ''}\n${body}\n`;
}

function errorsIn(modules, options, ambient = []) {
  const files = modules.map(([name, code]) => {
    const file = `${name.replaceAll('/', '-')}.mts`;
    writeFileSync(join(project, file), code);
    return file;
  });
  return errorsOf(compile(project, [...ambient, ...files], { skipLibCheck: true, lib: ['es2023'], ...options }));
}

test('every function, class and method has an example that uses it', () => {
  const all = callables();
  expect(all.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['createLimiter', 'Limiter.consume', 'TallygateModule.forRoot', 'TallygateStore.get']),
  );
  const bare = all.filter(({ name, examples }) => !examples.some((code) => code.includes(name.split('.').at(-1))));
  expect(bare.map(({ entry, name }) => `${name} of ${entry.name}`)).toEqual([]);
});

test('every example compiles, and a wrong one does not', async () => {
  cpSync(join(__dirname, 'examples.d.ts'), join(project, 'examples.d.ts'));
  const modules = callables()
    // Every adapter exports it, and its example is for Express.
    .filter(({ entry, name }) => name !== 'ipKey' || entry.name === 'tallygate/express')
    .flatMap(({ entry, name, examples }) =>
      examples.map((example) => [`${entry.name}.${name}`, moduleOf(entry, example)]),
    )
    // A file system may not tell `quota` from `Quota`.
    .map(([name, code], index) => [`${name}.${index}`, code]);
  modules.push(['wrong', moduleOf(surface[0], `await limiter.consume({ ...plan, windw: '1m' });`)]);
  const options = { noEmit: true, declaration: false, experimentalDecorators: true };
  expect(await errorsIn(modules, options, ['examples.d.ts'])).toEqual([expect.stringMatching(/^wrong\.mts.*windw/s)]);
});

test('a user’s declarations can name the type of every export, and of each of its members', async () => {
  const modules = surface.map(({ name: entry, exports }) => {
    const lines = exports.flatMap(({ name, isValue, isObject }) => [
      ...(isValue ? [`export const value${name} = [entry.${name}];`] : []),
      // A spread makes the compiler write out each member. These two take the type of a request.
      ...(isObject
        ? [`export const copy${name} = (it: entry.${name}${/^Route/.test(name) ? '<1>' : ''}) => ({ ...it });`]
        : []),
    ]);
    return [`${entry}.names`, [`import * as entry from '${entry}';`, ...lines].join('\n')];
  });
  const errors = await errorsIn(modules, { noEmit: true });
  // The frameworks are lent by links, which hide some of their own types.
  expect(errors.filter((error) => !/TS2883.* from '\.\.\//.test(error))).toEqual([]);
});

test('the main entry point needs the types of neither Node nor the DOM', async () => {
  const own = folder();
  copyBuild(own);
  const files = ['bare.mts', 'bare.cts'];
  for (const file of files) writeFileSync(join(own, file), `export * from 'tallygate';`);
  expect(await errorsOf(compile(own, files, { noEmit: true, types: [], lib: ['es2022'] }))).toEqual([]);
});

test.each(['narrowing', 'plan', 'spelling'])('programs/%s.ts compiles as ESM and as CommonJS', async (name) => {
  const files = [`${name}.mts`, `${name}.cts`];
  for (const file of files) cpSync(join(__dirname, `programs/${name}.ts`), join(project, file));
  expect(await errorsOf(compile(project, files, { noEmit: true, skipLibCheck: true }))).toEqual([]);
});
