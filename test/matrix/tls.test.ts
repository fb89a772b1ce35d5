import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { promisify } from 'node:util';
import { nodeSocket, parseUrl } from '@tallygate/redis';
import { tallygate } from '../cli/run';
import { RedisCluster } from '../support/cluster';
import { eventually, useRig } from '../support/faults';
import { tool } from '../support/twemproxy';

const rig = useRig();
const folder = mkdtempSync(join(tmpdir(), 'tallygate-'));
const [keyFile, certFile] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
beforeAll(() => {
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost'.split(' ');
  execFileSync(tool('openssl'), [...request, '-keyout', keyFile, '-out', certFile], { stdio: 'ignore' });
});
afterAll(() => rmSync(folder, { recursive: true }));

/** Ends TLS and passes on only the connections that name "localhost". */
async function routingBySni(server = undefined) {
  const { port } = server ?? (await rig.server());
  const router = createServer({ key: readFileSync(keyFile), cert: readFileSync(certFile) }, (socket) => {
    if (socket.servername !== 'localhost') return socket.destroy();
    const redis = connect(port, '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => redis.destroy())
      .pipe(redis)
      .pipe(socket);
  });
  await once(router.listen(0, '127.0.0.1'), 'listening');
  await rig.own({ stop: () => void router.close() });
  return `rediss://localhost:${router.address().port}`;
}

test('the limiter and the command send the name of the host', async () => {
  const url = await routingBySni();
  const env = { NODE_EXTRA_CA_CERTS: certFile };
  const program = `
    const limiter = require('tallygate').createLimiter({ redis: process.argv[1], timeout: '10s' });
    limiter.counter({ name: 'points' }).add('ann', 7).finally(() => limiter.close());`;
  await promisify(execFile)(process.execPath, ['-e', program, url], { cwd: __dirname, env });
  const { stdout } = await tallygate(['inspect', 'ann', '--json', '--redis', url], env);
  expect(JSON.parse(stdout).entries).toMatchObject([{ value: 7 }]);
});

/** A Cluster whose nodes announce 127.0.0.1, each behind a TLS port that wants the name "localhost". */
async function tlsCluster() {
  const cluster = await rig.own(RedisCluster.start());
  const ports = [];
  for (const server of cluster.servers) {
    ports.push(Number(new URL(await routingBySni(server)).port));
    await server.admin.config('SET', 'cluster-announce-port', ports.at(-1));
  }
  for (const { admin } of cluster.servers) {
    const announced = async () => (await admin.cluster('SLOTS')).map(([, , [, port]]) => port);
    await eventually(async () => expect((await announced()).sort()).toEqual(ports.toSorted()));
  }
  return { cluster, url: `rediss://localhost:${ports[0]}` };
}

test("on a Cluster that announces IP addresses, the limiter and the command keep the URL's host name", async () => {
  const { cluster, url } = await tlsCluster();
  const env = { NODE_EXTRA_CA_CERTS: certFile };
  const keys = [0, 1, 2].map((shard) => cluster.keyOn(shard));
  const program = `
    const [redis, ...keys] = process.argv.slice(1);
    const points = require('tallygate').createLimiter({ redis, timeout: '10s' }).counter({ name: 'points' });
    Promise.all(keys.map((key) => points.add(key, 7)));`;
  await promisify(execFile)(process.execPath, ['-e', program, url, ...keys], { cwd: __dirname, env });
  for (const key of keys) {
    const { stdout } = await tallygate(['inspect', key, '--json', '--redis', url], env);
    expect(JSON.parse(stdout).entries).toMatchObject([{ value: 7 }]);
  }
}, 60_000);

test("a node's certificate must have its own address or the URL's host name", () => {
  const { checkServerIdentity } = nodeSocket(parseUrl('rediss://db.example'), '10.0.0.7:6380');
  const accepts = (subjectaltname) => !checkServerIdentity('', { subject: {}, subjectaltname });
  const names = ['DNS:db.example', 'IP Address:10.0.0.7', 'DNS:other.example', 'IP Address:10.0.0.8'];
  expect(names.map(accepts)).toEqual([true, true, false, false]);
});

test('a certificate that no one vouches for is refused, unless the URL says ssl_cert_reqs=none', async () => {
  const url = await routingBySni();
  await expect(rig.limiter(url, { timeout: '2s' }).ready()).rejects.toThrow(/self.signed certificate/);
  await rig.limiter(`${url}?ssl_cert_reqs=none`).ready();
});
