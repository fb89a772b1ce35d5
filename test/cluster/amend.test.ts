/** Amendments of one cart across slots, stopped or overtaken at each of their steps. */
import { unavailable } from '../../packages/redis/src/failures';
import { useCluster } from '../support/cluster-rig';
import { eventually } from '../support/faults';
import { delaying, diesAt, inPhase, intercepting, nthJob, pausingAt } from '../support/steps';
import { createClock, times } from '../support/stores';

const rig = useCluster();

/** Five each of two items, of which there are 100. The first item's slot decides. */
async function cart(definition = {}) {
  const clock = createClock();
  const open = (options = {}) => rig.connect('ioredis 6', { prefix: 'shop', clock, ...options });
  const limiter = await open();
  const stock = limiter.counter({ name: 'stock', hold: '1m', ...definition });
  const keys = [1, 2].map((shard) => rig.cluster.keyOn(shard));
  const fill = async () => {
    await Promise.all(keys.map((key) => stock.reset(key).then(() => stock.set(key, 100))));
    const decision = await limiter.reserve(keys.map((key) => ({ counter: stock, key, cost: 5 })));
    return decision.reservationId;
  };
  const figures = async () => {
    const found = await stock.read(keys);
    return { held: found.map(({ held }) => held), left: found.map(({ value }) => value) };
  };
  return { clock, open, limiter, stock, keys, fill, figures, id: await fill() };
}

test('they take turns, so every slot ends with the costs of the last', async () => {
  const { open, limiter, id, figures } = await cart();
  const rival = await open({ timeout: '1500ms' });
  const tooSoon = () => expect(rival.amend(id, { costs: [3, 4] })).rejects.toThrow('on this reservation');
  const first = await pausingAt(inPhase('decide'), tooSoon, () => limiter.amend(id, { costs: [1, 2] }));
  expect([first, await figures()]).toEqual([{ status: 'amended' }, { held: [1, 2], left: [99, 98] }]);
  expect(await rival.amend(id, { costs: [3, 4] })).toEqual({ status: 'amended' });
  expect(await figures()).toEqual({ held: [3, 4], left: [97, 96] });
});

test('all succeed when they come at once', async () => {
  const { limiter, id, figures } = await cart();
  const results = await times(12, (index) => limiter.amend(id, { costs: [index, 20 - index] }));
  expect(results).toEqual(Array(12).fill({ status: 'amended' }));
  const [one, two] = (await figures()).held;
  expect(one + two).toBe(20);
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
  for (let step = 1; step <= 3; step++) {
    const id = await fill();
    let ended = null;
    // It has to wait for the amendment once that has an intent, so it gets a round trip's start and no more.
    const begin = async () => {
      ended = end(limiter, id);
      await (step === 1 ? ended : figures());
    };
    const { status } = await pausingAt(nthJob(step), begin, () => limiter.amend(id, { costs: [1, 9] }));
    statuses.add(status);
    await ended;
    expect({ step, ...(await figures()) }).toEqual({ step, held: [0, 0], left: { closed, amended }[status] });
  }
  expect(statuses).toEqual(new Set(['closed', 'amended']));
});

test('the hold may lapse at any step, and lasts on for every entry or for none', async () => {
  const { clock, limiter, fill, figures } = await cart();
  const statuses = new Set();
  for (let step = 1; step <= 4; step++) {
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
  ['prepare', 1, { held: [5, 5], left: [95, 0] }],
  ['decide', 0, { held: [5, 5], left: [0, 95] }],
])('one that loses its room to a rival just before its %s changes nothing', async (phase, taken, after) => {
  const { clock, limiter, stock, keys, id, figures } = await cart();
  const rival = () => stock.add(keys[taken], -95);
  const result = await pausingAt(inPhase(phase), rival, () => limiter.amend(id, { costs: [8, 9], hold: '10m' }));
  expect([result, await figures()]).toEqual([{ status: 'refused' }, after]);
  clock.advance(60_000);
  expect((await figures()).held).toEqual([0, 0]);
});

test('it is made though the deciding key is reset just before its step', async () => {
  const { limiter, stock, keys, id, figures } = await cart();
  const restock = () => stock.reset(keys[0]).then(() => stock.set(keys[0], 50));
  const result = await pausingAt(inPhase('decide'), restock, () => limiter.amend(id, { costs: [8, 9] }));
  expect([result, await figures()]).toEqual([{ status: 'amended' }, { held: [8, 9], left: [42, 91] }]);
});

test.each([
  ['request', (_send) => undefined, { held: [5, 5], left: [95, 95] }],
  ['reply', (send) => send(), { held: [1, 9], left: [99, 91] }],
])('a deciding step whose %s is lost throws, and the other slots follow its verdict', async (_what, deliver, after) => {
  const { limiter, id, figures } = await cart();
  const lose = async (job, send) => {
    if (!inPhase('decide')(job)) return send();
    await deliver(send);
    throw unavailable('lost');
  };
  await expect(intercepting(lose, () => limiter.amend(id, { costs: [1, 9] }))).rejects.toThrow('lost');
  await eventually(async () => expect(await figures()).toEqual(after));
});

test('one that is made stands though a shard pauses before it hears, and its step cannot undo the next', async () => {
  const { clock, open, limiter, id, figures } = await cart();
  const hasty = await open({ timeout: 800 });
  const [first, deliver] = await delaying(inPhase('apply'), () => hasty.amend(id, { costs: [1, 9] }));
  expect(first).toEqual({ status: 'amended' });
  clock.advance(800);
  const next = await pausingAt(inPhase('decide'), deliver, () => limiter.amend(id, { costs: [2, 20] }));
  expect([next, await figures()]).toEqual([{ status: 'amended' }, { held: [2, 20], left: [98, 80] }]);
});

test('one that overtakes the last step of its reservation leaves the hold its whole time', async () => {
  const { clock, open, limiter, keys, id, figures } = await cart();
  await limiter.cancel(id);
  const hasty = await open({ timeout: 800 });
  const lines = keys.map((key) => ({ counter: hasty.counter({ name: 'stock', hold: '1m' }), key, cost: 5 }));
  const [{ reservationId }, deliver] = await delaying(inPhase('apply'), () => hasty.reserve(lines));
  clock.advance(800);
  expect(await limiter.amend(reservationId, { costs: [1, 9] })).toEqual({ status: 'amended' });
  await deliver();
  clock.advance(59_000);
  expect(await figures()).toEqual({ held: [1, 9], left: [99, 91] });
});

test.each([
  ['a settlement', 1, [100, 92, 91, 90]],
  ['a settlement', 2, [100, 100, 91, 90]],
  ['an amendment', 1, [100, 92, 91, 90]],
  ['an amendment', 2, [100, 100, 91, 90]],
])('%s finds what was decided, though the first %d keys have been reset', async (next, resets, left) => {
  const { clock, limiter, stock } = await cart();
  const keys = [0, 1, 2, 0].map((shard, index) => rig.cluster.keyOn(shard, `item${index}-`));
  await Promise.all(keys.map((key) => stock.set(key, 100)));
  const { reservationId } = await limiter.reserve(keys.map((key) => ({ counter: stock, key, cost: 5 })));
  expect(await diesAt(inPhase('apply'), () => limiter.amend(reservationId, { costs: [7, 8, 9, 10] }))).toBe(true);
  clock.advance(10_000);
  for (const key of keys.slice(0, resets)) await stock.reset(key).then(() => stock.set(key, 100));
  if (next === 'an amendment') await limiter.amend(reservationId, { hold: '5m' });
  await limiter.settle(reservationId);
  expect((await stock.read(keys)).map(({ value }) => value)).toEqual(left);
});

describe.each([
  ['the deciding entry', false, false],
  ['another entry', true, false],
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

  test('a retry is replayed for the new hold, though the amendment died after its verdict', async () => {
    const { clock, limiter, id, replays } = await keyedCart();
    expect(await diesAt(inPhase('apply'), () => limiter.amend(id, { hold: '10m' }))).toBe(true);
    clock.advance(599_000);
    expect(await replays()).toBe(true);
    clock.advance(1000);
    expect(await replays()).toBe(false);
  });

  test('a slow step of a short amendment does not shorten it for the next', async () => {
    const { clock, open, limiter, id, replays } = await keyedCart();
    const hasty = await open({ timeout: 800 });
    const [, deliver] = await delaying(inPhase('apply'), () => hasty.amend(id, { hold: '10s' }));
    clock.advance(800);
    await limiter.amend(id, { hold: '1h' });
    await deliver();
    clock.advance(3_000_000);
    expect(await replays()).toBe(true);
  });

  test('it ends with a hold that was shortened', async () => {
    const { clock, limiter, id, replays } = await keyedCart();
    await limiter.amend(id, { hold: '10s' });
    clock.advance(10_000);
    expect(await replays()).toBe(false);
  });
});
