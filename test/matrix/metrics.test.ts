import { Registry } from 'prom-client';
import { collectMetrics } from 'tallygate/prometheus';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG } from '../support/faults';
import { createClock, times } from '../support/stores';
import { limiterWith, ManualTimers } from '../support/timers';

const rig = useCluster();
const api = { name: 'api', limit: 1e6, ...LONG };

/** Gives a metric's series that are not at zero, as `{ 'label values': value }`. */
function measure(limiter) {
  const registry = new Registry();
  collectMetrics(limiter, { registry });
  return async (name) => {
    const { values } = await registry.getSingleMetric(`tallygate_${name}`).get();
    const moved = values.filter(({ value }) => value);
    return Object.fromEntries(moved.map(({ labels, value }) => [Object.values(labels).join(' '), value]));
  };
}

const acrossSlots = (more = {}) => [
  { ...api, ...more, key: rig.cluster.keyOn(0) },
  { ...api, ...more, name: 'team', key: rig.cluster.keyOn(1) },
];

describe.each([
  ['one Redis', async () => rig.client('ioredis 6', await rig.server()), (key) => ({ ...api, key }), 10],
  ['one slot of a Cluster', () => rig.clusterClient('ioredis 6'), (key) => ({ ...api, key, partition: 'p' }), 10],
  [
    'two slots of a Cluster',
    () => rig.clusterClient('ioredis 6'),
    (key) => [
      { ...api, key },
      { ...api, name: 'team', key: `of-${key}` },
    ],
    // Here each decision has calls of its own.
    1,
  ],
])('what is shed on %s', (_where, connect, limitsOf, callMs) => {
  async function flood(keyOf) {
    const timers = new ManualTimers();
    const limiter = limiterWith(timers, await connect()).on('warning', () => undefined);
    await timers.during(limiter.ready());
    // Without a quick round trip to go by, the transport would take Redis for far away, and send the whole flood.
    await timers.during(times(64, (index) => limiter.peek(limitsOf(`warm${index}`))));
    const counts = measure(limiter);
    const errors = [];
    // Each call is made to take so much of a timeout of 1,000 ms, however fast this machine is.
    limiter.on('call', () => timers.advance(callMs)).on('storeError', ({ message }) => errors.push(message));
    const calls = times(6000, (index) => limiter.consume(limitsOf(keyOf(index)), { idempotencyKey: index }));
    const failed = (await timers.during(calls)).filter(({ degraded }) => degraded).length;
    await timers.during(limiter.close(), 10);
    expect((await counts('decisions_total'))['api error']).toBe(failed);
    return { failed, timedOut: errors.filter((message) => message.includes('did not answer')).length, counts };
  }

  test('is put down to a hot key, if one key floods', async () => {
    const { failed, counts } = await flood(() => 'ann');
    expect(failed).toBeGreaterThan(1000);
    expect(await counts('shed_requests_total')).toEqual({ 'hot-key': failed });
  });

  test('is put down to overload, if many keys do, and leaves out what timed out', async () => {
    const { failed, timedOut, counts } = await flood((index) => `user${index}`);
    const { overload, ...others } = await counts('shed_requests_total');
    expect(others).toEqual({});
    expect(overload).toBeGreaterThan(1000);
    expect(overload).toBeLessThanOrEqual(failed - timedOut);
  });
});

test('a reservation across slots is counted once for each name, as it opens and as it ends', async () => {
  const clock = createClock();
  const limiter = await rig.connect('redis 6', { clock });
  const counts = measure(limiter);
  const limits = acrossSlots({ window: 'year', anchor: undefined, hold: '1m', settleWithin: '1m' });
  const [settled, cancelled, refunded, late, missed] = await times(6, () => limiter.reserve(limits));
  await limiter.amend(settled.reservationId, { costs: [2, 2] });
  await times(2, () => limiter.settle(settled.reservationId));
  await times(2, () => limiter.cancel(cancelled.reservationId));
  await refunded.refund();
  clock.advance(90_000);
  await limiter.settle(late.reservationId);
  clock.advance(600_000);
  await limiter.settle(missed.reservationId);
  const endings = Object.entries({ opened: 6, settled: 1, cancelled: 2, late: 1, missed: 1 });
  expect(await counts('reservations_total')).toEqual(
    Object.fromEntries(['api', 'team'].flatMap((name) => endings.map(([status, n]) => [`${name} ${status}`, n]))),
  );
  expect(await counts('decisions_total')).toEqual({ 'api allowed': 6, 'team allowed': 6 });
  await eventually(async () => expect(await counts('unfinished_steps')).toEqual({}));
});

test('across slots, only the entry that refuses has a reason, and missing stock is not sold out', async () => {
  const limiter = await rig.connect();
  const counts = measure(limiter);
  const counter = limiter.counter({ name: 'stock', mustExist: true });
  const [sold, lost] = ['sold', 'lost'].map((stem) => rig.cluster.keyOn(2, stem));
  await counter.set(sold, 0);
  for (const key of [sold, sold, lost]) await limiter.consume([...acrossSlots(), { counter, key }]);
  expect(await counts('refusals_total')).toEqual({ 'stock exhausted': 2, 'stock missing': 1 });
});

test('a wait across slots is counted once for each name, by how it ends', async () => {
  const limiter = await rig.connect();
  const counts = measure(limiter);
  for (const _ of ['allowed', 'refused']) await limiter.consume(acrossSlots({ limit: 1 }), { maxWait: '1s' });
  expect(await counts('waits_total')).toEqual({
    'api allowed': 1,
    'api refused': 1,
    'team allowed': 1,
    'team refused': 1,
  });
});

test("a counter's calls on a node that hangs are errors, and those on another are not", async () => {
  const limiter = await rig.connect('redis 6', { timeout: '1s' });
  const counts = measure(limiter);
  const points = limiter.counter({ name: 'points', upper: 1 });
  const { admin } = rig.cluster.servers[1];
  await admin.client('PAUSE', 20_000, 'WRITE');
  await Promise.allSettled([0, 0, 1].map((shard) => points.add(rig.cluster.keyOn(shard), 1)));
  await admin.client('UNPAUSE');
  expect(await counts('counter_operations_total')).toEqual({
    'points add ok': 1,
    'points add exhausted': 1,
    'points add error': 1,
  });
});

test.each([
  ['finished once its node is back', false, {}],
  ['abandoned if the limiter closes first', true, { '': 1 }],
])('a step across slots is unfinished while a node hangs, and %s', async (_what, closes, abandoned) => {
  const limiter = await rig.connect('redis 6', { timeout: '1s' });
  const counts = measure(limiter);
  const { admin } = rig.cluster.servers[1];
  await admin.client('PAUSE', 20_000, 'WRITE');
  try {
    expect((await limiter.reserve(acrossSlots({ hold: '1m' }))).degraded).toBe(true);
    // The steps on the node that answers have ended by the time that a later call has.
    await limiter.peek(acrossSlots()[0]);
    await eventually(async () => expect(await counts('unfinished_steps')).toEqual({ '': 1 }));
    if (closes) {
      await limiter.close();
      await eventually(async () => expect(await counts('unfinished_steps')).toEqual({}));
    }
  } finally {
    await admin.client('UNPAUSE');
  }
  await eventually(async () => expect(await counts('unfinished_steps')).toEqual({}));
  expect(await counts('abandoned_steps_total')).toEqual(abandoned);
  expect(await counts('decisions_total')).toEqual({ 'api error': 1, 'team error': 1 });
  expect(await counts('shed_requests_total')).toEqual({});
});
