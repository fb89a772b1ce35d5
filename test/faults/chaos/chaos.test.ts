import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { useRig } from '../../support/faults';
import { seeded } from '../../support/property';
import { linesOf, times } from '../../support/stores';
import { accountsOf, ROUND_MS, ROUNDS, randomFrom, STOCK } from './plan';

const rig = useRig();
const { seed } = seeded(1);
const TIMEOUT_MS = 300;
const CLIENTS = ['a URL', 'ioredis 6', 'redis 5', 'iovalkey'];

async function startWorker(server, clientName, index) {
  const proxy = await rig.proxy(server);
  const settings = { clientName, port: proxy.port, seed: seed + index + 1, timeout: TIMEOUT_MS };
  const child = fork(join(__dirname, 'worker.js'), [JSON.stringify(settings)], { execArgv: [] });
  await rig.own({ stop: () => child.kill() });
  const ended = once(child, 'exit').then(() => new Error(`the worker on ${clientName} ended early`));
  async function nextMessage() {
    const result = await Promise.race([once(child, 'message'), ended]);
    if (!Array.isArray(result)) throw result;
    return result[0];
  }
  await nextMessage();
  return { proxy, child, nextMessage };
}

async function harass(server, proxies, until) {
  const random = randomFrom(seed);
  const anyProxy = () => proxies[random(proxies.length)];
  async function pause(ms) {
    server.signal('SIGSTOP');
    await sleep(ms);
    server.signal('SIGCONT');
  }
  const loseReply = () => anyProxy().loseReply();
  const faults = [
    loseReply,
    loseReply,
    loseReply,
    () => anyProxy().loseRequest(),
    () => anyProxy().cut(),
    () => server.admin.script('FLUSH'),
    () => pause(random(TIMEOUT_MS / 3)),
  ];
  for (let count = 1; Date.now() < until; count++) {
    await (count % 20 === 0 ? pause(TIMEOUT_MS * 1.5) : faults[random(faults.length)]());
    await sleep(random(120));
  }
}

/** The least and the most that an account can hold. An order counts once, however many copies went unanswered. */
function boundsOf(entries) {
  const acknowledged = entries.filter(([, , , state]) => state === 'acknowledged');
  const orders = new Set(acknowledged.map(([, , , , order]) => order));
  const unanswered = entries.filter(
    ([, , , state, order]) => state === 'unanswered' && (!order || (!orders.has(order) && orders.add(order))),
  );
  const total = (list, pick) => list.reduce((sum, [, , amount]) => sum + pick(amount, 0), 0);
  const sure = total(acknowledged, (amount) => amount);
  return { least: sure + total(unanswered, Math.min), most: sure + total(unanswered, Math.max) };
}

test('four processes keep every count exact while connections drop, replies vanish and Redis pauses', async () => {
  const server = await rig.server();
  const workers = await Promise.all(CLIENTS.map((name, index) => startWorker(server, name, index)));
  const auditor = rig.limiter(server.url, { prefix: 'tg' });
  const { stock, sharded } = accountsOf(auditor, Date.now());
  await times(ROUNDS, (round) => Promise.all([stock, sharded].map(({ counter }) => counter.set(round, STOCK))));

  const startedAt = Date.now();
  for (const { child } of workers) child.send(startedAt);
  const proxies = workers.map(({ proxy }) => proxy);
  const [, ...ledgers] = await Promise.all([
    harass(server, proxies, startedAt + ROUNDS * ROUND_MS),
    ...workers.map(({ nextMessage }) => nextMessage()),
  ]);
  const ledger = ledgers.flat();

  const audits = [];
  for (const [name, account] of Object.entries(accountsOf(auditor, startedAt))) {
    const statuses = await times(ROUNDS, (key) => auditor.peek({ ...account, key }));
    for (const [round, { degraded, limits }] of statuses.entries()) {
      expect(degraded).toBe(false);
      const entries = ledger.filter((entry) => entry[0] === name && entry[1] === round);
      audits.push({ name, round, limit: limits[0].limit, stored: limits[0].used, ...boundsOf(entries) });
    }
  }
  expect(audits.filter(({ least, stored, most }) => stored < least || stored > most)).toEqual([]);
  expect(audits.filter(({ stored, limit }) => stored > limit)).toEqual([]);
  for (const { name, round, stored } of audits.filter(({ name }) => name === 'billed')) {
    // A line that is missing or written twice would be made up for by a 'carried' one.
    const lines = await linesOf(auditor, { ...accountsOf(auditor, startedAt)[name], key: round });
    const written = lines.filter(({ verb }) => verb !== 'carried');
    expect([written.length, written.reduce((sum, { amount }) => sum + amount, 0)]).toEqual([lines.length, stored]);
  }
  const charged = ledger.filter(([, , , state, order]) => order && state === 'acknowledged').map(String);
  expect(charged).toEqual([...new Set(charged)]);

  // The run proves something only if the faults bit, limits were reached, and every account was pinned down somewhere.
  expect(proxies.reduce((sum, { faults }) => sum + faults, 0)).toBeGreaterThan(5);
  expect(ledger.some(([, , , state]) => state === 'unanswered')).toBe(true);
  expect(audits.some(({ stored, limit }) => stored === limit)).toBe(true);
  const pinned = audits.filter(({ least, most }) => least === most && least > 0);
  expect(new Set(pinned.map(({ name }) => name)).size).toBe(audits.length / ROUNDS);
}, 60_000);
