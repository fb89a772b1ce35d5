import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { LONG, usedOf, useRig, within } from '../support/faults';
import { admitted, times } from '../support/stores';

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

describe('when the event loop is blocked for longer than the timeout', () => {
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

  test.each([
    ['in the turn that made them', () => block(450)],
    ['between the flush and the client’s write', () => setImmediate(block, 450)],
  ])('%s, calls are decided by Redis, once each', async (_, stall) => {
    const limiter = await rig.ready((await rig.server()).url, { timeout: 400 });
    const decisions = times(100, (key) => limiter.consume({ ...api, key }));
    stall();
    expect(admitted(await decisions)).toBe(100);
    expect(await times(100, (key) => usedOf(limiter, { ...api, key }))).toEqual(Array(100).fill(1));
    expect(limiter.warnings).toEqual([]);
  });

  test('a call that was applied before, and whose receipt has expired since, is not sent again', async () => {
    const server = await rig.server();
    const client = await rig.client('redis 6', server);
    const limiter = await rig.ready(client, { timeout: 400 });
    // The app's own command has the client write early. The reply is then lost, as if the connection had dropped.
    const send = client.sendCommand.bind(client);
    jest.spyOn(client, 'sendCommand').mockImplementationOnce(async (...args) => {
      await send(...args);
      throw new Error('Socket closed unexpectedly');
    });
    const ping = send(['PING']);
    setImmediate(block, 1600);
    const brief = { name: 'brief', limit: 5, window: '1h', align: 'first-hit' };
    const [first] = await Promise.all([times(64, (key) => limiter.consume({ ...brief, key })), ping]);
    expect(first[0].reason).toBe('store-error');
    expect(await usedOf(limiter, { ...brief, key: 0 })).toBe(1);
  });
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
