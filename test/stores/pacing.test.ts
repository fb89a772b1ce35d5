import fc from 'fast-check';
import { isOpen, processesOf } from '../support/local';
import { seeded } from '../support/property';
import { admitted, describeRedis, describeStores, inTurn, standing, stored, times } from '../support/stores';

const vendor = { name: 'vendor', key: 'all', limit: 10, window: 1010 };
const NOW = { maxWait: 0 };

/** The decision of a job that does not wait. */
const tryJob = (limiter, limits, work = () => undefined) =>
  limiter
    .run(limits, async (decision) => (await work(decision)) ?? decision, NOW)
    .catch((error) => error.decision ?? Promise.reject(error));
const started = async (count, limiter, limits) => admitted(await times(count, () => tryJob(limiter, limits)));

/** Sets the clock so many milliseconds before a window ends. */
const beforeEdge = (clock, ms, window = vendor.window) => clock.advance(2 * window - (clock.now % window) - ms);

describeStores('pacing', (make) => {
  test.each([{}, { align: 'first-hit' }, { lease: 5 }, { hold: '1m' }, { retain: '1d', journal: true }])(
    'on %j, 10 per 1,010 ms start 10 from just before an edge, and the next 10 a whole window later',
    async (fields) => {
      const { limiter, clock } = make();
      const limit = { ...vendor, ...fields };
      beforeEdge(clock, vendor.window);
      // It starts a first-hit window, and is too old to count at the edge.
      expect(await started(1, limiter, limit)).toBe(1);
      clock.advance(vendor.window - 5);
      expect(await started(30, limiter, limit)).toBe(9);
      clock.advance(5);
      expect(await started(30, limiter, limit)).toBe(1);
      expect(await tryJob(limiter, limit)).toMatchObject({
        reason: 'exhausted',
        retryAfterMs: 1005,
        limits: [{ used: 1, remaining: 0 }],
      });
      clock.advance(1004);
      expect(await started(30, limiter, limit)).toBe(0);
      clock.advance(1);
      expect(await started(30, limiter, limit)).toBe(9);
    },
  );

  test('jobs that wait start as the earlier ones age', async () => {
    const { limiter, clock } = make();
    const limit = { ...vendor, window: 50 };
    beforeEdge(clock, 1, 50);
    const first = await times(10, () => limiter.run(limit, () => clock.now));
    const second = times(10, () => limiter.run(limit, () => clock.now));
    clock.advance(49);
    expect(await isOpen(second, 60)).toBe(true);
    clock.advance(1);
    expect(await second).toEqual(first.map((at) => at + 50));
  });

  test.each([
    [{ algorithm: 'fixed' }, 1010],
    [{ window: 'day' }, 86_400_000],
  ])('%j is not paced', async (fields, window) => {
    const { limiter, clock } = make();
    beforeEdge(clock, 1, window);
    expect(await started(11, limiter, { ...vendor, ...fields })).toBe(10);
    clock.advance(1);
    expect(await started(11, limiter, { ...vendor, ...fields })).toBe(10);
  });

  test('its count is shared with consume and peek, which are not paced', async () => {
    const { limiter, clock } = make();
    beforeEdge(clock, 1);
    await limiter.consume({ ...vendor, cost: 4 });
    expect(await started(10, limiter, vendor)).toBe(6);
    expect(await standing(limiter, vendor)).toMatchObject({ used: 10, allowed: false });
    clock.advance(1);
    expect(await started(10, limiter, vendor)).toBe(4);
    expect((await limiter.consume({ ...vendor, cost: 6 })).limits[0]).toMatchObject({ allowed: true, used: 10 });
  });

  test('a refund, a settlement from anywhere and a reset correct it', async () => {
    const { limiter, clock } = make();
    const tokens = { ...vendor, limit: 100, hold: '1m', cost: 60 };
    beforeEdge(clock, 3);
    await tryJob(limiter, tokens, ({ refund }) => refund());
    clock.advance(1);
    await tryJob(limiter, tokens, async ({ reservationId }) => {
      clock.advance(2);
      await limiter.settle(reservationId, 25);
    });
    expect((await tryJob(limiter, { ...tokens, cost: 76 })).retryAfterMs).toBe(1008);
    expect((await tryJob(limiter, { ...tokens, cost: 75 })).limits[0]).toMatchObject({ allowed: true, remaining: 0 });
    await limiter.reset(tokens);
    expect((await tryJob(limiter, { ...tokens, cost: 100 })).allowed).toBe(true);
  });

  test('a job that another limit refuses uses none of it', async () => {
    const { limiter, clock } = make();
    beforeEdge(clock, 1);
    const others = ['a', 'b', 'c'].flatMap((key) => [
      { name: 'none', key, limit: 1, window: 'day' },
      { name: 'slots', key, limit: 1, algorithm: 'concurrency', hold: '1h' },
    ]);
    for (const other of others) {
      await limiter.consume(other);
      for (const limits of [
        [vendor, other],
        [other, vendor],
      ])
        expect(await started(3, limiter, limits)).toBe(0);
    }
    clock.advance(1);
    const slots = { name: 'slots', key: 'd', limit: 20, algorithm: 'concurrency', hold: '1h' };
    expect(await started(10, limiter, [vendor, slots])).toBe(10);
    clock.advance(1009);
    expect((await tryJob(limiter, [slots, vendor])).retryAfterMs).toBe(1);
  });

  test.each([{}, { align: 'first-hit' }, { hold: '1m' }, { retain: '1d', journal: true }])(
    'on %j, a key’s first job keeps all of it, however often another limit refuses',
    async (fields) => {
      const { limiter, clock } = make();
      const daily = { ...vendor, limit: 2, window: '1d', ...fields };
      const slots = { name: 'slots', key: 'a', limit: 1, algorithm: 'concurrency', hold: '1h' };
      const taken = await limiter.consume(slots);
      for (let tries = 0; tries < 3; tries++) {
        expect((await tryJob(limiter, [slots, daily])).limits[1]).toMatchObject({ allowed: true, remaining: 2 });
        clock.advance(80);
      }
      await taken.refund();
      expect(await inTurn(3, () => started(1, limiter, [slots, daily]))).toEqual([1, 1, 0]);
    },
  );

  test('it follows an override and a grant, and a shadow limit only reports it', async () => {
    const { limiter, clock } = make();
    beforeEdge(clock, 1);
    await limiter.override({ key: 'all' }, { limit: 15, for: 100 });
    expect(await started(20, limiter, vendor)).toBe(15);
    clock.advance(1);
    expect((await tryJob(limiter, vendor)).retryAfterMs).toBe(1009);
    await limiter.grant(vendor, 2);
    expect(await started(20, limiter, vendor)).toBe(2);
    expect(await tryJob(limiter, { ...vendor, shadow: true })).toMatchObject({
      allowed: true,
      limits: [{ allowed: false }],
    });
  });

  test('to be held back by it alone earns no lock-out and reaches no mark', async () => {
    const { limiter, clock } = make();
    const [limit, marks] = [{ ...vendor, blockFor: '1h', notifyAt: ['100%'] }, []];
    beforeEdge(clock, 1);
    await started(10, limiter, limit);
    clock.advance(1);
    limiter.on('threshold', (event) => marks.push(event));
    expect(await tryJob(limiter, limit)).toMatchObject({ reason: 'exhausted', retryAfterMs: 1009 });
    expect([(await limiter.peek(limit)).allowed, marks]).toEqual([true, []]);
  });

  test('no span holds more than the limit, and no job is held back by over a hundredth of a window', () => {
    const step = fc.record({ afterMs: fc.oneof(fc.nat(12), fc.nat(600)), cost: fc.integer({ min: 1, max: 9 }) });
    const program = fc.tuple(fc.constantFrom(1, 30, 100_000), fc.array(step, { minLength: 30, maxLength: 60 }));
    return fc.assert(
      fc.asyncProperty(program, async ([unit, steps]) => {
        const { limiter, clock } = make();
        const [limit, starts] = [{ ...vendor, limit: 40 * unit, window: 1000 }, []];
        const within = (ms) => starts.reduce((sum, { at, cost }) => sum + (at + ms > clock.now ? cost : 0), 0);
        for (const step of steps) {
          const cost = step.cost * unit;
          clock.advance(step.afterMs);
          const { allowed, retryAfterMs } = await tryJob(limiter, { ...limit, cost });
          if (!allowed) {
            clock.advance(retryAfterMs - 1);
            expect(within(unit === 1 ? 1000 : 1010) + cost).toBeGreaterThan(limit.limit);
            clock.advance(1);
            expect((await tryJob(limiter, { ...limit, cost })).allowed).toBe(true);
          }
          starts.push({ at: clock.now, cost });
          expect(within(1000)).toBeLessThanOrEqual(limit.limit);
        }
      }),
      seeded(12),
    );
  });
});

describeRedis('pacing', (make) => {
  test('a start that is given back leaves no entry', async () => {
    const { limiter, clock, admins } = make({ prefix: 'entries' });
    const entries = async () =>
      (await Promise.all(admins.map((admin) => stored(admin, 'entries:*:pace')))).flatMap(Object.values);
    const refunded = () => tryJob(limiter, vendor, ({ refund }) => refund());
    await refunded();
    expect(await entries()).toEqual([]);
    const at = clock.now;
    await tryJob(limiter, vendor);
    clock.advance(1);
    await refunded();
    expect(await entries()).toEqual([`${at}:1 `]);
  });

  test('holds over all processes', async () => {
    const { limiters, clock } = processesOf(make, 3);
    const startedByAll = async () =>
      (await Promise.all(limiters.map((limiter) => started(10, limiter, vendor)))).reduce((a, b) => a + b);
    beforeEdge(clock, 1);
    expect(await startedByAll()).toBe(10);
    clock.advance(1009);
    expect(await startedByAll()).toBe(0);
    clock.advance(1);
    expect(await startedByAll()).toBe(10);
  });
});
