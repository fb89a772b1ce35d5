// Makes a fresh clone ready with only Node and npm: installs the workspace with pnpm, and builds.
import { readFileSync } from 'node:fs';
import { root, run, tsc } from './run.js';

const { config } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));
run('npx', [
  '--yes',
  `pnpm@${config.pnpm}`,
  'install',
  '--frozen-lockfile',
  '--ignore-scripts',
  '--reporter=append-only',
]);
await import('./build.js');
tsc(['--project', 'examples']);
