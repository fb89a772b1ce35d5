import { useRig } from '../support/faults';
import { callsInPauses, runWorkers, servedBy, startVendor } from './vendor-server';

const rig = useRig();

test('from two processes, the vendor sees at most 200 calls in any second and eight at once', async () => {
  const vendor = await rig.own(startVendor({ perSecond: 200, retryAfterFor: () => 0 }));
  const runs = await runWorkers(2, 150, (await rig.server()).url, vendor, 25_000);
  expect(runs).toEqual(Array(2).fill({ stdout: 'The vendor answered 150 calls.\n', stderr: '' }));
  expect([vendor.calls.length, vendor.overLimit]).toEqual([300, 0]);
  expect(vendor.mostOpen).toBeLessThanOrEqual(8);
});

test('a job that gets 429 is sent again after the pause', async () => {
  const vendor = await rig.own(startVendor({ perSecond: 200, retryAfterFor: (count) => (count === 0 ? 1 : 0) }));
  await runWorkers(1, 1, (await rig.server()).url, vendor, 25_000);
  expect([vendor.calls.length, servedBy(vendor), callsInPauses(vendor, 0)]).toEqual([2, ['/0/0'], []]);
});
