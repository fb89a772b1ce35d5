// Finds a program that development needs, installs it if it is missing, and prints its path.
//
//   node scripts/tools.js redis-server        from REDIS_SERVER_BIN or PATH, else micromamba, else apt-get
//   node scripts/tools.js redis-server=6.2    that version, which only micromamba can give
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { root } from './run.js';

/** @type {Record<string, { conda?: string, apt?: string }>} */
const PACKAGES = {
  'redis-server': { conda: 'redis-server', apt: 'redis-server' },
  'valkey-server': { conda: 'valkey-server' },
  luacheck: { apt: 'lua-check' },
  prometheus: { conda: 'prometheus', apt: 'prometheus' },
  promtool: { conda: 'prometheus', apt: 'prometheus' },
  wrk: { conda: 'wrk', apt: 'wrk' },
};

const [program = '', version] = (process.argv[2] ?? '').split('=');
const { conda, apt } = PACKAGES[program] ?? {};
const prefix = join(root, '.tools', `${conda}-${version ?? 'latest'}`);
const variable = `${program.toUpperCase().replace('-', '_')}_BIN`;
const withConda = [
  'micromamba',
  'create',
  '-qy',
  '-p',
  prefix,
  '-c',
  'conda-forge',
  version ? `${conda}=${version}` : `${conda}`,
];
const withApt = ['apt-get', 'install', '-qqy', '--no-install-recommends', `${apt}`];

/** @returns {string | undefined} */
function find() {
  const folders = [...(version ? [] : (process.env.PATH ?? '').split(delimiter)), join(prefix, 'bin')];
  return (!version && process.env[variable]) || folders.map((folder) => join(folder, program)).find(existsSync);
}

/** Standard output is kept for the path. @param {string[]} command @returns {boolean} */
function succeeds([name = '', ...args]) {
  return spawnSync(name, args, { stdio: ['ignore', 2, 2] }).status === 0;
}

if (!find() && conda) succeeds(withConda);
if (!find() && apt && !version && process.getuid?.() === 0 && succeeds(['apt-get', 'update', '-qq'])) succeeds(withApt);

if (find()) console.log(find());
else {
  const commands = [conda && withConda.join(' '), apt && !version && `sudo ${withApt.join(' ')}`].filter(Boolean);
  console.error(`${process.argv[2]} is missing. Install it with\n  ${commands.join('\nor\n  ')}`);
  if (!version) console.error(`or set ${variable} to its path.`);
  process.exitCode = 1;
}
