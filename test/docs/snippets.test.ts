import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { compile, lend, ROOT, useFolders } from '../consumers/projects';
import { blocksOf, pagesIn, read } from './markdown';

const PACKAGES = `tallygate express express-rate-limit fastify hono koa @koa/router @nestjs/common @nestjs/graphql
  @nestjs/throttler @opentelemetry/api ioredis prom-client redis @types/express @types/koa @types/node`.split(/\s+/);

const imports = (from, ...names) =>
  Object.fromEntries(names.map((name) => [name, `import { ${name} } from '${from}';`]));
const adapter = (name) => imports(`tallygate/${name}`, 'quota', 'rateLimit', 'settle');

/** What a snippet may take for granted, by the first sign of a framework that it shows. prelude.d.ts has the rest. */
const FRAMEWORKS = [
  [
    /tallygate\/(nestjs|throttler)|TallygateModule|^@[A-Z]/m,
    {
      ...imports('@nestjs/common', 'Controller', 'Get', 'Injectable', 'Module', 'Post', 'UseGuards'),
      ...imports('@nestjs/common', 'OnApplicationShutdown'),
      ...imports('@nestjs/graphql', 'Mutation'),
      ...imports('tallygate/nestjs', 'Quota'),
    },
  ],
  [
    /tallygate\/fastify|app\.register|FastifyRequest/,
    {
      ...adapter('fastify'),
      ...imports('fastify', 'FastifyRequest'),
      app: `declare const app: import('fastify').FastifyInstance;`,
    },
  ],
  [
    /tallygate\/koa|\(ctx\)/,
    {
      ...adapter('koa'),
      app: `import Koa from 'koa'; declare const app: Koa;`,
      router: `import Router from '@koa/router'; declare const router: Router;`,
    },
  ],
  [/tallygate\/hono|\(c\) =>/, { ...adapter('hono'), app: `declare const app: import('hono').Hono;` }],
  [/tallygate\/fetch|withQuota/, imports('tallygate/fetch', 'settle')],
  [
    /^/,
    {
      ...adapter('express'),
      ...imports('express', 'Request', 'Response'),
      app: `declare const app: import('express').Express;`,
    },
  ],
];

/** Makes a module of a snippet, which may be one limit, methods of a class, or statements of a function. */
function moduleOf(snippet) {
  // What stands before this comment is written for another library.
  const code = snippet.split(/^\/\/ after\n/m).at(-1);
  const [, names] = FRAMEWORKS.find(([sign]) => sign.test(code));
  const defines = (name) => new RegExp(`^(import .*|const )\\b${name}\\b`, 'm').test(code);
  const head = Object.keys(names).flatMap((name) => (defines(name) ? [] : names[name]));
  const body = code.replace(/^import [^;]*;/gm, (line) => head.push(line) && '');
  if (/^\{ name:/.test(body)) head.push(`export const limit: Limit = ${body}`);
  else if (/^export /m.test(body)) head.push(body);
  else if (body.startsWith('@')) head.push(`export class Snippet {\n${body}}`);
  else head.push(`export async function snippet() {\n${body}}`);
  return head.join('\n');
}

const examples = readdirSync(join(ROOT, 'examples'))
  .filter((name) => name.endsWith('.ts'))
  .map((name) => read(`examples/${name}`));
const folder = useFolders();

test('every snippet in the manual compiles, and a wrong one does not', async () => {
  const project = folder();
  lend(project, PACKAGES);
  cpSync(join(__dirname, 'prelude.d.ts'), join(project, 'prelude.d.ts'));
  const modules = ['README.md', ...pagesIn('docs')].flatMap((page) =>
    blocksOf(read(page), 'ts').flatMap((snippet, index) =>
      // A recipe's quote is compiled as part of its example.
      examples.some((example) => example.includes(snippet))
        ? []
        : [[`${basename(page, '.md')}-${index + 1}.mts`, moduleOf(snippet)]],
    ),
  );
  expect(modules.length).toBeGreaterThan(40);
  modules.push(['wrong.mts', moduleOf(`app.use(quota({ limit: 1, windw: '1m' }));\n`)]);
  for (const [name, code] of modules) writeFileSync(join(project, name), code);

  const files = ['prelude.d.ts', ...modules.map(([name]) => name)];
  const options = {
    noEmit: true,
    declaration: false,
    skipLibCheck: true,
    experimentalDecorators: true,
    lib: ['es2023'],
  };
  const output = await compile(project, files, options).catch(({ message }) => message);
  expect(output.match(/^.*error TS.*(\n .*)*/gm)).toEqual([expect.stringMatching(/^wrong\.mts.*windw/)]);
}, 120_000);
