import fc from 'fast-check';
import { createLimiter } from 'tallygate';
import { describeKeyspaces } from '../support/keyspaces';
import { seeded } from '../support/property';
import { useLimiters } from '../support/stores';

const PARTITIONS = [undefined, 1, 4];
const step = fc.record({
  /** How many places on in PARTITIONS the limiter is from the first that was used. */
  otherPartitions: fc.constantFrom(0, 0, 0, 0, 1, 2),
  shards: fc.constantFrom(1, 4, 8),
  key: fc.constantFrom('tv', 'pen'),
  verb: fc.constantFrom('get', 'add', 'take', 'set', 'create', 'reset', 'move'),
  amount: fc.integer({ min: 1, max: 20 }),
});

/** Runs a step on a key that is `stored` with its number of shards or not at all, and gives what is stored afterwards. */
async function run(counter, { verb, key, amount, shards }, stored) {
  const value = stored?.value ?? 0;
  if (verb === 'get') expect(await counter.get(key)).toBe(value);
  if (verb === 'reset') return counter.reset(key);
  if (verb === 'take') expect((await counter.add(key, -amount)).ok).toBe(amount <= value);
  if (verb === 'add') expect((await counter.add(key, amount)).value).toBe(value + amount);
  if (verb === 'set') await counter.set(key, amount);
  if (verb === 'create') expect((await counter.set(key, amount, { ifAbsent: true })).ok).toBe(!stored);
  if (verb === 'take' && amount <= value) return { shards, value: value - amount };
  if (verb === 'add') return { shards, value: value + amount };
  return verb === 'set' || (verb === 'create' && !stored) ? { shards, value: amount } : stored;
}

/** `open` gives a function that makes limiters on one empty keyspace. */
function holdsOn(open, hasPartitions) {
  test('a change of shards or partitions in mid-run reads the true value or fails, and loses nothing', () =>
    fc.assert(
      fc.asyncProperty(fc.nat(2), fc.array(step, { minLength: 25, maxLength: 40 }), async (first, steps) => {
        const make = await open();
        const limiters = [0, 1, 2].map((offset) => make(PARTITIONS[(first + offset) % 3]));
        await limiters[0].ready();
        const model = new Map();
        const stockOn = (limiter, shards) => limiter.counter({ name: 'stock', shards });
        for (const each of steps) {
          const { key, shards, verb } = each;
          const limiter = limiters[hasPartitions ? each.otherPartitions : 0];
          const [counter, stored] = [stockOn(limiter, shards), model.get(key)];
          const call = () => run(counter, verb === 'move' ? { ...each, verb: 'get' } : each, stored);
          if (limiter !== limiters[0]) await expect(call()).rejects.toMatchObject({ code: 'PARTITIONS_MISMATCH' });
          else if (verb === 'move' && stored) {
            const old = stockOn(limiter, stored.shards);
            const value = await old.get(key);
            await old.reset(key);
            await counter.set(key, value);
            model.set(key, { ...stored, shards });
          } else if (stored && stored.shards !== shards)
            await expect(call()).rejects.toMatchObject({ code: 'SHARDS_MISMATCH' });
          else model.set(key, await call());
        }
        for (const [key, { shards = 1, value = 0 } = {}] of model)
          expect(await stockOn(limiters[0], shards).get(key)).toBe(value);
      }),
      seeded(10),
    ));
}

describe('in memory', () => {
  const make = useLimiters();
  holdsOn(() => (partitions) => make({ partitions }), false);
});

describeKeyspaces([undefined], (newKeyspace) =>
  holdsOn(async () => {
    const { make } = await newKeyspace();
    return (partitions) => make(createLimiter, { partitions });
  }, true),
);
