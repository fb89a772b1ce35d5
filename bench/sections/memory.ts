import { startWorker, withWorkers } from '../remote.js';
import { figure, type Section, spread, times } from '../report.js';
import { checkCount, interleave, ROUND_MS, ROUNDS, ratio, type Series } from '../rounds.js';
import { awaitRoomInHour } from '../servers.js';
import type { Slice } from '../slice.js';
import type { MemorySubjectName, MemoryWorker } from '../workers/memory.js';

interface Result {
  readonly bytes: number;
  readonly perSecond: Series;
}

const NAMES: readonly MemorySubjectName[] = ['Tallygate', 'express-rate-limit', 'rate-limiter-flexible'];
const SIZES: readonly number[] = [10_000, 100_000, 1_000_000];

/** Returns a result for each size of each name, in that order. */
function measure({ rounds = ROUNDS, ms = ROUND_MS }: Slice): Promise<Result[]> {
  const stores = NAMES.flatMap((name) =>
    SIZES.map((keys) => ({ name, keys, sent: keys, bytes: 0, worker: startWorker<MemoryWorker>('memory', name) })),
  );
  return withWorkers(stores, async () => {
    await awaitRoomInHour();
    for (const store of stores) store.bytes = await store.worker.call('fill', store.keys);
    const rates = await interleave('in memory', stores, rounds, async (store) => {
      const { sent, perSecond } = await store.worker.call('saturate', { keys: store.keys, inFlight: 1, ms });
      store.sent += sent;
      return perSecond;
    });
    for (const { name, keys, sent, worker } of stores) checkCount(name, await worker.call('storedUsage', keys), sent);
    return stores.map(({ bytes }, index) => ({ bytes, perSecond: rates[index] ?? [] }));
  });
}

export async function memory(slice: Slice): Promise<Section> {
  const results = await measure(slice);
  const byName = NAMES.map((_, index) => results.slice(index * SIZES.length, (index + 1) * SIZES.length));
  const [ours = [], theirs = []] = byName;
  const about =
    'Decisions a second, one at a time, and the bytes that a key takes among 1,000,000, its text included. `consume` checks its input and builds a whole decision; the store of express-rate-limit only adds one.';
  const rows = [
    ['', ...SIZES.map((keys) => `${figure(keys)} keys`), 'bytes a key'],
    ...byName.map((own, index) => [
      NAMES[index] as string,
      ...own.map(({ perSecond }) => spread(perSecond)),
      figure(own.at(-1)?.bytes ?? 0),
    ]),
    [
      'Tallygate, to express-rate-limit',
      ...ours.map(({ perSecond }, size) => times(ratio(perSecond, theirs[size]?.perSecond ?? []))),
    ],
  ];
  return { title: 'In memory', tables: [{ about, rows }] };
}
