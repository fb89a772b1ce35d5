/** A reservation across slots, whose calls die at any step, against one in memory that has each whole or not at all. */
import fc from 'fast-check';
import { createLimiter } from 'tallygate';
import { watchCharges } from '../properties/steps';
import { useCluster } from '../support/cluster-rig';
import { seeded } from '../support/property';
import { diesAt, inPhase, nthJob } from '../support/steps';
import { createClock, linesOf } from '../support/stores';

const rig = useCluster();
const ROOM = 12;
const TIMEOUT_MS = 10_000;
/** No window ends, and no token comes, within a test. */
const window = '1000d';
const BOOKS = { retain: '1d', journal: true };
const LIMITS = {
  fixed: { window, ...BOOKS },
  sliding: { window, algorithm: 'sliding' },
  first: { window, align: 'first-hit' },
  bucket: { window, algorithm: 'token-bucket' },
  log: { window, algorithm: 'sliding-log' },
};

const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const kinds = fc.shuffledSubarray([...Object.keys(LIMITS), 'stock', 'seats'], { minLength: 2, maxLength: 4 });
const someCost = fc.option(fc.nat(8), { nil: undefined, freq: 4 });
const costs = fc.tuple(someCost, fc.nat(8), someCost, someCost);
const dieAt = fc.integer({ min: 1, max: 9 });
const step = (verb, fields = {}) => fc.record({ verb: fc.constant(verb), dieAt, ...fields });
const amend = step('amend', {
  costs,
  hold: sometimes(fc.constantFrom('10s', '5m')),
});
const steps = fc.array(
  fc.oneof(
    { arbitrary: amend, weight: 5 },
    step('advance', { ms: fc.constantFrom(1, 30_000, 60_000) }),
    step('rival', { index: fc.nat(3) }),
    step('keep'),
    step('renew'),
  ),
  { minLength: 1, maxLength: 6, size: 'max' },
);
const ending = fc.oneof(step('settle'), step('settle', { costs }), step('cancel'));

/** The same cart on any limiter. */
async function cartOn(limiter, names, keys, settleWithin) {
  const charges = watchCharges(limiter);
  const entries = await Promise.all(
    names.map(async (name, index) => {
      const [key, holding] = [keys[index], { name, hold: '1m', settleWithin }];
      if (LIMITS[name]) return { ...holding, ...LIMITS[name], limit: ROOM, key };
      const counter = limiter.counter({ ...holding, ...BOOKS });
      await counter.set(key, ROOM);
      return { counter, key };
    }),
  );
  const decision = await limiter.reserve(entries.map((entry) => ({ ...entry, cost: 3 })));
  const id = decision.reservationId;
  const byName = (list) =>
    list &&
    Object.fromEntries(names.map((name, index) => [name, list[index]]).filter(([, cost]) => cost !== undefined));
  const sum = async (entry) => (await linesOf(limiter, entry)).reduce((total, { amount }) => total + amount, 0);
  return {
    amend: (each) => limiter.amend(id, { hold: each.hold, costs: byName(each.costs) }),
    settle: (each) => limiter.settle(id, byName(each.costs)),
    cancel: () => limiter.cancel(id),
    keep: () => charges.get(decision).keep(),
    renew: () => charges.get(decision).renew(),
    take: async (index, cost) => (await limiter.consume({ ...entries[index], cost })).allowed,
    room: () => Promise.all(entries.map(async (entry) => (await limiter.peek(entry)).limits[0].remaining)),
    books: () => Promise.all(entries.filter(({ counter, journal }) => counter || journal).map(sum)),
  };
}

/** The model gets the call if the deciding step was sent. Says what became of it. */
async function onBoth(real, model, clock, each) {
  const isFatal = nthJob(each.dieAt);
  let [decided, result] = [false, undefined];
  const watch = (job) => {
    const dies = isFatal();
    decided ||= !dies && inPhase('decide')(job);
    return dies;
  };
  const died = await diesAt(watch, async () => {
    result = await real[each.verb](each);
  });
  const expected = decided || !died ? await model[each.verb](each) : { status: 'unmade' };
  if (died) clock.advance(TIMEOUT_MS);
  else expect(result).toEqual(expected);
  return `${each.verb} ${died ? 'died' : 'lived'} ${expected?.late ? 'late' : expected?.status}`;
}

test('each call is made on every slot or on none, wherever its process dies', async () => {
  const client = await rig.clusterClient('ioredis 6');
  const seen = new Set();
  let runs = 0;
  const check = async (names, program, end, within) => {
    const clock = createClock();
    // The last shares its slot with the second.
    const keys = [0, 1, 2, 1].map((shard) => rig.cluster.keyOn(shard, `cart${runs}-`));
    runs++;
    const limiters = [rig.limiter(client, { prefix: 'dead', clock }), createLimiter({ clock })];
    const [real, model] = await Promise.all(limiters.map((limiter) => cartOn(limiter, names, keys, within)));
    const verbs = {
      advance: ({ ms }) => clock.advance(ms),
      async rival({ index }) {
        const cost = (await real.room())[index];
        if (cost > 0) expect([await real.take(index, cost), await model.take(index, cost)]).toEqual([true, true]);
      },
    };
    for (const [index, each] of [...program, end].entries()) {
      if (verbs[each.verb]) await verbs[each.verb](each);
      else seen.add(await onBoth(real, model, clock, each));
      // A read finishes what was left, so it must not come between every two calls.
      if (index % 2 === 1) expect(await real.room()).toEqual(await model.room());
    }
    expect([await real.room(), await real.books()]).toEqual([await model.room(), await model.books()]);
    await Promise.all(limiters.map((limiter) => limiter.close()));
  };
  await fc.assert(fc.asyncProperty(kinds, steps, ending, sometimes(fc.constant('1h')), check), seeded(300));
  const wanted = {
    amend: ['died amended', 'died unmade', 'lived amended', 'lived refused', 'lived closed'],
    settle: ['died settled', 'died late', 'died unmade', 'lived settled', 'lived late'],
    cancel: ['died cancelled', 'died unmade', 'lived cancelled'],
  };
  const all = Object.entries(wanted).flatMap(([verb, ends]) => ends.map((each) => `${verb} ${each}`));
  expect(all.filter((each) => !seen.has(each))).toEqual([]);
}, 120_000);
