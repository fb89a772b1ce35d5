import { admitted, describeStores, standing, times } from '../support/stores';

const jobs = { name: 'jobs', limit: 3, key: 'ann', algorithm: 'concurrency', hold: '1m' };

describeStores('a concurrency limit', (setUp) => {
  test('admits as many as it has slots, and has no time of reset', async () => {
    const { limiter } = setUp();
    const decisions = await times(10, () => limiter.consume(jobs));
    expect(admitted(decisions)).toBe(3);
    expect(decisions[9].limits).toEqual([
      { name: 'jobs', allowed: false, limit: 3, used: 3, remaining: 0, resetAfterMs: null },
    ]);
  });

  test.each([
    ['settle', (limiter, decision) => limiter.settle(decision.reservationId, 99)],
    ['cancel', (limiter, decision) => limiter.cancel(decision.reservationId)],
    ['refund', (_limiter, decision) => decision.refund()],
  ])('%s frees the slots of its own decision, once', async (_verb, free) => {
    const { limiter } = setUp();
    const decision = await limiter.consume({ ...jobs, cost: 2 });
    await limiter.consume(jobs);
    await times(3, () => free(limiter, decision));
    expect((await standing(limiter, jobs)).used).toBe(1);
  });

  test('each slot lapses at its own time, and the wait is for as many as the cost needs', async () => {
    const { limiter, clock } = setUp();
    for (let slot = 0; slot < 3; slot++) {
      await limiter.consume(jobs);
      clock.advance(10_000);
    }
    const refusals = await times(4, (index) => limiter.consume({ ...jobs, cost: index + 1 }));
    expect(refusals.map(({ retryAfterMs }) => retryAfterMs)).toEqual([30_000, 40_000, 50_000, null]);
    clock.advance(30_000);
    expect(admitted(await times(3, () => limiter.consume(jobs)))).toBe(1);
  });

  test('freeing a slot that has lapsed does not free its successor’s', async () => {
    const { limiter, clock } = setUp();
    const slow = await limiter.consume({ ...jobs, cost: 3 });
    clock.advance(60_000);
    await limiter.consume({ ...jobs, cost: 3 });
    await slow.refund();
    expect((await standing(limiter, jobs)).used).toBe(3);
  });

  test('settling frees the slot and keeps what the other limits were charged', async () => {
    const { limiter } = setUp();
    const all = [jobs, { name: 'calls', limit: 9, window: '1m', key: 'ann' }];
    await limiter.settle((await limiter.consume(all)).reservationId);
    expect((await limiter.peek(all)).limits.map(({ used }) => used)).toEqual([0, 1]);
  });

  test('a slot can be freed after a shorter one in its decision has lapsed', async () => {
    const { limiter, clock } = setUp();
    const long = { ...jobs, key: 'team', hold: '1h' };
    const { reservationId } = await limiter.consume([jobs, long]);
    clock.advance(60_000);
    expect(await limiter.settle(reservationId)).toEqual({ status: 'settled' });
    expect((await standing(limiter, long)).used).toBe(0);
  });

  test('a slot can be freed after the reservation beside it has lapsed', async () => {
    const { limiter, clock } = setUp();
    const budget = { name: 'tokens', limit: 99, window: 'day', key: 'ann', hold: '10s' };
    const { reservationId } = await limiter.reserve([jobs, budget]);
    clock.advance(10_000);
    expect(await limiter.settle(reservationId, 5)).toEqual({ status: 'settled', late: true });
    expect((await limiter.peek([jobs, budget])).limits.map(({ used }) => used)).toEqual([0, 5]);
  });
});
