/** Errors and warnings end up in logs, so none may hold a whole key, idempotency key, reservation id or password. */
import { inspect } from 'node:util';
import { createLimiter } from 'tallygate';
import { describeKeyspaces } from '../support/keyspaces';
import { describeStores, useLimiters, useRedis } from '../support/stores';

const TOKEN = 'sk_live_51Hq8ZrT2vXw9LmN4pQe7YbC';
const MIDDLE = TOKEN.slice(6, 14);
const api = { name: 'api', limit: 5, window: '1m', key: TOKEN };

/** All that a logger can get from an error or a warning. */
const logged = (value) => inspect(value, { depth: null, showHidden: true });
const errorOf = async (call) => {
  try {
    await call();
  } catch (error) {
    return error;
  }
  throw new Error('it did not fail');
};

describeStores('what is private', (setUp) => {
  test.each([
    ['a key that is too long', ({ limiter }) => limiter.consume({ ...api, key: TOKEN.repeat(1000) })],
    [
      'an idempotency key that is too long',
      ({ limiter }) => limiter.consume(api, { idempotencyKey: TOKEN.repeat(1000) }),
    ],
    ['a key in the place of a limit', ({ limiter }) => limiter.reset(TOKEN)],
    ['a key in the place of a target', ({ limiter }) => limiter.override(TOKEN, { limit: 0 })],
    ['an idempotency key in the place of the options', ({ limiter }) => limiter.consume(api, TOKEN)],
    ['a key in the place of a list', ({ wallet }) => wallet.read(TOKEN)],
    ['a key in the place of an amount', ({ wallet }) => wallet.add(5, TOKEN)],
    ['a key in the place of a reservation id', ({ limiter }) => limiter.cancel(TOKEN)],
    ['a transfer to the same key', ({ wallet }) => wallet.transfer(TOKEN, TOKEN, 1)],
    ['a limit given twice', ({ limiter }) => limiter.consume([api, api])],
    ['a refused run', ({ limiter }) => limiter.run({ ...api, cost: 6 }, () => 1)],
    [
      'an idempotency key used for another cost',
      async ({ limiter }) => {
        for (const cost of [1, 2]) await limiter.consume({ ...api, cost }, { idempotencyKey: TOKEN });
      },
    ],
  ])('is not in the error for %s', async (_, call) => {
    const { limiter } = setUp();
    const error = await errorOf(() => call({ limiter, wallet: limiter.counter({ name: 'wallet' }) }));
    expect(error.name).toBe('TallygateError');
    expect(logged(error)).not.toContain(MIDDLE);
  });

  test('a reservation id that is cut short or misplaced is abbreviated', async () => {
    const { limiter } = setUp();
    const { reservationId: id } = await limiter.reserve({ ...api, hold: '1m' });
    for (const call of [() => limiter.settle(id.slice(0, 100)), () => limiter.consume({ ...api, window: id })]) {
      const text = logged(await errorOf(call));
      expect(text).toContain(`${id.slice(0, 6)}*`);
      expect(text).not.toContain(id.slice(6, 14));
    }
  });

  test('a listener’s own error is quoted without its reservation id, stored key and password', async () => {
    const { limiter } = setUp();
    const warnings = [];
    limiter.on('warning', ({ message }) => warnings.push(message));
    limiter.on('decision', ({ reservationId }) => {
      throw new Error(`${reservationId} of tg:1:{acme}/${TOKEN}:api is not in postgres://app:hunter2@db/shop`);
    });
    const { reservationId: id } = await limiter.reserve({ ...api, hold: '1m' });
    expect(warnings).toEqual([
      `a decision listener threw "${id.slice(0, 6)}*${id.slice(-6)} of tg:1:{acme}/sk_li*Qe7YbC:api is not in postgres://db/shop"`,
    ]);
  });
});

describeKeyspaces([undefined, 12], (newKeyspace) => {
  async function setUp() {
    const { open, keys, write } = await newKeyspace();
    const limiter = await open(createLimiter);
    const heard = [];
    limiter.on('storeError', (...args) => heard.push(args)).on('warning', (warning) => heard.push(warning));
    return { limiter, heard, keys, write };
  }

  test.each([
    ['a fixed window', {}],
    ['a sliding window', { algorithm: 'sliding' }],
    ['a first-hit window', { align: 'first-hit' }],
    ['a log', { algorithm: 'sliding-log' }],
    ['a token bucket', { algorithm: 'token-bucket' }],
    ['slots', { algorithm: 'concurrency', window: undefined, hold: '1m' }],
    ['a key in a partition', { partition: 'acme' }],
    ['a partition', { partition: TOKEN, key: 'ann' }],
    ['a list', { key: ['GET /a', TOKEN] }],
  ])('the error for a corrupt value of %s has just enough of an API token to find its key', async (_, shape) => {
    const { limiter, heard, keys, write } = await setUp();
    const limit = { ...api, ...shape };
    await limiter.consume(limit);
    const [key] = (await keys(`*${TOKEN}*:api:*`)).sort();
    await write(key, `session=${TOKEN}`);
    await limiter.consume({ ...limit, ...(shape.key === 'ann' ? { partition: 'sk_live_x' } : { key: 'sk_live_x' }) });

    const error = await errorOf(() => limiter.consume([limit, { ...api, name: 'other', key: 'b' }]));
    expect(error.code).toBe('CORRUPT_VALUE');
    expect(logged([error, heard])).not.toContain(MIDDLE);
    expect(await keys(JSON.parse(/"[^"]+"/.exec(error.message)[0]))).toEqual([key]);
  });

  test('the error for lost holds abbreviates their key', async () => {
    const { limiter, keys, write } = await setUp();
    const wallet = limiter.counter({ name: 'wallet', hold: '1m' });
    await wallet.set(TOKEN, 5);
    const { reservationId } = await limiter.reserve({ counter: wallet, key: TOKEN });
    await write((await keys('*:wallet:holds'))[0], undefined);
    const error = await errorOf(() => limiter.settle(reservationId));
    expect(error).toMatchObject({ code: 'HOLDS_LOST', message: expect.stringContaining('sk_li*Qe7YbC') });
    expect(logged(error)).not.toContain(MIDDLE);
  });
});

describe('where Redis names the key that it forbids', () => {
  const redis = useRedis();
  const make = useLimiters();

  test('no error, event or warning repeats it, or the password', async () => {
    const { admin, port } = redis.server;
    await admin.call('ACL', 'SETUSER', 'app', 'on', '>hunter2', '+@all', '~tg:1:{~*', '~tg:1:{*}:~*');
    const limiter = make({ redis: `redis://app:hunter2@127.0.0.1:${port}`, prefix: 'tg' });
    const heard = [];
    limiter.on('storeError', (error) => heard.push(error)).on('warning', (warning) => heard.push(warning));
    const error = await errorOf(() => limiter.reset(api));
    expect(error.message).toContain('NOPERM');
    expect(heard).not.toEqual([]);
    expect(logged([error, heard, limiter])).not.toMatch(new RegExp(`${MIDDLE}|hunter2`));
  });
});

test.each([
  'redis://:hunter2@127.0.0.1',
  'https://default:hunter2@127.0.0.1',
  'REDIS_URL=rediss://app:hunter2@127.0.0.1',
  'redis+sentinel://127.0.0.1?password=hunter2',
  `https://app:hunter2${'x'.repeat(100)}@127.0.0.1`,
])('the password of %s is not repeated when it is given for another option', async (url) => {
  for (const options of [{ timeout: url }, { onStoreError: url }, { redis: { url } }, { [url]: 1 }]) {
    expect(logged(await errorOf(() => createLimiter(options)))).not.toContain('hunter2');
  }
});
