import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, within } from '../support/faults';
import { countAttempts, forget, isOpen } from '../support/local';
import { admitted, describeStores, standing, times } from '../support/stores';

const rate = { name: 'rate', limit: 2, window: 40, key: 'ann' };
const daily = { name: 'daily', limit: 2, window: '1d', key: 'ann' };
const slots = { name: 'slots', limit: 1, algorithm: 'concurrency', hold: '1h', key: 'ann' };
const PATIENT = { maxWait: '20s' };
const FOREVER = { maxWait: Infinity };

describeStores('waiting', (make) => {
  test.each([
    { algorithm: 'fixed' },
    { align: 'first-hit' },
    { algorithm: 'sliding' },
    { algorithm: 'sliding-log' },
    { algorithm: 'token-bucket' },
    { lease: 2 },
  ])('on %j, a call passes once there is room, and makes one decision event', async (fields) => {
    const { limiter, clock } = make();
    const limit = { ...rate, ...fields };
    await limiter.consume({ ...limit, cost: 2 });
    const events = [];
    limiter.on('decision', ({ allowed }) => events.push(allowed));
    const waiting = limiter.consume(limit, PATIENT);
    expect(await isOpen(waiting, 60)).toBe(true);
    clock.advance(80);
    expect(await waiting).toMatchObject({ allowed: true, limits: [{ used: 1 }] });
    expect(events).toEqual([true]);
  });

  test('waiters are served in order, so small ones do not starve a large one', async () => {
    const { limiter } = make();
    const wide = { ...slots, limit: 3 };
    const first = await limiter.consume(wide);
    const order = [];
    const runs = [3, 1, 1, 3, 1].map((cost, index) => limiter.run({ ...wide, cost }, () => order.push(index)));
    expect(await isOpen(Promise.any(runs))).toBe(true);
    await first.refund();
    await Promise.all(runs);
    expect(order).toEqual([0, 1, 2, 3, 4]);
  });

  test('the same keys in another order share a queue, and a refusal has the order of its own call', async () => {
    const { limiter } = make();
    await limiter.consume({ ...slots, limit: 2 });
    const large = limiter.consume([daily, { ...slots, limit: 2, cost: 2 }], FOREVER).catch(() => undefined);
    await eventually(async () => {
      const small = await limiter.consume([{ ...slots, limit: 2 }, daily], { maxWait: 50 });
      await small.refund();
      expect(small).toMatchObject({ allowed: false, limits: [{ name: 'slots' }, { name: 'daily', used: 0 }] });
    });
    await limiter.close();
    await large;
  });

  test.each([
    ['a rate', () => ({ ...rate, limit: 10, window: 20 })],
    ['a bucket', () => ({ ...rate, limit: 1, window: 3, algorithm: 'token-bucket' })],
    ['slots', () => ({ ...slots, limit: 5 })],
    [
      'a mix',
      () => [
        { ...rate, limit: 10, window: 20, algorithm: 'sliding-log' },
        { ...slots, limit: 5 },
      ],
    ],
    [
      'shared slots and a limit each',
      (key) => [
        { ...slots, limit: 5 },
        { ...daily, key },
      ],
    ],
  ])('100 waiters on %s take at most 300 decisions', async (_, limitsOf) => {
    const { limiter } = make({ clock: () => Date.now() });
    const attempts = countAttempts(limiter);
    expect(await times(100, (index) => limiter.run(limitsOf(index), () => sleep(2, 1)))).toHaveLength(100);
    expect(attempts.count).toBeLessThanOrEqual(300);
  });

  test('with room to spare, calls that may wait go together', async () => {
    const { limiter } = make();
    await limiter.ready();
    const calls = [];
    limiter.on('call', (call) => calls.push(call));
    expect(admitted(await times(200, () => limiter.consume({ ...daily, limit: 1000 }, PATIENT)))).toBe(200);
    expect(calls.length).toBeLessThan(10);
  });

  test.each([
    ['a refund', (_limiter, held) => held.refund()],
    ['a reset', (limiter) => limiter.reset(daily)],
    ['a grant', (limiter) => limiter.grant(daily, 1)],
  ])('%s in this process wakes a waiter at once', async (_, makeRoom) => {
    const { limiter } = make();
    const held = await limiter.consume({ ...daily, cost: 2 });
    const waiting = limiter.consume(daily, FOREVER);
    await limiter.peek(daily);
    await sleep(10);
    const attempts = countAttempts(limiter);
    await makeRoom(limiter, held);
    await sleep(0);
    expect(attempts.count).toBeGreaterThan(0);
    expect((await waiting).allowed).toBe(true);
  });

  test('a change of rules makes the waiters of that key ask again', async () => {
    const { limiter } = make();
    await limiter.consume({ ...daily, cost: 2 });
    const waiting = limiter.consume(daily, FOREVER).catch(() => undefined);
    await limiter.peek(daily);
    await sleep(10);
    const attempts = countAttempts(limiter);
    forget(limiter, ['ann']);
    await sleep(0);
    expect(attempts.count).toBe(1);
    await limiter.close();
    await waiting;
  });

  test('reserve waits for stock that an open reservation gives back', async () => {
    const { limiter } = make();
    const counter = limiter.counter({ name: 'stock', hold: '1h' });
    await counter.set('sku', 1);
    const { reservationId } = await limiter.reserve({ counter, key: 'sku' });
    const waiting = limiter.reserve({ counter, key: 'sku' }, PATIENT);
    expect(await isOpen(waiting)).toBe(true);
    await limiter.cancel(reservationId);
    expect(await limiter.settle((await waiting).reservationId)).toMatchObject({ status: 'settled' });
    expect(await limiter.reserve({ counter, key: 'sku' }, FOREVER)).toMatchObject({ retryAfterMs: null });
  });

  test('a wait that is known to be too long is refused at once, and so are those behind it', async () => {
    const { limiter } = make();
    const hourly = { ...daily, window: '1h' };
    await limiter.consume({ ...hourly, cost: 2 });
    const attempts = countAttempts(limiter);
    const refusals = await within(
      5000,
      times(50, () => limiter.consume(hourly, { maxWait: '10m' })),
    );
    expect(refusals.map(({ reason }) => reason)).toEqual(Array(50).fill('exhausted'));
    expect(refusals[0].retryAfterMs).toBeCloseTo(55 * 60_000, -4);
    expect(attempts.count).toBe(1);
  });

  test('a place too far back in the queue is refused at once', async () => {
    const { limiter } = make();
    const minutely = { ...daily, window: '1m' };
    await limiter.consume({ ...minutely, cost: 2 });
    const calls = Array.from({ length: 6 }, () => limiter.consume(minutely, { maxWait: '90s' }));
    const ends = Promise.allSettled(calls);
    expect(admitted(await within(5000, Promise.all(calls.slice(4))))).toBe(0);
    await limiter.close();
    expect((await ends).map(({ status }) => status)).toEqual([...Array(4).fill('rejected'), 'fulfilled', 'fulfilled']);
  });

  test('a cost that can never fit does not wait, first in the queue or not', async () => {
    const { limiter } = make();
    const held = await limiter.consume(slots);
    expect((await limiter.consume({ ...slots, cost: 2 }, FOREVER)).reason).toBe('cost-exceeds-limit');
    const waiting = limiter.consume(slots, FOREVER);
    expect((await limiter.consume({ ...slots, cost: 2 }, FOREVER)).reason).toBe('cost-exceeds-limit');
    await held.refund();
    expect((await waiting).allowed).toBe(true);
  });

  test('when maxWait is up the call is refused uncharged, and a smaller one behind it goes on', async () => {
    const { limiter } = make();
    const wide = { ...slots, limit: 2 };
    await limiter.consume(wide);
    const [large, small] = await Promise.all([
      limiter.consume({ ...wide, cost: 2 }, { maxWait: 40 }),
      limiter.consume(wide, PATIENT),
    ]);
    expect([large.reason, small.allowed]).toEqual(['exhausted', true]);
    expect((await standing(limiter, wide)).used).toBe(2);
  });

  test('a caller that its own limit holds up does not hold up others on a shared one', async () => {
    const { limiter } = make();
    await limiter.consume({ ...daily, cost: 2 });
    const stuck = limiter.consume([slots, daily], FOREVER).catch(({ code }) => code);
    expect((await limiter.consume([slots, { ...daily, key: 'bob' }], PATIENT)).allowed).toBe(true);
    await limiter.close();
    expect(await stuck).toBe('LIMITER_CLOSED');
  });

  test('an abort rejects with its reason and charges nothing: before, while asking and while waiting', async () => {
    const { limiter } = make();
    const reason = new Error('gone');
    await expect(limiter.consume(slots, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

    const asking = new AbortController();
    const call = limiter.consume([slots, daily], { ...PATIENT, signal: asking.signal });
    asking.abort(reason);
    await expect(call).rejects.toBe(reason);
    await limiter.flush();
    expect((await limiter.peek([slots, daily])).limits.map(({ used }) => used)).toEqual([0, 0]);

    const held = await limiter.consume(slots);
    const waiting = new AbortController();
    const calls = times(20, () =>
      limiter.consume(slots, { ...PATIENT, signal: waiting.signal }).catch((error) => error),
    );
    const last = limiter.consume(slots, PATIENT);
    await sleep(10);
    waiting.abort(reason);
    expect(await calls).toEqual(Array(20).fill(reason));
    await held.refund();
    expect((await last).allowed).toBe(true);
  });

  test('to wait earns no lock-out, but to be refused in the end does', async () => {
    const { limiter, clock } = make();
    const login = { ...rate, limit: 1, blockFor: '1h' };
    await limiter.consume(login);
    const waiting = limiter.consume(login, PATIENT);
    expect(await isOpen(waiting, 60)).toBe(true);
    clock.advance(40);
    expect((await waiting).allowed).toBe(true);
    expect((await limiter.consume(login, { maxWait: 5 })).retryAfterMs).toBe(3_600_000);
  });

  test('a replay is answered as one, even where its wait would be too long', async () => {
    const { limiter } = make();
    const order = { idempotencyKey: 'order', maxWait: '1s' };
    await limiter.consume({ ...daily, cost: 2 }, order);
    const waiting = limiter.consume(daily, FOREVER).catch(() => undefined);
    expect((await limiter.consume({ ...daily, cost: 2 }, order)).replayed).toBe(true);
    await limiter.close();
    await waiting;
  });

  test('each wait ends with one event', async () => {
    const { limiter } = make();
    const events = [];
    limiter.on('wait', (event) => events.push(event));
    await limiter.consume([slots, daily], PATIENT);
    await limiter.consume(slots, { maxWait: 30 });
    await limiter.consume(slots, { ...PATIENT, signal: AbortSignal.abort() }).catch(() => undefined);
    await limiter.consume(slots, { maxWait: 0 });
    await Promise.allSettled([limiter.consume(slots, PATIENT), limiter.close()]);
    expect(events.map(({ status }) => status)).toEqual(['allowed', 'refused', 'aborted', 'error']);
    expect(events[0].limits).toEqual(['slots', 'daily']);
    expect(events[1].durationMs).toBeGreaterThan(25);
  });
});

describeStores('run', (make) => {
  test('never has more at once than the limit, and frees the slot of work that throws', async () => {
    const { limiter } = make();
    let [running, most] = [0, 0];
    async function work(index) {
      most = Math.max(most, ++running);
      await sleep(3);
      running--;
      if (index % 2) throw new Error('failed');
      return index;
    }
    const results = await times(20, (index) => limiter.run({ ...slots, limit: 3 }, () => work(index)).catch(() => -1));
    expect(results).toEqual(Array.from({ length: 20 }, (_, index) => (index % 2 ? -1 : index)));
    expect([most <= 3, (await standing(limiter, slots)).used]).toEqual([true, 0]);
  });

  test('throws REFUSED with the decision, and does not start the work', async () => {
    const { limiter } = make();
    const work = jest.fn();
    await expect(limiter.run({ ...daily, cost: 3 }, work)).rejects.toMatchObject({
      code: 'REFUSED',
      message: 'refused by "daily" (cost-exceeds-limit): waiting cannot help',
      decision: { allowed: false, reason: 'cost-exceeds-limit' },
    });
    expect(work).not.toHaveBeenCalled();
  });

  test('keeps a slot for longer than its hold', async () => {
    const { limiter, clock } = make();
    const brief = { ...slots, hold: 60 };
    await limiter.run(brief, async () => {
      for (let step = 0; step < 3; step++) {
        clock.advance(40);
        await eventually(async () => expect((await limiter.peek(brief)).retryAfterMs).toBe(60));
      }
    });
    expect((await standing(limiter, brief)).used).toBe(0);
  });

  test('an estimate stands unless the work settles it', async () => {
    const { limiter, clock } = make();
    const tokens = { ...daily, limit: 100, cost: 10, hold: '1m' };
    await limiter.run([tokens, slots], ({ reservationId }) => limiter.settle(reservationId, 3));
    await limiter.run([tokens, slots], () => undefined);
    clock.advance(120_000);
    expect((await standing(limiter, tokens)).used).toBe(13);
  });

  test.each([
    [{ maxWait: 'soon' }, /^maxWait "soon" is not a duration/],
    [{ maxWait: -1 }, /^maxWait -1 is not a duration/],
    [{ maxWait: '30d' }, /from 1ms to 24d/],
    [{ signal: new AbortController() }, /give an AbortSignal, such as controller.signal/],
    [{ priority: 'high' }, /^priority "high" is not valid: give a whole number/],
    [{ timeout: '1s' }, /"timeout" is not an option of run/],
  ])('refuses the options %j', async (options, message) => {
    await expect(make().limiter.run(daily, () => 1, options)).rejects.toThrow(message);
  });

  test('takes maxWait as people type it, and charges nothing for work that is no function', async () => {
    const { limiter } = make();
    await expect(limiter.run(daily, Promise.resolve())).rejects.toThrow('work (a promise) is not valid');
    const ample = { ...daily, limit: 9 };
    for (const maxWait of ['0', '0s', ' 5 S ', '250', 'Infinity']) await limiter.run(ample, () => 1, { maxWait });
    expect((await standing(limiter, ample)).used).toBe(5);
  });
});
