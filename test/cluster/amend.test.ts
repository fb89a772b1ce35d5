/** Amendments of one cart across slots, stopped or overtaken at each of their steps. */
import { Batcher } from '../../packages/redis/src/batching/batcher';
import { unavailable } from '../../packages/redis/src/failures';
import { watchCharges } from '../properties/steps';
import { useCluster } from '../support/cluster-rig';
import { eventually } from '../support/faults';
import { delaying, diesAt, endTurns, intercepting, nthJob, pausingAt } from '../support/steps';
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
  const [keep, renew] = ['keep', 'renew'].map((verb) => () => charges.get(decision)[verb]());
  return { clock, open, limiter, stock, keys, fill, keep, renew, figures, id: await fill() };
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

test('a leader that lapses before it can say whether it committed frees the others', async () => {
  const { clock, limiter, id, figures } = await cart();
  const lose = (job, send) => {
    if (job.phase === 'commit') clock.advance(60_000);
    Object.assign(job, { now: clock.now });
    return job.phase === 'commit' ? Promise.reject(unavailable('lost')) : send();
  };
  await expect(intercepting(lose, () => limiter.amend(id, { costs: [1, 9], hold: '1h' }))).rejects.toThrow('lost');
  expect(await figures()).toEqual({ held: [0, 0], left: [100, 100] });
});

test.each([
  ['a settlement', 1, [100, 92, 91, 90]],
  ['a settlement', 2, [100, 100, 91, 90]],
  ['an amendment', 1, [100, 92, 91, 90]],
  ['an amendment', 2, [100, 100, 91, 90]],
])('%s finds what was committed, though the first %d keys have been reset', async (next, resets, left) => {
  const { limiter, stock } = await cart();
  const keys = [0, 1, 2, 0].map((shard, index) => rig.cluster.keyOn(shard, `item${index}-`));
  await Promise.all(keys.map((key) => stock.set(key, 100)));
  const { reservationId } = await limiter.reserve(keys.map((key) => ({ counter: stock, key, cost: 5 })));
  expect(await diesAt(inPhase('conclude'), () => limiter.amend(reservationId, { costs: [7, 8, 9, 10] }))).toBe(true);
  await endTurns(rig);
  for (const key of keys.slice(0, resets)) await stock.reset(key).then(() => stock.set(key, 100));
  if (next === 'an amendment') await limiter.amend(reservationId, { hold: '5m' });
  await limiter.settle(reservationId);
  expect((await stock.read(keys)).map(({ value }) => value)).toEqual(left);
});

test('no step is shed, and a renewal takes two round trips and no turn', async () => {
  const { clock, limiter, renew, id, figures } = await cart();
  const sent = jest.spyOn(Batcher.prototype, 'submit');
  clock.advance(50_000);
  expect(await renew()).toBe(true);
  expect(sent.mock.calls.map(([{ phase }]) => phase)).toEqual(['ask', 'ask', 'renew', 'renew']);
  await limiter.amend(id, { costs: [1, 9] });
  const isNewWork = ([{ verb, finishing }]) => verb !== 'amend' && !finishing;
  expect(sent.mock.calls.filter(isNewWork)).toEqual([]);
  sent.mockRestore();
  clock.advance(59_000);
  expect((await figures()).held).toEqual([1, 9]);
});

test('a renewal waits for the amendment that it meets, and undoes none of it', async () => {
  const { clock, limiter, renew, id, figures } = await cart();
  let renewed = null;
  const meet = async () => {
    clock.advance(50_000);
    renewed = renew();
    const turnsAsked = () => jest.mocked(Batcher.prototype.submit).mock.calls.filter(([{ verb }]) => verb === 'begin');
    await eventually(async () => expect(turnsAsked().length).toBeGreaterThan(1));
  };
  expect(await pausingAt(inPhase('commit'), meet, () => limiter.amend(id, { costs: [1, 9] }))).toEqual({
    status: 'amended',
  });
  expect(await renewed).toBe(true);
  clock.advance(59_000);
  expect(await figures()).toEqual({ held: [1, 9], left: [99, 91] });
});

describe.each([
  ['the leader', false, false],
  ['a follower', true, false],
  ['no held entry', false, true],
])('with its idempotency record in the slot of %s', (_where, reversed, apart) => {
  async function keyedCart() {
    const made = await cart();
    const { limiter, stock } = made;
    await limiter.cancel(made.id);
    const keys = made.keys.toSorted();
    const coupons = limiter.counter({ name: 'coupons', lower: -9 });
    const lines = [
      ...(reversed ? keys.toReversed() : keys).map((key) => ({ counter: stock, key, cost: 5 })),
      ...(apart ? [{ counter: coupons, key: rig.cluster.keyOn(0, 'a') }] : []),
    ];
    const reserve = () => limiter.reserve(lines, { idempotencyKey: 'cart' });
    const id = (await reserve()).reservationId;
    const records = await rig.onEach(async ({ admin }) => (await admin.keys('*~once*')).join());
    expect(records.join()).toContain(`{${apart ? lines[2].key : keys[0]}}`);
    return { ...made, id, replays: async () => (await reserve()).replayed };
  }

  test('a retry is replayed for the new hold, though the amendment died after its commit', async () => {
    const { clock, limiter, id, replays } = await keyedCart();
    expect(await diesAt(inPhase('conclude'), () => limiter.amend(id, { hold: '10m' }))).toBe(true);
    clock.advance(599_000);
    expect(await replays()).toBe(true);
    clock.advance(1000);
    expect(await replays()).toBe(false);
  });

  test('a slow step of a short amendment does not shorten it for the next', async () => {
    const { clock, open, limiter, id, replays } = await keyedCart();
    const hasty = await open({ timeout: 800 });
    const [, deliver] = await delaying(inPhase('conclude'), () => hasty.amend(id, { hold: '10s' }));
    await limiter.amend(id, { hold: '1h' });
    await deliver();
    clock.advance(3_000_000);
    expect(await replays()).toBe(true);
  });

  test.each(['propose', 'conclude'])('a settlement just before the %s keeps it', async (phase) => {
    const { clock, limiter, id, replays } = await keyedCart();
    await pausingAt(
      inPhase(phase),
      () => limiter.settle(id),
      () => limiter.amend(id, { hold: '10m' }),
    );
    clock.advance(3_000_000);
    expect(await replays()).toBe(true);
  });

  if (!apart) {
    test('it ends with a hold that was shortened', async () => {
      const { clock, limiter, id, replays } = await keyedCart();
      await limiter.amend(id, { hold: '10s' });
      clock.advance(10_000);
      expect(await replays()).toBe(false);
    });
  }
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

  test('a renewal builds on the same', async () => {
    const { clock, renew, figures } = await orphan();
    clock.advance(50_000);
    expect(await renew()).toBe(true);
    clock.advance(59_000);
    expect(await figures()).toEqual({ held: estimates, left });
  });

  test('a cancellation frees everything once the first hold has passed', async () => {
    const { clock, limiter, id, figures } = await orphan();
    clock.advance(60_000);
    await limiter.cancel(id);
    expect(await figures()).toEqual({ held: [0, 0], left: [100, 100] });
  });

  test('everything comes back if no one ever calls', async () => {
    const { clock, figures } = await orphan();
    clock.advance(600_000);
    expect(await figures()).toEqual({ held: [0, 0], left: [100, 100] });
  });
});
