import { setTimeout as sleep } from 'node:timers/promises';
import { unavailable } from '../../packages/redis/src/failures';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG } from '../support/faults';
import { delaying, diesAt, inPhase, intercepting, nthJob, pausingAt } from '../support/steps';
import { admitted, createClock, inTurn, times } from '../support/stores';

const rig = useCluster();
const keyOn = (shard, stem = undefined) => rig.cluster.keyOn(shard, stem);

/** A wallet on shard 0 and stock on shards 1 and 2. Every shop of a test shares its keys. */
async function shop(options = {}, counters = {}) {
  const limiter = await rig.connect('ioredis 6', { prefix: 'shop', ...options });
  const wallets = limiter.counter({ name: 'wallet', upper: 100 });
  const stock = limiter.counter({ name: 'stock', ...counters });
  const [ann, sku, other] = [0, 1, 2].map((shard) => keyOn(shard));
  const buy = (price, more = undefined, buyer = ann) =>
    limiter.consume(
      [
        { counter: wallets, key: buyer, cost: price },
        { counter: stock, key: sku },
      ],
      more,
    );
  const figures = () => Promise.all([wallets.get(ann), stock.get(sku)]);
  return { limiter, wallets, stock, ann, sku, other, buy, figures };
}

/** The verdicts that would stay for good. */
async function leftovers() {
  const lasting = async ({ admin }) => {
    const keys = await admin.keys('*~verdict*');
    const ttls = await Promise.all(keys.map((key) => admin.pttl(key)));
    return keys.filter((_, index) => ttls[index] === -1);
  };
  return (await rig.onEach(lasting)).flat();
}

test('3,000 purchases at once debit exactly the wallets that got an item', async () => {
  const { sku, buy } = await shop({ timeout: 400 });
  const patient = await shop();
  const buyers = Array.from({ length: 3000 }, (_, index) => `buyer${index}`);
  for (let at = 0; at < 3000; at += 500)
    await Promise.all(buyers.slice(at, at + 500).map((key) => patient.wallets.set(key, 10)));
  await patient.stock.set(sku, 2000);
  const decisions = await Promise.all(buyers.map((key) => buy(3, undefined, key)));
  await eventually(async () => {
    const found = (
      await Promise.all([0, 1000, 2000].map((at) => patient.wallets.read(buyers.slice(at, at + 1000))))
    ).flat();
    expect(found).toEqual(decisions.map(({ allowed }) => ({ value: allowed ? 7 : 10, held: 0, exists: true })));
    expect(await patient.stock.read([sku])).toMatchObject([{ value: 2000 - admitted(decisions), held: 0 }]);
  }, 25_000);
}, 60_000);

test('a top-up that races a sold-out purchase loses nothing', async () => {
  const { wallets, ann, buy } = await shop();
  for (const delay of [0, 1, 2]) {
    await wallets.set(ann, 80);
    const purchase = buy(50);
    for (let trip = 0; trip < delay; trip++) await wallets.get(ann);
    const [{ applied }] = await Promise.all([wallets.add(ann, 60), purchase]);
    expect([applied, await wallets.get(ann)]).toEqual([0, 80]);
  }
});

test('clicks on a sold-out item earn no lock-out, and clicks past the limit still do', async () => {
  const { limiter, stock, ann, sku } = await shop();
  const clicks = { name: 'clicks', limit: 2, key: ann, blockFor: '1h', ...LONG };
  const click = () => limiter.consume([clicks, { counter: stock, key: sku }]);
  await times(3, click);
  expect(await limiter.peek(clicks)).toMatchObject({ allowed: true, limits: [{ used: 0 }] });
  await stock.set(sku, 9);
  expect([await click(), await click(), await click(), await click()].map(({ reason }) => reason)).toEqual([
    undefined,
    undefined,
    'exhausted',
    'blocked',
  ]);
});

test.each([undefined, 'order'])(
  'a pause of the stock’s shard leaves nothing, with the key %s, and a retry pays once',
  async (idempotencyKey) => {
    const { wallets, stock, ann, sku, buy, figures } = await shop({ timeout: 400 });
    await Promise.all([wallets.set(ann, 100), stock.set(sku, 5)]);
    expect(await rig.whilePaused(1, () => buy(30, { idempotencyKey }))).toMatchObject({ reason: 'store-error' });
    await eventually(async () => expect(await figures()).toEqual([100, 5]));
    await eventually(async () =>
      expect(await buy(30, { idempotencyKey })).toMatchObject({ allowed: true, replayed: false }),
    );
    await eventually(async () => expect(await figures()).toEqual([70, 4]));
  },
);

test('a process that stalls between two steps for longer than the timeout pays once after its retry', async () => {
  const { wallets, stock, ann, sku, buy, figures } = await shop({ timeout: 400 });
  await Promise.all([wallets.set(ann, 100), stock.set(sku, 5)]);
  const stalled = await pausingAt(
    inPhase('decide'),
    async () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500),
    () => buy(30, { idempotencyKey: 'order' }),
  );
  expect(stalled).toMatchObject({ reason: 'store-error' });
  await eventually(async () => expect(await buy(30, { idempotencyKey: 'order' })).toMatchObject({ allowed: true }));
  await eventually(async () => expect(await figures()).toEqual([70, 4]));
});

test('a refund waits for a slot that has yet to apply its charge', async () => {
  // The clock stands still, so the intent is never overdue.
  const { limiter, stock, ann, sku } = await shop({ timeout: 400, clock: createClock() });
  const plan = { name: 'plan', key: ann, limit: 100, window: 'month', credits: true };
  await stock.set(sku, 5);
  const [decision, deliver] = await delaying(inPhase('apply'), () =>
    limiter.consume([
      { ...plan, cost: 30 },
      { counter: stock, key: sku },
    ]),
  );
  const refunded = decision.refund();
  await Promise.race([refunded, sleep(100)]);
  await Promise.all([deliver(), refunded]);
  expect([(await limiter.peek(plan)).limits[0].used, await stock.get(sku)]).toEqual([0, 5]);
});

test('a sold-out purchase leaves no claim on the packs', async () => {
  const { limiter, stock, ann, sku } = await shop();
  const plan = { name: 'plan', key: ann, limit: 0, window: 'month', credits: true };
  await limiter.credits(plan).add({ id: 'pack', amount: 5 });
  expect((await limiter.consume([plan, { counter: stock, key: sku }])).allowed).toBe(false);
  expect((await limiter.consume({ ...plan, window: 'year', cost: 5 })).allowed).toBe(true);
});

test('a sold-out purchase does not fix what rolls over', async () => {
  const clock = createClock(Date.parse('2027-01-31T23:59Z'));
  const { limiter, stock, ann, sku } = await shop({ clock });
  const plan = { name: 'plan', key: ann, limit: 1000, window: 'month', anchor: '2027-01-01', rollover: 1000 };
  const { reservationId } = await limiter.reserve({ ...plan, cost: 400, hold: '1h' });
  clock.advance(120_000);
  expect((await limiter.consume([plan, { counter: stock, key: sku }])).allowed).toBe(false);
  await limiter.cancel(reservationId);
  expect((await limiter.consume({ ...plan, cost: 2000 })).allowed).toBe(true);
});

describe.each([
  { window: '1d' },
  { window: '1d', align: 'first-hit' },
  { window: '1d', hold: '1m' },
  { window: '1d', algorithm: 'sliding' },
  { window: '1d', algorithm: 'sliding-log' },
  { window: '1d', algorithm: 'token-bucket' },
  { window: 'month', retain: '400d', journal: true, notifyAt: ['50%'] },
  { window: 'month', anchor: '2026-01-01', rollover: 5, overage: 5 },
])('a new key of %j', (fields) => {
  test.each([1, 3])('has nothing stored after %i sold-out jobs at once', async (jobs) => {
    const { limiter, stock, ann, sku } = await shop();
    const limits = [
      { name: 'plan', key: ann, limit: 3, ...fields },
      { counter: stock, key: sku },
    ];
    const job = () => limiter.run(limits, () => 'ran', { maxWait: 0 }).catch(({ code }) => code);
    expect(await times(jobs, job)).toEqual(Array(jobs).fill('REFUSED'));
    expect((await rig.onEach(({ admin }) => admin.keys(`*{${ann}}:plan:*`))).flat()).toEqual([]);
  });
});

describe.each(['before', 'after'])('a new key, which a doomed purchase reaches %s a reservation does', (order) => {
  /** Both have room set aside at once. Then the reservation is made, and the purchase's process is dead. */
  async function overlap(fields) {
    const clock = createClock();
    const [doomed, { limiter, stock, ann, sku }] = [await shop({ clock }), await shop({ clock })];
    const plan = { name: 'plan', key: ann, limit: 1000, hold: '1m', ...fields };
    await stock.set(sku, 5);
    const item = (counter) => ({ counter, key: sku });
    const buy = () => doomed.limiter.consume([plan, item(doomed.stock)]);
    const die = async () => expect(await diesAt(inPhase('decide'), buy)).toBe(true);
    const reserve = () => limiter.reserve([{ ...plan, cost: 100 }, item(stock)]);
    const made = order === 'before' ? await die().then(reserve) : await pausingAt(inPhase('apply'), die, reserve);
    return { limiter, clock, plan, id: made.reservationId };
  }

  test('keeps the window for its late settlement', async () => {
    const { limiter, clock, plan, id } = await overlap({ window: '1d', align: 'first-hit' });
    clock.advance(120_000);
    await limiter.settle(id, 250);
    expect((await limiter.peek(plan)).limits[0].used).toBe(250);
  });

  test('keeps the period listed, though the reservation is cancelled', async () => {
    const { limiter, clock, plan, id } = await overlap({ window: 'month', retain: '400d' });
    await limiter.cancel(id);
    clock.advance(120_000);
    expect((await limiter.peek(plan)).limits[0].used).toBe(0);
    expect(await rig.cluster.servers[0].admin.zcard(`shop:1:{${plan.key}}:plan:month:~periods`)).toBe(1);
  });
});

describe('while a refusal has yet to drop its intent', () => {
  const firstHit = { name: 'plan', limit: 10, window: '1m', align: 'first-hit', hold: '5m' };
  const beforeDrop = (meanwhile, work) => pausingAt(({ verb }) => verb === 'drop', meanwhile, work);

  test('a clamp that moves nothing makes no counter', async () => {
    const { wallets, ann, other } = await shop();
    const clamp = jest.fn(() => wallets.add(other, -1, { policy: 'clamp' }));
    expect((await beforeDrop(clamp, () => wallets.transfer(ann, other, 5))).ok).toBe(false);
    expect(clamp).toHaveBeenCalled();
    expect(await wallets.read([other])).toMatchObject([{ exists: false }]);
  });

  test('the end of an earlier reservation starts no window', async () => {
    const clock = createClock();
    const { limiter, stock, ann, sku } = await shop({ clock });
    const plan = { ...firstHit, key: ann };
    const { reservationId } = await limiter.reserve(plan);
    clock.advance(61_000);
    const cancel = jest.fn(() => limiter.cancel(reservationId));
    await beforeDrop(cancel, () => limiter.consume([plan, { counter: stock, key: sku }]));
    expect(cancel).toHaveBeenCalled();
    expect(await rig.cluster.servers[0].admin.exists(`shop:1:{${ann}}:plan:1m:first`)).toBe(0);
  });

  test('a reservation of nothing keeps the window', async () => {
    const { limiter, stock, ann, sku } = await shop({ clock: createClock() });
    const plan = { ...firstHit, key: ann };
    const reserve = jest.fn(() => limiter.reserve({ ...plan, cost: 0 }));
    await beforeDrop(reserve, () => limiter.consume([plan, { counter: stock, key: sku }]));
    await limiter.settle((await reserve.mock.results[0].value).reservationId, 7);
    expect((await limiter.peek(plan)).limits[0].used).toBe(7);
  });
});

test('a drop that meets a corrupt pace keeps its intent, for whoever comes once that is mended', async () => {
  const clock = createClock();
  const { limiter, stock, ann, sku } = await shop({ clock });
  const daily = { name: 'daily', key: ann, limit: 1, window: '1d' };
  const [{ admin }, pace] = [rig.cluster.servers[0], `shop:1:{${ann}}:daily:1d:pace`];
  await pausingAt(
    ({ verb }) => verb === 'drop',
    () => admin.set(pace, 'nonsense'),
    () => limiter.run([daily, { counter: stock, key: sku }], () => 'ran', { maxWait: 0 }).catch(() => undefined),
  );
  expect(await admin.del(pace)).toBe(1);
  const members = await admin.zrange((await admin.keys('*:daily:*:holds'))[0], '0', '-1');
  expect(members).toEqual([expect.stringMatching(/^~.+:1$/), '~fresh:0']);
  clock.advance(60_000);
  expect((await limiter.consume(daily)).allowed).toBe(true);
});

describe('a job that is cut off once its room is set aside uses none of the pace', () => {
  const limitsOf = ({ ann, sku }) => [
    { name: 'slots', key: sku, limit: 1, algorithm: 'concurrency', hold: '1h' },
    { name: 'daily', key: ann, limit: 1, window: '1d' },
  ];
  const job = (each) => each.limiter.run(limitsOf(each), () => 'ran', { maxWait: 0 });

  test.each(['job', 'peek'])('by a death, which a %s is the first to meet', async (first) => {
    const clock = createClock();
    const [doomed, next] = [await shop({ clock }), await shop({ clock })];
    expect(await diesAt(inPhase('decide'), () => job(doomed))).toBe(true);
    clock.advance(60_000);
    if (first === 'peek') await next.limiter.peek(limitsOf(next)[1]);
    expect(await job(next)).toBe('ran');
    await expect(job(next)).rejects.toMatchObject({ code: 'REFUSED' });
  });

  test('by a lost reply', async () => {
    const own = await shop({ clock: createClock() });
    const lose = (step, send) =>
      inPhase('prepare')(step) ? send().then(() => Promise.reject(unavailable('the reply was lost'))) : send();
    await expect(intercepting(lose, () => job(own))).rejects.toMatchObject({ decision: { reason: 'store-error' } });
    await eventually(async () => expect(await job(own)).toBe('ran'));
  });
});

describe('when the process dies at any of its calls', () => {
  /** Gives `check` new shops and a way to die, once for each call that the doomed work makes. */
  async function atEachCall(counters, check) {
    let deaths = 0;
    for (let died = true; died; ) {
      await rig.onEach(({ admin }) => admin.flushall());
      const clock = createClock();
      const [doomed, next] = [await shop({ clock }, counters), await shop({ clock }, counters)];
      await Promise.all([next.wallets.set(next.ann, 100), next.stock.set(next.sku, 1)]);
      await check({
        clock,
        ...next,
        async die(work) {
          died = await diesAt(nthJob(++deaths), () => work(doomed));
        },
      });
    }
    expect(deaths).toBeGreaterThan(4);
  }

  test.each([undefined, 'gift'])(
    'a transfer with the key %s has both sides or neither, with no retry',
    async (idempotencyKey) => {
      const ends = new Set();
      await atEachCall({}, async ({ clock, wallets, ann, other, die }) => {
        await die((doomed) => doomed.wallets.transfer(ann, other, 40, { idempotencyKey }));
        clock.advance(10_000);
        ends.add(JSON.stringify((await wallets.read([ann, other])).map(({ value, held }) => [value, held])));
        await eventually(async () => expect(await leftovers()).toEqual([]));
      });
      expect(ends).toEqual(new Set(['[[100,0],[0,0]]', '[[60,0],[40,0]]']));
    },
  );

  test.each([21_000, 180_000])('one buyer pays for the last item, though a rival and a retry come after %d ms', (ms) =>
    atEachCall({}, async ({ clock, wallets, other, buy, figures, die }) => {
      await wallets.set(other, 100);
      await die((doomed) => doomed.buy(30, { idempotencyKey: 'order' }));
      clock.advance(ms);
      const [rival, retry] = [await buy(30, undefined, other), await buy(30, { idempotencyKey: 'order' })];
      expect([retry.allowed, await figures(), await wallets.get(other)]).toEqual(
        rival.allowed ? [false, [100, 0], 70] : [true, [70, 0], 100],
      );
    }),
  );

  test('a purchase that is retried after three minutes is charged once', () =>
    atEachCall({}, async ({ clock, buy, figures, die }) => {
      await die((doomed) => doomed.buy(30, { idempotencyKey: 'order' }));
      clock.advance(180_000);
      expect([(await buy(30, { idempotencyKey: 'order' })).allowed, await figures()]).toEqual([true, [70, 0]]);
    }));

  test('an order whose settlement dies, and which is retried after its hold, is paid once', () =>
    atEachCall({ hold: '1m' }, async ({ clock, limiter, stock, ann, sku, figures, die }) => {
      await stock.set(sku, 5);
      const wallet = limiter.counter({ name: 'wallet', upper: 100, hold: '1m' });
      const lines = [
        { counter: wallet, key: ann, cost: 10 },
        { counter: stock, key: sku },
      ];
      const order = async () => (await limiter.reserve(lines, { idempotencyKey: 'order' })).reservationId;
      const id = await order();
      await die((doomed) => doomed.limiter.settle(id));
      clock.advance(120_000);
      await limiter.settle(await order());
      expect(await figures()).toEqual([90, 4]);
    }));

  test('a yearly limit and stock are both charged, or neither', () =>
    atEachCall({}, async ({ clock, limiter, stock, ann, sku, die }) => {
      const yearly = { name: 'yearly', limit: 5, window: 'year', key: ann };
      await die((doomed) => doomed.limiter.consume([yearly, { counter: doomed.stock, key: sku }]));
      clock.advance(10_000);
      expect((await limiter.peek(yearly)).limits[0].used + (await stock.get(sku))).toBe(1);
    }));

  test.each([
    ['an addition', (stock) => stock.add('hot', 800, { idempotencyKey: 'delivery' })],
    ['a set', (stock) => stock.set('hot', 800)],
    ['a set-up', (stock) => stock.set('hot', 800, { ifAbsent: true })],
  ])('%s reaches all of four shards or none, and a retry leaves exactly the total', (_, restock) =>
    atEachCall({ shards: 4 }, async ({ clock, stock, die }) => {
      await die((doomed) => restock(doomed.stock));
      clock.advance(10_000);
      expect([0, 800]).toContain(await stock.get('hot'));
      await restock(stock);
      expect(await stock.get('hot')).toBe(800);
    }),
  );
});

test('an overdue intent whose deciding shard is down stops no sale on its own shard', async () => {
  const clock = createClock();
  const [doomed, { wallets, stock, ann, sku, figures }] = [await shop({ clock }), await shop({ clock, timeout: '2s' })];
  await Promise.all([stock.set(sku, 5), wallets.set(ann, 100)]);
  const lines = [
    { counter: doomed.stock, key: sku },
    { counter: doomed.wallets, key: ann, cost: 30 },
  ];
  expect(await diesAt(inPhase('apply'), () => doomed.limiter.consume(lines))).toBe(true);
  clock.advance(10_000);
  await rig.whilePaused(1, async () => {
    expect([await wallets.add(ann, -71), await wallets.add(ann, -70)]).toMatchObject([{ ok: false }, { ok: true }]);
  });
  await eventually(async () => expect(await wallets.read([ann])).toEqual([{ value: 0, held: 0, exists: true }]));
  expect(await figures()).toEqual([0, 4]);
});

test('a decision that a reader has given up on is not made after all', async () => {
  const clock = createClock();
  const { limiter, wallets, stock, ann, sku, figures } = await shop({ clock });
  await Promise.all([stock.set(sku, 5), wallets.set(ann, 100)]);
  const spendAll = async () => {
    clock.advance(10_000);
    expect(await wallets.add(ann, -100)).toMatchObject({ ok: true });
  };
  const lines = [
    { counter: stock, key: sku },
    { counter: wallets, key: ann, cost: 30 },
  ];
  const { reason } = await pausingAt(inPhase('decide'), spendAll, () => limiter.consume(lines));
  expect([reason, await figures()]).toEqual(['exhausted', [0, 5]]);
});

test.each([undefined, 'order'])(
  'a purchase with the key %s, and an amendment, take three round trips',
  async (idempotencyKey) => {
    const { limiter, wallets, stock, ann, sku, other, buy } = await shop({}, { hold: '1m' });
    await Promise.all([wallets.set(ann, 100), stock.set(sku, 9), stock.set(other, 9)]);
    const lines = [sku, other].map((key) => ({ counter: stock, key }));
    const { reservationId } = await limiter.reserve(lines, { idempotencyKey });
    async function roundTripsOf(work) {
      let answered = 0;
      const count = (_, send) => {
        const trip = answered + 1;
        return send().finally(() => {
          answered = Math.max(answered, trip);
        });
      };
      return intercepting(count, () => work().then(() => answered));
    }
    await eventually(async () => expect(await leftovers()).toEqual([]));
    expect(await roundTripsOf(() => buy(1, { idempotencyKey }))).toBe(3);
    await eventually(async () => expect(await leftovers()).toEqual([]));
    expect(await roundTripsOf(() => limiter.amend(reservationId, { costs: [2, 3], hold: '5m' }))).toBe(3);
  },
);

test('1,500 buyers at once make 100 carts of 100 items, and 1,400 plain refusals', async () => {
  const { limiter, stock, sku } = await shop({}, { hold: '10m' });
  await stock.set(sku, 100);
  const purchases = { name: 'purchases', limit: 2, hold: '10m', ...LONG };
  const carts = await times(1500, (buyer) =>
    limiter.reserve(
      [
        { ...purchases, key: `buyer${buyer}` },
        { counter: stock, key: sku },
      ],
      { label: `cart${buyer}` },
    ),
  );
  expect([admitted(carts), carts.filter(({ reason }) => reason === 'exhausted').length]).toEqual([100, 1400]);
});

test('keyed sales leave a few keys in the slot of their item, and every retry is still replayed', async () => {
  const { limiter, stock, sku } = await shop();
  await stock.set(sku, 5000);
  const sell = (buyer) =>
    limiter.consume(
      [
        { name: 'orders', limit: 1, key: `buyer${buyer}`, ...LONG },
        { counter: stock, key: sku },
      ],
      {
        idempotencyKey: 'order',
      },
    );
  const inRounds = async () => (await inTurn(40, (round) => times(25, (each) => sell(25 * round + each)))).flat();
  expect(admitted(await inRounds())).toBe(1000);
  expect((await inRounds()).filter(({ replayed }) => replayed)).toHaveLength(1000);
  expect(await stock.get(sku)).toBe(4000);
  const { admin } = rig.cluster.servers[1];
  expect(await admin.cluster('COUNTKEYSINSLOT', await admin.cluster('KEYSLOT', sku))).toBeLessThan(100);
});

test('an order whose record has left its best-seller is settled, cancelled and refunded like any other', async () => {
  const clock = createClock();
  const { limiter, stock, sku } = await shop({ clock }, { hold: '1m' });
  await stock.set(sku, 500);
  const order = (buyer, verb = 'reserve') =>
    limiter[verb](
      [
        { name: 'orders', limit: 9, key: `buyer${buyer}`, ...LONG },
        { counter: stock, key: sku },
      ],
      {
        idempotencyKey: 'order',
      },
    );
  await times(64, (buyer) => order(buyer, 'consume'));
  const [settled, cancelled, lapsed] = await times(3, (index) => order(100 + index));
  await Promise.all([limiter.settle(settled.reservationId), limiter.cancel(cancelled.reservationId)]);
  await (await order(103, 'consume')).refund();
  expect((await times(2, (index) => order([101, 103][index]))).map(({ replayed }) => replayed)).toEqual([false, false]);
  clock.advance(120_000);
  const retried = await order(102);
  expect(await limiter.settle(retried.reservationId)).toEqual({ status: 'settled' });
  expect(await limiter.settle(lapsed.reservationId)).toEqual({ status: 'closed', closedBy: 'settle' });
  expect(await order(100)).toMatchObject({ replayed: true, reservationId: settled.reservationId });
  expect(await stock.get(sku)).toBe(500 - 64 - 2);
});

test.each([1, 2])('a cart stays sold when shard %d pauses during its settlement', async (shard) => {
  const clock = createClock();
  const { limiter, stock, sku, other } = await shop({ timeout: 400, clock }, { hold: '1m' });
  await Promise.all([stock.set(sku, 1), stock.set(other, 1)]);
  const { reservationId } = await limiter.reserve([sku, other].map((key) => ({ counter: stock, key })));
  await rig.whilePaused(shard, () =>
    expect(limiter.settle(reservationId)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' }),
  );
  await eventually(() => limiter.settle(reservationId));
  clock.advance(60_000);
  expect(await stock.read([sku, other])).toEqual(Array(2).fill({ value: 0, held: 0, exists: true }));
});

test('a refund that a paused shard could not take is made when it is back, once', async () => {
  const { wallets, stock, ann, sku, buy, figures } = await shop({ timeout: 400 });
  await Promise.all([wallets.set(ann, 90), stock.set(sku, 5)]);
  const decision = await eventually(async () => buy(30).then((made) => (made.allowed ? made : Promise.reject(made))));
  await rig.whilePaused(1, () => expect(decision.refund()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' }));
  await eventually(async () => expect(await figures()).toEqual([90, 5]));
});

test('a flood that a shared limit refuses leaves nothing behind on the others', async () => {
  const { limiter } = await shop();
  const decide = (user) =>
    limiter.consume([
      { name: 'user', limit: 5, key: keyOn(0, `u${user}-`), ...LONG },
      { name: 'org', limit: 0, key: keyOn(1), ...LONG },
    ]);
  await decide(0);
  const before = await rig.cluster.servers[0].admin.keys('*:user:*');
  expect(admitted(await times(100, decide))).toBe(0);
  expect(await rig.cluster.servers[0].admin.keys('*:user:*')).toEqual(before);
});

test('a refusal gives back only what an unlimited limit had room to count', async () => {
  const { limiter, stock, sku, ann } = await shop();
  const meter = { name: 'meter', limit: Infinity, key: ann, ...LONG };
  await limiter.consume({ ...meter, cost: 6 });
  const { allowed, limits } = await limiter.consume([
    { ...meter, cost: Number.MAX_SAFE_INTEGER - 2 },
    { counter: stock, key: sku },
  ]);
  expect([allowed, limits[0].used, (await limiter.peek(meter)).limits[0].used]).toEqual([false, 6, 6]);
});

test('copies of a keyed purchase wait for each other, however long the timeout', async () => {
  const { buy, wallets, stock, ann, sku, figures } = await shop({ timeout: '2m' });
  await Promise.all([wallets.set(ann, 10), stock.set(sku, 5)]);
  const decisions = await times(6, () => buy(3, { idempotencyKey: 'order' }));
  expect([admitted(decisions), await figures()]).toEqual([6, [7, 4]]);
});

test('a settlement takes no more than it told its caller, though the counter is topped up before its apply', async () => {
  const { limiter, stock, sku, other } = await shop({}, { hold: '1m' });
  await Promise.all([sku, other].map((key) => stock.set(key, 5)));
  const { reservationId } = await limiter.reserve([sku, other].map((key) => ({ counter: stock, key })));
  const topUp = () => stock.add(other, 20);
  const result = await pausingAt(inPhase('apply'), topUp, () => limiter.settle(reservationId, [2, 9]));
  expect([result, await stock.get(other)]).toEqual([{ status: 'settled', uncollected: [0, 4] }, 20]);
});

test('a hold that lapses during its settlement is not sold to a rival', async () => {
  const clock = createClock();
  const { limiter, stock, sku, other } = await shop({ clock }, { hold: '1m' });
  await Promise.all([sku, other].map((key) => stock.set(key, 1)));
  const [{ reservationId }] = await Promise.all([
    limiter.reserve([sku, other].map((key) => ({ counter: stock, key }))),
  ]);
  clock.advance(59_999);
  const rival = async () => {
    clock.advance(1);
    expect(await stock.add(other, -1)).toMatchObject({ ok: false });
  };
  expect(await pausingAt(inPhase('apply'), rival, () => limiter.settle(reservationId))).toEqual({ status: 'settled' });
  expect(await stock.read([sku, other])).toEqual(Array(2).fill({ value: 0, held: 0, exists: true }));
});
