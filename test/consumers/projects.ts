// Projects of a user, outside the checkout. The package is packed from a copy, since packing rebuilds dist/.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

export const ROOT = join(__dirname, '../..');

/** A user's shell has none of what `npm test` adds about this package. */
export const USER_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package_|lifecycle_|config_(local_)?prefix$)/.test(name)),
);

/** Resolves to a command's output, and rejects with all that it printed if it fails. */
export function run(cwd, command, ...args) {
  return new Promise<string>((resolve, reject) => {
    execFile(command, args, { cwd, env: USER_ENV, timeout: 280_000 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

export const tool = (name) => join(ROOT, name === 'tsc' ? '' : 'test', 'node_modules/.bin', name);

/** Returns a function that makes an empty folder, which lasts until the end of the test file. */
export function useFolders() {
  const folders = [];
  afterAll(() => {
    for (const folder of folders) rmSync(folder, { recursive: true, force: true });
  }, 120_000);
  return () => {
    folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'tallygate-'))));
    return folders.at(-1);
  };
}

/** Copies what a fresh clone would hold, with the changes that are not committed yet. */
export async function copySource(folder) {
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0')) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  }
  return folder;
}

export async function install(project, ...what) {
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...what);
  return project;
}

/** Lends a project these packages of the checkout, and no others. */
export function lend(project, names) {
  for (const name of names) {
    const link = join(project, 'node_modules', name);
    const source = ['.', 'test'].map((folder) => join(ROOT, folder, 'node_modules', name)).find(existsSync);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(realpathSync(source), link);
  }
}

/** Gives a project a copy of the build. Through a link, the compiler could reach the files that `exports` hides. */
export function copyBuild(project) {
  for (const file of ['dist', 'package.json']) {
    const filter = (path) => !path.endsWith('.js');
    cpSync(join(ROOT, file), join(project, 'node_modules/tallygate', file), { recursive: true, filter });
  }
}

/** What the compiler finds in the built package's entry points. */
export const readSurface = async () => JSON.parse(await run(__dirname, 'node', 'surface.mjs'));

/** The errors of a compilation, each with its explanation. */
export const errorsOf = (compilation) =>
  compilation.catch(({ message }) => message).then((output) => output.match(/^.*error TS.*(\n .*)*/gm) ?? []);

/** Compiles files strictly. The declarations of every package are checked too. */
export function compile(project, files, options = {}) {
  const compilerOptions = {
    strict: true,
    declaration: true,
    module: 'nodenext',
    target: 'es2022',
    types: ['node'],
    ...options,
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  return run(project, tool('tsc'));
}

/** Asks three times for a limit of 2, in memory and then on Redis, and returns what was allowed. */
export function limitsBy(how, project, url) {
  const script = `(async () => {
    const { createLimiter } = await ${how}('tallygate');
    for (const store of [{}, { redis: '${url}' }]) {
      const limiter = createLimiter({ ...store, timeout: '20s', clock: () => 0 });
      const ask = async () => (await limiter.consume({ name: 'a', limit: 2, window: '1h', key: '${how}' })).allowed;
      console.log([await ask(), await ask(), await ask()].join(' '));
      await limiter.close();
    }
  })()`;
  return run(project, 'node', '-e', script);
}
