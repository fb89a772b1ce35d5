import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command in the repository, and exits with its status if it fails.
 * @param {string} command @param {string[]} args @returns {void} */
export function run(command, args) {
  const { status } = spawnSync(command, args, { cwd: root, stdio: 'inherit', shell: process.platform === 'win32' });
  if (status !== 0) process.exit(status ?? 1);
}

/** Runs the installed compiler. Without one, `npx tsc` would fetch an unrelated package of that name.
 * @param {string[]} args @returns {void} */
export function tsc(args) {
  const compiler = 'node_modules/typescript/bin/tsc';
  if (!existsSync(root + compiler)) {
    console.error('TypeScript is not installed yet. Run `npm run setup` first.');
    process.exit(1);
  }
  run('node', [compiler, ...args]);
}
