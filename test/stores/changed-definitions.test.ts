import { admitted, describeStores, inTurn, linesOf, standing, times } from '../support/stores';
import { withPassingTime } from '../support/time';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** The ways for a call under the new definition to meet a key, most of which charge nothing. */
const MEETINGS = {
  'a refusal': (limiter, limit) => limiter.consume({ ...limit, cost: 100 }),
  'a refusal beside another limit': (limiter, limit) =>
    limiter.consume([limit, { name: 'closed', limit: 0, window: '1m', key: 'bob' }]),
  'a peek': (limiter, limit) => limiter.peek(limit),
  'a charge': (limiter, limit) => limiter.consume(limit),
  'a keyed charge': (limiter, limit) => limiter.consume(limit, { idempotencyKey: 'order' }),
};

describeStores('a changed definition', (setUp) => {
  const base = { name: 'api', limit: 100, key: 'ann' };
  const month = { ...base, window: 'month', journal: true, hold: '1m', retain: '1d' };
  const longer = { ...month, retain: '90d' };
  const usedIn = async (limiter, limit) => (await limiter.usage(limit)).flatMap(({ used }) => used || []);
  const brief = async (limiter, entry) =>
    (await linesOf(limiter, entry)).map(({ verb, amount }) => `${verb} ${amount}`);

  describe.each(Object.entries(MEETINGS))('that is first met by %s', (how, meet) => {
    const used = how.endsWith('charge') ? 100 : 99;
    async function change(before, after, laterMs) {
      const { limiter, pass } = withPassingTime(setUp);
      await limiter.consume({ ...before, cost: 99 });
      await meet(limiter, after);
      await pass(laterMs);
      return limiter;
    }

    test.each([{}, { blockFor: '1s' }])(
      'weighs a fixed window on the sliding one after it, with %j',
      async (fields) => {
        const sliding = { ...base, window: '1h', algorithm: 'sliding', ...fields };
        const limiter = await change({ ...base, window: '1h' }, sliding, 70 * MINUTE);
        expect((await standing(limiter, sliding)).used).toBe(75);
      },
    );

    test.each([{}, { hold: '1m' }])('counts a day until it ends further west, with %j', async (fields) => {
      const west = { ...base, window: 'day', timeZone: 'America/Los_Angeles', ...fields };
      const limiter = await change({ ...west, timeZone: 'Europe/Paris' }, west, 14 * HOUR);
      expect((await standing(limiter, west)).used).toBe(used);
    });

    test.each([{ journal: false }, { hold: undefined }, {}])('keeps a month for 90 days, with %j', async (fields) => {
      const after = { ...longer, ...fields };
      const limiter = await change(month, after, 90 * DAY);
      expect(await usedIn(limiter, after)).toEqual([used]);
      if (after.journal) expect(await brief(limiter, after)).toEqual(['consume 99', 'consume 1'].slice(0, used - 98));
    });

    test('does not cut 90 days back to one', async () => {
      const limiter = await change(longer, month, 90 * DAY);
      expect(await brief(limiter, longer)).toEqual(['consume 99', 'consume 1'].slice(0, used - 98));
    });

    test('does not cut a retained window back to a sliding one', async () => {
      const retained = { ...base, window: '1h', retain: '2d' };
      const limiter = await change(retained, { ...base, window: '1h', algorithm: 'sliding' }, DAY);
      expect(await usedIn(limiter, retained)).toEqual([used]);
    });

    test.each([
      ['1s', 1100],
      ['1h', 66 * MINUTE],
    ])('refills a bucket that is slowed from 100 to 1 in %s at the slower rate', async (window, laterMs) => {
      const slow = { ...base, algorithm: 'token-bucket', window, limit: 1, burst: 100 };
      const limiter = await change({ ...slow, limit: 100 }, slow, laterMs);
      expect(admitted(await times(100, () => limiter.consume(slow)))).toBe(101 - used);
    });
  });

  test.each(['settle', 'cancel'])('keeps a month and its journal for 90 days after an older %s', async (verb) => {
    const { limiter, pass } = withPassingTime(setUp);
    const { reservationId } = await limiter.reserve({ ...month, cost: 7 });
    await limiter.consume({ ...longer, cost: 2 });
    await limiter[verb](reservationId);
    await pass(90 * DAY);
    expect(await brief(limiter, longer)).toEqual(verb === 'settle' ? ['consume 2', 'settle 7'] : ['consume 2']);
  });

  test('keeps past windows for longer once their usage is read', async () => {
    const { limiter, pass } = withPassingTime(setUp);
    await limiter.consume({ ...month, cost: 7 });
    await pass(7 * DAY);
    await limiter.usage(longer);
    await pass(80 * DAY);
    expect(await brief(limiter, longer)).toEqual(['consume 7']);
  });

  test('keeps the window before for a sliding limit that finds it', async () => {
    const { limiter, pass } = withPassingTime(setUp);
    const sliding = { ...base, window: '1h', algorithm: 'sliding' };
    await limiter.consume({ ...base, window: '1h', retain: '10m', cost: 100 });
    await pass(60 * MINUTE);
    await limiter.consume(sliding);
    await pass(25 * MINUTE);
    expect((await standing(limiter, sliding)).used).toBe(51);
  });

  test('keeps a slowed bucket after a charge at the old rate', async () => {
    const { limiter, pass } = withPassingTime(setUp);
    const slow = { ...base, algorithm: 'token-bucket', window: '1h', limit: 1, burst: 100 };
    await limiter.consume({ ...slow, cost: 50 });
    await limiter.consume({ ...slow, limit: 100 });
    await pass(2 * HOUR);
    expect((await standing(limiter, slow)).used).toBe(49);
  });

  test('fires no mark again in another zone', async () => {
    const { limiter, pass } = withPassingTime(setUp);
    const marks = [];
    limiter.on('threshold', ({ mark }) => marks.push(mark));
    const west = { ...base, window: 'day', timeZone: 'America/Los_Angeles', notifyAt: ['50%'] };
    await limiter.consume({ ...west, timeZone: 'Europe/Paris', cost: 60 });
    await limiter.consume(west);
    await pass(14 * HOUR);
    expect((await limiter.consume(west)).limits[0].used).toBe(62);
    expect(marks).toEqual(['50%']);
  });

  test('remembers a strike for the quiet spell of a longer lock-out', async () => {
    const { limiter, pass } = withPassingTime(setUp);
    const login = { ...base, limit: 1, window: '1m', blockFor: ['1m', '1h'] };
    await inTurn(2, () => limiter.consume({ ...login, blockFor: '1m' }));
    await limiter.consume(login);
    await pass(30 * MINUTE);
    expect((await inTurn(2, () => limiter.consume(login)))[1].retryAfterMs).toBe(HOUR);
  });

  describe('of a counter', () => {
    test.each([1, -9])('keeps its day until that ends further west, once it is given %i', async (delta) => {
      const { limiter, pass } = withPassingTime(setUp);
      const earned = (timeZone) => limiter.counter({ name: 'earned', window: 'day', timeZone });
      await earned('Europe/Paris').add('ann', 5);
      const { value } = await earned('America/Los_Angeles').add('ann', delta);
      await pass(14 * HOUR);
      expect([value, await earned('America/Los_Angeles').get('ann')]).toEqual(delta > 0 ? [6, 6] : [5, 5]);
    });

    test('keeps the lines of a longer retain, whoever reads or writes next', async () => {
      const { limiter, pass } = withPassingTime(setUp);
      const wallet = (retain) => limiter.counter({ name: 'wallet', retain, journal: true, hold: '5d' });
      // Redis trims a stream by whole nodes of 100 lines.
      await times(250, () => wallet('1d').add('ann', 1));
      const { reservationId } = await limiter.reserve({ counter: wallet('1d'), key: 'ann' });
      await wallet('90d').get('ann');
      await pass(3 * DAY);
      await limiter.settle(reservationId);
      await wallet('1d').add('ann', 2);
      await pass(80 * DAY);
      const lines = await brief(limiter, { counter: wallet('90d'), key: 'ann' });
      expect(lines).toEqual([...Array(250).fill('add 1'), 'settle -1', 'add 2']);
    });

    test('that has lost its ttl lasts for good from its next change, and not from a read or an older settle', async () => {
      const { limiter, pass } = withPassingTime(setUp);
      const [trial, credit] = ['1h', undefined].map((ttl) => limiter.counter({ name: 'credit', ttl, hold: '1m' }));
      const keys = ['added', 'set', 'read', 'settled'];
      await Promise.all(keys.map((key) => trial.set(key, 5)));
      await credit.add('added', 1);
      await credit.set('set', 7);
      await credit.get('read');
      await limiter.settle((await limiter.reserve({ counter: trial, key: 'settled' })).reservationId);
      await pass(2 * HOUR);
      expect((await credit.read(keys)).map(({ value }) => value)).toEqual([6, 7, 0, 0]);
    });
  });
});
