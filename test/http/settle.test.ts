import { inTurn, standing } from '../support/stores';
import { coded, statuses, warningsOf } from './support/client';
import { describeFrameworksAndStores } from './support/suite';

const tokens = { name: 'tokens', limit: 10_000, window: 'month', key: 'org', cost: 4000, hold: '1m' };
// On Cluster, each of the four is in a slot of its own.
const wallet = { ...tokens, name: 'wallet', key: 'payer', limit: 90_000, cost: 60_000 };
const plain = { name: 'plain', limit: 9, window: '1m' };
const slots = { name: 'slots', limit: 9, algorithm: 'concurrency', hold: '1m', key: 'all' };

/** Sends one request whose handler settles each of `calls`, and reads both allowances once the holds are over. */
const settlerOf =
  ({ entry, serveQuota }) =>
  async (quota, ...calls) => {
    const { client, limiter, clock } = await serveQuota(quota, async ({ request }) => {
      for (const costs of calls) await entry.settle(request, costs);
    });
    const warnings = warningsOf(limiter);
    const { status, body } = await client.post();
    await limiter.flush();
    clock.advance(120_000);
    const used = [(await standing(limiter, tokens)).used, (await standing(limiter, wallet)).used];
    return { ...(status !== 200 && { fault: body }), used, ...(warnings.length > 0 && { warnings }) };
  };

describeFrameworksAndStores('settle(request, costs)', (framework) => {
  const { entry, serve, serveQuota, makeLimiter } = framework;
  const settled = settlerOf(framework);

  test('replaces the estimate of a quota that has others behind it', async () => {
    expect(await settled([tokens, plain, slots], 1000)).toEqual({ used: [1000, 0] });
    expect(await settled([tokens, wallet], [1, 2])).toEqual({ used: [1, 2] });
    expect(await settled([tokens, { ...wallet, cost: 4000 }], '7')).toEqual({ used: [7, 7] });
    expect(await settled(tokens, undefined, 5)).toEqual({ used: [4000, 0] });
  });

  test('does nothing for a request that reserved nothing', async () => {
    for (const quota of [{ ...tokens, skip: () => true }, plain, slots]) {
      expect(await settled(quota, 1000, [1000], { tokens: 1000 })).toEqual({ used: [0, 0] });
    }
  });

  test('gives each held limit its own cost, in one quota or in several', async () => {
    for (const quota of [{ limits: [tokens, slots, plain, wallet] }, [tokens, slots, wallet]]) {
      expect(await settled(quota, [1000, 15_000])).toEqual({ used: [1000, 15_000] });
      expect(await settled(quota, { wallet: 15_000, tokens: 1000 })).toEqual({ used: [1000, 15_000] });
      expect(await settled(quota, { wallet: 15_000 })).toEqual({ used: [4000, 15_000] });
    }
    expect(await settled([tokens, wallet], { wallet: 15_000 }, { tokens: 1000 })).toEqual({ used: [1000, 15_000] });
  });

  test('passes over the name of a limit that was skipped, and warns of one that looks misspelt', async () => {
    const costs = { tokens: 1000, wallet: 15_000 };
    expect(await settled([tokens, { ...wallet, skip: () => true }], costs)).toEqual({ used: [1000, 0] });
    expect(await settled(tokens, { token: 1000 })).toEqual({
      used: [4000, 0],
      warnings: [coded('IGNORED_OPTION', '"token"')],
    });
  });

  test('stores none of the costs if one is bad', async () => {
    for (const costs of [[1000], [1000, -1], { tokens: 1000, wallet: 0.5 }, null]) {
      expect(await settled([tokens, wallet], costs)).toEqual({
        fault: coded('INVALID_AMOUNT', 'ost'),
        used: [4000, 60_000],
      });
    }
  });

  test('refuses one number for estimates that differ, in one quota or in several, and they stand', async () => {
    for (const quota of [{ limits: [tokens, wallet] }, [tokens, wallet]]) {
      expect(await settled(quota, 1250)).toEqual({ fault: coded('INVALID_AMOUNT', 'list'), used: [4000, 60_000] });
    }
  });

  /** What `settle` resolves to, behind `quotasOf(purse)`. The purse has 100, and `workMs` pass first. */
  async function resultOf(quotasOf, calls, workMs = 0) {
    const { limiter, clock } = makeLimiter();
    const counter = limiter.counter({ name: 'purse', lower: 0, hold: '1m' });
    await counter.set('ann', 100);
    async function handler({ request }) {
      clock.advance(workMs);
      return { body: await inTurn(calls.length, (index) => entry.settle(request, calls[index])) };
    }
    const quota = quotasOf({ counter, key: 'ann', cost: 10 });
    return (await (await serve({ rateLimit: { limiter }, routes: { 'POST /': { quota, handler } } })).post()).body;
  }

  test('tells what a counter could not give, for each entry that the request holds', async () => {
    expect(await resultOf((purse) => purse, [500])).toEqual([{ status: 'settled', uncollected: [400] }]);
    for (const quotasOf of [(purse) => [tokens, slots, purse], (purse) => ({ limits: [tokens, slots, purse] })]) {
      expect(await resultOf(quotasOf, [{ purse: 500 }])).toEqual([{ status: 'settled', uncollected: [0, 400] }]);
    }
  });

  test('tells whether the costs were recorded, and whether late', async () => {
    const [done, closed] = [{ status: 'settled' }, { status: 'closed' }];
    expect(await resultOf(() => tokens, [5, 5])).toEqual([done, closed]);
    expect(await resultOf(() => [tokens, wallet], [{ tokens: 1 }, [1, 2]])).toEqual([done, closed]);
    expect(await resultOf(() => [tokens, { ...wallet, limit: 1, shadow: true }], [[1, 2]])).toEqual([done]);
    expect(await resultOf(() => plain, [5])).toEqual([closed]);
    expect(await resultOf(() => [tokens, wallet], [[1, 2]], 120_000)).toEqual([{ ...done, late: true }]);
  });

  test("leaves the first request's reservation alone when a copy passes", async () => {
    const quota = { ...tokens, idempotencyKey: () => 'k', onReplay: 'pass' };
    const { client, limiter } = await serveQuota(
      quota,
      async ({ request, decision }) => decision.replayed && { body: await entry.settle(request, 1) },
    );
    expect(await statuses(2, () => client.post())).toEqual([200, 200]);
    expect((await standing(limiter, tokens)).used).toBe(4000);
  });
});
