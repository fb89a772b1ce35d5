import { ipKey } from 'tallygate';
import { version } from '../../package.json';
import { parseCommandLine } from '../../packages/console/src/command/arguments';
import { admitted, inTurn, times, useRedis } from '../support/stores';
import { cellsOf, deskFor, onCluster, tallygate } from './run';

jest.setTimeout(60_000);

const api = { name: 'api', limit: 3, window: '36500d', key: 'ann' };
const plan = { name: 'plan', limit: 10, window: 'year', timeZone: 'Asia/Tokyo', key: 'ann' };
const address = ipKey('203.0.113.7');
const redis = useRedis();
let made = 0;

const setUp = (url = redis.server.url, options = {}) => deskFor(url, `t${made++}`, options);

async function closeTickets({ app, json }) {
  await app(async (limiter) => {
    await times(50, () => limiter.consume({ ...api, key: address }));
    await times(4, () => limiter.consume(api));
    await limiter.consume({ ...plan, key: 'bob' });
  });
  const [top, list, block, grant] = await Promise.all([
    json('top', '--name', 'api', '--refused'),
    json('list'),
    json('block', '203.0.113.7', '--for', '1h'),
    json('grant', 'ann', '1,000', '--name', 'plan'),
  ]);
  expect(top.entries).toEqual([
    { key: ['ip', '203.0.113.7'], name: 'api', refused: 47 },
    { key: 'ann', name: 'api', refused: 1 },
  ]);
  expect(list.limits).toMatchObject([{ name: 'api', values: 2, definition: { limit: 3 } }, { name: 'plan' }]);
  expect([block.code, grant]).toMatchObject([0, { code: 0, amount: 1000, timeZone: 'Asia/Tokyo' }]);
  await app(async (limiter) => {
    for (const key of [address, '203.0.113.7'])
      expect((await limiter.consume({ ...plan, key })).reason).toBe('blocked');
    expect((await limiter.peek(plan)).limits[0].limit).toBe(1010);
  });
  expect((await json('unblock', '203.0.113.7')).bans).toHaveLength(2);
  expect(await app((limiter) => limiter.overrides())).toEqual([]);

  await json('override', 'ann', '--name', 'api', '--limit', '5');
  expect(await app((limiter) => limiter.consume(api))).toMatchObject({
    allowed: true,
    limits: [{ limit: 5, used: 4 }],
  });
  expect((await json('overrides')).overrides).toMatchObject([{ key: 'ann', name: 'api', limit: 5 }]);
  await json('override', 'ann', '--name', 'api', '--clear');
  expect(await app((limiter) => limiter.consume(api))).toMatchObject({ allowed: false, limits: [{ limit: 3 }] });
}

async function banInLists({ app, json, knowing }) {
  const byRoute = { ...api, key: ['/login', address] };
  const listed = JSON.stringify(byRoute.key);
  await app((limiter) => limiter.consume(byRoute));
  await json('block', '203.0.113.7');
  expect((await app((limiter) => limiter.consume(byRoute))).reason).toBe('blocked');
  const [seen, lifted] = await Promise.all([knowing(api).json('inspect', listed), json('unblock', listed)]);
  expect(seen).toMatchObject({ standings: [{ allowed: false, cause: 'banned' }], overrides: [{ key: address }] });
  expect(lifted).toMatchObject({ code: 1, bans: [], kept: { bans: [{ key: address }] } });
}

async function keepBill({ app, json }) {
  const billed = { ...plan, window: 'month', retain: '90d', cost: 7 };
  const usedNow = async () => (await app((limiter) => limiter.peek([api, billed]))).limits.map(({ used }) => used);
  await app((limiter) => limiter.consume([api, billed]), { insights: false });
  expect(await json('reset', 'ann', '--all')).toMatchObject({ cleared: [{ name: 'api' }], kept: [{ name: 'plan' }] });
  expect(await usedNow()).toEqual([0, 7]);
  await json('reset', 'ann', '--name', 'plan');
  expect(await usedNow()).toEqual([0, 0]);
}

async function markShadow({ app, json, text }) {
  const spent = { ...api, limit: 0 };
  await app((limiter) => times(3, () => limiter.consume({ ...spent, shadow: true })));
  expect(cellsOf((await text('top', '--name', 'api', '--refused')).stdout)).toEqual([
    ['api: in shadow, and would have refused in the last 15m'],
    ['REFUSED', 'KEY', 'NOTES'],
    ['3', 'ann', 'in shadow: it was served'],
  ]);
  await app((limiter) => limiter.consume(spent));
  expect((await json('top', '--name', 'api', '--refused')).entries).toEqual([
    { key: 'ann', name: 'api', refused: 3, shadow: true },
    { key: 'ann', name: 'api', refused: 1 },
  ]);
}

async function resetLeased({ app, json }) {
  const leased = { ...api, limit: 500, lease: 100 };
  await app(async (limiter) => {
    await inTurn(140, () => limiter.consume(leased));
    expect(await json('reset', 'ann', '--name', 'api')).toMatchObject({ cleared: [{ name: 'api' }], kept: [] });
    expect(admitted(await inTurn(510, () => limiter.consume(leased)))).toBe(500);
  });
  expect((await json('inspect', 'ann')).entries).toMatchObject([{ name: 'api', value: 500 }]);
}

test('reset voids what a running process has leased', () => resetLeased(setUp()));
test('block covers the lists that have the address, and inspect and unblock say so', () => banInLists(setUp()));
test('reset --all keeps the present window of a retained limit, which --name clears', () => keepBill(setUp()));
test('top --refused marks what a shadow limit would have refused, also once it is enforced', () => markShadow(setUp()));

test('a flood is found and banned, and a customer topped up, on one Redis', () => closeTickets(setUp()));

test.each([
  ['a Cluster', 3, undefined],
  ['a Cluster with partitions', 3, 12],
  ['an endpoint', 1, undefined],
])('the same on %s', (_what, shards, partitions) =>
  onCluster(shards, async (url, client) => {
    const tickets = [closeTickets, liftLockOut, ...(shards > 1 ? [banInLists, keepBill, markShadow, resetLeased] : [])];
    await Promise.all(tickets.map((close) => close(setUp(url, { redis: client, partitions }))));
  }),
);

test('list shows what is stored, with the definitions that are published', async () => {
  const { app, text } = setUp();
  await app(async (limiter) => {
    await limiter.consume([{ ...api, blockFor: ['1m', '1h'] }, plan, { ...plan, key: 'bob', limit: 99 }]);
    await limiter.counter({ name: 'stock', upper: 5000 }).add('sku', 5);
  });
  await app((limiter) => limiter.consume({ ...api, name: 'old\x1b', algorithm: 'sliding-log' }), { insights: false });
  expect(cellsOf((await text('list')).stdout)).toEqual([
    ['NAME', 'KIND', 'WINDOW', 'LIMIT', 'VALUES', 'NOTES'],
    ['api', 'fixed', '36500d', '3', '1', 'blocks for 1m, 1h'],
    ['"old\\u001b"', 'sliding-log', '36500d', '1'],
    ['plan', 'fixed', 'year', 'varies', '2', 'Asia/Tokyo'],
    ['stock', 'counter', '0 to 5,000', '1'],
    [''],
    ['A limiter with insights: true publishes the definitions that are missing.'],
  ]);
});

test('an override is set, listed and cleared, and says what it replaces and what outranks it', async () => {
  const { app, text, json } = setUp();
  await json('override', 'ann', '--name', 'api', '--limit', '5', '--for', '30d', '--note', 'ticket 812');
  await json('override', 'ann', 'unlimited');
  const general = await json('override', 'ann', '9', '--all');
  expect(general).toMatchObject({ replaced: [{ limit: 'Infinity' }], winning: [{ name: 'api' }] });
  expect(admitted(await app((limiter) => inTurn(6, () => limiter.consume(api))))).toBe(5);
  expect(await json('block', 'ann')).toMatchObject({ replaced: [{ limit: 9 }], winning: [] });
  const named = await json('override', 'ann', '--name', 'api', '--limit', '5', '--for', '30d', '--note', 'ticket 812');
  expect(named.winning).toMatchObject([{ name: null, limit: 0 }]);
  const [listed, mistyped, doctor] = await Promise.all([
    text('overrides', 'ann'),
    json('block', 'bob', '--name', 'apl'),
    json('doctor'),
  ]);
  expect(cellsOf(listed.stdout)).toEqual([
    ['KEY', 'NAME', 'LIMIT', 'UNTIL', 'NOTE'],
    ['ann', '(every limit)', 'banned', 'no end'],
    ['ann', 'api', '5', 'LATER', '"ticket 812"'],
  ]);
  expect(mistyped.warnings).toEqual(['No limiter has published a limit named apl. Published: api.']);
  expect(doctor.checks.find(({ check }) => check === 'keys').status).toBe('ok');
  expect(await json('override', 'ann', '--name', 'api', '--clear')).toMatchObject({ code: 0, kept: [{ limit: 0 }] });
});

async function liftLockOut({ app, json }) {
  const login = { ...api, blockFor: '1h', afterBlock: 'reset' };
  await app(async (limiter) => {
    await limiter.grant(login, 1);
    await inTurn(5, () => limiter.consume(login));
    await limiter.override({ key: 'ann' }, { limit: 10 });
  });
  expect(await json('unblock', 'ann')).toMatchObject({ code: 0, bans: [], lockOuts: [{ name: 'api' }] });
  expect(await app((limiter) => limiter.consume(login))).toMatchObject({ limits: [{ used: 5, limit: 11 }] });
  const afterTheLockOut = { clock: () => Date.now() + 2 * 3_600_000 };
  expect(await app((limiter) => limiter.peek(login), afterTheLockOut)).toMatchObject({ limits: [{ used: 5 }] });
  expect((await json('unblock', 'ann')).code).toBe(1);
}

test('unblock lifts a lock-out, and keeps usage, grants and a raised limit', async () => {
  const desk = setUp();
  await liftLockOut(desk);
  const { admin } = redis.server;
  expect(await admin.mget(await admin.keys(`${desk.prefix}:1:{ann}:api:*`))).toEqual(['5 granted=1']);
});

test('with no config, grant says what it cannot know, and takes it from flags', async () => {
  const { app, json } = setUp();
  const anchored = { ...plan, name: 'anchored', anchor: '2020-03-05T10:00:00Z' };
  const zoned = { ...plan, name: 'zoned' };
  const team = { ...api, name: 'team', partition: 'acme' };
  const bucket = { ...api, name: 'bucket', algorithm: 'token-bucket' };
  await app((limiter) => limiter.consume([anchored, zoned, { ...zoned, key: 'bob', timeZone: 'UTC' }, team, bucket]));
  const grant = (name, ...more) => json('grant', 'ann', '5', '--name', name, ...more);
  const refused = await Promise.all([
    grant('apl', '--window', '1m'),
    ...['zoned', 'anchored', 'team', 'bucket'].map((name) => grant(name)),
  ]);
  expect(refused.map(({ code, error }) => [code, error.message])).toEqual(
    ['apl is not published', 'or --time-zone', 'or --anchor', 'or --partition', 'no window'].map((text) => [
      2,
      expect.stringContaining(text),
    ]),
  );
  await Promise.all([
    grant('anchored', '--anchor', anchored.anchor),
    grant('zoned', '--time-zone', 'Asia/Tokyo'),
    grant('team', '--partition', 'acme'),
  ]);
  const { limits } = await app((limiter) => limiter.peek([anchored, zoned, team]));
  expect(limits.map(({ limit }) => limit)).toEqual([15, 15, 8]);
});

test('inspect tells unset stock from sold out and shows a ban; export says what is retained', async () => {
  const { app, text } = setUp();
  await app(async (limiter) => {
    await limiter.counter({ name: 'stock', mustExist: true }).set('sold', 0);
    await limiter.consume([{ ...api, lease: 2 }]);
    await limiter.consume({ ...plan, retain: '90d' });
    await limiter.override({ key: 'ann' }, { limit: 0 });
  });
  const [sold, lost, banned, past] = await Promise.all([
    ...['sold', 'lost'].map((key) => text('inspect', key, '--name', 'stock')),
    text('inspect', 'ann', '--name', 'api'),
    text('export', '--name', 'plan', '--at', '2020-01'),
  ]);
  expect(sold.stdout).toMatch(/sold +stock +counter +0 +never/);
  expect(lost.stdout).toContain('it was never set');
  expect(banned.stdout).toMatch(/ banned .* 1 used .*with any unspent leases/s);
  expect(past.stderr).toBe('Exported 0 rows.\nNothing of plan is kept for that window. It retains 90d.\n');
});

test('top --refused says how to get refusals published', async () => {
  const { code, stdout } = await setUp().text('top', '--name', 'api', '--refused');
  expect([code, stdout]).toEqual([1, expect.stringContaining('give the limiter insights: true')]);
});

test('a pause is shown, outlasts a change of the override, and is lifted by unblock', async () => {
  const { app, json, text } = setUp();
  await app((limiter) => limiter.pause(api, '1h'));
  expect((await text('overrides', 'ann')).stdout).toMatch(/ann +api +paused/);
  expect(await json('override', 'ann', '5', '--name', 'api')).toMatchObject({
    replaced: [],
    winning: [{ paused: true }],
  });
  expect(await json('override', 'ann', '--clear', '--name', 'api')).toMatchObject({
    cleared: [{ limit: 5 }],
    kept: [{ paused: true }],
  });
  expect((await app((limiter) => limiter.peek(api))).reason).toBe('blocked');
  await json('unblock', 'ann');
  expect((await app((limiter) => limiter.peek(api))).allowed).toBe(true);
});

test('--version needs no server', async () => {
  expect(await tallygate(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([
  ['block', 'block needs a user id or an address'],
  ['block a --for soon', 'for "soon" is not a duration'],
  ['block a --limit 5', '--limit does not apply to block'],
  ['override a', 'override needs either --limit'],
  ['override a 5 --clear', 'override needs either --limit'],
  ['override a 5 --limit 6', 'the limit is given twice'],
  ['override a --limit 600', 'add --name <name>, or --all'],
  ['override a 600 --all --name api', 'either --name <name> or --all'],
  ['override a 1,5', 'limit "1,5" is not valid'],
  ['grant a --name api', 'grant needs an amount and a limit'],
  ['grant a 0 --name api', 'amount "0" is not valid'],
  ['list api', 'list takes no key'],
])('"%s" is refused before any connection is made', (line, message) => {
  expect(() => parseCommandLine(line.split(' '), { REDIS_URL: redis.server.url })).toThrow(message);
});
