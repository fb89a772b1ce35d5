import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LONG, usedOf, useRig } from '../../support/faults';
import { seeded } from '../../support/property';
import { times } from '../../support/stores';
import { randomFrom } from './random';

const rig = useRig();
const { seed } = seeded(1);
const [WORKERS, ROUNDS, ROUND_MS, TIMEOUT_MS, LEASE] = [3, 20, 200, 400, 20];
/** Each round has keys of its own. No window ends, no token comes back and no slot lapses during the test. */
const LIMITS = {
  scarce: { name: 'scarce', limit: 40, lease: LEASE, ...LONG },
  ample: { name: 'ample', limit: 1e6, lease: LEASE, ...LONG },
  bucket: { name: 'bucket', limit: 1, burst: 1000, window: '1d', algorithm: 'token-bucket' },
  slots: { name: 'slots', limit: 2, algorithm: 'concurrency', hold: '1h' },
};

async function startWorker(server, index) {
  const proxy = await rig.proxy(server);
  const settings = { url: proxy.url, seed: seed + index + 1, timeout: TIMEOUT_MS, limits: LIMITS };
  const child = fork(join(__dirname, 'local-worker.js'), [JSON.stringify(settings)], { execArgv: [] });
  await rig.own({ stop: () => child.kill() });
  await once(child, 'message');
  const entries = [];
  const ended = new Promise((resolve) => {
    child.on('message', (entry) => (entry === 'done' ? resolve('done') : entries.push(entry))).on('exit', resolve);
  });
  return { proxy, child, entries, ended };
}

/** Halfway, Redis hangs for longer than the timeout and one process is killed with its leases. */
async function harass(server, workers, startedAt) {
  const random = randomFrom(seed);
  const faults = ['loseReply', 'loseReply', 'loseRequest', 'cut'];
  async function breakConnectionsUntil(round) {
    while (Date.now() < startedAt + round * ROUND_MS) {
      workers[random(WORKERS)].proxy[faults[random(faults.length)]]();
      await sleep(random(200));
    }
  }
  await breakConnectionsUntil(ROUNDS / 2);
  workers[0].child.kill('SIGKILL');
  server.signal('SIGSTOP');
  await sleep(TIMEOUT_MS * 1.5);
  server.signal('SIGCONT');
  await breakConnectionsUntil(ROUNDS);
}

test('leases and waiters admit no more than was charged while connections drop, Redis pauses and a process dies', async () => {
  const server = await rig.server();
  const workers = await times(WORKERS, (index) => startWorker(server, index));
  const startedAt = Date.now();
  for (const { child } of workers) child.send({ startedAt, rounds: ROUNDS, roundMs: ROUND_MS });
  await harass(server, workers, startedAt);
  expect(await Promise.all(workers.map(({ ended }) => ended))).toEqual([null, 'done', 'done']);
  const ledger = workers.flatMap(({ entries }) => entries);

  const auditor = rig.limiter(server.url, { prefix: 'tg' });
  const audits = [];
  for (const name of ['scarce', 'ample', 'bucket']) {
    const { limit, burst = limit, lease = 0 } = LIMITS[name];
    for (let key = 0; key < ROUNDS; key++) {
      const costs = (...states) =>
        ledger
          .filter((entry) => entry[0] === name && entry[1] === key && states.includes(entry[3]))
          .map((entry) => entry[2]);
      const total = (list, extra = 0) => list.reduce((sum, cost) => sum + cost + extra, 0);
      const admitted = total(costs('admitted'));
      // A process may fail to give one lease back, or die with two calls unreported. A refill may go unanswered.
      const most = admitted + WORKERS * lease + 6 + total(costs('unanswered', 'aborted'), lease);
      const stored = await usedOf(auditor, { ...LIMITS[name], key });
      audits.push({ name, key, admitted, stored, most: Math.min(most, burst), aborted: costs('aborted').length });
    }
  }
  expect(audits.filter(({ admitted, stored, most }) => stored < admitted || stored > most)).toEqual([]);

  const spans = ledger.filter(([kind]) => kind === 'span').map(([, start, end]) => [BigInt(start), BigInt(end)]);
  const atOnce = spans.map(([at]) => spans.filter(([start, end]) => start <= at && at < end).length);
  expect(Math.max(...atOnce)).toBe(2);

  // The run proves something only if the faults bit, a leased limit was reached, and each account came out exact somewhere.
  expect(workers.reduce((sum, { proxy }) => sum + proxy.faults, 0)).toBeGreaterThan(3);
  expect(ledger.some((entry) => entry[3] === 'unanswered')).toBe(true);
  expect(ledger.some((entry) => entry[0] === 'scarce' && entry[3] === 'refused')).toBe(true);
  const exact = audits.filter(({ admitted, stored }) => admitted > 0 && stored === admitted);
  expect(new Set(exact.map(({ name }) => name)).size).toBe(3);
  expect(exact.some(({ aborted }) => aborted > 0)).toBe(true);
}, 60_000);
