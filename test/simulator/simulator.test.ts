/** The simulator itself: a check that cannot fail, or a run that cannot be replayed, would be worth nothing. */
import { PLENTY } from './ledger/accounts';
import { Order } from './ledger/order';
import { simulate } from './simulate';
import { seedsFrom, useRedis } from './suites';
import { WORKLOADS } from './workloads';
import { MINUTE } from './world/clock';
import { FAULTS } from './world/faults';
import { CALM } from './world/network';
import { LAYOUTS } from './world/store';

const redis = useRedis();

describe.each(Object.keys(LAYOUTS))('%s', (where) => {
  test.each(Object.keys(WORKLOADS))('a seed of %s replays to the byte, whatever ran in between', async (name) => {
    const traces = [];
    for (const seed of [1, 2, 1, 2]) traces.push((await simulate(redis(), WORKLOADS[name], where, seed)).trace);
    expect(traces[2]).toEqual(traces[0]);
    expect(traces[3]).toEqual(traces[1]);
    expect(traces[1]).not.toEqual(traces[0]);
  });
});

test('the seeds of one workload meet every fault, and their callers hear every kind of answer', async () => {
  const faults = new Set();
  const answers = new Set();
  for (const seed of seedsFrom(1, 40)) {
    const { trace, ledger } = await simulate(redis(), WORKLOADS.purchases, 'across slots', seed);
    for (const [, fault] of trace.join('\n').matchAll(/FAULT (.*) \(/g)) faults.add(fault);
    for (const { told } of ledger.deals.flatMap(({ steps }) => steps)) answers.add(told);
  }
  expect(faults).toEqual(new Set(Object.keys(FAULTS)));
  expect(answers).toEqual(new Set(['allowed', 'replayed', 'refused', 'failed', 'died']));
});

/** How a run with no faults fails, in which `act` has a process and a wallet of 100. */
async function failureOf(act) {
  const workload = (ledger, world) => {
    const wallet = ledger.counter({ name: 'wallet' }, 'ann', 100);
    return async () => {
      world.network.weather = CALM;
      const process = await world.start();
      const buy = (cost) => new Order(ledger, new Map([[wallet, cost]])).attempt(process);
      await act({
        world,
        buy,
        limiter: process.limiter,
        add: (by) => wallet.counter(process.limiter).add(wallet.key, by),
      });
    };
  };
  return (await simulate(redis(), workload, 'across slots', 0)).failure;
}

test('keys expire by the virtual clock', async () => {
  const seen = [];
  const failure = await failureOf(async ({ world, limiter }) => {
    const visits = limiter.counter({ name: 'visits', ttl: '10m' });
    await visits.set('ann', PLENTY);
    for (const minutes of [9, 2]) {
      await world.clock.sleep(minutes * MINUTE);
      seen.push(await visits.get('ann'));
    }
  });
  expect({ failure, seen }).toEqual({ failure: undefined, seen: [PLENTY, 0] });
});

test.each([
  ['a charge that no caller was told of', ({ add }) => add(-7), /^no deal accounts for .* wallet\/ann\d+ 7$/],
  [
    'an admission over the limit',
    async ({ add, buy }) => [await buy(60), await add(60), await buy(60)],
    /^120 are admitted on wallet\/ann\d+, which had 100$/,
  ],
  ['a key that is left for good', ({ limiter }) => limiter.counter({ name: 'stray' }).set('a', 1), /for good: .*stray/],
  ['a caller who is never answered', () => new Promise(() => {}), /never answered/],
])('it notices %s', async (_, act, message) => {
  expect(await failureOf(act)).toMatch(message);
});
