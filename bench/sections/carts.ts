/** A flash sale on a Cluster, where each cart spans the slots of its buyer and of the item. */
import { startWorker, withWorkers } from '../remote.js';
import { figure, type Section, spread } from '../report.js';
import { checkCount, interleave } from '../rounds.js';
import { withCluster } from '../servers.js';
import type { Slice } from '../slice.js';
import type { CartsWorker, Rush } from '../workers/carts.js';

const ITEMS: number = 100;
const BUYERS: number = 1500;

function rowOf(label: string, rushes: readonly Rush[]): string[] {
  const range = (field: keyof Rush): string => {
    const values = rushes.map((rush) => rush[field]);
    return [...new Set([Math.min(...values), Math.max(...values)])]
      .map((each) => each.toLocaleString('en'))
      .join(' to ');
  };
  for (const { carts, left } of rushes) checkCount(label, ITEMS - left, carts);
  return [label, range('carts'), range('refusals'), range('storeErrors'), spread(rushes.map(({ ms }) => ms))];
}

export function carts({ client, rounds = 7 }: Slice): Promise<Section> {
  return withCluster(async ([node]) => {
    let sales = 0;
    const start = () => startWorker<CartsWorker>('carts', client, node?.url ?? '');
    const warm = start();
    const subjects: Readonly<Record<string, () => Promise<Rush>>> = {
      'a new process': () => {
        const worker = start();
        return withWorkers([{ worker }], () => worker.call('rush', `item-${sales++}`, ITEMS, BUYERS));
      },
      'a warm process': () => warm.call('rush', `item-${sales++}`, ITEMS, BUYERS),
    };
    const samples = await withWorkers([{ worker: warm }], () =>
      interleave('carts', Object.values(subjects), rounds, (rush) => rush()),
    );
    const rows = [
      ['', 'carts', 'plain refusals', 'store errors', 'ms until the last answer'],
      ...Object.keys(subjects).map((label, index) => rowOf(label, samples[index] ?? [])),
    ];
    const about = `${figure(BUYERS)} buyers, each with a daily limit, reserve one of ${ITEMS} items at the same moment, on a Cluster of three nodes with the default timeout of 1 s.`;
    return { title: 'Carts across slots', tables: [{ about, rows }] };
  });
}
