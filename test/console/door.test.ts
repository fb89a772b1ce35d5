import { createHash } from 'node:crypto';
import { createLimiter } from 'tallygate';
import { createConsole } from 'tallygate/console';
import { supportAcl } from '../cli/run';
import { documentedAcl, LOGIN } from '../support/acl';
import { useLimiters, useRedis } from '../support/stores';
import { appOn, login } from './support';

const make = useLimiters();
const BAN = { id: 'the-first', change: { action: 'ban', key: 'ann' } };
const posting = (headers = {}, body = JSON.stringify(BAN)) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', ...headers },
  body,
});

test.each([false, undefined, null, 0, ''])(
  'whoever authorize answers %j for gets 403 and no figures',
  async (verdict) => {
    const { send } = appOn(make(), { authorize: async () => verdict });
    const calls = ['session', 'overview', 'health', 'search', 'customer', 'log', 'statement'].map((api) =>
      send({ api, key: 'acme' }),
    );
    const responses = await Promise.all([send({}), send({ api: 'change' }, posting()), ...calls]);
    expect(responses.map(({ status }) => status)).toEqual(Array(9).fill(403));
    expect(await responses[0].text()).not.toContain('<script');
  },
);

test.each([undefined, false, 'false'])('with canChange: %j the console only reads', async (canChange) => {
  const limiter = make();
  const { get, change, preview } = appOn(limiter, { authorize: () => ({ user: 7, canChange }) });
  expect(await get('session')).toMatchObject({ user: '7', canChange: false });
  expect([await change(BAN.change), await preview(BAN.change)]).toMatchObject(
    Array(2).fill({ status: 403, code: 'READ_ONLY' }),
  );
  expect(await limiter.overrides()).toEqual([]);
});

test.each([false, true, 0, Number.NaN, ' ', null])('an authorize whose user is %p lets no one in', async (user) => {
  const limiter = make();
  const { get, change } = appOn(limiter, { authorize: () => ({ user, canChange: true }) });
  expect([await get('log'), await change(BAN.change)]).toMatchObject(
    Array(2).fill({ status: 500, message: expect.stringContaining('names no user') }),
  );
  expect(await limiter.overrides()).toEqual([]);
});

test('an authorize that names no one or throws lets no one in, and what it threw is only warned of', async () => {
  const warnings = [];
  const limiter = make().on('warning', ({ message }) => warnings.push(message));
  const answers = [() => true, () => Promise.reject(new Error('db password hunter2'))].map((authorize) =>
    appOn(limiter, { authorize }).get('log'),
  );
  expect(await Promise.all(answers)).toEqual([
    { status: 500, code: 'INVALID_OPTION', message: expect.stringContaining('return { user, canChange }') },
    { status: 500, code: 'CALLBACK_FAILED', message: 'the app failed to answer: see its warnings' },
  ]);
  expect(warnings).toEqual([expect.stringContaining('hunter2')]);
});

test.each([
  [{ 'sec-fetch-site': 'cross-site' }, 403],
  [{ 'sec-fetch-site': 'same-site' }, 403],
  [{ 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate' }, 403],
  [{ origin: 'http://other.test' }, 403],
  [{ origin: 'http://app.test:8080' }, 403],
  [{ origin: 'null' }, 403],
  [{ 'content-type': 'text/plain' }, 415],
  [{ origin: 'http://app.test' }, 200],
  [{ origin: 'https://public.test', 'sec-fetch-site': 'same-origin' }, 200],
  [{ origin: 'http://other.test', 'x-forwarded-host': 'other.test' }, 403],
])('a change with %j is answered %i', async (headers, status) => {
  const limiter = make();
  expect((await appOn(limiter).send({ api: 'change' }, posting(headers))).status).toBe(status);
  expect(await limiter.overrides()).toHaveLength(status === 200 ? 1 : 0);
});

test('another site may link to the page, but its scripts read nothing, and no link changes anything', async () => {
  const { send } = appOn(make());
  const from = (mode) => ({ headers: { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': mode } });
  const responses = [
    send({ key: 'acme' }, from('navigate')),
    send({ api: 'log' }, from('cors')),
    send({ api: 'change' }, from('navigate')),
  ];
  expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([200, 403, 404]);
});

test('the page may run only its own script and style, and cannot be framed or cached', async () => {
  const response = await appOn(make()).send({ key: '<b>' });
  const html = await response.text();
  const hashOf = (tag) =>
    createHash('sha256')
      .update(new RegExp(`<${tag}[^>]*>(.*)</${tag}>`, 's').exec(html)[1])
      .digest('base64');
  expect(response.headers.get('content-security-policy').split('; ')).toEqual([
    "default-src 'none'",
    `script-src 'sha256-${hashOf('script')}'`,
    `style-src 'sha256-${hashOf('style')}'`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ]);
  expect(response.headers.get('cache-control')).toBe('no-store');
});

test.each([
  [
    { action: 'grant', key: 'ann', name: 'apl', amount: 1 },
    {},
    'name "apl" is not declared: use one of "api", "tokens"',
  ],
  [{ action: 'grant', key: 'ann', name: 'api', amount: '1,5' }, {}, 'amount "1,5" is not valid'],
  [{ action: 'grant', key: 'ann', name: 'stock', amount: 1 }, {}, 'is a counter'],
  [{ action: 'grant', key: 'bob', name: 'api', amount: 1 }, {}, 'has no account'],
  [{ action: 'add-credit', key: 'ann', name: 'api', amount: 1 }, {}, 'credits'],
  [{ action: 'set', key: 'sku', name: 'stock', amount: -1 }, {}, 'a whole number from 0'],
  [{ action: 'override', key: 'ann', name: 'stock', amount: 1 }, {}, 'no override covers'],
  [{ action: 'ban', key: 'ann', for: 'soon' }, {}, 'for "soon" is not a duration'],
  [{ action: 'ban', key: 'ann', for: '30' }, {}, 'for "30" has no unit'],
  [{ action: 'add-credit', key: 'ann', name: 'tokens', amount: 1, for: ' 90 ' }, {}, 'has no unit'],
  [{ action: ['ban'], key: 'ann' }, {}, 'is not known: use one of grant'],
  [{ action: 'ban', key: ' ' }, {}, 'key "" is not valid'],
  [{ action: 'ban', key: 'k'.repeat(4097) }, {}, 'up to 4096 characters'],
  [{ action: 'unban', key: 'ann' }, {}, 'this key has no override'],
  [{ action: 'take-back', key: 'ann' }, {}, 'action "take-back" is not known'],
  [{ action: 'ban', key: 'ann', until: 1 }, {}, '"until" is not an option'],
  [null, {}, 'a change null is not valid'],
  [BAN.change, { note: 'é'.repeat(129) }, 'up to 256 bytes'],
  [BAN.change, { id: 'a:{b}-c-d-e' }, 'the id of a change'],
])('bad change %# is turned away with its cause, and is not logged', async (asked, more, message) => {
  const { change, get } = appOn(make());
  expect(await change(asked, more)).toMatchObject({ status: 400, message: expect.stringContaining(message) });
  expect((await get('log')).entries).toEqual([]);
});

test('a body that is too long or no JSON is turned away', async () => {
  const { send } = appOn(make());
  const responses = await Promise.all(
    [' '.repeat(16_385), '{'].map((body) => send({ api: 'change' }, posting({}, body))),
  );
  expect(responses.map(({ status }) => status)).toEqual([413, 400]);
});

test('search gives 20 matches at most, reads addresses and lists, and does without an app that fails', async () => {
  const limiter = make().on('warning', () => undefined);
  const many = appOn(limiter, { search: () => Array.from({ length: 99 }, (_, index) => ({ key: ['org', index] })) });
  const { found } = await many.get('search', { text: 'org' });
  expect([found.length, found[0]]).toEqual([20, { key: '["org","0"]' }]);
  const { get } = appOn(limiter, { search: () => Promise.reject(new Error('down')) });
  expect(await get('search', { text: ' 2001:DB8::1 ' })).toEqual({
    found: [],
    readings: [{ key: '["ip","2001:db8::/56"]' }, { key: '2001:DB8::1' }],
    hasFailed: true,
  });
});

test.each([' ann', 'GET:/orders/1234', '["a"]', '"q', 'a\u202eb', `#${'a'.repeat(22)}`, ['a', ['b', 1]]])(
  'the link to the key %j opens that key',
  async (key) => {
    const limiter = make();
    const { get, standing } = appOn(limiter);
    await limiter.consume({ ...login, key });
    const [leader] = (await get('overview')).activity.find(({ name }) => name === 'login').mostUsed;
    expect((await standing(leader.key, 'login')).used).toBe(1);
  },
);

test('a limit may be declared with the functions that give middleware its key and cost', async () => {
  const limiter = make();
  const { standing } = appOn(limiter, { limits: [{ ...login, key: ({ user }) => user, cost: ({ size }) => size }] });
  await limiter.consume({ ...login, key: 'ann' });
  expect(await standing('ann', 'login')).toMatchObject({ used: 1, remaining: 1 });
});

test('an unban from a stale page leaves the override that has replaced the ban', async () => {
  const limiter = make();
  await limiter.override({ key: 'ann' }, { limit: 50 });
  expect((await appOn(limiter).change({ action: 'unban', key: 'ann' })).message).toContain('no longer banned');
  expect(await limiter.overrides()).toEqual([{ key: 'ann', limit: 50 }]);
});

test('a reset warns that spent credit stays spent', async () => {
  const limiter = make();
  const { tokens, preview, change } = appOn(limiter);
  const credits = limiter.credits({ ...tokens, key: 'ann' });
  await credits.add({ id: 'order-1', amount: 50 });
  await limiter.consume({ ...tokens, key: 'ann', cost: 120 });
  const asked = { action: 'reset', key: 'ann', name: 'tokens' };
  expect((await preview(asked)).warning).toContain('Credit that they have spent does not come back.');
  await change(asked);
  expect(await credits.list()).toMatchObject([{ left: 30 }]);
});

test('limits of one name are told apart by their windows', async () => {
  const limits = ['1m', 'day'].map((window) => ({ name: 'api', limit: 5, window }));
  const { change } = appOn(make(), { limits });
  const grant = (name) => change({ action: 'grant', key: 'ann', name, amount: 1 });
  expect((await grant('api')).message).toBe('name "api" has several windows: use "api:1m" or "api:day"');
  expect((await grant('api:day')).after.Limit).toBe(6);
});

test.each([
  [{ authorize: undefined }, 'authorize undefined is not valid'],
  [{ limiter: undefined }, 'give what createLimiter() returned'],
  [{ limits: [{ name: 'api', window: '1m' }] }, 'limit undefined is not valid'],
  [{ limits: [{ ...login, limit: () => 5 }] }, /the limit of "login" is a function.*with definePlans/],
  [{ limits: [{ ...login, anchor: () => 0 }] }, /the anchor of "login" is a function.*from the account/],
  [{ limits: [{ ...login, partition: () => 'a' }] }, /the partition of "login" is a function.*without a config/],
  [{ limits: [login, login] }, 'is declared twice'],
  [{ counters: [createLimiter().counter({ name: 'stock' })] }, 'belongs to another limiter'],
  [{ serach: () => [] }, '"serach" is not an option'],
])('wrong options %# throw at once', (options, message) => {
  expect(() => createConsole({ limiter: make(), authorize: () => false, ...options })).toThrow(message);
});

describe('on Redis', () => {
  const redis = useRedis();
  const open = useLimiters(() => ({ redis: redis.server.url }));

  test('a double click that reaches two processes makes one change', async () => {
    const apps = [0, 1].map(() => appOn(open({ prefix: 'two' })));
    const asked = { action: 'add-credit', key: 'ann', name: 'tokens', amount: 5 };
    const made = await Promise.all(apps.map(({ change }) => change(asked, { id: 'double-click' })));
    expect(made.map(({ after }) => after)).toEqual(Array(2).fill({ 'Credit left': 5 }));
    expect((await apps[0].get('log')).entries).toHaveLength(1);
  });

  test("it needs no more than the manual's permissions", async () => {
    const { admin, url } = redis.server;
    for (const rules of [
      documentedAcl()[0],
      ...documentedAcl().filter((each) => each.includes('+xadd')),
      supportAcl('tallygate'),
    ])
      await admin.acl(...rules);
    const limiter = open({ prefix: 'tg', redis: url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`) });
    const { tokens, get, change, undo } = appOn(limiter);
    await limiter.reserve({ ...tokens, key: 'ann' }, { label: 'job' });
    await undo(await change(BAN.change));
    const answers = await Promise.all(['overview', 'customer', 'log', 'health'].map((api) => get(api, { key: 'ann' })));
    expect(answers).toMatchObject([
      { minutes: { length: 60 } },
      { faults: [] },
      { entries: { length: 2 } },
      [{ isUp: true }],
    ]);
  });

  test('while Redis hangs it says so, whatever onStoreError is, and makes no change', async () => {
    const limiter = open({ prefix: 'hung', timeout: '300ms', onStoreError: 'memory' }).on('warning', () => undefined);
    const { get, change } = appOn(limiter);
    redis.server.signal('SIGSTOP');
    const answers = await Promise.all([
      get('customer', { key: 'ann' }),
      get('overview'),
      change(BAN.change),
      get('health'),
    ]).finally(() => redis.server.signal('SIGCONT'));
    expect(answers).toMatchObject([...Array(3).fill({ status: 503, code: 'STORE_UNAVAILABLE' }), [{ isUp: false }]]);
    expect(await redis.server.admin.keys('hung:1:{~}:~[ao]*')).toEqual([]);
  });
});
