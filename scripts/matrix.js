// Runs the tests that depend on the server on every supported one, then every client on Cluster and Sentinel,
// a rolling deploy, a proxy, the store suite and its properties on every topology, the HTTP suite on Cluster,
// the alerts and the dashboard on Prometheus, a Next.js app, and installs of the package from a tarball and from git.
//
//   npm run test:matrix                        all of it
//   npm run test:matrix -- redis-server=6.2    one server, and no topologies
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { root, run } from './run.js';

const NEWEST = 'redis-server=8';
const SERVERS = ['redis-server=6.2', 'redis-server=7', NEWEST, 'valkey-server'];
const ON_EACH_SERVER = ['stores/', 'properties/parity', 'faults/(outage|resend|clocks)', 'matrix/acl'];
const HTTP_ON_CLUSTER = [
  'http/(settle|headers|outcomes|idempotency|long-requests|routes|several-keys|identity|protocols|nestjs-turned-away)',
];
const TOPOLOGIES = ['clients/', 'matrix/(?!acl|overload)'];

/** @param {string} server @param {string[]} patterns @param {string[]} flags @returns {void} */
function test(server, patterns, flags = []) {
  const program = execFileSync(process.execPath, [join(root, 'scripts/tools.js'), server], { encoding: 'utf8' }).trim();
  console.log(`\n${execFileSync(program, ['--version'], { encoding: 'utf8' })}`);
  process.env.REDIS_SERVER_BIN = program;
  const paths = patterns.map((pattern) => `/test/${pattern}`);
  run('npm', [
    '--prefix',
    'test',
    '--silent',
    'test',
    '--',
    ...paths,
    ...flags,
    '--testPathIgnorePatterns=/node_modules/',
  ]);
}

const chosen = process.argv.slice(2);
for (const server of chosen.length > 0 ? chosen : SERVERS) test(server, ON_EACH_SERVER);
if (chosen.length === 0) {
  // It has its own way to pass a round number from a script to a command.
  test('redis-server=7.2.4', ['stores/round-numbers']);
  // Some clients go on reconnecting if they are closed just after a failover.
  test(NEWEST, TOPOLOGIES, ['--forceExit']);
  // It offers load in real time, so no other suite may take its core.
  test(NEWEST, ['matrix/overload']);
  process.env.TEST_CLUSTER = '1';
  test(
    NEWEST,
    ['stores/', 'properties/(waiting|algorithms|definitions|credit)', 'matrix/overrides'],
    ['--testNamePattern=, on (Cluster|one endpoint)'],
  );
  // Without partitions, a request's limits are in the most slots. Each of these frameworks ends a response in its own way.
  test(NEWEST, HTTP_ON_CLUSTER, [
    '--testNamePattern=, on Cluster with partitions: undefined (Express 5|Fastify 5|Hono 4|on |admit|costs)',
  ]);
}
