import { describeStores, inTurn, standing } from '../support/stores';

const api = { name: 'api', limit: 5, window: '1m', key: 'ann' };
const monthly = { window: 'month', timeZone: 'Europe/Paris', anchor: Date.UTC(2026, 0, 31, 9) };

describeStores('input as people type it', (setUp) => {
  test.each([
    [{ limit: '2', window: '60000' }, { limit: 2 }],
    [{ limit: ' 5\n', cost: '+02' }, { cost: 2 }],
    [{ limit: 5n, cost: 2n }, { cost: 2 }],
    [{ limit: ' infinity ' }, { limit: Infinity }],
    [{ cost: -0 }, { cost: 0 }],
    [{ window: ' 1 Minute ' }, {}],
    [{ window: 'minute' }, {}],
    [{ window: '60 SECS' }, {}],
    [{ window: '1.5h' }, { window: '90m' }],
    [{ window: '1 hour 30 mins' }, { window: '90m' }],
    [{ window: '1.1s' }, { window: 1100 }],
    [{ window: '1D' }, { window: '24h' }],
    [{ window: ' Month ', timeZone: ' europe/paris ', anchor: ' 2026-01-31t09:00:00z ' }, monthly],
    [{ ...monthly, anchor: '2026-01-31 10:00:00.000+0100' }, monthly],
    [{ ...monthly, anchor: '2026-01-31 10:00:00+01' }, monthly],
    [{ ...monthly, anchor: String(monthly.anchor) }, monthly],
    [{ ...monthly, anchor: BigInt(monthly.anchor) }, monthly],
    [{ window: 'day', timeZone: null, anchor: null }, { window: 'day' }],
    [{ timeZone: null, anchor: null, cost: undefined, hold: undefined }, {}],
    [
      { algorithm: ' Token-Bucket ', burst: '3' },
      { algorithm: 'token-bucket', burst: 3 },
    ],
    [
      { limit: 1, blockFor: ['120000', '1 Hour'] },
      { limit: 1, blockFor: ['2m', '1h'] },
    ],
    [
      { limit: 1, shadow: 'TRUE' },
      { limit: 1, shadow: true },
    ],
    [{ limit: 1, shadow: 'false' }, { limit: 1 }],
  ])('%p works like %p, and shares its usage', async (sloppy, clean) => {
    const run = (...turns) => {
      const { limiter } = setUp();
      return inTurn(3, (index) => limiter.consume({ ...api, ...turns[index] }));
    };
    expect(await run(sloppy, clean, sloppy)).toEqual(await run(clean, clean, clean));
  });

  test('a counter takes digit strings and any letter case', async () => {
    const { limiter } = setUp({ timeout: '10000', maxKeys: '100', onStoreError: ' Deny', idempotencyTtl: '1 day' });
    const points = limiter.counter({
      name: 'points',
      lower: '-5',
      upper: ' 10 ',
      policy: 'Clamp',
      mustExist: 'true',
      shards: '1',
    });
    expect(await points.set(7, '3', { ifAbsent: 'true' })).toEqual({ ok: true, value: 3, applied: 3 });
    expect(await points.add('7', '-20')).toEqual({ ok: true, value: -5, applied: -8 });
  });

  test('grant and settle take digit strings', async () => {
    const { limiter } = setUp();
    await limiter.grant(api, '2');
    await limiter.settle((await limiter.reserve({ ...api, hold: '5000' })).reservationId, ' 3');
    expect(await standing(limiter, api)).toMatchObject({ limit: 7, used: 3 });
  });

  test.each([
    ['braces and globs', '}{*?[a]\\'],
    ['Lua and JSON', "\"]]..redis.call('FLUSHALL')--"],
    ['control characters', 'a\r\nb\u0000\u001b'],
    ['a lone surrogate', '\ud83d'],
    ['a built-in name', '__proto__'],
    ['emoji', '👩‍👩‍👧 ß'],
  ])('text with %s stays text in a name, key, partition and idempotency key', async (_what, text) => {
    const { limiter } = setUp();
    const limit = { ...api, name: text, key: text, partition: [text, 1], hold: '1m' };
    const [, copy] = await inTurn(2, () => limiter.reserve(limit, { idempotencyKey: text }));
    expect(await limiter.settle(copy.reservationId, 4)).toEqual({ status: 'settled' });
    expect(await standing(limiter, limit)).toMatchObject({ name: text, used: 4 });
  });

  test('keys of 16 KiB that differ in their last byte stay apart', async () => {
    const { limiter } = setUp();
    const decisions = await inTurn(3, (index) => limiter.consume({ ...api, key: 'k'.repeat(16_383) + 'aba'[index] }));
    expect(decisions.map(({ limits }) => limits[0].used)).toEqual([1, 1, 2]);
  });

  test('frozen input is not written to, and changed input is read again', async () => {
    const { limiter } = setUp();
    const blockFor = ['2m'];
    const limits = Object.freeze([Object.freeze({ ...api, limit: 1, blockFor })]);
    await limiter.consume(limits);
    blockFor[0] = '3m';
    expect((await limiter.consume(limits)).retryAfterMs).toBe(180_000);
  });
});
