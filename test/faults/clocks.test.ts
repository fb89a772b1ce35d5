import { LONG, useRig } from '../support/faults';

const rig = useRig();
const perMinute = { name: 'api', limit: 10, window: '1m', key: 'ann' };
const api = { name: 'api', limit: 10, key: 'ann', ...LONG };
afterEach(() => jest.restoreAllMocks());

/** Returns a function that sets how far a clock is off. */
function skewable(clock) {
  const read = clock.now.bind(clock);
  let offBy = 0;
  jest.spyOn(clock, 'now').mockImplementation(() => read() + offBy);
  return (ms) => {
    offBy = ms;
  };
}

async function timeOf(server) {
  const [seconds, micros] = await server.admin.time();
  return seconds * 1000 + Math.floor(micros / 1000);
}

/** Runs `attempt` on a fresh key, and again if the server's minute turned meanwhile. */
async function inOneMinute(server, attempt) {
  const from = await timeOf(server);
  const result = await attempt(`at${from}`);
  const to = await timeOf(server);
  const end = from - (from % 60_000) + 60_000;
  return to < end ? { result, least: end - to, most: end - from } : inOneMinute(server, attempt);
}

function expectOneWindow({ result, least, most }) {
  expect(result.map(({ allowed }) => allowed)).toEqual(result.map((_, index) => index < 10));
  for (const { degraded, limits } of result) {
    expect(degraded).toBe(false);
    expect(limits[0].resetAfterMs).toBeGreaterThanOrEqual(least);
    expect(limits[0].resetAfterMs).toBeLessThanOrEqual(most);
  }
}

test('apps whose clocks are 90 s fast, 90 s slow and right share one window and one reset', async () => {
  const server = await rig.server();
  const skew = skewable(Date);
  const apps = [90_000, -90_000, 0].map((offBy) => {
    skew(offBy);
    return { offBy, limiter: rig.limiter(server.url, { prefix: 'shared' }) };
  });
  const run = await inOneMinute(server, async (key) => {
    const decisions = [];
    for (let index = 0; index < 21; index++) {
      const { offBy, limiter } = apps[index % 3];
      skew(offBy);
      decisions.push(await limiter.consume({ ...perMinute, key }));
    }
    return decisions;
  });
  expectOneWindow(run);
});

// The limiter knows the server's time as an offset from `performance.now()`, so moving that is a jump of the server's.
test.each([
  ["the app's", Date],
  ["the server's", performance],
])('when %s clock jumps back and forth, each call counts once in the right window', async (_, clock) => {
  const server = await rig.server();
  const skew = skewable(clock);
  const limiter = await rig.ready(server.url);
  const run = await inOneMinute(server, async (key) => {
    const decisions = [];
    for (const offBy of [0, 90_000, 0, -90_000, 86_400_000, 5, -5, 30, -30, 11_000, 9000, -3_600_000]) {
      skew(offBy);
      decisions.push(await limiter.consume({ ...perMinute, key }));
    }
    return decisions;
  });
  expectOneWindow(run);
  expect(run.result.map(({ limits }) => limits[0].used)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10]);
});

test.each([90_000, -90_000])('a call that times out after a jump of %d ms is not charged late', async (offBy) => {
  const server = await rig.server();
  const skew = skewable(performance);
  const client = await rig.client('ioredis 6', server);
  const limiter = await rig.ready(client, { timeout: 100 });
  server.signal('SIGSTOP');
  skew(offBy);
  expect(await limiter.consume(api)).toMatchObject({ reason: 'store-error' });
  server.signal('SIGCONT');
  await client.ping();
  expect(await server.admin.keys('*:api:*')).toEqual([]);
});

describe('where TIME is forbidden', () => {
  const forbid = (server) => server.admin.acl('SETUSER', 'default', '-time');

  test("windows follow the app's clock, with one warning", async () => {
    const server = await rig.server();
    await forbid(server);
    const limiter = rig.limiter(server.url, { prefix: 'tg' });
    jest.spyOn(Date, 'now').mockReturnValue(Date.parse('2031-03-04T05:06:20Z'));
    await limiter.consume(perMinute);
    expect((await limiter.consume(perMinute)).limits).toMatchObject([{ used: 2, resetAfterMs: 40_000 }]);
    expect(await server.admin.get('tg:1:{ann}:api:1m:20310304T0506')).toBe('2');
    expect(limiter.warnings.map(({ code }) => code)).toEqual(['TIME_FORBIDDEN']);
  });

  test('a lost reply is still charged once', async () => {
    const server = await rig.server();
    await forbid(server);
    const proxy = await rig.proxy(server);
    const limiter = await rig.ready(proxy.url);
    proxy.loseReply();
    expect((await limiter.consume(api)).limits[0].used).toBe(1);
    expect(proxy.faults).toBe(1);
  });

  test('the permission can go and come back while the app runs', async () => {
    const server = await rig.server();
    const limiter = rig.limiter(server.url);
    const used = async () => (await limiter.consume(api)).limits[0].used;
    expect(await used()).toBe(1);
    await forbid(server);
    expect(await used()).toBe(2);
    await server.admin.acl('SETUSER', 'default', '+time');
    expect([await used(), await used()]).toEqual([3, 4]);
  });
});
