/** Every verb on one reservation across slots, from two processes at once, in time and after its lapse. */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { useCluster } from '../support/cluster-rig';
import { seeded } from '../support/property';
import { createClock, linesOf } from '../support/stores';

const rig = useCluster();
const OPENING = 12;
const FIRST_COSTS = [3, 3, 3];

const costs = fc.array(fc.integer({ min: 0, max: 8 }), { minLength: 3, maxLength: 3 });
const call = (verb, fields = {}) =>
  fc.record({ verb: fc.constant(verb), afterMs: fc.nat(8), process: fc.nat(1), ...fields });
const amend = call('amend', { costs });
const races = fc.array(
  fc.oneof(amend, amend, call('settle'), call('settle', { costs }), call('cancel'), call('rival')),
  { minLength: 2, maxLength: 5 },
);

test('a cart ends once and whole, and no race makes or loses stock', async () => {
  const clock = createClock();
  const options = { prefix: 'race', clock, timeout: '10s' };
  const limiters = await Promise.all(['redis 6', 'ioredis 6'].map((client) => rig.connect(client, options)));
  const definition = { name: 'stock', hold: '5s', settleWithin: '1h', retain: '30d', journal: true };
  const stock = limiters[0].counter(definition);
  const seen = new Set();
  let carts = 0;

  const property = fc.asyncProperty(races, fc.constantFrom(0, 0, 5000), async (calls, waitMs) => {
    const keys = [0, 1, 2].map((shard) => rig.cluster.keyOn(shard, `cart${carts++}-`));
    await Promise.all(keys.map((key) => stock.set(key, OPENING)));
    const lines = keys.map((key, index) => ({ counter: stock, key, cost: FIRST_COSTS[index] }));
    const { reservationId } = await limiters[0].reserve(lines);
    clock.advance(waitMs);
    const verbs = {
      amend: (limiter, each) => limiter.amend(reservationId, { costs: each.costs }),
      settle: (limiter, each) => limiter.settle(reservationId, each.costs),
      cancel: (limiter) => limiter.cancel(reservationId),
      rival: () => stock.add(keys[1], -7),
    };
    const results = await Promise.all(
      calls.map((each) => sleep(each.afterMs).then(() => verbs[each.verb](limiters[each.process], each))),
    );
    await limiters[1].cancel(reservationId);

    const ending = (...statuses) =>
      calls.flatMap((each, index) => (statuses.includes(results[index]?.status) ? { ...each, ...results[index] } : []));
    const [settled] = ending('settled');
    const rivals = results.filter((result) => result?.ok).length;
    const figures = await stock.read(keys);
    const sold = figures.map(
      ({ value }, index) => OPENING - value - (index === 1 ? 7 * rivals : 0) + (settled?.uncollected?.[index] ?? 0),
    );
    const amended = ending('amended').map((each) => each.costs);
    const estimates = amended.length > 0 ? amended : [FIRST_COSTS];
    expect(ending('settled', 'cancelled').length).toBeLessThanOrEqual(1);
    expect(settled ? (settled.costs ? [settled.costs] : estimates) : [[0, 0, 0]]).toContainEqual(sold);
    expect(figures.filter(({ value, held }) => value < 0 || held > 0)).toEqual([]);
    for (const key of keys)
      expect((await linesOf(limiters[0], { counter: stock, key })).map(({ verb }) => verb)).not.toContain('carried');
    for (const result of results) seen.add(result?.late ? 'late' : result?.status);
  });
  await fc.assert(property, { ...seeded(400), endOnFailure: true });
  expect(['amended', 'refused', 'closed', 'settled', 'late', 'cancelled'].filter((each) => !seen.has(each))).toEqual(
    [],
  );
}, 300_000);
