// Finds a program that development needs, installs it if it is missing, and prints its path.
//
//   node scripts/tools.js redis-server        from REDIS_SERVER_BIN or PATH, else micromamba, else apt-get
//   node scripts/tools.js redis-server=6.2    that version, which only micromamba can give
//   node scripts/tools.js promtool            from PROMTOOL_BIN or PATH, else unpacked from Debian's package
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { root } from './run.js';

/** `debs` are unpacked, not installed, since installing would start a service. The first that exists is used.
 * `libraries` are unpacked beside it, for whoever runs it to put on the library path.
 * @type {Record<string, { conda?: string, apt?: string, debs?: string[], libraries?: string[], npm?: string }>} */
const PACKAGES = {
  'redis-server': { conda: 'redis-server', apt: 'redis-server' },
  'valkey-server': { conda: 'valkey-server' },
  chromium: { apt: 'chromium' },
  bun: { conda: 'bun' },
  // conda-forge has 2.8.0, in which what a Deno.serve handler queues with nextTick waits for the next timer.
  deno: { npm: 'deno@2.9' },
  lua: { conda: 'lua' },
  luacheck: { apt: 'lua-check' },
  prometheus: { conda: 'prometheus', debs: ['prometheus'] },
  'prometheus-redis-exporter': { debs: ['prometheus-redis-exporter'] },
  nutcracker: { debs: ['nutcracker'], libraries: ['libyaml-0-2'] },
  openssl: { conda: 'openssl', apt: 'openssl' },
  promtool: { debs: ['promtool', 'prometheus'] },
  wrk: { conda: 'wrk', apt: 'wrk' },
};

const [program = '', version] = (process.argv[2] ?? '').split('=');
const { conda, apt, debs, libraries = [], npm } = PACKAGES[program] ?? {};
const prefix = join(root, '.tools', `${conda ?? program}-${version ?? 'latest'}`);
const variable = `${program.toUpperCase().replaceAll('-', '_')}_BIN`;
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
const withNpm = ['npm', 'install', '--silent', '--ignore-scripts', '--prefix', prefix, `${npm}`];
const withApt = ['apt-get', 'install', '-qqy', '--no-install-recommends', `${apt}`];

/** @returns {string | undefined} */
function find() {
  const folders = [
    ...(version ? [] : (process.env.PATH ?? '').split(delimiter)),
    join(prefix, 'bin'),
    join(prefix, 'usr/bin'),
    join(prefix, 'node_modules/.bin'),
    join(prefix, 'usr/sbin'),
  ];
  return (!version && process.env[variable]) || folders.map((folder) => join(folder, program)).find(existsSync);
}

/** Standard output is kept for the path. @param {string[]} command @param {string} [cwd] @returns {boolean} */
function succeeds([name = '', ...args], cwd) {
  return spawnSync(name, args, { cwd, stdio: ['ignore', 2, 2] }).status === 0;
}

/** With package lists of its own, apt-get needs no root. @param {string[]} names @returns {void} */
function unpack(names) {
  const work = join(prefix, 'apt');
  mkdirSync(join(work, 'lists/partial'), { recursive: true });
  const folders = ['-o', `Dir::State::Lists=${work}/lists`, '-o', `Dir::Cache=${work}`];
  const aptGet = ['apt-get', '-qq', ...folders];
  if (succeeds([...aptGet, 'update']) && names.some((name) => succeeds([...aptGet, 'download', name], work))) {
    succeeds(['dpkg-deb', '--extract', `${readdirSync(work).find((file) => file.endsWith('.deb'))}`, prefix], work);
  }
  rmSync(work, { recursive: true });
}

if (!find() && conda) succeeds(withConda);
if (!find() && npm) succeeds(withNpm);
if (!find() && debs && !version) for (const names of [...libraries.map((name) => [name]), debs]) unpack(names);
if (!find() && apt && !version && process.getuid?.() === 0 && succeeds(['apt-get', 'update', '-qq'])) succeeds(withApt);

if (find()) console.log(find());
else {
  const commands = [
    conda && withConda.join(' '),
    npm && withNpm.join(' '),
    apt && !version && `sudo ${withApt.join(' ')}`,
    debs && !version && `your system's package manager (Debian calls it ${debs.at(-1)})`,
  ].filter(Boolean);
  console.error(`${process.argv[2]} is missing. Install it with\n  ${commands.join('\nor\n  ')}`);
  if (!version) console.error(`or set ${variable} to its path.`);
  process.exitCode = 1;
}
