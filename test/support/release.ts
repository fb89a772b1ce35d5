import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const FIRST_RELEASE = '8afdd46';
/** The one that shares a Redis with the present code during a deploy. */
export const LAST_RELEASE = '50a6927';

const ROOT = join(__dirname, '../..');
const SOURCES = ['package.json', 'tsconfig.json', 'scripts', 'lua', 'packages'];

/** Builds a commit in `folder` by its own build script, with the compiler and dependencies that are installed here. */
export function buildCommit(commit, folder) {
  const archive = join(folder, 'source.tar');
  const git = spawnSync('git', ['archive', '--output', archive, commit, ...SOURCES], { cwd: ROOT, encoding: 'utf8' });
  if (git.status !== 0) {
    const cause = git.error?.message ?? git.stderr.trim();
    throw new Error(
      `Commit ${commit} could not be read from the git history (${cause}). ` +
        'Run this in a full clone: "git fetch --unshallow" completes a shallow one.',
    );
  }
  execFileSync('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder, stdio: 'inherit' });
}

/** Builds a release for the enclosing file. Its `createLimiter` is there once the tests run. */
export function useRelease(commit) {
  const release = { createLimiter: undefined, folder: '' };
  beforeAll(() => {
    release.folder = mkdtempSync(join(tmpdir(), 'tallygate-release-'));
    buildCommit(commit, release.folder);
    release.createLimiter = require(release.folder).createLimiter;
  }, 120_000);
  afterAll(() => rmSync(release.folder, { recursive: true, force: true }));
  return release;
}
