import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { Queue } from 'bullmq';
import { callsInPauses, servedBy, startVendor } from '../examples/vendor-server';
import { eventually, useRig } from '../support/faults';

const rig = useRig();
const PROGRAM = resolve(__dirname, '../../examples/dist/bullmq.js');

function startWorker(env) {
  const child = spawn(process.execPath, [PROGRAM], { env, stdio: 'inherit', timeout: 60_000, killSignal: 'SIGKILL' });
  const ended = once(child, 'exit');
  const stop = () => {
    child.kill();
    return ended;
  };
  return rig.own({ stop });
}

test('two BullMQ workers keep to the rate and the pause of each customer, and fail no job', async () => {
  const server = await rig.server();
  // The recipe has no margin for calls that are on their way, so this vendor forgives one window's worth.
  const vendor = await rig.own(startVendor({ perSecond: 20, retryAfterFor: (count) => (count === 0 ? 5 : 0) }));
  const queue = await rig.own(new Queue('vendor', { connection: server.admin }));
  const workers = await Promise.all([0, 1].map(() => startWorker({ REDIS_URL: server.url, VENDOR_URL: vendor.url })));
  await eventually(async () => expect(await queue.getWorkers()).toHaveLength(2));
  const customers = ['ann', 'bob'].flatMap((customer) => Array(50).fill(customer));
  await queue.addBulk(customers.map((customer) => ({ name: 'call', data: { customer } })));

  const counts = () => queue.getJobCounts('completed', 'failed');
  await eventually(async () => expect(await counts()).toEqual({ completed: 100, failed: 0 }), 45_000);
  expect(new Set(servedBy(vendor)).size).toBe(100);
  expect([vendor.calls.length, vendor.overLimit, callsInPauses(vendor, 2250)]).toEqual([101, 0, []]);
  const timesOf = (name) => vendor.calls.filter(({ customer }) => customer === name).map(({ at }) => at);
  expect(timesOf('bob').at(-1) - timesOf('bob')[0]).toBeGreaterThan(3500);
  // One customer's pause holds up no other.
  const [{ from, until }] = vendor.pauses;
  expect(timesOf('bob').filter((at) => at > from + 2250 && at < until).length).toBeGreaterThan(0);
  expect(await Promise.all(workers.map(({ stop }) => stop()))).toEqual([0, 1].map(() => [0, null]));
}, 60_000);
