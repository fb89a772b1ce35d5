import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { randomFrom } from '../faults/chaos/random';
import { OPENING, PRICE, shopOf } from '../faults/chaos/shop';
import { useCluster } from '../support/cluster-rig';
import { seeded } from '../support/property';
import { linesOf } from '../support/stores';

const rig = useCluster({ proxied: true });
const { seed } = seeded(1);
const [TIMEOUT_MS, FAULTS] = [500, 60];
const CLIENTS = ['ioredis 6', 'redis 6', 'ioredis 6', 'redis 6'];
/** The first so many workers are killed. */
const DOOMED = 2;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

async function startWorker(index, startedAt, { orders, marks }) {
  const { port } = rig.cluster.servers[0];
  const settings = {
    clientName: CLIENTS[index],
    port,
    seed: seed + index + 1,
    timeout: TIMEOUT_MS,
    startedAt,
    isDoomed: index < DOOMED,
  };
  const child = fork(join(__dirname, '../faults/chaos/cluster-worker.js'), [JSON.stringify(settings)], {
    execArgv: [],
  });
  await rig.own({ stop: () => child.kill('SIGKILL') });
  const ended = new Promise((resolve) => {
    child.on('close', resolve).on('message', (message) => {
      if (message === 'done') resolve(message);
      else if (message.mark) marks.push(message.mark);
      else if (message.id) orders.set(message.id, message);
    });
  });
  await Promise.race([once(child, 'message'), ended]);
  return { child, ended };
}

async function harass(children) {
  const random = randomFrom(seed);
  const any = (list) => list[random(list.length)];
  const { servers, proxies } = rig.cluster;
  const survivors = children.slice(DOOMED);
  async function stall(signal, ms) {
    signal('SIGSTOP');
    await sleep(ms);
    signal('SIGCONT');
  }
  const pauseNode = (ms, server = any(servers)) => stall((name) => server.signal(name), ms);
  const stallWorker = (ms, child = any(survivors)) => stall((name) => child.kill(name), ms);
  const small = [
    () => any(proxies).loseReply(),
    () => any(proxies).loseReply(),
    () => any(proxies).loseRequest(),
    () => any(proxies).cut(),
    () => any(servers).admin.script('FLUSH'),
    () => pauseNode(random(TIMEOUT_MS / 4)),
    () => stallWorker(random(TIMEOUT_MS / 4)),
  ];
  const great = {
    10: () => pauseNode(TIMEOUT_MS * 1.5),
    20: () => children[0].kill('SIGKILL'),
    25: () => stallWorker(TIMEOUT_MS * 2.5),
    35: () => Promise.all([pauseNode(TIMEOUT_MS * 1.5), sleep(100).then(() => children[1].kill('SIGKILL'))]),
    45: () => any(survivors).send('burst'),
  };
  for (let count = 0; count < FAULTS; count++) {
    await sleep(random(200));
    await (great[count] ?? any(small))();
  }
}

test('a shop on a Cluster keeps its books through lost replies, pauses, stalls, overload and killed workers', async () => {
  const startedAt = Date.now();
  const open = async (options = {}) => {
    const limiter = rig.limiter(await rig.clusterClient('ioredis 6'), { prefix: 'tg', ...options });
    return { limiter, ...shopOf(limiter, startedAt) };
  };
  const accounts = Object.entries(OPENING).flatMap(([name, keys]) =>
    Object.entries(keys).map(([key, opening]) => ({ name, key, opening })),
  );
  const office = await open();
  for (const { name, key, opening } of accounts) await office.counters[name].set(key, opening);

  const [orders, marks] = [new Map(), []];
  const workers = await Promise.all(CLIENTS.map((_, index) => startWorker(index, startedAt, { orders, marks })));
  for (const { child } of workers) child.send('open');
  await harass(workers.map(({ child }) => child));
  for (const { child } of workers.slice(DOOMED)) child.send('close');
  expect(await Promise.all(workers.map(({ ended }) => ended))).toEqual([null, null, 'done', 'done']);

  // As their callers would, retry the orders that have an idempotency key and no answer.
  const ledger = [...orders.values()];
  const retried = ledger.filter(({ order, state }) => order.idempotencyKey && state === 'unanswered');
  office.limiter.on('threshold', ({ key, mark }) => marks.push(`${key} ${mark}`));
  for (const entry of retried) entry.state = await office.place(entry.order);
  expect(retried.filter(({ state }) => state === 'unanswered')).toEqual([]);

  // By then every hold that was left open has lapsed.
  const { limiter, counters, spending } = await open({ clock: () => Date.now() + 2 * 3_600_000 });
  const taken = (name, key, wanted = 'done') =>
    sum(
      ledger
        .flatMap(({ order, state }) => (state === wanted ? order.takes : []))
        .map((take) => (take[0] === name && take[1] === key ? take[2] : 0)),
    );
  const audits = await Promise.all(
    accounts.map(async (account) => ({
      ...account,
      gone: account.opening - (await counters[account.name].get(account.key)),
    })),
  );
  const gone = (...names) => sum(audits.map((audit) => (names.includes(audit.name) ? audit.gone : 0)));
  const exact = audits.filter(({ name }) => name !== 'flash');
  expect(exact).toEqual(exact.map((audit) => ({ ...audit, gone: taken(audit.name, audit.key) })));
  expect(gone('wallets')).toBe(PRICE * gone('stock', 'hot'));
  expect(gone('points')).toBe(0);
  // A sale of one call that goes unanswered may have been made.
  expect(gone('flash')).toBeGreaterThanOrEqual(taken('flash', 'deal'));
  expect(gone('flash')).toBeLessThanOrEqual(
    Math.min(OPENING.flash.deal, taken('flash', 'deal') + taken('flash', 'deal', 'unanswered')),
  );

  async function checkJournal(entry, figure) {
    const lines = await linesOf(limiter, entry);
    const carried = lines.filter(({ verb }) => verb === 'carried');
    const { key } = entry;
    expect({ key, carried, total: sum(lines.map(({ amount }) => amount)) }).toEqual({
      key,
      carried: [],
      total: figure,
    });
  }
  for (const { name, key, opening, gone } of exact.filter(({ name }) => name !== 'hot')) {
    await checkJournal({ counter: counters[name], key }, opening - gone);
    if (name !== 'wallets') continue;
    expect((await limiter.peek({ ...spending, key })).limits[0].used).toBe(gone);
    await checkJournal({ ...spending, key }, gone);
  }
  expect(marks).toEqual([...new Set(marks)]);

  // The run proves something only if the faults bit, and every kind of order met them.
  expect(sum(rig.cluster.proxies.map(({ faults }) => faults))).toBeGreaterThan(5);
  expect(new Set(retried.map(({ order }) => order.kind)).size).toBe(4);
  expect(new Set(ledger.map(({ state }) => state)).size).toBe(4);
  expect(Math.min(gone('stock'), gone('hot'), gone('flash'), marks.length)).toBeGreaterThan(10);
}, 120_000);
