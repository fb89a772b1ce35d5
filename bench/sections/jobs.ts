import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../../test/support/redis.js';
import { startWorker, withWorkers } from '../remote.js';
import { figure, type Section, type Table, times } from '../report.js';
import { checkCount, interleave, median, ratio } from '../rounds.js';
import { cpuSeconds, withRedis } from '../servers.js';
import { pick, type Slice } from '../slice.js';
import type { BacklogWorker } from '../workers/backlog.js';
import type { FleetWorker, Throttle } from '../workers/fleet.js';
import type { Scheduler } from '../workers/waiter.js';

const BACKLOGS: readonly (readonly [Scheduler, jobs: number, keys: number])[] = [
  ['Tallygate', 10_000, 1],
  ['Tallygate', 100_000, 1],
  ['Tallygate', 1_000_000, 1],
  ['Tallygate', 10_000, 10_000],
  ['Tallygate', 100_000, 100_000],
  ['Bottleneck', 10_000, 1],
];
const CROWD: number = 10_000;
const SAMPLE_MS: number = 1000;
const IDLE_MS: number = 5000;
const THROTTLES: readonly Throttle[] = ['Tallygate', 'Bottleneck, `minTime`', 'Bottleneck, `reservoir`'];
const PROCESSES: number = 4;
const PER_SECOND: number = 200;
const WINDOW_MS: number = 1020;
const FLEET_JOBS: number = 2000;

async function backlog(): Promise<Table> {
  const rows = [['', 'jobs', 'keys', 'bytes a job', 'µs to add one', 'µs to run one']];
  for (const [scheduler, jobs, keys] of BACKLOGS) {
    const { bytes, addMs, drainMs, ran } = await withRedis((server) => {
      const worker = startWorker<BacklogWorker>('backlog', scheduler, server.url);
      return withWorkers([{ worker }], () => worker.call('backlog', jobs, keys));
    });
    checkCount(scheduler, ran, jobs);
    rows.push([scheduler, ...[jobs, keys, bytes / jobs, (1000 * addMs) / jobs, (1000 * drainMs) / jobs].map(figure)]);
  }
  const about =
    "Jobs wait on a limit that is spent, and then get room all at once. The bytes are heap, with the caller's own closure. Running them includes the call that makes room on each key.";
  return { about, rows };
}

/** The calm process has a Redis of its own, which the waiters' questions do not slow. */
async function measureCrowd(scheduler: Scheduler, server: RedisServer, calmServer: RedisServer): Promise<string[]> {
  const start = ({ url }: RedisServer) => startWorker<BacklogWorker>('backlog', scheduler, url);
  const [holder, worker, calm] = [start(server), start(server), start(calmServer)];
  return withWorkers([{ worker: holder }, { worker }, { worker: calm }], async () => {
    await holder.call('occupy', CROWD);
    await holder.stop();
    await worker.call('crowd', CROWD);
    const [crowded = [], usual = []] = await interleave(scheduler, [worker, calm], 5, (each) =>
      each.call('unrelated', SAMPLE_MS),
    );
    const cpuBefore = await cpuSeconds([server]);
    await sleep(IDLE_MS);
    const cpuShare = (((await cpuSeconds([server])) - cpuBefore) * 1000) / IDLE_MS;
    const mean = (series: number[]): number => series.reduce((sum, ms) => sum + ms, 0) / series.length;
    const p99 = (series: number[]): number => series.toSorted((a, b) => a - b)[Math.floor(0.99 * series.length)] ?? 0;
    const cells = [median, mean, p99].map(
      (of) => `${figure(1000 * median(crowded.map(of)))}, ${times(ratio(crowded.map(of), usual.map(of)))}`,
    );
    return [scheduler, ...cells, `${Math.round(100 * cpuShare)}%`];
  });
}

async function crowd(): Promise<Table> {
  const rows = [['', 'median', 'mean', 'p99', 'Redis CPU for the waiters']];
  for (const scheduler of ['Tallygate', 'Bottleneck'] as const) {
    rows.push(await withRedis((server) => withRedis((calm) => measureCrowd(scheduler, server, calm))));
  }
  const about = `Microseconds for a call on another limit, one at a time, while ${figure(CROWD)} jobs in the same process wait for slots on as many keys. The ratio is to the same call in a process with none waiting.`;
  return { about, rows };
}

async function measureFleet(throttle: Throttle, server: RedisServer): Promise<string[]> {
  const processes = Array.from({ length: PROCESSES }, () => ({
    worker: startWorker<FleetWorker>('fleet', throttle, server.url, String(PER_SECOND), String(WINDOW_MS)),
  }));
  const run = async (jobs: number): Promise<number[]> =>
    (await Promise.all(processes.map(({ worker }) => worker.call('run', jobs / PROCESSES)))).flat();
  const starts = await withWorkers(processes, async () => {
    await run(PER_SECOND);
    await sleep(1.5 * WINDOW_MS);
    return (await run(FLEET_JOBS)).sort((a, b) => a - b);
  });
  checkCount(throttle, starts.length, FLEET_JOBS);
  // From one job to the same place in the last second's worth, so that neither a burst nor an even pace is flattered.
  const spans = starts.slice(-PER_SECOND).map((at, index) => at - (starts[index] as number));
  const used = (1000 * (FLEET_JOBS / PER_SECOND - 1)) / median(spans);
  const most = Math.max(...starts.map((from) => starts.filter((at) => at >= from && at < from + 1000).length));
  return [throttle, `**${(100 * used).toFixed(1)}%**`, String(most)];
}

async function fleet(): Promise<Table> {
  const rows = [['', 'allowance used', 'most starts in a second']];
  for (const throttle of THROTTLES) rows.push(await withRedis((server) => measureFleet(throttle, server)));
  const about = `${PROCESSES} processes have ${figure(FLEET_JOBS)} jobs for a vendor that allows ${PER_SECOND} in any second. Each throttle is set to ${PER_SECOND} in ${figure(WINDOW_MS)} ms.`;
  return { about, rows };
}

export async function jobs({ only }: Slice): Promise<Section> {
  const tables: Table[] = [];
  for (const measure of pick('row', only, { backlog, crowd, fleet })) tables.push(await measure());
  return { title: 'Jobs', tables };
}
