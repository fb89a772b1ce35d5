import { Cluster } from 'ioredis';
import { createLimiter, ipKey } from 'tallygate';
import { RedisCluster } from '../support/cluster';
import { RedisServer } from '../support/redis';
import { times } from '../support/stores';
import { addSupportUser, cellsOf, commandFor } from './run';

/** The command reads the real time, so windows are too long to turn during a test. */
const WINDOW = '36500d';
const WINDOW_END = new Date(36_500 * 86_400_000).toJSON();
const HOUR = 3_600_000;
const LONG_KEY = 'k'.repeat(200);
const HOSTILE = '\x1b[2J\u009b\u202e\n}';

const fixed = (key, more = {}) => ({ name: 'api', limit: 1000, window: WINDOW, key, ...more });
const inAnHour = { asymmetricMatch: (text) => Math.abs(Date.parse(text) - Date.now() - HOUR) < 60_000 };

const TOPOLOGIES = {
  async 'a single server'() {
    const server = await RedisServer.start();
    return { servers: [server], redis: server.url, stop: () => server.stop() };
  },
  async 'a Cluster'() {
    const cluster = await RedisCluster.start();
    const redis = new Cluster([{ host: '127.0.0.1', port: cluster.servers[0].port }]);
    async function stop() {
      redis.disconnect();
      await cluster.stop();
    }
    return { servers: cluster.servers, redis, stop };
  },
};

describe.each(Object.keys(TOPOLOGIES))('on %s', (topology) => {
  let place: Awaited<ReturnType<(typeof TOPOLOGIES)['a Cluster']>>;
  const limiters = [];
  beforeAll(async () => {
    place = await TOPOLOGIES[topology]();
    for (const { admin } of place.servers) await admin.acl('SETUSER', 'default', '-keys');
  });
  afterAll(async () => {
    await Promise.all(limiters.map((limiter) => limiter.close()));
    await place.stop();
  });

  /** Each prefix would match the others' keys if it were taken for a glob. */
  function setUp() {
    const prefix = `app:${'*'.repeat(limiters.length + 1)}`;
    const limiter = createLimiter({ redis: place.redis, prefix, timeout: '20s' });
    limiters.push(limiter);
    return { limiter, prefix, ...commandFor(place.servers.at(-1).url, prefix) };
  }

  async function useEveryKind(limiter, key) {
    const limits = {
      api: fixed(key, { cost: 7 }),
      burst: { name: 'burst', limit: 10, window: '150m', algorithm: 'token-bucket', key, cost: 4 },
      exports: { name: 'exports', limit: 3, hold: '1h', algorithm: 'concurrency', key },
      login: fixed(key, { name: 'login', limit: 1, blockFor: ['1h', '1d'] }),
      smooth: fixed(key, { name: 'smooth', algorithm: 'sliding', cost: 2 }),
      tokens: fixed(key, { name: 'tokens', partition: 'acme', hold: '1h', cost: 400 }),
      yearly: { name: 'yearly', limit: 5, window: 'year', timeZone: 'Asia/Shanghai', key },
    };
    const { tokens, ...others } = limits;
    await limiter.consume(Object.values(others), { idempotencyKey: 'first' });
    await limiter.consume(limits.login);
    await limiter.grant(limits.api, 50);
    await limiter.reserve(tokens);
    await limiter.reserve({ ...tokens, hold: '1ms', cost: 30 });
    const points = limiter.counter({ name: 'points', lower: -Infinity });
    const stock = limiter.counter({ name: 'stock', upper: 1000, shards: 4 });
    await points.set(key, -Number.MAX_SAFE_INTEGER);
    await stock.set(key, 102);
    return { limits, points, stock };
  }

  test('inspect shows everything that the limiter stored for a key, and nothing of its neighbours', async () => {
    const { limiter, prefix, json, text } = setUp();
    const { limits } = await useEveryKind(limiter, 'alice');
    await limiter.consume([fixed('alice2'), fixed('bob', { name: 'alice' }), fixed('carol', { partition: 'alice' })]);
    await limiter.consume(fixed(['alice', ipKey('192.0.2.1')]));
    const year = new Date(Date.now() + 8 * HOUR).getUTCFullYear();

    const [data, table, named] = await Promise.all([
      json('inspect', 'alice'),
      text('inspect', 'alice'),
      json('inspect', 'alice', '--name', 'login'),
    ]);
    const window = { key: 'alice', kind: 'window', window: WINDOW, bucket: '19700101', resetAt: WINDOW_END };
    expect(data.entries.map(({ redisKeys, ...entry }) => entry)).toEqual([
      { ...window, name: 'api', value: 7, granted: 50 },
      {
        key: 'alice',
        name: 'burst',
        kind: 'token-bucket',
        window: '2h30m',
        value: 4,
        resetAt: inAnHour,
        asOf: expect.any(String),
      },
      {
        key: 'alice',
        name: 'exports',
        kind: 'concurrency',
        value: 1,
        resetAt: inAnHour,
        holds: [{ amount: 1, lapsesAt: inAnHour }],
      },
      { ...window, name: 'login', value: 1 },
      { key: 'alice', name: 'login', kind: 'block', window: WINDOW, value: 1, resetAt: inAnHour },
      { key: 'alice', name: 'points', kind: 'counter', value: -Number.MAX_SAFE_INTEGER, resetAt: null },
      { ...window, name: 'smooth', value: 2 },
      { key: 'alice', name: 'stock', kind: 'counter', value: 102, resetAt: null },
      {
        ...window,
        name: 'tokens',
        partition: 'acme',
        value: 430,
        lapsed: 30,
        holds: [{ amount: 400, lapsesAt: inAnHour }],
      },
      {
        ...window,
        name: 'yearly',
        window: 'year',
        bucket: `${year}0101`,
        value: 1,
        resetAt: `${year}-12-31T16:00:00.000Z`,
      },
      { ...window, name: 'api', key: ['alice', ['ip', '192.0.2.1']], value: 1 },
    ]);
    expect(data.entries[7].redisKeys).toEqual(
      ['', '~0', '~1', '~2', '~3'].map((shard) => `${prefix}:1:{alice${shard}}:stock`),
    );
    expect((await limiter.peek(limits.tokens)).limits[0].used).toBe(430 - 30);
    expect(named.entries.map(({ kind }) => kind)).toEqual(['window', 'block']);

    expect([data.code, table.code, table.stderr]).toEqual([0, 0, '']);
    expect(cellsOf(table.stdout)).toEqual([
      ['KEY', 'NAME', 'KIND', 'WINDOW', 'VALUE', 'RESETS', 'NOTES'],
      ['alice', 'api', 'window', WINDOW, '7 used', 'LATER', '50 granted'],
      ['alice', 'burst', 'token-bucket', '2h30m', '4 used', 'LATER', 'as of SOME ago'],
      ['alice', 'exports', 'concurrency', '1 used', 'LATER', '1 held'],
      ['alice', 'login', 'window', WINDOW, '1 used', 'LATER'],
      ['alice', 'login', 'block', WINDOW, '1 strike', 'LATER', 'BLOCKED; strikes lapse in SOME'],
      ['alice', 'points', 'counter', '-9,007,199,254,740,991', 'never'],
      ['alice', 'smooth', 'window', WINDOW, '2 used', 'LATER'],
      ['alice', 'stock', 'counter', '102', 'never', '4 shards'],
      [
        'alice',
        'tokens',
        'window',
        WINDOW,
        '430 used',
        'LATER',
        '400 held; 30 lapsed, back at the next use; partition acme',
      ],
      ['alice', 'yearly', 'window', 'year', '1 used', 'LATER'],
      ['["alice",["ip","192.0.2.1"]]', 'api', 'window', WINDOW, '1 used', 'LATER'],
      [''],
      ['KEY', 'HOLD ON', 'AMOUNT', 'LAPSES'],
      ['alice', 'exports', '1', 'LATER'],
      ['alice', 'tokens', '400', 'LATER'],
    ]);
  });

  test('reset clears one name, then all limits, and a counter only by its name', async () => {
    const { limiter, json, text } = setUp();
    const { limits, points, stock } = await useEveryKind(limiter, 'a*');
    const bystanders = [fixed('ab'), fixed(['a*', 'list'])];
    await limiter.consume(bystanders);
    const used = async (list) => (await limiter.peek(list)).limits.map((status) => status.used);
    const names = (entries) => entries.map(({ name }) => name).join(' ');

    const dry = await json('reset', 'a*', '--all', '--dry-run');
    expect(names(dry.cleared)).toBe('api burst exports login login smooth tokens yearly');
    expect(names(dry.kept)).toBe('points stock api');
    expect((await limiter.peek(limits.login)).reason).toBe('blocked');

    const one = await text('reset', 'a*', '--name', 'login');
    expect([one.code, cellsOf(one.stdout).map((row) => row.slice(0, 3))]).toEqual([
      0,
      [['Cleared, as it stood:'], ['KEY', 'NAME', 'KIND'], ['a*', 'login', 'window'], ['a*', 'login', 'block']],
    ]);
    expect((await limiter.peek(limits.login)).allowed).toBe(true);
    expect(await used(Object.values(limits))).toEqual([7, 4, 1, 0, 2, 400, 1]);

    const { reservationId } = await limiter.reserve(limits.tokens);
    await Promise.all([json('reset', 'a*', '--all'), json('reset', 'a*', '--name', 'stock')]);
    expect(await used(Object.values(limits))).toEqual([0, 0, 0, 0, 0, 0, 0]);
    expect((await limiter.peek(limits.api)).limits[0].limit).toBe(1000);
    expect(await limiter.settle(reservationId)).toEqual({ status: 'closed', closedBy: 'unknown' });
    expect([await stock.get('a*'), await points.get('a*')]).toEqual([0, -Number.MAX_SAFE_INTEGER]);
    expect(await used(bystanders)).toEqual([1, 1]);
  });

  test('top ranks the keys of every server, for each window of the name, and sums shards', async () => {
    const { limiter, json } = setUp();
    await times(300, (index) => limiter.consume(fixed(`user${index}`, { cost: index + 1 })));
    await limiter.consume([fixed('other', { name: 'api2', cost: 900 }), fixed('yearly', { window: 'year', cost: 2 })]);
    const stock = limiter.counter({ name: 'stock', upper: 1000, shards: 8 });
    await Promise.all([stock.set('small', 17), stock.set('large', 801)]);

    const ranks = await Promise.all([json('top', '--name', 'api', '--count', '3'), json('top', '--name', 'stock')]);
    expect(ranks.map(({ entries }) => entries.map(({ key, value }) => `${key} ${value}`))).toEqual([
      ['user299 300', 'user298 299', 'user297 298', 'yearly 2'],
      ['large 801', 'small 17'],
    ]);
  });

  test('doctor tries every server, finds no fault in what the limiter wrote, and leaves no usage behind', async () => {
    const { limiter, json } = setUp();
    await useEveryKind(limiter, HOSTILE);
    const { code, checks } = await json('doctor');
    const found = (name) => checks.filter(({ check }) => check === name);
    expect(code).toBe(0);
    expect(found('script').map(({ server, status }) => `redis://${server} ${status}`)).toEqual(
      place.servers.map(({ url }) => `${url} ok`).sort(),
    );
    expect(checks.slice(-3)).toEqual([
      { check: 'keys', status: 'ok', detail: expect.stringMatching(/^16 under/) },
      { check: 'keys without a TTL', status: 'ok', detail: 'none, apart from counters' },
      { check: 'corrupt values', status: 'ok', detail: 'none' },
    ]);
  });

  if (topology === 'a Cluster') {
    test('the credentials in the URL are used for every node', async () => {
      const { limiter, prefix } = setUp();
      await times(20, (index) => limiter.consume(fixed(index)));
      const setDefault = (rule) => Promise.all(place.servers.map(({ admin }) => admin.acl('SETUSER', 'default', rule)));
      await Promise.all(place.servers.map((server) => addSupportUser(server, prefix, 'p@ss/word')));
      await setDefault('>another');
      const { json } = commandFor(place.servers[0].url.replace('//', '//support:p%40ss%2Fword@'), prefix);
      const { entries } = await json('top', '--name', 'api', '--count', '50').finally(() => setDefault('nopass'));
      expect(entries).toHaveLength(20);
    });

    test('a primary that is down is an error that names it, not a shorter answer', async () => {
      const [down] = place.servers;
      const { text } = setUp();
      await down.kill();
      const { code, stdout, stderr } = await text('inspect', 'alice');
      expect([code, stdout]).toEqual([3, '']);
      expect(stderr).toMatch(new RegExp(`^tallygate: SCAN failed on 127.0.0.1:${down.port}: .*\n$`));
    });
    return;
  }

  test('every key that top prints can be typed back in, and none can reach the terminal raw', async () => {
    const { limiter, json, text } = setUp();
    const keys = ['-5', '*', HOSTILE, LONG_KEY, ipKey('2001:db8::1', 64), ['org', 2n ** 60n + 1n]];
    await times(keys.length, (index) => limiter.consume(fixed(keys[index], { cost: 9 - index })));

    const [table, raw] = await Promise.all([text('top', '--name', 'api'), text('top', '--name', 'api', '--json')]);
    expect((table.stdout + raw.stdout).replaceAll('\n', '')).not.toMatch(/\p{C}/u);
    const shown = cellsOf(table.stdout)
      .slice(2)
      .map(([, key]) => key);
    expect(shown).toEqual([
      '-5',
      '*',
      '"\\u001b[2J\\u009b\\u202e\\n}"',
      expect.stringMatching(/^#\S{22} \(digest\)$/),
      '2001:db8::/64 (address)',
      '["org","1152921504606846977"]',
    ]);
    const typed = [...shown.map((key) => key.replace(/ \(\w+\)$/, '')), LONG_KEY, '["org", 1152921504606846977]'];
    const found = await Promise.all(typed.map((key) => json('inspect', '--', key)));
    expect(found.map(({ entries }) => entries.map(({ value }) => value))).toEqual([
      [9],
      [8],
      [7],
      [6],
      [5],
      [4],
      [6],
      [4],
    ]);
  });

  test('text that is both an id and an address is reset only when told which', async () => {
    const { limiter, json, text } = setUp();
    const both = [fixed('203.0.113.7'), fixed(ipKey('::ffff:203.0.113.7'))];
    await limiter.consume(both);
    expect(await text('reset', '203.0.113.7', '--all')).toEqual({
      code: 2,
      stdout: '',
      stderr: 'tallygate: 203.0.113.7 names 2 different keys, so nothing was reset: add --as id or --as address\n',
    });
    await json('reset', '203.0.113.7', '--all', '--as', 'Address');
    expect((await limiter.peek(both)).limits.map(({ used }) => used)).toEqual([1, 0]);
  });

  test('the previous window of a sliding limit is shown as ended, and is not in the top', async () => {
    const { prefix, json } = setUp();
    const earlier = createLimiter({
      redis: place.redis,
      prefix,
      timeout: '20s',
      clock: () => Date.UTC(2020, 0, 1, 12, 30),
    });
    limiters.push(earlier);
    await earlier.consume(fixed('alice', { window: '1h', algorithm: 'sliding' }));
    const [inspected, top] = await Promise.all([json('inspect', 'alice'), json('top', '--name', 'api')]);
    expect(inspected.entries).toMatchObject([{ value: 1, ended: true, resetAt: '2020-01-01T13:00:00.000Z' }]);
    expect(top).toEqual({ code: 1, entries: [], corrupt: 0 });
  });

  test('a corrupt value is shown, left out of the top, and cleared by reset', async () => {
    const { limiter, prefix, json } = setUp();
    await place.servers[0].admin.set(`${prefix}:1:{alice}:api:${WINDOW}:19700101`, '1.5');
    const [inspected, top] = await Promise.all([json('inspect', 'alice'), json('top', '--name', 'api')]);
    expect(inspected.entries).toMatchObject([{ value: null, corrupt: { text: '1.5' } }]);
    expect(top.corrupt).toBe(1);
    await json('reset', 'alice', '--name', 'api');
    expect((await limiter.consume(fixed('alice'))).limits[0].used).toBe(1);
  });
});
