import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { useCluster } from './cluster-rig';
import { createClock, useRedis } from './stores';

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

let keyspaces = 0;

/**
 * Runs `suite` on one Redis, and on a Cluster for each value of `partitions`. It gets a function that makes an empty
 * keyspace with a clock, whose `open` takes any version's `createLimiter`.
 */
export function describeKeyspaces(partitionings, suite) {
  const run = (connect, options) => {
    const opened = [];
    afterEach(() => Promise.all(opened.splice(0).map((limiter) => limiter.close())));
    suite(async () => {
      const shared = { redis: await connect(), prefix: `t${keyspaces++}`, clock: createClock(), ...options };
      const open = async (create) => {
        const limiter = create({ ...shared, timeout: '10s' });
        // Releases warn of what these tests do on purpose, such as a transfer across slots.
        opened.push(limiter.on('warning', () => undefined));
        await limiter.ready();
        return limiter;
      };
      return { clock: shared.clock, open };
    });
  };
  describe('on one Redis', () => {
    const redis = useRedis();
    run(() => redis.server.admin, {});
  });
  describe('on a Cluster', () => {
    const rig = useCluster();
    describe.each(partitionings)('with partitions: %s', (partitions) =>
      run(() => rig.clusterClient('redis 6'), partitions && { partitions }),
    );
  });
}
