import { Piles } from '../../packages/console/src/command/export/piles';
import { diesAt, inPhase } from '../support/steps';
import { inTurn, times, useRedis } from '../support/stores';
import { addSupportUser, cellsOf, commandFor, deskFor, onCluster } from './run';

jest.setTimeout(90_000);

const DAY = 86_400_000;
const WINDOW = '36500d';
const api = { name: 'api', limit: 60, window: WINDOW, key: 'ann' };
const books = { ...api, name: 'tokens', hold: '1h', retain: '30d', journal: true, notifyAt: ['10%'] };
const redis = useRedis();
let made = 0;

function setUp(url = redis.server.url, options = {}) {
  const desk = deskFor(url, `b${made++}`, options);
  async function rows(...args) {
    const { stdout } = await desk.text('export', '--json', ...args);
    return stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }
  return { ...desk, rows };
}

async function followAnAccount({ app, json, text, rows }) {
  await app(async (limiter) => {
    await limiter.consume({ ...api, cost: 60 });
    await limiter.consume(
      [
        { ...books, cost: 7 },
        { ...books, key: 'bob' },
      ],
      { label: 'job-1', idempotencyKey: 'a' },
    );
    await limiter.reserve({ ...books, cost: 5 }, { label: 'job-2' });
    const stock = limiter.counter({ name: 'stock', upper: 10, hold: '1h' });
    await stock.set('ann', 2);
    await limiter.reserve(
      [
        { counter: stock, key: 'ann', cost: 2 },
        { ...books, key: 'bob' },
      ],
      { label: 'cart-81', idempotencyKey: 'b' },
    );
    await limiter.override({ key: 'ann', name: 'tokens' }, { limit: 5000, note: 'ticket 812' });
  });
  const [seen, usage, doctor] = await Promise.all([text('inspect', 'ann'), rows('--name', 'tokens'), json('doctor')]);
  const cells = cellsOf(seen.stdout);
  expect(cells.slice(0, 3)).toEqual([
    ['Overrides:'],
    ['KEY', 'NAME', 'LIMIT', 'UNTIL', 'NOTE'],
    ['ann', 'tokens', '5,000', expect.any(String), '"ticket 812"'],
  ]);
  expect(cells.slice(-2)).toEqual([
    ['ann', 'stock', '2', 'LATER', 'cart-81'],
    ['ann', 'tokens', '5', 'LATER', 'job-2'],
  ]);
  const owner = { name: 'tokens', window: WINDOW, start: '1970-01-01T00:00:00' };
  expect(usage.toSorted((a, b) => a.settled - b.settled)).toEqual([
    { key: 'bob', ...owner, settled: 1, held: 1, granted: 0 },
    { key: 'ann', ...owner, settled: 7, held: 5, granted: 0 },
  ]);
  expect(doctor.checks.slice(-3).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);

  const { stdout } = await text('reset', 'ann', '--name', 'tokens');
  expect(stdout).toMatch(/Ended 1 open hold.*job-2.*The journal is kept/s);
  const journal = (await rows('--name', 'tokens', '--journal')).filter(({ key }) => key === 'ann');
  expect(journal).toMatchObject([
    { verb: 'consume', amount: 7, label: 'job-1' },
    { verb: 'carried', amount: -7 },
  ]);
  await app(async (limiter) => {
    const [lines, marks] = [[], []];
    for await (const { at, ...line } of limiter.journal(books))
      lines.push({ key: 'ann', ...owner, at: at.toJSON(), ...line });
    expect(journal).toEqual(lines);
    await limiter.on('threshold', ({ mark }) => marks.push(mark)).consume({ ...books, cost: 500 });
    expect(marks).toEqual(['10%']);
  });
}

test('an account is inspected, exported and reset on one Redis', () => followAnAccount(setUp()));

test.each([
  ['a Cluster', 3, undefined],
  ['an endpoint with partitions', 1, 12],
])('the same on %s', (_what, shards, partitions) =>
  onCluster(shards, (url, client) => followAnAccount(setUp(url, { redis: client, partitions }))),
);

test('on a Cluster, inspect and doctor understand what an amendment left when its process died', () =>
  onCluster(3, async (url, client) => {
    const { app, json } = setUp(url, { redis: client });
    await app(async (limiter) => {
      const stock = limiter.counter({ name: 'stock', hold: '1h' });
      const lines = ['ann', 'bob'].map((key) => ({ counter: stock, key, cost: 2 }));
      await Promise.all(lines.map(({ key }) => stock.set(key, 10)));
      const { reservationId } = await limiter.reserve(lines, { label: 'cart-81' });
      limiter.on('warning', () => undefined);
      const amend = () => limiter.amend(reservationId, { costs: [1, 5] });
      expect(await diesAt(inPhase('decide'), amend)).toBe(true);
    });
    const [bob, doctor] = await Promise.all([json('inspect', 'bob'), json('doctor')]);
    expect(bob.entries[0].holds.toSorted((a, b) => a.amount - b.amount)).toMatchObject([
      { amount: 2, label: 'cart-81' },
      { amount: 3, provisional: true },
    ]);
    expect(doctor.checks.slice(-3).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
  }));

test('export says what --at leaves out', async () => {
  const { app, text } = setUp();
  const monthly = { ...api, window: 'month', retain: '90d' };
  await app(
    async (limiter) => {
      await limiter.consume({ ...monthly, anchor: new Date(Date.UTC(2019, 0, 15, 9)) });
      await limiter.counter({ name: 'points' }).set('ann', 1);
    },
    { clock: () => Date.UTC(2020, 10, 20) },
  );
  const summary = async (name, at) => (await text('export', '--name', name, '--at', at)).stderr;
  expect(await summary('api', '2020-11')).toContain('anchored periods');
  expect(await summary('api', '2020-12')).toBe('Exported 1 row.\n');
  expect(await summary('points', '2020-11')).toContain('leave out --at');
});

test('under every algorithm, inspect says what peek says, and a user who may only read sees what is stored', async () => {
  const { app, prefix, knowing } = setUp();
  const hourly = { ...api, limit: 3, window: '100h' };
  const limits = [
    { ...hourly, name: 'a', align: 'first-hit', hold: '1h' },
    { ...hourly, name: 'b', algorithm: 'sliding-log' },
    { ...hourly, name: 'c', algorithm: 'token-bucket' },
    { ...api, name: 'd', limit: 3, algorithm: 'sliding' },
    { name: 'e', key: 'ann', limit: 3, algorithm: 'concurrency', hold: '1h' },
    { ...hourly, name: 'f', window: 'year', timeZone: 'Asia/Tokyo', retain: '90d' },
    { ...api, name: 'g', limit: 2, blockFor: '1h', afterBlock: 'reset' },
    { ...api, name: 'h' },
  ];
  const peeks = await app(async (limiter) => {
    await limiter.reserve(limits[0], { label: 'first' });
    for (const limit of limits) await inTurn(3, () => limiter.consume(limit));
    await limiter.override({ key: 'ann', name: 'h' }, { limit: 0, for: '1h' });
    return Promise.all(limits.map((limit) => limiter.peek(limit)));
  });
  await addSupportUser(redis.server, prefix, 'secret');
  const [{ entries }, { standings }] = await Promise.all([
    commandFor(redis.server.url.replace('//', '//support:secret@'), prefix).json('inspect', 'ann'),
    knowing(...limits).json('inspect', 'ann'),
  ]);
  expect(standings).toMatchObject(
    peeks.map(({ allowed, retryAfterMs, limits: [{ name, used }] }, index) => ({
      ...{ name, used, allowed, limit: limits[index].limit, cause: { g: 'locked-out', h: 'banned' }[name] ?? 'spent' },
      retryAfterMs: expect.closeTo(retryAfterMs, -5),
    })),
  );
  // The first release's ACL for support has no commands for overrides.
  await redis.server.admin.acl('SETUSER', 'support', '-zrangebyscore', '-zmscore', '-xrange');
  const older = await commandFor(redis.server.url.replace('//', '//support:secret@'), prefix).json('inspect', 'ann');
  expect([older.code, older.entries.length, older.overrides]).toEqual([0, entries.length, null]);
  expect(entries[0].holds).toMatchObject([{ amount: 1, label: 'first' }]);
});

test('inspect shows a ban on a key with no usage, and a provisional hold; doctor knows a turn and an attempt', async () => {
  const { app, prefix, json } = setUp();
  await app((limiter) => limiter.override({ key: 'eve' }, { limit: 0 }));
  const [{ admin }, until] = [redis.server, Date.now() + DAY];
  await admin.set(`${prefix}:1:{sku}:stock`, `5 held=2 heldUntil=${until}`);
  await admin.zadd(`${prefix}:1:{sku}:stock:holds`, until, '~abc:2', until, '~def+4:0', 2 ** 52 + 4, '~incoming:0');
  await admin.pexpire(`${prefix}:1:{sku}:stock:holds`, DAY);
  await admin.set(`${prefix}:1:{sku}/#${'a'.repeat(22)}:tallygate.turn:slots`, '1', 'PX', DAY);
  await admin.set(`${prefix}:1:{sku}:~attempt:abc`, '{}', 'PX', DAY);
  await admin.set(`${prefix}:1:{sku}:login:${WINDOW}:19700101`, '9 clearsAt=1000', 'PX', DAY);
  const [eve, sku, doctor] = await Promise.all([json('inspect', 'eve'), json('inspect', 'sku'), json('doctor')]);
  expect(eve).toMatchObject({ code: 0, entries: [], overrides: [{ key: 'eve', limit: 0 }] });
  expect(sku.entries).toMatchObject([{ name: 'login', value: 0 }, { holds: [{ amount: 2, provisional: true }] }]);
  expect(doctor.checks.slice(-3).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
});

test.each([
  ['a calendar window', { window: 'day' }, false, []],
  ['a calendar window whose definition is lost', { window: 'day' }, true, ['--time-zone', 'utc']],
  ['a duration window whose definition is lost', { window: '1d' }, true, []],
])('the past of %s is exported, and outlives a reset', async (_what, window, isLost, zone) => {
  // The day must not turn during the test.
  await new Promise((resolve) => setTimeout(resolve, DAY - (Date.now() % DAY) < 30_000 ? 30_000 : 0));
  const { app, prefix, json, rows } = setUp(redis.server.url, { insights: false });
  const daily = { ...api, ...window, retain: '30d' };
  const { admin } = redis.server;
  await app((limiter) => limiter.consume({ ...daily, cost: 3 }));
  if (isLost) expect(await admin.unlink(`${prefix}:1:{~}:~definitions`)).toBe(1);
  const [today] = await admin.keys(`${prefix}:1:{ann}:api:*[0-9]`);
  const yesterday = new Date(Date.now() - DAY).toJSON().slice(0, 10);
  const past = today.replace(/\d{8}$/, yesterday.replaceAll('-', ''));
  await admin.set(past, '40', 'PX', (await admin.pttl(today)) - DAY);

  const [now, then] = await Promise.all([rows('--name', 'api', ...zone), rows('--name', 'api', '--at', yesterday)]);
  expect([now, then]).toMatchObject([[{ settled: 3 }], [{ settled: 40, start: `${yesterday}T00:00:00` }]]);
  expect(await json('reset', 'ann', '--all')).toMatchObject({ cleared: [], kept: { length: 2 } });
  expect(await json('reset', 'ann', '--name', 'api', ...zone)).toMatchObject({
    cleared: [{ value: 3 }],
    kept: [{ value: 40, retained: true }],
  });
  expect(await admin.mget(today, past)).toEqual([null, '40']);
});

test('no key or label becomes a formula, and a long journal is exported whole', async () => {
  const { app, text } = setUp();
  await app(async (limiter) => {
    const points = limiter.counter({ name: 'points', lower: -Infinity, retain: '1d', journal: true });
    for (const key of ['=1+1', ' @a', '-2', 'a;+b', '\t=c', 'x","=y']) await points.add(key, -1, { label: key });
    await times(250, () => points.add('many', 1));
  });
  const { stdout, stderr } = await text('export', '--name', 'points', '--journal');
  const [heading, ...lines] = stdout
    .replace(/\d{4}-[^,]+Z/g, 'AT')
    .trimEnd()
    .split('\n');
  expect([heading, stderr]).toEqual(['key,partition,name,window,start,at,verb,amount,label', 'Exported 256 rows.\n']);
  expect(lines.filter((line) => !line.startsWith('many')).sort()).toEqual(
    ["'=1+1", "' @a", "'-2", `"a;'+b"`, '\\t=c', '"x"",""=y"']
      .map((cell) => `${cell},,points,,,AT,add,-1,${cell}`)
      .sort(),
  );
});

test('export sums shards, and fails for a corrupt value, a missing journal or a bad time', async () => {
  const { app, prefix, text } = setUp();
  await app((limiter) => limiter.counter({ name: 'stock', upper: 1000, shards: 8 }).set('sku', 801));
  await redis.server.admin.set(`${prefix}:1:{bad}:stock`, 'abc');
  const results = await Promise.all(
    [[], ['--journal'], ['--at', '2026-02-30']].map((more) => text('export', '--name', 'stock', ...more)),
  );
  expect(results).toMatchObject([
    {
      code: 1,
      stdout: expect.stringMatching(/granted\nsku,,stock,,,801,0,0\n$/),
      stderr: expect.stringContaining('1 corrupt value'),
    },
    { code: 1, stderr: expect.stringContaining('needs journal: true') },
    { code: 2, stdout: '', stderr: expect.stringContaining('write 2026-11') },
  ]);
});

test('keys that a scan repeats come back once, in small batches', () => {
  const piles = new Piles();
  for (let index = 0; index < 200_000; index++) piles.add(`é${index % 100_000}`, `é${index % 100_000}`);
  const batches = [...piles.batches()];
  expect([batches.flat().length, new Set(batches.flat()).size]).toEqual([100_000, 100_000]);
  expect(Math.max(...batches.map(({ length }) => length))).toBeLessThan(1000);
});
