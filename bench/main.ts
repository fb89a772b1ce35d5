/** Runs the sections that are named, or all. A whole run rewrites docs/performance.md and its chart. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { chart } from './chart.js';
import { markdown, type Section } from './report.js';
import { calls } from './sections/calls.js';
import { cluster } from './sections/cluster.js';
import { counter } from './sections/counter.js';
import { designs } from './sections/designs.js';
import { http } from './sections/http.js';
import { latency } from './sections/latency.js';
import { memory } from './sections/memory.js';
import { scale } from './sections/scale.js';
import { single } from './sections/single.js';
import { infoField, ROOT, tool, withRedis } from './servers.js';

const SECTIONS: ReadonlyMap<string, () => Promise<Section>> = new Map(
  Object.entries({ single, http, latency, cluster, memory, scale, calls, designs, counter }),
);
const PACKAGES: readonly string[] = [
  'express-rate-limit',
  'rate-limit-redis',
  'rate-limiter-flexible',
  '@fastify/rate-limit',
  'koa-ratelimit',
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

const named: string[] = process.argv.slice(2).map((name) => name.toLowerCase());
const unknown: string | undefined = named.find((name) => !SECTIONS.has(name));
if (unknown) {
  console.error(
    `There is no section ${JSON.stringify(unknown)}. The sections are: ${[...SECTIONS.keys()].join(', ')}.`,
  );
  process.exit(2);
}

process.env.REDIS_SERVER_BIN = tool('redis-server');
// Found now, so that a missing program does not cost a whole run.
if (named.length === 0) for (const name of ['wrk', 'redis-benchmark']) tool(name);
// Exiting ends the servers and the workers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
setTimeout(() => {
  console.error('\nThe benchmark did not end within 10 minutes. Run its sections one at a time.');
  process.exit(1);
}, 600_000).unref();

const sections: Section[] = [];
for (const [name, run] of SECTIONS) if (named.length === 0 || named.includes(name)) sections.push(await run());

const text: string = markdown(await machine(), sections);
console.log(`\n${text}`);
if (named.length === 0) {
  const page = `${ROOT}docs/performance.md`;
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(FIGURES, () => `\n${text}\n\n`),
  );
  execFileSync(`${ROOT}test/node_modules/.bin/biome`, ['format', '--write', page], { cwd: ROOT });
  writeFileSync(`${ROOT}docs/performance.svg`, chart(sections.flatMap(({ contests = [] }) => contests)));
  console.log(`\nWrote docs/performance.md and docs/performance.svg in ${Math.round(process.uptime())} s.`);
}
