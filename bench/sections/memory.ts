import { startWorker, withWorkers } from '../remote.js';
import { figure, type Section, spread } from '../report.js';
import { checkCount, interleave, ratio, type Series } from '../rounds.js';
import type { MemoryWorker } from '../workers/memory.js';
import type { MemorySubjectName } from '../workers/subjects.js';

interface Result {
  readonly bytes: number;
  readonly perSecond: Series;
}

const NAMES: readonly MemorySubjectName[] = ['Tallygate', 'express-rate-limit', 'rate-limiter-flexible'];
const SIZES: readonly number[] = [10_000, 100_000, 1_000_000];

/** Returns a result for each size of each name, in that order. */
function measure(): Promise<Result[]> {
  const stores = NAMES.flatMap((name) =>
    SIZES.map((keys) => ({ name, keys, sent: keys, bytes: 0, worker: startWorker<MemoryWorker>('memory', name) })),
  );
  return withWorkers(stores, async () => {
    for (const store of stores) store.bytes = await store.worker.call('fill', store.keys);
    const rates = await interleave('in memory', stores, async (store) => {
      const { sent, perSecond } = await store.worker.call('saturate', { keys: store.keys, inFlight: 1, ms: 300 });
      store.sent += sent;
      return perSecond;
    });
    for (const { name, keys, sent, worker } of stores) checkCount(name, await worker.call('storedUsage', keys), sent);
    return stores.map(({ bytes }, index) => ({ bytes, perSecond: rates[index] ?? [] }));
  });
}

export async function memory(): Promise<Section> {
  const results = await measure();
  const [small, middle, large, peer] = results as [Result, Result, Result, Result];
  return {
    title: 'In memory',
    about:
      'Decisions a second, one at a time, and the bytes that a key takes among 1,000,000, its text included. `consume` checks its input and builds a whole decision; the store of express-rate-limit only adds one.',
    rows: [
      ['', ...SIZES.map((keys) => `${figure(keys)} keys`), 'bytes a key'],
      ...NAMES.map((name, index) => {
        const own = results.slice(index * SIZES.length, (index + 1) * SIZES.length);
        return [name, ...own.map(({ perSecond }) => spread(perSecond)), figure(own.at(-1)?.bytes ?? 0)];
      }),
    ],
    aims: [
      {
        name: 'in memory, to the store of express-rate-limit',
        series: ratio(small.perSecond, peer.perSecond),
        unit: 'x',
        atLeast: 1,
      },
      { name: 'in memory, size of a key', series: [Math.max(middle.bytes, large.bytes)], unit: ' bytes', atMost: 220 },
      {
        name: 'in memory, size of a key among 1,000,000, to 100,000',
        series: [large.bytes / middle.bytes],
        unit: 'x',
        atMost: 1.1,
      },
      {
        name: 'in memory, time among 1,000,000 keys, to 100,000',
        series: ratio(middle.perSecond, large.perSecond),
        unit: 'x',
        atMost: 1.5,
      },
    ],
  };
}
