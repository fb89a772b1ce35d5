import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { createLimiter } from 'tallygate';
import { commandFor, commandWithConfig } from './run';

jest.setTimeout(90_000);

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const api = { name: 'api', limit: 60, key: 'ann' };

/** A zone whose day turned one to five hours ago. With a `retain` of 6h, its keys expire like those of a zone to its west. */
function zoneJustPastMidnight() {
  const offsets = Array.from({ length: 21 }, (_, index) => index - 6);
  const offset = offsets.find((each) => [1, 2, 3, 4].includes(new Date(Date.now() + each * HOUR).getUTCHours()));
  const dateOf = (at) => new Date(at + offset * HOUR).toJSON().slice(0, 10);
  const timeZone = `Etc/GMT${offset > 0 ? '-' : '+'}${Math.abs(offset)}`;
  const endsAt = new Date(Date.parse(dateOf(Date.now())) + DAY - offset * HOUR).toJSON();
  return { timeZone, yesterday: dateOf(Date.now() - DAY), endsAt };
}

/** How the command places windows without `insights`. `start` gives a server or a Cluster. */
export function windowsSuite(start) {
  let [servers, redis, stop] = [];
  let made = 0;
  beforeAll(async () => {
    const place = await start();
    servers = place.servers ?? [place];
    redis = place.servers ? new Cluster([{ host: '127.0.0.1', port: servers[0].port }]) : place.admin;
    stop = () => place.stop();
  });
  // The hour must not turn during a test.
  beforeEach(() => sleep(HOUR - (Date.now() % HOUR) < 30_000 ? 30_000 : 0));
  afterAll(() => {
    redis.disconnect();
    return stop();
  });

  function setUp() {
    const prefix = `w${made++}`;
    const keys = async () => (await Promise.all(servers.map(({ admin }) => admin.keys(`${prefix}:*`)))).flat();
    async function app(work, more = {}) {
      const limiter = createLimiter({ redis, prefix, timeout: '20s', ...more });
      return work(limiter).finally(() => limiter.close());
    }
    /** Leaves the keys as they would be now, had `work` been done that long ago. */
    async function ago(ms, work, more = {}) {
      const before = await keys();
      await app(work, { clock: () => Date.now() - ms, ...more });
      for (const key of (await keys()).filter((each) => !before.includes(each) && !each.includes(':~'))) {
        await redis.pexpire(key, (await redis.pttl(key)) - ms - 60_000);
      }
    }
    const command = commandFor(servers[0].url, prefix);
    async function exported(...args) {
      const { code, stdout, stderr } = await command.text('export', '--json', '--name', 'api', ...args);
      return { code, stderr, rows: stdout.match(/^{"key.*/gm)?.map((line) => JSON.parse(line)) ?? [], stdout };
    }
    return { app, ago, exported, prefix, ...command };
  }

  test('a day that is retained for a few hours is not taken for the present one', async () => {
    const { app, ago, exported, json } = setUp();
    const { timeZone, yesterday, endsAt } = zoneJustPastMidnight();
    const daily = { ...api, window: 'day', timeZone, retain: '6h' };
    await ago(6 * HOUR, (limiter) => limiter.consume({ ...daily, cost: 40 }));
    await app((limiter) => limiter.consume({ ...daily, cost: 3 }));
    const [present, past, top, seen] = await Promise.all([
      exported(),
      exported('--at', yesterday),
      json('top', '--name', 'api'),
      json('inspect', 'ann'),
    ]);
    expect([present.rows, past.rows]).toMatchObject([[{ settled: 3 }], [{ settled: 40 }]]);
    expect(top.entries).toMatchObject([{ value: 3, resetAt: endsAt }]);
    expect(seen.entries).toMatchObject([
      { value: 40, ended: true, retained: true },
      { value: 3, resetAt: endsAt },
    ]);
    const wrongZone = ['--time-zone', 'Etc/GMT+12'];
    expect((await exported(...wrongZone)).rows).toEqual(present.rows);
    for (const flags of [['--dry-run', ...wrongZone], []])
      expect(await json('reset', 'ann', '--name', 'api', ...flags)).toMatchObject({
        cleared: [{ value: 3 }],
        kept: [{ value: 40 }],
      });
    expect((await app((limiter) => limiter.usage(daily))).map(({ used }) => used)).toEqual([40, 0]);
  });

  test('where the zone differs between keys, it asks for the zone, or has it from the config', async () => {
    const { app, ago, exported, json, text, prefix } = setUp();
    const { timeZone, endsAt } = zoneJustPastMidnight();
    const daily = { ...api, window: 'day', timeZone, retain: '6h' };
    await ago(6 * HOUR, (limiter) => limiter.consume({ ...daily, cost: 40 }));
    await app(async (limiter) => {
      await limiter.consume({ ...daily, cost: 3 });
      await limiter.peek({ ...daily, key: 'bob', timeZone: 'Pacific/Chatham' });
    });
    const zone = ['--time-zone', timeZone];
    const [unplaced, present, seen, refused, grant] = await Promise.all([
      exported(),
      exported(...zone),
      text('inspect', 'ann'),
      json('reset', 'ann', '--name', 'api'),
      json('grant', 'ann', '5', '--name', 'api', '--window', 'day', ...zone),
    ]);
    expect(unplaced).toMatchObject({ code: 1, stderr: expect.stringContaining('add --time-zone') });
    expect(unplaced.rows.map(({ settled }) => settled)).not.toContain(40);
    expect(present.rows).toMatchObject([{ settled: 3 }]);
    expect(seen.stdout).toContain(
      'When api resets is unknown, since its time zone differs between keys: add --time-zone or --config.',
    );
    const byAccount = ({ definePlans }, zone) => ({
      limits: Object.values(
        definePlans({
          limits: { api: { window: 'day', retain: '6h' } },
          plans: { free: { api: 60 } },
          account: () => ({ plan: 'free', timeZone: zone }),
        }),
      ),
    });
    const told = commandWithConfig({ redis: servers[0].url, prefix }, byAccount, timeZone);
    const [row, top] = await Promise.all([told.json('export', '--name', 'api'), told.json('top', '--name', 'api')]);
    expect([row, top.entries]).toMatchObject([{ code: 0, settled: 3 }, [{ value: 3, resetAt: endsAt }]]);
    expect(refused.error.message).toContain('nothing was reset: add --time-zone');
    expect(Math.abs(Date.parse(grant.until) - Date.parse(endsAt))).toBeLessThan(20_000);
    expect(await json('reset', 'ann', '--name', 'api', ...zone)).toMatchObject({
      cleared: [{ value: 3 }],
      kept: [{ value: 40 }],
    });
  });

  test('a reset clears what a limiter with a clock in the past has counted', async () => {
    const { app, json } = setUp();
    const limits = [{ window: '1h' }, { window: '1d', algorithm: 'sliding' }, { window: 'month' }];
    const past = { clock: () => Date.UTC(2020, 0, 15, 9, 30) };
    await app((limiter) => limiter.consume(limits.map((each) => ({ ...api, ...each }))), past);
    expect(await json('reset', 'ann', '--all')).toMatchObject({ cleared: { length: 3 }, kept: [] });
  });

  test('a past window is kept though only another plan, with no retain, has been seen for a long time', async () => {
    const { app, ago, json, prefix } = setUp();
    await ago(HOUR, (limiter) => limiter.consume({ ...api, window: '1h', retain: '1h', cost: 40 }));
    const definitions = `${prefix}:1:{~}:~definitions`;
    await redis.zincrby(definitions, -HOUR, (await redis.zrange(definitions, 0, 0))[0]);
    await app((limiter) => limiter.consume({ ...api, window: '1h', key: 'bob' }), { insights: true });
    expect(await json('reset', 'ann', '--all')).toMatchObject({ cleared: [], kept: [{ value: 40 }] });
  });

  test('a day is reset with no zone after a hold that was longer than it', async () => {
    const { app, json } = setUp();
    // This zone's date is always over somewhere else.
    const daily = { ...api, window: 'day', timeZone: 'Etc/GMT+12', hold: '3d' };
    await app(async (limiter) => limiter.settle((await limiter.reserve(daily)).reservationId));
    expect(await json('reset', 'ann', '--name', 'api')).toMatchObject({ code: 0, cleared: [{ value: 1 }] });
  });

  test('grant knows an unpublished name and a key with no anchor, and override a name in the wrong case', async () => {
    const { app, json, text } = setUp();
    const monthly = { ...api, window: 'month', retain: '90d' };
    await app(async (limiter) => {
      await limiter.counter({ name: 'wallet' }).set('ann', 5);
      await limiter.consume([monthly, { ...monthly, key: 'bob', anchor: '2020-01-15' }]);
    });
    const grant = (...args) => json('grant', 'ann', '5', '--name', ...args);
    const [counter, unplaced, miscased] = await Promise.all([
      grant('wallet'),
      grant('api'),
      text('override', 'cy', '--name', 'API', '--limit', '5'),
    ]);
    expect(counter.error.message).toContain('wallet is not published');
    expect(miscased.stdout).toContain('No limiter has published a limit named API');
    await grant('api', '--anchor', /\d{4}-01-01/.exec(unplaced.error.message)[0]);
    expect((await app((limiter) => limiter.peek(monthly))).limits[0].limit).toBe(65);
  });

  test('a day with no retain is reset, and its end is read, with no flag', async () => {
    const { app, json } = setUp();
    const { timeZone, endsAt } = zoneJustPastMidnight();
    await app((limiter) => limiter.consume({ ...api, window: 'day', timeZone }));
    expect(await json('reset', 'ann', '--all')).toMatchObject({ code: 0, cleared: [{ value: 1, resetAt: endsAt }] });
  });

  test("a reset clears a sliding limit's previous window, and keeps one that is retained as long", async () => {
    const { app, ago, json } = setUp();
    const sliding = { ...api, name: 'smooth', window: '1h', algorithm: 'sliding', cost: 9 };
    const billed = { ...api, window: '1h', retain: '1h', cost: 40 };
    await ago(HOUR, (limiter) => limiter.consume([sliding, billed]));
    expect(await json('reset', 'ann', '--all')).toMatchObject({
      cleared: [{ name: 'smooth', value: 9 }],
      kept: [{ name: 'api', retained: true }],
    });
    expect((await app((limiter) => limiter.usage(billed))).map(({ used }) => used)).toEqual([40, 0]);
  });

  test('a window that only a hold keeps is not in the top or the export', async () => {
    const { ago, exported, json } = setUp();
    await ago(3 * DAY, (limiter) => limiter.reserve({ ...api, window: 'day', hold: '5d' }));
    const [top, { rows }] = await Promise.all([json('top', '--name', 'api'), exported()]);
    expect([top.entries, rows]).toEqual([[], []]);
  });

  test('export leaves out a period whose last days depend on its anchor, until it is given', async () => {
    const { app, exported } = setUp();
    const monthly = { ...api, window: 'month', anchor: '2020-01-31', retain: '3650d' };
    const unlike = { ...monthly, key: 'bob', anchor: '2020-01-05', retain: '1d', timeZone: 'Asia/Tokyo', cost: 0 };
    await app((limiter) => limiter.consume([monthly, unlike]), { clock: () => Date.UTC(2021, 2, 10) });
    const [early, late, placed, other] = await Promise.all([
      exported('--at', '2021-03-27'),
      exported('--at', '2021-03-30'),
      exported('--at', '2021-03-30', '--time-zone', 'UTC', '--anchor', '2020-01-31'),
      exported('--at', '2021-03-30', '--time-zone', 'UTC', '--anchor', '2020-01-29'),
    ]);
    expect(late).toMatchObject({ code: 1, rows: [], stderr: expect.stringContaining('may be of another window') });
    expect([early, placed, other].map(({ rows }) => rows.length)).toEqual([1, 1, 0]);
  });

  test('export asks whether an unpublished window with holds is a limit or a counter', async () => {
    const { app, exported, prefix } = setUp();
    await app(async (limiter) => {
      const counter = limiter.counter({ name: 'api', window: '36500d', hold: '1h', retain: '1d', journal: true });
      await Promise.all([counter.add('ann', 10), counter.add('bob', 5)]);
      await limiter.reserve({ counter, key: 'ann', cost: 4 });
    });
    await redis.unlink(`${prefix}:1:{~}:~definitions`);
    const [unsure, counter, journal] = await Promise.all([
      exported(),
      exported('--kind', 'Counter'),
      exported('--kind', 'counter', '--journal'),
    ]);
    expect(unsure).toMatchObject({ code: 1, rows: [{ key: 'bob', settled: 5 }] });
    expect(unsure.stderr).toMatch(/Left out: 1 value with holds.*add --kind limit or --kind counter/);
    expect(counter.rows.find(({ key }) => key === 'ann')).toMatchObject({ settled: 10, held: 4 });
    expect(journal.rows.map(({ verb, amount }) => `${verb} ${amount}`).sort()).toEqual(['add 10', 'add 5']);
  });

  test('once published, an overdrawn counter shows as one, and --kind may not contradict it', async () => {
    const { app, exported, text } = setUp();
    await app(
      async (limiter) => {
        await limiter.counter({ name: 'api', window: '36500d', lower: -10, upper: 100 }).add('ann', -3);
        await limiter.counter({ name: 'debt', lower: -Infinity }).add('ann', -1500);
      },
      { insights: true },
    );
    const [{ stdout }, asLimit] = await Promise.all([text('inspect', 'ann'), exported('--kind', 'limit')]);
    expect(stdout).toMatch(/api +window +36500d +-3 .*debt +counter +-1,500 /s);
    expect(asLimit).toMatchObject({ code: 2, stdout: expect.stringContaining('not published as a limit') });
  });
}
