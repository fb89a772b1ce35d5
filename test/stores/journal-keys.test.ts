import { inTurn, linesOf, stored, storedUsage, times, useOpenRedis } from '../support/stores';

const DAY = 86_400_000;
const setUp = useOpenRedis();
const books = { retain: '3d', journal: true };
const limit = { name: 'tokens', limit: 1000, window: 'year', key: 'acme', ...books };

/** Each way in which the script reaches a journal, with the entry of a decision and how many of its keys expire. */
const ENTRIES = [
  ['a plain count', (_, more) => ({ ...limit, ...more }), 3],
  ['a count with a lock-out', (_, more) => ({ ...limit, blockFor: '1m', ...more }), 3],
  ['a count with marks', (_, more) => ({ ...limit, notifyAt: [999], ...more }), 3],
  ...['year', undefined].map((window) => [
    `a counter with the window ${window}`,
    (limiter, more) => ({
      counter: limiter.counter({ name: 'debt', lower: -1000, window, ...books, ...more }),
      key: 'acme',
    }),
    window ? 3 : 1,
  ]),
];

/** When each key that expires will, by the server's clock. */
async function expiries(admin) {
  const keys = Object.keys(await storedUsage(admin));
  const left = await Promise.all(keys.map((key) => admin.pttl(key)));
  return left.filter((ms) => ms >= 0).map((ms) => Date.now() + ms);
}

describe.each(ENTRIES)('the journal of %s', (_what, entryOf, expiring) => {
  test('has a line for each call, dated by the clock of Redis, whether calls share a script or not', async () => {
    const { limiter } = setUp({ clock: undefined });
    const entry = entryOf(limiter);
    const from = Date.now();
    await times(70, (index) => limiter.consume(entry, index % 7 ? undefined : { label: `call ${index}` }));
    await inTurn(3, () => limiter.consume({ ...entry, cost: 2 }));
    expect((await limiter.consume({ ...entry, cost: 999 })).allowed).toBe(false);
    const lines = await linesOf(limiter, entry, { from: from - DAY });
    expect(lines.map(({ amount }) => Math.abs(amount))).toEqual([...Array(70).fill(1), 2, 2, 2]);
    expect(lines.flatMap(({ label }) => label ?? [])).toEqual(Array.from({ length: 10 }, (_, at) => `call ${7 * at}`));
    expect(lines.filter(({ at }) => +at < from - 1 || +at > Date.now())).toEqual([]);
  });

  test.each([1, 30])('lasts as long as its value, and never less, when retain changes to %d days', async (days) => {
    const { limiter, admin } = setUp({ clock: undefined });
    await limiter.consume(entryOf(limiter));
    const before = await expiries(admin);
    await limiter.consume(entryOf(limiter, { retain: days * DAY }));
    const moves = (await expiries(admin)).map((at, index) => Math.round((at - before[index]) / DAY));
    expect(moves.map((move) => move + 0)).toEqual(Array(expiring).fill(Math.max(0, days - 3)));
  });

  test('expires, though it was turned on after the value was made', async () => {
    const { limiter, admin } = setUp();
    await limiter.consume(entryOf(limiter, { journal: false, retain: undefined }));
    await limiter.consume(entryOf(limiter));
    const [journal] = await admin.keys('*:journal');
    expect(await admin.pttl(journal)).toBeGreaterThan(3 * DAY);
  });

  test('leaves every count as it was, if its key is of another type', async () => {
    const { limiter, admin } = setUp();
    const both = [{ name: 'rate', limit: 5, window: '1m', key: 'acme' }, entryOf(limiter)];
    await limiter.consume(both);
    await admin.set((await admin.keys('*:journal'))[0], 'text');
    const before = await storedUsage(admin);
    await expect(limiter.consume(both)).rejects.toMatchObject({ code: 'CORRUPT_VALUE' });
    expect(await storedUsage(admin)).toEqual(before);
  });
});

test('without insights, only retained windows are published, for longer than their keys last', async () => {
  const { limiter, admin } = setUp();
  await limiter.consume([
    { ...limit, retain: '400d' },
    { name: 'rate', limit: 0, window: '1m', key: 'acme' },
  ]);
  await limiter.counter({ name: 'points', ...books }).add('acme', 1);
  await limiter.close();
  const brief = setUp().limiter;
  await brief.counter({ name: 'earned', window: '1h', retain: '1h' }).add('acme', 1);
  await brief.flush();
  const published = await stored(admin, 'tg:1:{~}:*');
  expect(Object.keys(published)).toEqual(['tg:1:{~}:~definitions']);
  expect(
    Object.values(published)[0]
      .join()
      .match(/(?<="name":")\w+/g)
      .sort(),
  ).toEqual(['earned', 'tokens']);
  expect(await admin.pttl('tg:1:{~}:~definitions')).toBeGreaterThan((366 + 400) * DAY);
});
