/** The keys and fields that newer features add to format 1. A change that breaks this test needs a new format version. */
import crypto from 'node:crypto';
import { Redis } from 'ioredis';
import { NODE_RUNTIME } from '../../packages/core/src/base/runtime';
import { RedisCluster } from '../support/cluster';
import { useRig } from '../support/faults';
import { createClock, inTurn, linesOf, standing, stored, useOpenRedis } from '../support/stores';
import sample from './format-1-additions.json';
import commit from './format-1-commit.json';
import { restore, traceSecondsOf } from './samples';

const base = { limit: 10, window: '1m', key: 'ann' };
const firstHit = { ...base, name: 'login', align: 'first-hit', hold: '30s' };
const log = { ...base, name: 'vendor', algorithm: 'sliding-log', window: '1s' };
const clearing = { ...base, name: 'pin', limit: 1, window: '1h', blockFor: '5m', afterBlock: 'reset' };
const books = { hold: '5m', settleWithin: '1h', retain: '1d', journal: true };
const tokens = { ...base, ...books, name: 'tokens', limit: 100, window: 'day', notifyAt: ['50%', 90] };

const fixTickets = () => jest.spyOn(crypto, 'randomBytes').mockImplementation((size) => Buffer.alloc(size, 7));
afterEach(() => jest.restoreAllMocks());

/** Leaves out what is no part of the format or follows the server's clock: the order of JSON, a line's number, a definition's age. */
function readable(key, value) {
  if (key.endsWith(':journal')) return value.map(([id, fields]) => [id.split('-')[0], ...fields]);
  if (key.endsWith(':~definitions')) return [value[0], '0'];
  return value[0] === '{' ? JSON.parse(value) : value;
}

async function snapshot(admin) {
  return Object.fromEntries(Object.entries(await stored(admin)).map(([key, value]) => [key, readable(key, value)]));
}

describe('on one server', () => {
  const setUp = useOpenRedis();

  function open() {
    const store = setUp();
    const wallet = store.limiter.counter({ name: 'wallet', ...books });
    const spend = () => store.limiter.consume({ ...tokens, cost: 50 }, { idempotencyKey: 'job-1', label: 'job-1' });
    return { ...store, wallet, spend };
  }

  test('today’s code writes exactly the sample', async () => {
    const { limiter, admin, wallet, spend } = open();
    await limiter.ready();
    fixTickets();
    await limiter.consume({ ...log, cost: 3 });
    await inTurn(2, () => limiter.consume(clearing));
    await inTurn(2, spend);
    await wallet.set('ann', 100);
    const reserve = async (limits, label) => (await limiter.reserve(limits, { label })).reservationId;
    const ids = {
      firstHit: await reserve({ ...firstHit, cost: 2 }),
      amended: await reserve([{ counter: wallet, key: 'ann', cost: 20 }, tokens], 'cart-81'),
      settled: await reserve({ ...tokens, cost: 9 }),
    };
    await limiter.amend(ids.amended, { costs: [30, 4] });
    await limiter.settle(ids.settled, 5);
    jest.restoreAllMocks();
    await limiter.close();

    // The list of periods came later, and has its sample in format-1-plans.json.
    const periods = { 'tg:1:{ann}:tokens:day:~periods': ['1798156800000:1798243200000:20261225', '1798243200000'] };
    const values = { ...sample.values, ...periods };
    expect({ ids, values: await snapshot(admin) }).toEqual({ ids: sample.ids, values });
    expect(Object.keys(sample.ttlSeconds)).toEqual(Object.keys(sample.values));
    for (const [key, ttlSeconds] of Object.entries(sample.ttlSeconds)) {
      const left = (await admin.ttl(key)) - traceSecondsOf(key);
      const ttlHolds = ttlSeconds === null ? left === -1 : left <= ttlSeconds && left > ttlSeconds - 20;
      expect({ key, left, ttlHolds }).toEqual({ key, left, ttlHolds: true });
    }
  });

  test('today’s code reads its first-hit window, its log and its lock-out', async () => {
    const { limiter, clock, admin } = open();
    await restore(admin, sample.values);
    clock.advance(400);
    expect((await limiter.peek([firstHit, log, clearing])).limits).toMatchObject([
      { used: 2, held: 2, resetAfterMs: 59_600 },
      { used: 3, resetAfterMs: 600 },
      { used: 1 },
    ]);
    expect(await limiter.cancel(sample.ids.firstHit)).toEqual({ status: 'cancelled' });
    expect((await standing(limiter, firstHit)).used).toBe(0);
    clock.advance(300_000);
    expect((await limiter.peek([log, clearing])).limits).toMatchObject([{ used: 0 }, { used: 0 }]);
  });

  test('today’s code reads its notes, journals, marks and record', async () => {
    const { limiter, clock, admin, wallet, spend } = open();
    await restore(admin, sample.values);
    const marks = [];
    limiter.on('threshold', ({ mark }) => marks.push(mark));
    expect(await spend()).toMatchObject({ replayed: true });
    expect(await limiter.cancel(sample.ids.settled)).toEqual({ status: 'closed', closedBy: 'settle' });
    clock.advance(600_000);
    expect(await limiter.settle(sample.ids.amended, { tokens: 40 })).toEqual({ status: 'settled', late: true });
    const brief = async (entry) =>
      (await linesOf(limiter, entry)).map(({ verb, amount, label }) => [verb, amount, label]);
    expect(await brief(tokens)).toEqual([
      ['consume', 50, 'job-1'],
      ['settle', 5, undefined],
      ['settle', 40, 'cart-81'],
    ]);
    expect(await brief({ counter: wallet, key: 'ann' })).toEqual([
      ['set', 100, undefined],
      ['settle', -30, 'cart-81'],
    ]);
    expect(marks).toEqual([90]);
  });
});

describe('across slots', () => {
  const heldOrders = { ...base, name: 'orders', hold: '5m' };
  const rig = useRig();
  let [cluster, admin] = [];
  beforeAll(async () => {
    cluster = await RedisCluster.start(1);
    admin = cluster.servers[0].admin;
  }, 60_000);
  beforeEach(() => admin.flushall());
  afterAll(() => cluster?.stop());

  /** `seen` gets what Redis holds after each command, before the limiter hears the reply. */
  async function open() {
    const client = new Redis(cluster.servers[0].port, '127.0.0.1');
    await rig.own({ stop: () => client.disconnect() });
    const clock = createClock();
    const limiter = rig.limiter(client, { prefix: 'tg', clock });
    await limiter.ready();
    const [seen, send] = [[], client.sendCommand.bind(client)];
    client.sendCommand = (...args) => send(...args).finally(async () => seen.push(await snapshot(admin)));
    const seats = limiter.counter({ name: 'seats', hold: '5m' });
    const lines = [
      { ...base, name: 'orders' },
      { counter: seats, key: 'gala', cost: 2 },
    ];
    const reserve = () => limiter.reserve(lines, { idempotencyKey: 'cart-1' });
    const transfer = () => seats.transfer('gala', 'matinee', 3, { idempotencyKey: 'move-1' });
    return { limiter, clock, seen, seats, reserve, transfer };
  }

  test('today’s code writes exactly the sample in the course of a commit', async () => {
    const { seen, seats, reserve } = await open();
    await seats.set('gala', 9);
    fixTickets();
    // An intent is due when its call's time is up.
    jest.spyOn(NODE_RUNTIME, 'now').mockReturnValue(Math.ceil(NODE_RUNTIME.now()));
    const { reservationId } = await reserve();
    const decided = seen.find((values) => Object.keys(values).some((key) => key.includes(':~verdict:')));
    expect({ reservationId, decided }).toEqual(commit);
  });

  test.each([
    ['applies', commit.decided, 1],
    [
      'without its verdict drops',
      Object.fromEntries(Object.entries(commit.decided).filter(([key]) => !key.includes('{gala}'))),
      0,
    ],
  ])('a read %s the sample’s commit', async (_, values, used) => {
    const { limiter, clock } = await open();
    await restore(admin, values);
    clock.advance(10_000);
    expect(await standing(limiter, heldOrders)).toMatchObject({ used, held: 0 });
  });

  test('a retry finishes the sample’s reservation', async () => {
    const { limiter, seats, reserve } = await open();
    const { committed, reservationId } = sample.acrossSlots.reserve;
    await restore(admin, committed);
    expect(await reserve()).toMatchObject({ replayed: true, reservationId });
    expect(await limiter.settle(reservationId)).toEqual({ status: 'settled' });
    expect(await seats.read(['gala'])).toEqual([{ value: 7, held: 0, exists: true }]);
    expect(await standing(limiter, { ...base, name: 'orders', hold: '1m' })).toMatchObject({ used: 1, held: 0 });
  });

  test.each([
    ['proposed', { value: 7, used: 1 }],
    ['committed', { value: 4, used: 3 }],
  ])('a settlement concludes the sample’s %s amendment', async (stage, { value, used }) => {
    const { limiter, seats } = await open();
    await restore(admin, sample.acrossSlots.amend[stage]);
    expect(await limiter.settle(sample.acrossSlots.amend.reservationId)).toEqual({ status: 'settled' });
    expect(await seats.read(['gala'])).toEqual([{ value, held: 0, exists: true }]);
    expect(await standing(limiter, heldOrders)).toMatchObject({ used, held: 0 });
  });

  test('a cancellation finishes a settlement that was made in the first slot alone, with the costs in its note', async () => {
    const { limiter, seats } = await open();
    const { reservationId, proposed } = sample.acrossSlots.amend;
    const [note] = Object.keys(proposed).filter((key) => /\{gala\}:~note/.test(key));
    const ended = { ...proposed[note], by: 'settle', memo: JSON.stringify({ costs: [3, 4] }) };
    const others = Object.entries(proposed).filter(([key]) => key.includes('{ann}'));
    await restore(admin, { ...Object.fromEntries(others), 'tg:1:{gala}:seats': '6', [note]: ended });
    expect(await limiter.cancel(reservationId)).toEqual({ status: 'closed', closedBy: 'settle' });
    expect([await seats.get('gala'), await standing(limiter, heldOrders)]).toMatchObject([6, { used: 4, held: 0 }]);
  });

  test('a retry finishes the sample’s transfer', async () => {
    const { seats, transfer } = await open();
    await restore(admin, sample.acrossSlots.transfer.committed);
    expect(await transfer()).toEqual({ ok: true, replayed: true });
    expect(await seats.read(['gala', 'matinee'])).toMatchObject([
      { value: 6, held: 0 },
      { value: 3, held: 0 },
    ]);
  });
});
