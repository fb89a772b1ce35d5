/** The scheduler of waiters, on a clock that is moved by hand. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Engine, Events, limiterOn, parseOptions } from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { countAttempts } from '../support/local';
import { times } from '../support/stores';
import { ManualTimers } from '../support/timers';

const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1h' };
const NEVER = { unref: () => NEVER, close: () => undefined };

/** Limiters that share a store in memory and nothing else, as processes share Redis. */
function fleet(count) {
  const timers = Object.assign(new ManualTimers(), { every: () => NEVER });
  const settings = parseOptions({ clock: () => timers.time }, timers);
  const store = openMemory(settings, new Events());
  const open = { main: () => store, standIn: openMemory };
  async function advance(ms) {
    for (let left = ms; left > 0; left -= 5) {
      await nextTurn();
      timers.advance(5);
    }
    await nextTurn();
  }
  const limiters = Array.from({ length: count }, () => limiterOn(new Engine(settings, open)));
  return { timers, advance, limiters };
}

async function crowd(size) {
  const rig = fleet(2);
  const [one, other] = rig.limiters;
  const held = await times(size, (key) => other.consume({ ...slots, key }));
  const jobs = times(size, (key) => one.run({ ...slots, key }, () => key));
  return { ...rig, one, other, held, jobs };
}

test('3,000 waiters on as many keys ask 750 times a second, and each finds its slot once it is free', async () => {
  const { one, held, jobs, advance, timers } = await crowd(3000);
  await advance(500);
  const attempts = countAttempts(one);
  await advance(2000);
  expect(attempts.count).toBeGreaterThan(1450);
  expect(attempts.count).toBeLessThan(1550);
  await Promise.all(held.map(({ refund }) => refund()));
  await advance(200);
  expect(one.backlog()).toEqual([]);
  expect(await jobs).toEqual([...Array(3000).keys()]);
  expect(timers.pending.size).toBe(0);
});

test('beside them, a new waiter finds a freed slot within 150 ms, and a rate keeps its pace', async () => {
  const { one, other, advance } = await crowd(1500);
  await advance(500);
  const held = await other.consume({ ...slots, key: 'busy' });
  let [isServed, started] = [false, 0];
  one.run({ ...slots, key: 'busy' }, () => (isServed = true));
  times(1000, () => one.run({ name: 'rate', limit: 10, window: 100, key: 'all' }, () => started++));
  await advance(5);
  await held.refund();
  await advance(145);
  expect(isServed).toBe(true);
  await advance(940);
  expect(started).toBeGreaterThanOrEqual(100);
});

test('beside them, a process that hands its slot on does not starve this one', async () => {
  const { one, other, advance, timers } = await crowd(300);
  const key = { ...slots, key: 'busy' };
  await advance(2000);
  times(10_000, () => other.run(key, () => new Promise((resolve) => timers.after(20, resolve))));
  await advance(50);
  let isServed = false;
  one.run(key, () => (isServed = true));
  await advance(500);
  expect(isServed).toBe(true);
});
