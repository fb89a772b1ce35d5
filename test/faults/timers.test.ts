import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { LONG, useRig, within } from '../support/faults';

const rig = useRig();
const api = { name: 'api', limit: 1000, key: 'ann', ...LONG };

/** Runs a program with a limiter on its own ioredis client, and gives what it printed before it ended by itself. */
async function outputOf(url, timeout, body) {
  const program = `
    const client = new (require('ioredis'))('${url}');
    const limiter = require('tallygate').createLimiter({ redis: client, timeout: '${timeout}' }).on('warning', () => {});
    const consume = () => limiter.consume({ name: 'api', limit: 5, window: '1m', key: 'ann' });
    (async () => { await client.ping(); ${body} })();`;
  const options = { cwd: join(__dirname, '..'), timeout: 20_000 };
  return (await promisify(execFile)(process.execPath, ['--eval', program], options)).stdout.trim();
}

test('calls that overlap in a hang each wait for their own whole timeout', async () => {
  const server = await rig.server();
  const limiter = await rig.ready(server.url, { timeout: 300 });
  server.signal('SIGSTOP');
  const waits = [];
  for (let index = 0; index < 4; index++) {
    const start = performance.now();
    waits.push(within(350, limiter.consume(api)).then(() => performance.now() - start));
    await sleep(40);
  }
  expect(Math.min(...(await Promise.all(waits)))).toBeGreaterThanOrEqual(300);
});

test('a limiter with no call open does not keep the process alive', async () => {
  const { url } = await rig.server();
  expect(await outputOf(url, '1h', 'console.log((await consume()).allowed); client.disconnect();')).toBe('true');
});

test('an open call keeps the process alive until it is answered', async () => {
  const { url } = await rig.server();
  const body = 'await consume(); client.disconnect(); console.log((await consume()).reason);';
  expect(await outputOf(url, '1s', body)).toBe('store-error');
});
