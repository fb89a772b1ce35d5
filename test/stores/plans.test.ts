import { definePlans } from 'tallygate';
import { LIMIT_FIELDS, OPERATION_FIELDS } from '../../packages/core/src/definitions/limit';
import { policyOf } from '../../packages/core/src/definitions/policy-cache';
import { describeStores, linesOf, START, standing } from '../support/stores';

const DAY = 86_400_000;
const limits = { api: { window: '1m' }, tokens: { window: 'month', hold: '5m', retain: '90d', journal: true } };
const plans = {
  free: { api: 2, tokens: '100' },
  pro: { api: { limit: 60, window: '1s' }, tokens: { limit: 1000, rollover: 500, credits: true } },
};

function define(accounts) {
  const account = jest.fn(async (key) => accounts[key]);
  const { api, tokens } = definePlans({ limits, plans, account });
  return { api: { ...api, key: 'acme' }, tokens: { ...tokens, key: 'acme' }, account };
}

describeStores('a limit from definePlans', (setUp) => {
  test('has the terms, anchor and zone of its key, whose account is asked once for a decision', async () => {
    const { limiter } = setUp();
    const acme = { plan: ' Pro', anchor: '2026-11-30', timeZone: 'Europe/Paris' };
    const { api, tokens, account } = define({ acme, bob: { plan: 'free', anchor: null } });
    expect((await limiter.peek([api, tokens, { ...api, key: 'bob' }])).limits).toMatchObject([
      { name: 'api', plan: 'pro', limit: 60, resetAfterMs: 1000 },
      { name: 'tokens', plan: 'pro', limit: 1000, resetAfterMs: Date.parse('2026-12-29T23:00Z') - START },
      { name: 'api', plan: 'free', limit: 2, resetAfterMs: 60_000 },
    ]);
    expect(account.mock.calls.map(([key]) => key)).toEqual(['acme', 'bob']);
    expect((await standing(limiter, { ...api, limit: 7 })).limit).toBe(7);
    expect(account).toHaveBeenCalledTimes(3);
  });

  test('keeps its usage and packs through a change of plan, and rolls over what the old plan left', async () => {
    const { limiter, clock } = setUp();
    const acme = { plan: 'free', anchor: '2026-12-01' };
    const { tokens } = define({ acme });
    await limiter.credits(tokens).add({ id: 'gift', amount: 5 });
    expect((await limiter.consume({ ...tokens, cost: 70 })).limits).toMatchObject([{ plan: 'free', remaining: 30 }]);
    acme.plan = 'pro';
    expect(await standing(limiter, tokens)).toMatchObject({ plan: 'pro', used: 70, remaining: 935 });
    clock.advance(10 * DAY);
    expect((await standing(limiter, tokens)).left).toEqual({ rollover: 30, allowance: 1000, credits: 5, overage: 0 });
  });

  test('goes to every method', async () => {
    const { limiter } = setUp();
    const { api, tokens } = define({ acme: { plan: 'free' } });
    await limiter.settle((await limiter.reserve([api, { ...tokens, cost: 50 }])).reservationId, 20);
    await limiter.grant(tokens, 5);
    await limiter.release(tokens, 2);
    expect(await limiter.run(tokens, ({ limits: [entry] }) => entry)).toMatchObject({ limit: 105, used: 19 });
    expect((await limiter.usage(tokens)).at(-1).used).toBe(19);
    expect((await linesOf(limiter, tokens)).map(({ amount }) => amount)).toEqual([20, -2, 1]);
    await limiter.pause([api], '1m');
    expect((await limiter.peek(api)).reason).toBe('blocked');
    await limiter.unblock(api);
    await limiter.reset(api);
    expect(await standing(limiter, api)).toMatchObject({ allowed: true, used: 0 });
  });

  test.each([
    [undefined, 'UNKNOWN_PLAN', 'the key "acme" has no account'],
    [{ plan: 'gold' }, 'UNKNOWN_PLAN', 'has the plan "gold", which is not declared'],
    [{ plan: 'constructor' }, 'UNKNOWN_PLAN', 'from "free", "pro"'],
    [{ plan: 'pro' }, 'INVALID_OPTION', 'rollover 500 needs an anchor'],
    [{ plan: 'free', anchor: 'soon' }, 'INVALID_OPTION', 'anchor "soon"'],
  ])('charges nothing for the account %j', async (acme, code, text) => {
    const { limiter } = setUp({ onStoreError: 'allow' });
    const plain = { name: 'all', key: 'all', limit: 1, window: '1m' };
    const decision = limiter.consume([plain, define({ acme }).tokens]);
    await expect(decision).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
    expect((await standing(limiter, plain)).used).toBe(0);
  });

  test('asks for no account without a key, and passes on what account throws', async () => {
    const { limiter } = setUp();
    const { api, account } = define({});
    await expect(limiter.consume({ ...api, key: undefined })).rejects.toMatchObject({ code: 'INVALID_KEY' });
    expect(account).not.toHaveBeenCalled();
    account.mockRejectedValue(new Error('the database is down'));
    await expect(limiter.consume(api)).rejects.toThrow('the database is down');
  });
});

test.each([
  [{ plans: { free: { api: 1 } } }, '"tokens" in the plan "free" is missing'],
  [{ plans: { free: { api: 1, tokens: 1, tokns: 1 } } }, '"tokns" is not an option of the plan "free"'],
  [{ plans: { free: { api: 'lots', tokens: 1 } } }, '"api" in the plan "free": limit "lots" is not valid'],
  [{ plans: { free: { api: { max: 1 }, tokens: 1 } } }, 'use "limit"'],
  [{ plans: { free: { api: { limit: 1, rollover: 1 }, tokens: 1 } } }, 'needs an anchor'],
  [{ limits: { ...limits, api: { window: 'montly' } } }, 'window "montly"'],
  [{ plans: {} }, 'plans (an object) is not valid'],
  [{ account: undefined }, 'account undefined is not valid'],
])('definePlans throws at once for %j', (wrong, text) => {
  expect(() => definePlans({ limits, plans, account: () => null, ...wrong })).toThrow(text);
});

test.each([...LIMIT_FIELDS].filter((field) => !OPERATION_FIELDS.includes(field)))(
  'a limit is not taken for the one before, from which only its %s differs',
  (field) => {
    const limit = { name: 'api', window: 'month' };
    policyOf(limit);
    expect(() => policyOf({ ...limit, [field]: Symbol('wrong') })).toThrow(field);
  },
);
