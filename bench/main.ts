/** Runs the benchmark, or a slice of it. A whole run rewrites docs/performance.md and its chart. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { chart } from './chart.js';
import { markdown, type Section } from './report.js';
import { calls } from './sections/calls.js';
import { carts } from './sections/carts.js';
import { cluster } from './sections/cluster.js';
import { credit } from './sections/credit.js';
import { http } from './sections/http.js';
import { jobs } from './sections/jobs.js';
import { local } from './sections/local.js';
import { memory } from './sections/memory.js';
import { overrides } from './sections/overrides.js';
import { peers } from './sections/peers.js';
import { shards } from './sections/shards.js';
import { single } from './sections/single.js';
import { support } from './sections/support.js';
import { waiting } from './sections/waiting.js';
import { infoField, ROOT, tool, withRedis } from './servers.js';
import { parseSlice, pick, type Slice, USAGE, UsageError } from './slice.js';

type Run = (slice: Slice) => Promise<Section>;

/** The sections of a whole run. `peers` runs only when it is named. */
const PUBLISHED: Readonly<Record<string, Run>> = {
  single,
  http,
  cluster,
  shards,
  carts,
  credit,
  local,
  waiting,
  jobs,
  overrides,
  support,
  memory,
  calls,
};
const WITH_ROWS: readonly Run[] = [single, cluster, http, jobs, calls];
const WITH_LOADS: readonly Run[] = [single, cluster, peers];
const PACKAGES: readonly string[] = [
  'express-rate-limit',
  'rate-limit-redis',
  'rate-limiter-flexible',
  '@fastify/rate-limit',
  'koa-ratelimit',
  'sliding-window-rate-limiter',
  'redis-bucket',
  'bottleneck',
  'redis',
  'ioredis',
];
const FIGURES: RegExp = /(?<=<!-- npm run bench writes from here -->\n)[\s\S]*(?=<!-- to here -->)/;

async function machine(): Promise<string> {
  const redis = await withRedis((server) => infoField(server, 'redis_version'));
  const versions = PACKAGES.map(
    (name) => `${name} ${JSON.parse(readFileSync(`${ROOT}bench/node_modules/${name}/package.json`, 'utf8')).version}`,
  );
  const hardware = `${cpus().length} cores of ${cpus()[0]?.model.trim()}`;
  return `Measured on ${hardware}, with Node ${process.versions.node}, Redis ${redis} on loopback, ${versions.join(', ')}.`;
}

function sectionsOf({ sections = Object.keys(PUBLISHED), only, loads }: Slice): Run[] {
  const runs = pick('section', sections, { ...PUBLISHED, peers });
  for (const [flag, given, able] of [
    ['--only', only, WITH_ROWS],
    ['--load', loads, WITH_LOADS],
  ] as const) {
    if (given && !runs.every((run) => able.includes(run))) {
      throw new UsageError(`${flag} goes with these sections: ${able.map(({ name }) => name).join(', ')}.`);
    }
  }
  return runs;
}

function publish(text: string, sections: readonly Section[]): void {
  const page = `${ROOT}docs/performance.md`;
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(FIGURES, () => `\n${text}\n\n`),
  );
  execFileSync(`${ROOT}test/node_modules/.bin/biome`, ['format', '--write', page], { cwd: ROOT });
  writeFileSync(`${ROOT}docs/performance.svg`, chart(sections.flatMap(({ bars = [] }) => bars)));
  console.log('\nWrote docs/performance.md and docs/performance.svg.');
}

async function main(args: string[]): Promise<void> {
  const slice = parseSlice(args);
  const runs = sectionsOf(slice);
  const isWhole = args.length === 0;
  process.env.REDIS_SERVER_BIN = tool('redis-server');
  // Found now, so that a missing program does not cost a whole run.
  if (isWhole) tool('wrk');

  const sections: Section[] = [];
  for (const run of runs) sections.push(await run(slice));
  const text = markdown(await machine(), sections);
  console.log(`\n${text}`);
  if (isWhole) publish(text, sections);
  console.error(`\nTook ${Math.round(process.uptime())} s.`);
}

// Exiting ends the servers and the workers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
setTimeout(() => {
  console.error('\nThe benchmark did not end within 20 minutes. Run its sections one at a time.');
  process.exit(1);
}, 1_200_000).unref();

await main(process.argv.slice(2)).catch((error: unknown) => {
  if (!(error instanceof UsageError)) throw error;
  console.error(`${error.message}\nUsage: ${USAGE}`);
  process.exit(2);
});
