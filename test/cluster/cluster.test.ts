import fc from 'fast-check';
import { anyProgram, interpreter } from '../properties/steps';
import { useCluster } from '../support/cluster-rig';
import { eventually, LONG, scriptCalls, usedOf, within } from '../support/faults';
import { seeded } from '../support/property';
import { admitted, createClock, START, times, useLimiters } from '../support/stores';

const rig = useCluster();
const inMemory = useLimiters();
const keyOn = (shard, stem = undefined) => rig.cluster.keyOn(shard, stem);
const limitOn = (shard, limit, more = {}) => ({ name: `l${shard}`, limit, key: keyOn(shard), ...LONG, ...more });
const usage = async (limiter, limits) => (await limiter.peek(limits)).limits.map(({ used }) => used);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

describe('within one slot', () => {
  test('1,000 users, each with a limit and a block, spread over all three shards', async () => {
    const limiter = await rig.connect();
    const attempt = (key) => limiter.consume({ name: 'login', limit: 1, key, blockFor: '1h', ...LONG });
    for (const reason of [undefined, 'exhausted', 'blocked']) {
      expect((await times(1000, attempt)).map((decision) => decision.reason)).toEqual(Array(1000).fill(reason));
    }
    const blocks = await rig.onEach(async ({ admin }) => (await admin.keys('*:block')).length);
    expect(sum(blocks)).toBe(1000);
    expect(Math.min(...blocks)).toBeGreaterThan(250);
  });

  test('the decisions of one turn take one call for each slot', async () => {
    const limiter = await rig.connect();
    const decide = async () => expect(admitted(await times(300, (n) => limiter.consume(limitOn(n % 3, 40))))).toBe(120);
    expect(await rig.callsDuring(decide)).toEqual([1, 1, 1]);
  });

  test('partition puts the keys of several shards in one call', async () => {
    const limiter = await rig.connect();
    const limits = [0, 1].map((shard) => limitOn(shard, 5 + shard, { partition: keyOn(2) }));
    const decide = async () => expect(admitted(await times(20, () => limiter.consume(limits)))).toBe(5);
    expect(await rig.callsDuring(decide)).toEqual([0, 0, 1]);
    expect(await usage(limiter, limits)).toEqual([5, 5]);
  });

  test('a key with braces cannot scatter its own keys', async () => {
    const limiter = await rig.connect();
    for (const key of ['}', '{}', '}{a}', 'a{b}c', '{', 'é{😀}', '}'.repeat(500), ['{', '}']]) {
      const limit = { name: 'api', limit: 1, window: '1h', algorithm: 'sliding', key, blockFor: '1m', hold: '1m' };
      expect(await limiter.reserve(limit, { idempotencyKey: '{x}' })).toMatchObject({ allowed: true, degraded: false });
    }
  });

  test('a shard that forgets the script gets it again, and the others do not', async () => {
    const limiter = await rig.connect();
    await rig.onEach(({ admin }) => admin.config('RESETSTAT'));
    await rig.cluster.servers[1].admin.script('FLUSH');
    const limits = [0, 1, 2].map((shard) => limitOn(shard, 5));
    await Promise.all(limits.map((limit) => limiter.consume(limit)));
    expect(await usage(limiter, limits)).toEqual([1, 1, 1]);
    expect(await rig.onEach((server) => scriptCalls(server, 'eval'))).toEqual([0, 1, 0]);
  });

  test('a hung shard fails its own keys only, and charges nothing late', async () => {
    const limiter = await rig.connect('redis 6', { timeout: 400 });
    await rig.whilePaused(1, async () => {
      await within(450, limiter.consume(limitOn(1, 5)));
      await within(450, limiter.consume(limitOn(1, 5)));
      expect(await within(1, limiter.consume(limitOn(1, 5)))).toMatchObject({ reason: 'store-error' });
      expect(await limiter.consume([limitOn(0, 5), limitOn(2, 5)])).toMatchObject({ allowed: true, degraded: false });
    });
    expect(await usedOf(limiter, limitOn(1, 5))).toBe(0);
    expect(limiter.warnings).toHaveLength(1);
  });

  test.each([0, 1, 2])('the URL of node %d serves every key, and each call goes straight to its node', async (node) => {
    const limiter = rig.limiter(rig.cluster.servers[node].url);
    expect(admitted(await times(600, (n) => limiter.consume({ ...limitOn(0, 4), key: n % 60 })))).toBe(240);
    await rig.onEach(({ admin }) => admin.config('RESETSTAT'));
    const limits = [0, 1, 2].map((shard) => limitOn(shard, 3 + shard));
    expect(admitted(await times(9, () => limiter.consume(limits)))).toBe(3);
    expect([await usage(limiter, limits), limiter.errors, limiter.warnings]).toEqual([[3, 3, 3], [], []]);
    expect(String(await rig.onEach(({ admin }) => admin.info('errorstats')))).not.toMatch(/MOVED|CROSSSLOT/);
  });

  test('a URL serves every key though its user may not read the layout', async () => {
    await rig.onEach(({ admin }) => admin.acl('SETUSER', 'blind', 'on', '>x', '~*', '+@all', '-cluster'));
    const limiter = rig.limiter(rig.cluster.servers[0].url.replace('//', '//blind:x@'));
    expect(admitted(await times(200, (n) => limiter.consume({ ...limitOn(0, 4), key: n % 20 })))).toBe(80);
  });

  test('a URL goes on without the node that it names', async () => {
    const limiter = await rig.connect('a URL');
    const decision = await rig.whilePaused(0, () => limiter.consume(limitOn(1, 5)));
    expect(decision).toMatchObject({ allowed: true, degraded: false });
  });

  test('a plain client of one node is answered with the fix', async () => {
    const limiter = rig.limiter(await rig.client('redis 6', rig.cluster.servers[0]), { timeout: 200 });
    await eventually(() => expect(limiter.reset(limitOn(1, 5))).rejects.toThrow('give its URL or a Cluster client'));
  });

  test.each(['redis 4', 'redis 5', 'redis 6'])('%s with a queue of 10 serves a crowd on many slots', async (name) => {
    const client = await rig.clusterClient(name, { defaults: { commandsQueueMaxLength: 10 } });
    const limiter = rig.limiter(client);
    const decisions = await times(1500, (n) => limiter.consume({ ...limitOn(0, 2), key: n % 500 }));
    expect([admitted(decisions), limiter.errors]).toEqual([1000, []]);
  });
});

/**
 * A charge that is undone leaves two traces: a token bucket's expiry follows the rate that it was given, and a hold
 * that stopped at the largest safe integer gives back its whole cost. The programs keep clear of both.
 */
function steady(step) {
  const tame = (limit) => {
    if (limit.algorithm === 'token-bucket') return { ...limit, limit: 8 };
    return limit.limit === Infinity && limit.hold ? { ...limit, limit: Number.MAX_SAFE_INTEGER } : limit;
  };
  return step.limits ? { ...step, limits: step.limits.map(tame) } : step;
}

describe('across slots', () => {
  test('every verb and algorithm agrees with the memory store', async () => {
    const client = await rig.clusterClient('ioredis 6');
    const runner = (make) => {
      const clock = createClock(START + 300);
      return interpreter(make({ clock }), clock);
    };
    await fc.assert(
      fc.asyncProperty(anyProgram, async (steps) => {
        const [cluster, memory] = [runner((options) => rig.limiter(client, options)), runner(inMemory)];
        for (const step of steps.map(steady)) {
          expect({ step, result: await cluster(step) }).toEqual({ step, result: await memory(step) });
        }
      }),
      { ...seeded(60), endOnFailure: true },
    );
  }, 600_000);

  test('a refusal by the last limit leaves the others uncharged', async () => {
    const limiter = await rig.connect();
    const limits = [limitOn(0, 10), limitOn(1, 10), limitOn(2, 1)];
    await limiter.consume(limits);
    expect(await limiter.consume(limits)).toMatchObject({
      reason: 'exhausted',
      limits: [true, true, false].map((allowed) => ({ allowed, used: 1 })),
    });
    expect(await usage(limiter, limits)).toEqual([1, 1, 1]);
  });

  test('racing decisions never pass the tightest limit, and are charged together', async () => {
    const apps = await times(3, () => rig.connect('ioredis 6', { prefix: 'shared' }));
    const limits = [limitOn(0, 1000), limitOn(1, 50), limitOn(2, 1000)];
    expect(admitted(await times(300, (index) => apps[index % 3].consume(limits)))).toBe(50);
    expect(await usage(apps[0], limits)).toEqual([50, 50, 50]);
  });

  test('when a later shard hangs, the answer comes in time and the earlier charge is undone', async () => {
    const limiter = await rig.connect('redis 6', { timeout: 400 });
    const limits = [limitOn(0, 5), limitOn(1, 5)];
    await rig.whilePaused(1, async () => {
      expect(await within(450, limiter.consume(limits))).toMatchObject({ reason: 'store-error' });
      await eventually(async () => expect(await usedOf(limiter, limits[0])).toBe(0));
    });
    expect(await usedOf(limiter, limits[1])).toBe(0);
  });

  test('close() waits for every step', async () => {
    const limiter = await rig.connect();
    const pending = limiter.consume([limitOn(0, 5), limitOn(1, 5), limitOn(2, 5)]);
    await limiter.close();
    expect(await within(1, pending)).toMatchObject({ allowed: true, degraded: false });
  });

  test('of twenty processes that settle or cancel one reservation, one does', async () => {
    const limiter = await rig.connect('redis 6', { prefix: 'shared' });
    const client = await rig.clusterClient('ioredis 6');
    const limits = [0, 1, 2].map((shard) => limitOn(shard, 100, { hold: '1h', cost: 30 }));
    const { reservationId } = await limiter.reserve(limits);
    const results = await times(20, (index) => {
      const other = rig.limiter(client, { prefix: 'shared' });
      return index % 2 ? other.cancel(reservationId) : other.settle(reservationId, 12);
    });
    const won = results.filter(({ status }) => status !== 'closed');
    expect(won).toHaveLength(1);
    expect(await usage(limiter, limits)).toEqual(Array(3).fill(won[0].status === 'settled' ? 12 : 0));
  });

  test('twenty concurrent copies of one idempotency key charge once, and a refund frees the key', async () => {
    const limiter = await rig.connect();
    const limits = [limitOn(0, 100), limitOn(1, 100), limitOn(2, 100)];
    const copies = await times(20, () => limiter.consume(limits, { idempotencyKey: 'order' }));
    const fresh = copies.filter(({ replayed }) => !replayed);
    expect([admitted(copies), fresh.length]).toEqual([20, 1]);
    expect(await usage(limiter, limits)).toEqual([1, 1, 1]);
    await fresh[0].refund();
    expect(await usage(limiter, limits)).toEqual([0, 0, 0]);
    expect(await limiter.consume(limits, { idempotencyKey: 'order' })).toMatchObject({
      allowed: true,
      replayed: false,
    });
  });

  test('a retry of the request that used up a limit earns no block', async () => {
    const limiter = await rig.connect();
    const limits = [0, 1].map((shard) => limitOn(shard, 1, { blockFor: '1h' }));
    await limiter.consume(limits, { idempotencyKey: 'order' });
    expect(await limiter.consume(limits, { idempotencyKey: 'order' })).toMatchObject({ replayed: true });
    expect((await rig.onEach(({ admin }) => admin.keys('*:block'))).flat()).toEqual([]);
  });

  test('buyers who are over their own limit keep no one from the stock', async () => {
    const limiter = await rig.connect();
    const stock = limiter.counter({ name: 'stock' });
    await stock.set(keyOn(0), 5);
    const buy = (limit, key) => limiter.consume([{ counter: stock, key: keyOn(0) }, limitOn(1, limit, { key })]);
    const decisions = await times(25, (index) => buy(index < 20 ? 0 : 1, keyOn(1, `buyer${index}-`)));
    expect(decisions.map(({ allowed }) => allowed)).toEqual(decisions.map((_, index) => index >= 20));
  });
});

describe('a sharded counter', () => {
  async function shops(options) {
    return times(3, async () => {
      const limiter = await rig.connect('ioredis 6', { prefix: 'shop' });
      const stock = limiter.counter({ name: 'stock', ...options });
      const buy = (key, cost = 1) =>
        limiter.consume([
          { name: 'purchases', limit: 5, key, cost, ...LONG },
          { counter: stock, key: 'sku', cost },
        ]);
      return { limiter, stock, buy };
    });
  }

  test('sells 100 to 130 buyers, then a restock of 20 to 30', async () => {
    const apps = await shops({ upper: 10_000, shards: 8 });
    await apps[0].stock.set('sku', 100);
    expect(await rig.onEach(async ({ admin }) => (await admin.keys('*:stock')).length > 0)).toEqual([true, true, true]);
    expect(admitted(await times(130, (buyer) => apps[buyer % 3].buy(buyer)))).toBe(100);
    expect(await apps[1].stock.add('sku', 20)).toEqual({ ok: true, value: 20, applied: 20 });
    expect(admitted(await times(30, (buyer) => apps[buyer % 3].buy(1000 + buyer)))).toBe(20);
    expect(await apps[2].stock.get('sku')).toBe(0);
    const charged = await rig.onEach(async ({ admin }) =>
      admin.keys('*:purchases:*').then((keys) => Promise.all(keys.map((key) => admin.get(key)))),
    );
    expect(sum(charged.flat().map(Number))).toBe(120);
  });

  test('a quantity that no one shard has is drawn from several', async () => {
    const [{ stock, buy }] = await shops({ shards: 8 });
    await stock.set('sku', 8);
    expect([await buy('ann', 5), await buy('bob', 4), await buy('bob', 3)].map(({ allowed }) => allowed)).toEqual([
      true,
      false,
      true,
    ]);
    expect(await stock.get('sku')).toBe(0);
  });

  test('of three processes that set it up if absent, one does', async () => {
    const apps = await shops({ shards: 8 });
    const results = await Promise.all(apps.map(({ stock }) => stock.set('sku', 100, { ifAbsent: true })));
    expect(results.filter(({ ok }) => ok)).toHaveLength(1);
    expect(await apps[0].stock.get('sku')).toBe(100);
  });

  test('copies of one restock add it once, even while buyers empty the shards', async () => {
    const apps = await shops({ shards: 8 });
    let sold = 0;
    let open = true;
    const buyers = times(12, async (buyer) => {
      while (open) if ((await apps[buyer % 3].stock.add('sku', -1)).ok) sold++;
    });
    for (let round = 0; round < 10; round++) {
      await times(6, (copy) => apps[copy % 3].stock.add('sku', 8, { idempotencyKey: round }));
    }
    open = false;
    await buyers;
    expect(sold + (await apps[0].stock.get('sku'))).toBe(80);
  });

  test.each([
    ['one process', 1],
    ['three processes', 3],
  ])('of additions from %s that race for the last room, one is applied and no part of the others', async (_, count) => {
    const apps = await shops({ upper: 100, shards: 8 });
    for (let sku = 0; sku < 5; sku++) {
      const restock = (index) => apps[index % count].stock.add(sku, 60, { idempotencyKey: index });
      const results = await times(3, restock);
      expect(results.map(({ ok, applied }) => `${ok} ${applied}`).sort()).toEqual(['false 0', 'false 0', 'true 60']);
      expect(await apps[0].stock.get(sku)).toBe(60);
      await apps[0].stock.set(sku, 0);
      expect(await restock(results.findIndex(({ ok }) => !ok))).toEqual({ ok: true, value: 60, applied: 60 });
    }
  });

  test('no unit is made or lost when sales and refunds race on small shards', async () => {
    const apps = await shops({ upper: 16, shards: 8 });
    await apps[0].stock.set('sku', 16);
    await times(6, async (buyer) => {
      for (let round = 0; round < 25; round++) {
        await (await apps[buyer % 3].buy(buyer, 1 + ((buyer + round) % 5))).refund();
      }
    });
    expect(apps.flatMap(({ limiter }) => limiter.errors)).toEqual([]);
    expect(await apps[0].stock.get('sku')).toBe(16);
  });
});
