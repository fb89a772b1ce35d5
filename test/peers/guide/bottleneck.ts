import { setTimeout as sleep } from 'node:timers/promises';
import Bottleneck from 'bottleneck';
import { times } from '../../support/stores';
import { testMappings } from './mappings';

const slots = { name: 'slots', key: 'all', algorithm: 'concurrency', hold: '1m' };

/** Adds all the jobs at once, and gives those that start before any has ended, and the order in which all start. */
async function startsOf(jobs, schedule) {
  const order = [];
  let open = () => undefined;
  const gate = new Promise((resolve) => {
    open = resolve;
  });
  const add = (job, index) => schedule(job, () => order.push(index) && gate);
  const first = add(jobs[0], 0);
  while (order.length === 0) await sleep(1);
  const rest = jobs.slice(1).map((job, index) => add(job, index + 1));
  await sleep(100);
  const together = [...order];
  open();
  await Promise.all([first, ...rest]);
  return { together, order };
}

export function bottleneckMappings({ limiterWith }) {
  async function compare(jobs, theirs, ours, expected) {
    const limiter = limiterWith();
    expect(await startsOf(jobs, theirs)).toEqual(expected);
    expect(await startsOf(jobs, (job, work) => ours(limiter, job, work))).toEqual(expected);
  }

  testMappings('Bottleneck', {
    '`maxConcurrent`'() {
      const throttle = new Bottleneck({ maxConcurrent: 2 });
      return compare(
        [0, 1, 2],
        (_, work) => throttle.schedule(work),
        (limiter, _, work) => limiter.run({ ...slots, limit: 2 }, work),
        { together: [0, 1], order: [0, 1, 2] },
      );
    },

    '`weight`'() {
      const throttle = new Bottleneck({ maxConcurrent: 4 });
      return compare(
        [2, 1, 3, 1],
        (weight, work) => throttle.schedule({ weight }, work),
        (limiter, cost, work) => limiter.run({ ...slots, limit: 4, cost }, work),
        { together: [0, 1], order: [0, 1, 2, 3] },
      );
    },

    async '`minTime`'() {
      const [throttle, limiter] = [new Bottleneck({ minTime: 40 }), limiterWith({ clock: () => performance.now() })];
      const rate = { name: 'rate', key: 'all', limit: 1, window: 40 };
      for (const schedule of [(work) => throttle.schedule(work), (work) => limiter.run(rate, work)]) {
        const startedAt = performance.now();
        const starts = await times(4, () => schedule(async () => performance.now() - startedAt));
        expect(starts.filter((at, index) => at < 40 * index - 3)).toEqual([]);
      }
    },

    '`priority`'() {
      const throttle = new Bottleneck({ maxConcurrent: 1 });
      return compare(
        [5, 9, 5, 0, 5],
        (priority, work) => throttle.schedule({ priority }, work),
        (limiter, priority, work) => limiter.run({ ...slots, limit: 1 }, work, { priority: 5 - priority }),
        { together: [0], order: [0, 3, 2, 4, 1] },
      );
    },

    '`Group`, with `key()`'() {
      const group = new Bottleneck.Group({ maxConcurrent: 1 });
      return compare(
        ['ann', 'ann', 'bob'],
        (key, work) => group.key(key).schedule(work),
        (limiter, key, work) => limiter.run({ ...slots, limit: 1, key }, work),
        { together: [0, 2], order: [0, 2, 1] },
      );
    },
  });
}
