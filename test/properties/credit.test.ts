import fc from 'fast-check';
import { definePlans } from 'tallygate';
import { seeded } from '../support/property';
import { describeStores, linesOf } from '../support/stores';
import { ANCHOR, CreditModel, DAY } from './credit-model';

const PLANS = {
  prepaid: { limit: 0, rollover: 0, overage: 0 },
  free: { limit: 10, rollover: 0, overage: 0 },
  pro: { limit: 40, rollover: 25, overage: 15 },
  scale: { limit: 20, rollover: 100, overage: Infinity },
};
const RETAIN = 400 * DAY;

const amount = (max) => fc.integer({ min: 1, max });
const pick = fc.nat(3);
const id = fc.nat(24).map((number) => `order ${number}`);
const step = (weight, verb, ...args) => ({ weight, arbitrary: fc.tuple(fc.constant(verb), ...args) });
const steps = fc.array(
  fc.oneof(
    step(8, 'consume', amount(25)),
    step(6, 'reserve', amount(25)),
    step(6, 'settle', pick, fc.nat(35)),
    step(1, 'cancel', pick),
    step(2, 'amend', pick, fc.nat(35)),
    step(3, 'refund', pick),
    step(1, 'release', amount(30)),
    step(1, 'grant', amount(10)),
    step(6, 'add', id, amount(20), fc.integer({ min: -1, max: 1 }), fc.option(amount(90), { nil: undefined, freq: 2 })),
    step(2, 'revoke', id),
    step(2, 'plan', fc.constantFrom(...Object.keys(PLANS))),
    step(3, 'days', fc.constantFrom(0.25, 1, 9, 31, 70, 200)),
    step(3, 'edge', amount(30)),
  ),
  { minLength: 40, maxLength: 120, size: 'max' },
);

const answerOf = (promise) => promise.catch(({ code }) => code);

async function play({ limiter, clock }, key, beside, list) {
  let plan = 'pro';
  const { tokens } = definePlans({
    limits: { tokens: { window: 'month', hold: '1h', retain: RETAIN, journal: true, credits: true } },
    plans: Object.fromEntries(Object.entries(PLANS).map(([name, terms]) => [name, { tokens: terms }])),
    account: async () => ({ plan, anchor: ANCHOR }),
  });
  const limit = { ...tokens, key };
  const credits = limiter.credits(limit);
  const model = new CreditModel(PLANS[plan], clock.now, RETAIN);
  const [charges, holds] = [[], []];
  const charge = async (verb, cost, made) => {
    const [decision, expected] = [await limiter[verb]([...beside, { ...limit, cost }]), model[verb](cost)];
    expect(decision.allowed).toBe(!!expected);
    expect(decision.limits.at(-1)).toMatchObject({ ...model.entry(), plan });
    if (expected) made.unshift([decision, expected]);
  };
  const onHold = async (verb, index, cost, argument) => {
    const [decision, hold] = holds[index] ?? [];
    if (hold) expect((await limiter[verb](decision.reservationId, argument)).status).toBe(model[verb](hold, cost));
  };
  const goTo = (at) => {
    clock.now = at;
    model.now = at;
  };
  const verbs = {
    consume: (cost) => charge('consume', cost, charges),
    reserve: (cost) => charge('reserve', cost, holds),
    settle: (index, cost) => onHold('settle', index, cost, cost),
    cancel: (index) => onHold('cancel', index),
    amend: (index, cost) => onHold('amend', index, cost, { costs: cost }),
    async refund(index) {
      const [[decision, made] = []] = charges.splice(index, 1);
      if (!made || made.period < model.present - 6) return;
      await decision.refund();
      model.refund(made);
    },
    release: (units) => limiter.release(limit, units).then(() => model.release(units)),
    grant: (units) => limiter.grant(limit, units).then(() => model.grant(units)),
    async add(name, units, priority, days) {
      const pack = { id: name, amount: units, priority, expiresAt: days && clock.now + days * DAY };
      expect(await answerOf(credits.add(pack).then(({ replayed }) => replayed))).toBe(model.add(pack));
    },
    revoke: async (name) => expect(await answerOf(credits.revoke(name))).toBe(model.revoke(name)),
    plan(name) {
      plan = name;
      model.plan = PLANS[name];
    },
    days: (days) => goTo(clock.now + days * DAY),
    // A hold that is still open when its period ends.
    async edge(cost) {
      if (model.end - clock.now < DAY) return;
      goTo(model.end - 1000);
      await verbs.reserve(cost);
      goTo(model.end);
    },
  };
  for (const [verb, ...args] of list) {
    await verbs[verb](...args);
    const [{ limits }, packs] = await Promise.all([limiter.peek(limit), credits.list()]);
    expect([limits[0], packs]).toMatchObject([model.entry(), model.list()]);
  }

  const rows = await limiter.usage(limit, { from: ANCHOR });
  expect(rows).toEqual(model.usage());
  for (const { start, end, spent } of rows) {
    const lines = await linesOf(limiter, limit, { from: start, to: end });
    expect(lines.filter(({ verb }) => verb === 'carried')).toEqual([]);
    for (const source in spent) expect(lines.reduce((sum, line) => sum + line.spent[source], 0)).toBe(spent[source]);
  }
}

describeStores('credit', (setUp) => {
  test('follows a model of the spending order through years of plans, packs, holds and refunds', async () => {
    let keys = 0;
    const { limiter, clock } = setUp();
    // On a Cluster it is in another slot, and decides.
    const other = { name: 'calls', key: 'all', limit: Infinity, window: 'year' };
    await fc.assert(
      fc.asyncProperty(steps, fc.boolean(), (list, isBeside) => {
        clock.now = ANCHOR + 10 * DAY;
        return play({ limiter, clock }, `org${keys++}`, isBeside ? [other] : [], list);
      }),
      { ...seeded(20), endOnFailure: true },
    );
  }, 600_000);
});
