import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/faults';
import { countCalls, forget, processesOf } from '../support/local';
import { admitted, describeRedis, describeStores, inTurn, standing, times } from '../support/stores';

const plain = { name: 'api', limit: 1000, window: '1m', key: 'all' };
const leased = { ...plain, lease: 100 };
const user = { name: 'user', limit: 2, window: '1m', key: 'ann' };
const usedBy = async (limiter, limit = plain) => (await standing(limiter, limit)).used;
const spend = (limiter, count, limit = leased) => inTurn(count, () => limiter.consume(limit));

describeStores('a leased limit in one process', (make) => {
  test.each([{}, { align: 'first-hit' }, { window: 'day' }, { shadow: true }, { partition: 'p' }])(
    'with %j, gives the decisions of a plain one',
    async (fields) => {
      const { limiter, clock } = make();
      const costs = [1, 0, 3, 1, 1, 1, 9, 1, 30, 1, 1, 1, 4, 2, 1, 1, 1];
      for (const stepMs of [0, 7, 86_400_000]) {
        clock.advance(stepMs);
        for (const cost of costs) {
          const limit = { ...plain, limit: 25, cost, ...fields };
          const wanted = await limiter.consume({ ...limit, key: 'plain' });
          expect({ ...(await limiter.consume({ ...limit, lease: 8 })) }).toEqual({ ...wanted });
        }
      }
    },
  );

  test('admits exactly the limit of 3,000 calls at once', async () => {
    const { limiter } = make();
    expect(admitted(await times(3000, () => limiter.consume(leased)))).toBe(1000);
  });

  test('a decision that another limit refuses takes nothing from the lease, and the other way round', async () => {
    const { limiter } = make();
    const small = { ...leased, limit: 3 };
    expect(admitted(await spend(limiter, 5, [small, user]))).toBe(2);
    expect((await limiter.consume([user, small])).limits.map(({ used }) => used)).toEqual([2, 2]);
    const bob = { ...user, key: 'bob' };
    expect(admitted(await spend(limiter, 5, [small, bob]))).toBe(1);
    expect(await usedBy(limiter, bob)).toBe(1);
  });

  test.each([1, 4])('a refusal by the lease takes no stock from %i shards', async (shards) => {
    const { limiter } = make();
    const counter = limiter.counter({ name: 'stock', shards });
    await counter.set('sku', 10);
    expect(
      admitted(
        await spend(limiter, 6, [
          { ...leased, limit: 3 },
          { counter, key: 'sku' },
        ]),
      ),
    ).toBe(3);
    expect(await counter.get('sku')).toBe(7);
  });

  test('an idempotency key is charged once, and replayed when the limit is spent', async () => {
    const { limiter } = make();
    const small = { ...leased, limit: 2 };
    const order = () => limiter.consume(small, { idempotencyKey: 'order' });
    expect((await inTurn(3, order)).map(({ replayed }) => replayed)).toEqual([false, true, true]);
    expect(admitted(await spend(limiter, 3, small))).toBe(1);
    expect(await order()).toMatchObject({ allowed: true, replayed: true });
  });

  test('a refund, a grant and a reset count at once', async () => {
    const { limiter } = make();
    const small = { ...leased, limit: 50 };
    const [first] = await spend(limiter, 10, small);
    await first.refund();
    await limiter.grant(small, 5);
    expect(await usedBy(limiter, small)).toBe(9);
    expect(admitted(await spend(limiter, 60, small))).toBe(46);
    await limiter.reset(small);
    await spend(limiter, 10, small);
    await limiter.reset({ ...plain, limit: 50 });
    expect(admitted(await spend(limiter, 60, small))).toBe(50);
  });

  test('units leased under a higher limit are not spent under a lower one', async () => {
    const { limiter } = make();
    await spend(limiter, 40);
    expect((await limiter.consume({ ...leased, limit: 40 })).allowed).toBe(false);
  });

  test.each([
    [{ algorithm: 'sliding' }, /^lease 100 applies to a fixed window only/],
    [{ algorithm: 'token-bucket' }, /^lease 100 applies to a fixed window only/],
    [{ hold: '1m' }, /^lease 100 cannot stand beside hold/],
    [{ blockFor: '1m' }, /^lease 100 cannot stand beside blockFor/],
    [{ retain: '1d' }, /^lease 100 cannot stand beside retain/],
    [{ retain: '1d', journal: true }, /^lease 100 cannot stand beside retain/],
    [{ notifyAt: ['80%'] }, /^lease 100 cannot stand beside notifyAt/],
    [{ hold: '1m', settleWithin: '1h' }, /^lease 100 cannot stand beside hold/],
    [{ lease: 0 }, /^lease 0 is not valid: give a whole number from 1/],
    [{ lease: '1s' }, /^lease "1s" is not valid: give a whole number from 1/],
  ])('refuses %j', async (fields, message) => {
    await expect(make().limiter.consume({ ...leased, ...fields })).rejects.toThrow(message);
  });
});

describeRedis('leases', (make) => {
  test('a busy key takes one call for each block, after a few small ones', async () => {
    const { limiter } = make();
    await limiter.reset(plain);
    const calls = countCalls(limiter);
    expect(admitted(await spend(limiter, 2000, { ...leased, limit: 1e6, lease: ' 100 ' }))).toBe(2000);
    expect(calls.count).toBeLessThan(40);
  });

  test('calls at once share one refill', async () => {
    const { limiter } = make();
    const sizes = [];
    await limiter.reset(plain);
    limiter.on('call', ({ size }) => size > 0 && sizes.push(size));
    await times(500, () => limiter.consume(leased));
    expect(sizes).toEqual([1, 1]);
  });

  test('four processes never admit too many, and lose nothing once they close', async () => {
    const { limiters } = processesOf(make, 5);
    const auditor = limiters.pop();
    const decisions = await times(4, (index) => spend(limiters[index], 150 + 50 * index));
    const allowed = admitted(decisions.flat());
    expect(await usedBy(auditor)).toBeGreaterThanOrEqual(allowed);
    await Promise.all(limiters.map((limiter) => limiter.close()));
    expect(await usedBy(auditor)).toBe(allowed);
    expect(admitted(await spend(auditor, 500))).toBe(1000 - allowed);
  });

  test('a rarely used key strands nothing in a process', async () => {
    const { limiters } = processesOf(make, 4);
    const small = { ...leased, limit: 8 };
    expect(admitted(await inTurn(10, (index) => limiters[index % 4].consume(small)))).toBe(8);
  });

  test('what is left goes back after an idle second, and when demand falls to a trickle', async () => {
    const [one, auditor] = processesOf(make, 2).limiters;
    const trickling = { ...leased, key: 'trickle' };
    await Promise.all([spend(one, 140), spend(one, 140, trickling)]);
    expect(await usedBy(auditor)).toBeGreaterThan(140);
    let spent = 140;
    await eventually(async () => {
      await sleep(200);
      spent += admitted([await one.consume(trickling)]);
      expect(await usedBy(auditor)).toBe(140);
      expect(await usedBy(auditor, trickling)).toBeLessThanOrEqual(spent + 12);
    });
  });

  test('what is left is void when the window ends', async () => {
    const { limiters, clock } = processesOf(make, 2);
    await spend(limiters[0], 140);
    clock.advance(60_000);
    await limiters[1].consume({ ...plain, cost: 999 });
    expect(admitted(await spend(limiters[0], 5))).toBe(1);
    await limiters[0].close();
    expect(await usedBy(limiters[1])).toBe(1000);
  });

  test("on the store's own clock, no window admits more than it was charged for", async () => {
    const { limiter } = make({ clock: undefined });
    const brief = { ...leased, limit: 300, window: 50 };
    const counts = new Map();
    for (const end = Date.now() + 300; Date.now() < end; ) {
      const before = Math.floor(Date.now() / 50);
      const { allowed } = await limiter.consume(brief);
      if (allowed && before === Math.floor(Date.now() / 50)) counts.set(before, (counts.get(before) ?? 0) + 1);
      if (counts.get(before) === 130 && before % 2 === 0) await sleep(50 - (Date.now() % 50));
    }
    expect(Math.max(...counts.values())).toBeLessThanOrEqual(300);
  });

  test('a reset during a refill leaves no units behind', async () => {
    const [one, auditor] = processesOf(make, 2).limiters;
    await spend(one, 64);
    await Promise.all([one.consume(leased), one.reset(leased)]);
    await spend(one, 1);
    expect(await usedBy(auditor)).toBe(1);
  });

  test.each([{}, { align: 'first-hit' }, { window: 'day', partition: 'p' }])(
    'with %j, a reset by another process leaves exactly the limit, to whoever spends it',
    async (fields) => {
      const [holder, rival, support] = processesOf(make, 3).limiters;
      const scene = async (key, spenders, given) => {
        const limit = { ...leased, ...fields, key, limit: 5000, lease: 1000 };
        await spend(holder, 1100, limit);
        await support.reset({ ...limit, ...given });
        expect(await usedBy(holder, limit)).toBe(0);
        return admitted((await inTurn(spenders.length, (at) => spend(spenders[at], 5100, limit))).flat());
      };
      const totals = await Promise.all([
        scene('holder', [holder], {}),
        scene('rival first', [rival, holder, rival], {}),
        scene('no lease given', [holder], { lease: undefined }),
      ]);
      expect(totals).toEqual([5000, 5000, 5000]);
    },
  );

  test('what was left at a reset by another process is not given back to the new count', async () => {
    const [holder, support] = processesOf(make, 2).limiters;
    await spend(holder, 140);
    const resetting = support.reset(plain);
    await eventually(async () => expect(await usedBy(support)).toBe(0));
    await support.consume({ ...plain, cost: 500 });
    await Promise.all([holder.close(), resetting]);
    expect(await usedBy(support)).toBe(500);
  });

  test('a change of rules gives the leases of that key back', async () => {
    const [one, auditor] = processesOf(make, 2).limiters;
    await spend(one, 70, { ...leased, partition: 'p' });
    forget(one, ['all']);
    await one.flush();
    expect(await usedBy(auditor, { ...plain, partition: 'p' })).toBe(70);
  });

  test('close waits for a refill, and gives back what it brought', async () => {
    const [one, auditor] = processesOf(make, 2).limiters;
    await spend(one, 64);
    const [decision] = await Promise.all([one.consume([leased, user]), one.close()]);
    expect([decision.allowed, await usedBy(auditor)]).toEqual([true, 65]);
    await expect(one.consume(leased)).rejects.toMatchObject({ code: 'LIMITER_CLOSED' });
  });
});
