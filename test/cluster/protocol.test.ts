import { useCluster } from '../support/cluster-rig';
import { eventually, LONG } from '../support/faults';
import { diesAt, pausingAt } from '../support/steps';
import { admitted, createClock, times } from '../support/stores';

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

const dieAt = async (isFatal, work) => expect(await diesAt(isFatal, work)).toBe(true);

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
    ({ verb }) => verb === 'commit',
    async () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500),
    () => buy(30, { idempotencyKey: 'order' }),
  );
  expect(stalled).toMatchObject({ reason: 'store-error' });
  await eventually(async () => expect(await buy(30, { idempotencyKey: 'order' })).toMatchObject({ allowed: true }));
  await eventually(async () => expect(await figures()).toEqual([70, 4]));
});

test('a transfer warns once if it spans slots with no idempotency key, and not otherwise', async () => {
  const { limiter, wallets, stock, ann, sku, other, buy } = await shop();
  const together = limiter.counter({ name: 'points', partition: 'club' });
  await Promise.all([wallets.set(ann, 9), stock.set(sku, 9), together.set(sku, 9)]);
  expect(await stock.transfer(sku, other, 1, { idempotencyKey: 'gift' })).toEqual({ ok: true });
  expect(await together.transfer(sku, other, 1)).toEqual({ ok: true });
  expect(await buy(1)).toMatchObject({ allowed: true });
  expect(limiter.warnings).toEqual([]);
  expect(await times(2, () => stock.transfer(sku, other, 1))).toEqual([{ ok: true }, { ok: true }]);
  expect(limiter.warnings).toEqual([{ code: 'TRANSFER_ACROSS_SLOTS', message: expect.stringContaining('"stock"') }]);
});

describe('when the process dies', () => {
  async function shops(counters = {}) {
    const clock = createClock();
    const [doomed, next] = [await shop({ clock, timeout: 500 }, counters), await shop({ clock }, counters)];
    await Promise.all([next.wallets.set(next.ann, 100), next.stock.set(next.sku, 5), next.stock.set(next.other, 5)]);
    return { clock, doomed, next };
  }

  test('before every slot has agreed, what it took is back within 30 s', async () => {
    const { clock, doomed, next } = await shops();
    await dieAt(
      ({ verb }) => verb === 'confirm',
      () => doomed.buy(30),
    );
    expect(await next.figures()).toEqual([70, 4]);
    clock.advance(30_000);
    expect(await next.figures()).toEqual([100, 5]);
  });

  test.each([
    ['commit', false],
    ['confirm', true],
  ])('before the %s of a keyed purchase, a retry ends it, paid once', async (fatal, replayed) => {
    const { clock, doomed, next } = await shops();
    await dieAt(
      ({ verb }) => verb === fatal,
      () => doomed.buy(70, { idempotencyKey: 'order' }),
    );
    expect(await next.buy(70, { idempotencyKey: 'order' })).toMatchObject({ allowed: true, replayed });
    clock.advance(30_000);
    expect(await next.buy(70, { idempotencyKey: 'order' })).toMatchObject({ replayed: true });
    expect(await next.figures()).toEqual([30, 4]);
  });

  test.each([0, 1])(
    'halfway through a keyed transfer, with side %d unconfirmed, a retry moves it once',
    async (side) => {
      const { clock, doomed, next } = await shops();
      const keys = [next.sku, next.other];
      const move = ({ stock }) => stock.transfer(...keys, 3, { idempotencyKey: 'gift' });
      await dieAt(
        ({ verb, operations }) => verb === 'confirm' && operations[0].key === keys[side],
        () => move(doomed),
      );
      expect(await move(next)).toEqual({ ok: true, replayed: true });
      clock.advance(30_000);
      expect(await next.stock.read(keys)).toEqual([2, 8].map((value) => ({ value, held: 0, exists: true })));
    },
  );

  test.each([
    ['settle', 'cancel', [3, 2]],
    ['cancel', 'settle', [5, 5]],
  ])('halfway through a %s, a later %s finishes it as it began, even after the hold', async (first, second, left) => {
    const { clock, doomed, next } = await shops({ hold: '1m' });
    const cart = [next.sku, next.other].map((key) => ({ counter: next.stock, key }));
    const { reservationId } = await next.limiter.reserve(cart);
    await dieAt(
      ({ role }) => role === 'follower',
      () => doomed.limiter[first](reservationId, [2, 3]),
    );
    clock.advance(90_000);
    expect([await next.limiter[second](reservationId), await next.limiter[second](reservationId)]).toEqual(
      Array(2).fill({ status: 'closed' }),
    );
    expect((await next.stock.read([next.sku, next.other])).map(({ value }) => value)).toEqual(left);
  });

  test('halfway through a late settlement, a later one takes the item that was kept for it', async () => {
    const { clock, doomed, next } = await shops({ hold: '1m', settleWithin: '1h' });
    const keys = [next.sku, next.other];
    const { reservationId } = await next.limiter.reserve(keys.map((key) => ({ counter: next.stock, key, cost: 5 })));
    clock.advance(90_000);
    await dieAt(
      ({ role, late }) => role === 'follower' && late === 'take',
      () => doomed.limiter.settle(reservationId),
    );
    expect(await next.limiter.settle(reservationId)).toEqual({ status: 'closed', closedBy: 'settle' });
    clock.advance(30_000);
    expect((await next.stock.read(keys)).map(({ value }) => value)).toEqual([0, 0]);
  });

  test.each([
    ['a keyed addition', 'commit', (stock) => stock.add('hot', 800, { idempotencyKey: 'delivery' })],
    ['a keyed addition', 'confirm', (stock) => stock.add('hot', 800, { idempotencyKey: 'delivery' })],
    ['a set-up', 'create', (stock) => stock.set('hot', 800, { ifAbsent: true })],
  ])('during %s to eight shards, at its %s, a retry leaves exactly the total', async (_, fatal, restock) => {
    const { clock, doomed, next } = await shops({ shards: 8 });
    await dieAt(
      ({ verb, finishing }) => verb === fatal && (verb !== 'create' || finishing),
      () => restock(doomed.stock),
    );
    await restock(next.stock);
    clock.advance(30_000);
    await restock(next.stock);
    expect(await next.stock.get('hot')).toBe(800);
  });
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

test('a provisional hold leaves a token bucket the expiry of its real hold', async () => {
  const { limiter, stock, sku, ann } = await shop({ clock: createClock() }, { hold: '1500ms' });
  const bucket = { name: 'calls', limit: 8, window: '1s', algorithm: 'token-bucket', hold: '1500ms', key: ann };
  await stock.set(sku, 1);
  await limiter.reserve([bucket, { counter: stock, key: sku }]);
  // With no refill, only the expiry resets it.
  expect((await limiter.peek({ ...bucket, limit: 0 })).limits[0].resetAfterMs).toBe(1500);
  const { limits } = await limiter.reserve([
    { ...bucket, limit: 0, cost: 0 },
    { counter: stock, key: sku, cost: 0 },
  ]);
  expect(limits[0].resetAfterMs).toBe(1500);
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

test('a settlement says what was uncollected, though its copy made that step', async () => {
  const { limiter, stock, sku, other } = await shop({ timeout: '10s' }, { hold: '1m' });
  await Promise.all([sku, other].map((key) => stock.set(key, 5)));
  const { reservationId } = await limiter.reserve([sku, other].map((key) => ({ counter: stock, key })));
  let copy = null;
  const result = await pausingAt(
    ({ role }) => role === 'follower',
    async () => {
      copy = await limiter.settle(reservationId, [2, 9]);
    },
    () => limiter.settle(reservationId, [2, 9]),
  );
  expect(result).toEqual({ status: 'settled', uncollected: [0, 4] });
  expect([copy, await stock.get(other)]).toEqual([{ status: 'closed' }, 0]);
});
