/** Amendments of one cart across slots, stopped or overtaken at each of their steps. */
import { unavailable } from '../../packages/redis/src/failures';
import { watchCharges } from '../properties/steps';
import { useCluster } from '../support/cluster-rig';
import { delaying, diesAt, intercepting, nthJob, pausingAt } from '../support/steps';
import { createClock, times } from '../support/stores';

const rig = useCluster();
const inPhase = (wanted) => (job) => job.phase === wanted;

/** Five each of two items, of which there are 100. The first item's slot leads. */
async function cart(definition = {}) {
  const clock = createClock();
  const open = (options = {}) => rig.connect('ioredis 6', { prefix: 'shop', clock, ...options });
  const limiter = await open();
  const stock = limiter.counter({ name: 'stock', hold: '1m', ...definition });
  const keys = [1, 2].map((shard) => rig.cluster.keyOn(shard));
  const charges = watchCharges(limiter);
  let decision = null;
  const fill = async () => {
    await Promise.all(keys.map((key) => stock.reset(key).then(() => stock.set(key, 100))));
    decision = await limiter.reserve(keys.map((key) => ({ counter: stock, key, cost: 5 })));
    return decision.reservationId;
  };
  const figures = async () => {
    const found = await stock.read(keys);
    return { held: found.map(({ held }) => held), left: found.map(({ value }) => value) };
  };
  const keep = () => charges.get(decision).keep();
  return { clock, open, limiter, stock, keys, fill, keep, figures, id: await fill() };
}

const attempts = async () => (await rig.onEach(({ admin }) => admin.keys('*~attempt*'))).flat();

test('they take turns, so every slot ends with the costs of the last', async () => {
  const { open, limiter, id, figures } = await cart();
  const rival = await open({ timeout: '1500ms' });
  const tooSoon = () => expect(rival.amend(id, { costs: [3, 4] })).rejects.toThrow('another amend of this reservation');
  const first = await pausingAt(inPhase('commit'), tooSoon, () => limiter.amend(id, { costs: [1, 2] }));
  expect([first, await figures()]).toEqual([{ status: 'amended' }, { held: [1, 2], left: [99, 98] }]);
  expect(await rival.amend(id, { costs: [3, 4] })).toEqual({ status: 'amended' });
  expect(await figures()).toEqual({ held: [3, 4], left: [97, 96] });
});

test('all succeed when they come at once, and leave no turn behind', async () => {
  const { limiter, id, figures } = await cart();
  const results = await times(12, (index) => limiter.amend(id, { costs: [index, 20 - index] }));
  expect(results).toEqual(Array(12).fill({ status: 'amended' }));
  const [one, two] = (await figures()).held;
  expect([one + two, await attempts()]).toEqual([20, []]);
});

test('one that was made just before close() is applied', async () => {
  const { limiter, id } = await cart();
  const [amended] = await Promise.all([limiter.amend(id, { costs: [1, 2] }), limiter.close()]);
  expect(amended).toEqual({ status: 'amended' });
});

test.each([
  ['a settlement', (limiter, id) => limiter.settle(id, [6, 7]), [94, 93], [94, 93]],
  ['a settlement of the estimates', (limiter, id) => limiter.settle(id), [95, 95], [99, 91]],
  ['a cancellation', (limiter, id) => limiter.cancel(id), [100, 100], [100, 100]],
])('%s may come at any step, and finds it made or not at all', async (_what, end, closed, amended) => {
  const { limiter, fill, figures } = await cart();
  const statuses = new Set();
  for (let step = 1, ended = true; ended; step++) {
    const id = await fill();
    ended = false;
    const { status } = await pausingAt(
      nthJob(step),
      async () => {
        ended = !!(await end(limiter, id));
      },
      () => limiter.amend(id, { costs: [1, 9] }),
    );
    statuses.add(status);
    if (!ended) await end(limiter, id);
    expect({ step, ...(await figures()) }).toEqual({ step, held: [0, 0], left: { closed, amended }[status] });
  }
  expect(statuses).toEqual(new Set(['closed', 'amended']));
});

test('the hold may lapse at any step, and lasts on for every entry or for none', async () => {
  const { clock, limiter, fill, figures } = await cart();
  const statuses = new Set();
  for (let step = 1; step <= 7; step++) {
    const id = await fill();
    clock.advance(59_999);
    // Each step reads the time anew, as it does under Redis's own clock.
    const isLast = nthJob(step);
    const tick = (job, send) => {
      if (isLast()) clock.advance(1);
      Object.assign(job, { now: clock.now });
      return send();
    };
    const { status } = await intercepting(tick, () => limiter.amend(id, { costs: [1, 9], hold: '10m' }));
    statuses.add(status);
    const whole = { closed: { held: [0, 0], left: [100, 100] }, amended: { held: [1, 9], left: [99, 91] } };
    expect({ step, ...(await figures()) }).toEqual({ step, ...whole[status] });
  }
  expect(statuses).toEqual(new Set(['closed', 'amended']));
});

test.each([
  ['propose', 1, { held: [5, 5], left: [95, 0] }],
  ['commit', 0, { held: [5, 5], left: [0, 95] }],
])('one that loses its room to a rival just before its %s changes nothing', async (phase, taken, after) => {
  const { clock, limiter, stock, keys, id, figures } = await cart();
  const rival = () => stock.add(keys[taken], -95);
  const result = await pausingAt(inPhase(phase), rival, () => limiter.amend(id, { costs: [8, 9], hold: '10m' }));
  expect([result, await figures()]).toEqual([{ status: 'refused' }, after]);
  clock.advance(60_000);
  expect((await figures()).held).toEqual([0, 0]);
});

test('middleware may let the estimates stand just before the commit', async () => {
  const { limiter, keep, id, figures } = await cart();
  const result = await pausingAt(inPhase('commit'), keep, () => limiter.amend(id, { costs: [1, 9] }));
  expect([result, await figures()]).toEqual([{ status: 'amended' }, { held: [0, 0], left: [99, 91] }]);
});

test('the next slot leads if the first is reset just before the commit', async () => {
  const { limiter, stock, keys, id, figures } = await cart();
  const restock = () => stock.reset(keys[0]).then(() => stock.set(keys[0], 50));
  const result = await pausingAt(inPhase('commit'), restock, () => limiter.amend(id, { costs: [8, 9] }));
  expect([result, await figures()]).toEqual([{ status: 'amended' }, { held: [8, 9], left: [42, 91] }]);
});

test.each([
  ['request', (_send) => undefined, { held: [5, 5], left: [95, 95] }],
  ['reply', (send) => send(), { held: [1, 9], left: [99, 91] }],
])('a commit whose %s is lost throws, and the other slots follow the leader', async (_what, deliver, after) => {
  const { limiter, id, figures } = await cart();
  const lose = async (job, send) => {
    if (job.phase !== 'commit') return send();
    await deliver(send);
    throw unavailable('lost');
  };
  await expect(intercepting(lose, () => limiter.amend(id, { costs: [1, 9] }))).rejects.toThrow('lost');
  expect([await figures(), await attempts()]).toEqual([after, []]);
});

test('one that is made stands though a shard pauses before it hears, and its step cannot undo the next', async () => {
  const { open, limiter, id, figures } = await cart();
  const hasty = await open({ timeout: 800 });
  const [first, deliver] = await delaying(inPhase('conclude'), () => hasty.amend(id, { costs: [1, 9] }));
  expect(first).toEqual({ status: 'amended' });
  const next = await pausingAt(inPhase('commit'), deliver, () => limiter.amend(id, { costs: [2, 20] }));
  expect([next, await figures()]).toEqual([{ status: 'amended' }, { held: [2, 20], left: [98, 80] }]);
});

test('one that overtakes the confirmation of its reservation leaves the hold its whole time', async () => {
  const { clock, open, limiter, keys, id, figures } = await cart();
  await limiter.cancel(id);
  const hasty = await open({ timeout: 800 });
  const lines = keys.map((key) => ({ counter: hasty.counter({ name: 'stock', hold: '1m' }), key, cost: 5 }));
  const isLastStep = ({ verb, operations }) => verb === 'confirm' && operations[0].key === keys[1];
  const [{ reservationId }, deliver] = await delaying(isLastStep, () => hasty.reserve(lines));
  expect(await limiter.amend(reservationId, { costs: [1, 9] })).toEqual({ status: 'amended' });
  await deliver();
  clock.advance(59_000);
  expect(await figures()).toEqual({ held: [1, 9], left: [99, 91] });
});

describe.each([
  ['before', 'commit', [5, 5]],
  ['after', 'conclude', [1, 9]],
])('when its process dies %s the commit', (_when, phase, estimates) => {
  const left = estimates.map((each) => 100 - each);

  async function orphan(definition = {}, isKept = false) {
    const made = await cart(definition);
    if (isKept) await made.keep();
    const doomed = await made.open({ timeout: '1s' });
    expect(await diesAt(inPhase(phase), () => doomed.amend(made.id, { costs: [1, 9], hold: '10m' }))).toBe(true);
    return made;
  }

  test('no rival takes what either cart needs, and a settlement charges one of them whole', async () => {
    const { clock, limiter, stock, keys, id, figures } = await orphan();
    clock.advance(59_000);
    expect(await stock.add(keys[1], -92)).toMatchObject({ ok: false });
    expect(await limiter.settle(id)).toEqual({ status: 'settled' });
    expect(await figures()).toEqual({ held: [0, 0], left });
  });

  test('a late settlement charges the same', async () => {
    const { clock, limiter, id, figures } = await orphan({ settleWithin: '1h' });
    clock.advance(phase === 'commit' ? 60_000 : 600_000);
    expect(await limiter.settle(id)).toEqual({ status: 'settled', late: true });
    expect(await figures()).toEqual({ held: [0, 0], left });
  });

  test('a settlement that dies too is finished as it was ruled', async () => {
    const { limiter, id, figures } = await orphan();
    const isFollower = ({ role }) => role === 'follower';
    expect(await diesAt(isFollower, () => limiter.settle(id))).toBe(true);
    expect([await limiter.cancel(id), await figures()]).toEqual([{ status: 'closed' }, { held: [0, 0], left }]);
  });

  test('the next amendment waits no longer than its timeout, and builds on the same', async () => {
    const { limiter, id, figures } = await orphan();
    expect(await limiter.amend(id, { hold: '1h' })).toEqual({ status: 'amended' });
    expect(await figures()).toEqual({ held: estimates, left });
  });

  test('its retry is not refused for the room that it holds itself', async () => {
    const { limiter, stock, keys, id, figures } = await orphan();
    await stock.add(keys[1], -91);
    expect(await limiter.amend(id, { costs: [1, 9] })).toEqual({ status: 'amended' });
    expect(await figures()).toEqual({ held: [1, 9], left: [99, 0] });
  });

  test.each([
    ['a cancellation', (limiter, id) => limiter.cancel(id)],
    ['a settlement that stock cannot give', (limiter, id) => limiter.settle(id, 500)],
  ])('estimates that stand are left whole by %s after the lapse', async (_what, end) => {
    const { clock, limiter, id, figures } = await orphan({ settleWithin: '1h' }, true);
    clock.advance(600_000);
    expect(await end(limiter, id)).toEqual({ status: 'closed', closedBy: 'lapse' });
    expect(await figures()).toEqual({ held: [0, 0], left });
  });

  test('everything comes back if no one ever calls', async () => {
    const { clock, figures } = await orphan();
    clock.advance(600_000);
    expect(await figures()).toEqual({ held: [0, 0], left: [100, 100] });
  });
});
