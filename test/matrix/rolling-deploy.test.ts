/** During a deploy, the last release and the present code share one keyspace. Neither may fail or miscount. */
import fc from 'fast-check';
import { createLimiter } from 'tallygate';
import { describeKeyspaces } from '../support/keyspaces';
import { seeded } from '../support/property';
import { buildCommit, LAST_RELEASE, useRelease } from '../support/release';
import { admitted, inTurn, linesOf, standing, times } from '../support/stores';
import { deploys, runDeploy, VERSIONS } from './deploy-ledger';

jest.setTimeout(600_000);

const release = useRelease(LAST_RELEASE);

const REPLAYS = ['consume', 'reserve', 'add', 'transfer'].map((verb) => `${verb} replayed`);
const CROSSINGS = ['settled', 'settled late', 'cancelled', 'amended', ...REPLAYS].flatMap((outcome) =>
  VERSIONS.map((version) => `${outcome} by ${version}`),
);

describeKeyspaces([undefined, 12], (newKeyspace) => {
  /** The release is there first, as in a deploy. */
  async function deploy(createPresent = createLimiter) {
    const { clock, open } = await newKeyspace();
    return { clock, open, release: await open(release.createLimiter), present: await open(createPresent) };
  }

  function check(crossings, createPresent = createLimiter) {
    const property = fc.asyncProperty(deploys, async (program) => {
      const { clock, release, present } = await deploy(createPresent);
      await runDeploy(program, { release, present }, clock, crossings);
    });
    return fc.check(property, { ...seeded(80), endOnFailure: true });
  }

  test('every answer and count is right, whichever version serves a step', async () => {
    const crossings = new Set();
    const report = await check(crossings);
    if (report.failed) throw new Error(`${report.errorInstance.message}\n${fc.defaultReportMessage(report)}`);
    expect(CROSSINGS.filter((crossing) => !crossings.has(crossing))).toEqual([]);
  });

  test('the release counts exactly beside jobs that are paced, settles one, and passes over a pause', async () => {
    const { clock, release, present } = await deploy();
    const vendor = { name: 'vendor', key: 'a', limit: 10, window: '1m', hold: '1m' };
    await present.run({ ...vendor, cost: 5 }, async ({ reservationId }) => {
      expect(await release.settle(reservationId, 3)).toMatchObject({ status: 'settled' });
    });
    await release.override({ key: 'a', name: 'vendor' }, { limit: 12 });
    await present.pause(vendor, '10s');
    await release.override({ key: 'b' }, { limit: 0 });
    expect((await release.overrides()).map(({ key }) => key)).toEqual(['a', 'b', '~pause/a']);
    expect(admitted(await times(20, () => release.consume(vendor)))).toBe(9);
    expect((await present.peek(vendor)).reason).toBe('blocked');
    clock.advance(10_000);
    expect(await standing(present, vendor)).toMatchObject({ used: 12 });
  });

  test.each([
    ['writes other keys', (options) => createLimiter({ ...options, prefix: `${options.prefix}x` })],
    ['forgets idempotency keys sooner', (options) => createLimiter({ ...options, idempotencyTtl: '10s' })],
  ])('a version that %s is caught', async (_, createPresent) => {
    const { errorInstance } = await check(new Set(), createPresent);
    expect(errorInstance).toHaveProperty('matcherResult');
  });

  test.each([
    { window: '1d' },
    { window: '1d', align: 'first-hit' },
    { window: '1d', algorithm: 'sliding' },
    { window: '1d', algorithm: 'sliding-log' },
    { window: '1d', algorithm: 'token-bucket' },
    { algorithm: 'concurrency', hold: '1m' },
  ])('a race between the versions admits exactly the limit of %j', async (shape) => {
    const { release, present } = await deploy();
    const limit = { name: 'api', key: 'a', limit: 50, ...shape };
    expect(admitted(await times(200, (index) => (index % 2 ? release : present).consume(limit)))).toBe(50);
  });

  test.each([1, 3])('a race between the versions sells a stock of %i shards exactly', async (shards) => {
    const { release, present } = await deploy();
    const stocks = [release, present].map((limiter) => limiter.counter({ name: 'stock', shards }));
    await stocks[0].set('tv', 30);
    const sell = (index) => stocks[index % 2].add('tv', -1);
    const sales = [...(await times(40, sell)), ...(await inTurn(10, sell))];
    expect(sales.filter(({ ok }) => ok)).toHaveLength(30);
    expect(await Promise.all(stocks.map((stock) => stock.get('tv')))).toEqual([0, 0]);
  });

  test('orders that race on both versions at once pay once for each item', async () => {
    const { release, present } = await deploy();
    const shops = [release, present].map((limiter) => ({
      limiter,
      stock: limiter.counter({ name: 'stock' }),
      wallet: limiter.counter({ name: 'wallet' }),
    }));
    await shops[0].stock.set('tv', 12);
    await times(20, (buyer) => shops[0].wallet.set(buyer, 25));
    const order = (buyer) =>
      times(2, (index) => {
        const { limiter, stock, wallet } = shops[(buyer + index) % 2];
        const lines = [
          { counter: wallet, key: buyer, cost: 10 },
          { counter: stock, key: 'tv' },
        ];
        return limiter.consume(lines, { idempotencyKey: `order-${buyer}` });
      });
    const raced = await times(20, order);
    expect(raced.flat().filter(({ degraded }) => degraded)).toEqual([]);
    // Across slots a race may refuse too many, so each buyer asks again.
    const served = (await inTurn(20, order)).map((decisions) => admitted(decisions) > 0);
    expect(served.filter(Boolean)).toHaveLength(12);
    for (const { stock, wallet } of shops) {
      expect(await stock.get('tv')).toBe(0);
      expect(await times(20, (buyer) => wallet.get(buyer))).toEqual(served.map((isServed) => (isServed ? 15 : 25)));
    }
  });

  describe.each([VERSIONS, VERSIONS.toReversed()])('what the %s version writes, the %s version honours', (from, to) => {
    test('a lock-out and its strikes', async () => {
      const { clock, [from]: writer, [to]: reader } = await deploy();
      const login = { name: 'login', key: 'a', limit: 1, window: '1d', blockFor: ['1m', '1h'] };
      await inTurn(2, () => writer.consume(login));
      expect(await reader.consume({ ...login, limit: 5 })).toMatchObject({ reason: 'blocked', retryAfterMs: 60_000 });
      clock.advance(60_000);
      await reader.consume(login);
      expect(await writer.peek({ ...login, limit: 5 })).toMatchObject({ reason: 'blocked', retryAfterMs: 3_600_000 });
    });

    test('a grant and a release, each made once', async () => {
      const { [from]: writer, [to]: reader } = await deploy();
      const plan = { name: 'plan', key: 'a', limit: 10, window: 'month' };
      await writer.consume({ ...plan, cost: 8 });
      for (const limiter of [writer, reader]) {
        await limiter.grant(plan, 5, { idempotencyKey: 'pack' });
        await limiter.release(plan, 2, { idempotencyKey: 'return' });
      }
      expect(await standing(reader, plan)).toMatchObject({ limit: 15, used: 6 });
    });

    test('a journal, past usage and the marks that have fired', async () => {
      const { clock, [from]: writer, [to]: reader } = await deploy();
      const books = { retain: '7d', journal: true, notifyAt: [3, 6] };
      const plan = { name: 'plan', key: 'a', limit: 10, window: 'day', ...books };
      const marks = [];
      for (const limiter of [writer, reader]) limiter.on('threshold', ({ mark }) => marks.push(mark));
      await writer.consume({ ...plan, cost: 4 }, { label: 'one' });
      await reader.consume({ ...plan, cost: 3 }, { label: 'two' });
      clock.advance(86_400_000);
      expect(marks).toEqual([3, 6]);
      expect((await reader.usage(plan)).slice(-2)).toMatchObject([{ used: 7 }, { used: 0 }]);
      expect(await linesOf(reader, plan)).toMatchObject([
        { amount: 4, label: 'one' },
        { amount: 3, label: 'two' },
      ]);
    });

    test('a ban and a limit of a key’s own', async () => {
      const { open, [from]: writer } = await deploy();
      await writer.override({ key: 'a' }, { limit: 0 });
      await writer.override({ key: 'b', name: 'api' }, { limit: 500, for: '1d', note: 'ticket 812' });
      const reader = await open(to === 'release' ? release.createLimiter : createLimiter);
      const api = { name: 'api', limit: 10, window: '1m' };
      expect(await reader.consume({ ...api, key: 'a' })).toMatchObject({ allowed: false, reason: 'blocked' });
      expect(await standing(reader, { ...api, key: 'b' })).toMatchObject({ limit: 500 });
    });
  });
});

test('a history without the release is reported, with the fix', () => {
  expect(() => buildCommit('0000000', release.folder)).toThrow(
    /Commit 0000000 could not be read.*git fetch --unshallow/s,
  );
});
