import { AsyncLocalStorage } from 'node:async_hooks';
import { eventually } from '../support/faults';
import { isOpen } from '../support/local';
import { describeStores, times } from '../support/stores';

const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1h', key: 'ann' };
const daily = { name: 'daily', limit: 1_000_000, window: '1d', key: 'ann' };
const ignore = () => undefined;

const ONE_AT_A_TIME = [
  {},
  { align: 'first-hit' },
  { algorithm: 'fixed' },
  { algorithm: 'sliding' },
  { algorithm: 'sliding-log' },
  { algorithm: 'token-bucket' },
  { algorithm: 'concurrency', window: undefined, hold: '1h' },
].map((fields) => ({ name: 'vendor', key: 'all', limit: 1, window: '1h', ...fields }));

describeStores('priority', (make) => {
  test.each(ONE_AT_A_TIME)('an urgent job behind 20 bulk ones goes next, on %j', async (limit) => {
    const { limiter } = make();
    const first = await limiter.consume(limit);
    const order = [];
    const job = (name, priority) =>
      limiter.run(limit, ({ refund }) => order.push(name) && refund(), { priority }).catch(ignore);
    const bulk = times(20, (index) => job(index, undefined));
    expect(await isOpen(bulk)).toBe(true);
    const rest = [job('last', -1), job('soon', ' 1 '), job('urgent', 5)];
    expect(limiter.backlog()).toEqual([{ name: 'vendor', waiting: 23, running: 0 }]);
    await first.refund();
    await Promise.all([bulk, ...rest]);
    expect(order).toEqual(['urgent', 'soon', ...Array(20).keys(), 'last']);
  });

  test('it orders consume and reserve, and callers that share only one of their limits', async () => {
    const { limiter } = make();
    const first = await limiter.consume(slots);
    const order = [];
    const calls = [0, 2, 1, 3].map(async (priority) => {
      const limits = [slots, { ...daily, key: `user-${priority}`, hold: '1m' }];
      const { refund } = await limiter[priority % 2 ? 'reserve' : 'consume'](limits, { maxWait: '20s', priority });
      order.push(priority);
      await refund();
    });
    await limiter.flush();
    expect(await isOpen(Promise.any(calls))).toBe(true);
    await first.refund();
    await Promise.all(calls);
    expect(order).toEqual([3, 2, 1, 0]);
  });

  test('an urgent job takes room that a larger one ahead of it cannot use', async () => {
    const { limiter } = make();
    const hourly = { ...daily, window: '1h', limit: 3 };
    await limiter.consume(hourly);
    const large = limiter.run({ ...hourly, cost: 3 }, ignore).catch(ignore);
    expect(await isOpen(large)).toBe(true);
    expect(await limiter.run(hourly, () => 'done', { priority: 1, maxWait: 500 })).toBe('done');
  });

  test('the calls behind an urgent one do not count against its maxWait', async () => {
    const { limiter } = make();
    const minutely = { ...daily, window: '1m', limit: 1 };
    const first = await limiter.consume(minutely);
    expect(await isOpen(times(10, () => limiter.run(minutely, ignore).catch(ignore)))).toBe(true);
    expect((await limiter.consume(minutely, { maxWait: '90s' })).allowed).toBe(false);
    const urgent = limiter.consume(minutely, { maxWait: '90s', priority: 1 });
    await first.refund();
    expect((await urgent).allowed).toBe(true);
  });
});

describeStores('a backlog', (make) => {
  test('is counted by name, once for each call, and leaves no entry behind', async () => {
    const { limiter } = make();
    const done = {};
    done.promise = new Promise((resolve) => Object.assign(done, { resolve }));
    const limits = [slots, daily, { ...daily, window: '1h' }];
    const controller = new AbortController();
    const jobs = times(3, () => limiter.run(limits, () => done.promise));
    const aborted = limiter.consume(slots, { maxWait: '20s', signal: controller.signal, priority: -1 }).catch(ignore);
    await eventually(() => expect(limiter.backlog()[0].running).toBe(1));
    controller.abort();
    expect(limiter.backlog()).toEqual([
      { name: 'daily', waiting: 2, running: 1 },
      { name: 'slots', waiting: 2, running: 1 },
    ]);
    done.resolve();
    await Promise.all([jobs, aborted, limiter.run(slots, () => Promise.reject(new Error('failed'))).catch(ignore)]);
    expect(limiter.backlog()).toEqual([]);
  });

  test('of 12,000 jobs on one key is run whole, in order', async () => {
    const { limiter, clock } = make();
    const ran = [];
    const limit = { ...daily, limit: 4000, window: 50 };
    const jobs = times(12_000, (job) => limiter.run(limit, () => ran.push(job)));
    for (const count of [4000, 8000, 12_000]) {
      await eventually(() => expect(ran.length).toBe(count));
      clock.advance(50);
    }
    await jobs;
    expect(ran).toEqual([...ran.keys()]);
  });

  test('of 3,000 jobs on as many keys is run whole', async () => {
    const { limiter } = make();
    expect(await times(3000, (key) => limiter.run({ ...daily, key }, () => key))).toEqual([...Array(3000).keys()]);
  });

  test('runs each job in the async context of its own caller', async () => {
    const { limiter } = make();
    const context = new AsyncLocalStorage();
    const seen = await times(5, (job) => context.run(job, () => limiter.run(slots, () => context.getStore())));
    expect(seen).toEqual([0, 1, 2, 3, 4]);
  });
});
