import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bin } from '../../package.json';

const MAIN = join(__dirname, '../..', bin.tallygate);

/** Runs the built command in a process of its own, with no environment but `env`. */
export function tallygate(args, env = {}, nodeOptions = []): Promise<{ code: number; stdout: string; stderr: string }> {
  return new Promise((resolve) => {
    execFile(process.execPath, [...nodeOptions, MAIN, ...args], { env }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code as number) : 0, stdout, stderr }),
    );
  });
}

/** The command against one server and prefix. A loaded machine may be slow, so its timeout is long. */
export function commandFor(url, prefix = 'tg') {
  const text = (...args) => tallygate(['--prefix', prefix, '--timeout', '20s', ...args], { REDIS_URL: url });
  async function json(...args) {
    const { code, stdout } = await text('--json', ...args);
    return { code, ...JSON.parse(stdout) };
  }
  return { text, json };
}

/** Makes the user `support`, with the ACL that the manual gives. */
export function addSupportUser({ admin }, prefix, password) {
  const [, rules] = /^ACL SETUSER (support .*)$/m.exec(readFileSync(join(__dirname, '../../docs/cli.md'), 'utf8'));
  return admin.acl('SETUSER', ...rules.replace('~tg:', `~${prefix}:`).replace('password', password).split(' '));
}

/** The cells of a table, with the times that move as the test runs taken out. */
export const cellsOf = (text) =>
  text
    .replace(/\d{4}-\S+Z \(in [^)]+\)/g, 'LATER')
    .replace(/(lapse in|as of) \d+[dhms]( \d+[hms])?/g, '$1 SOME')
    .trimEnd()
    .split('\n')
    .map((line) => line.trim().split(/ {2,}/));
