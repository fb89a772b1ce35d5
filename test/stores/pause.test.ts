import { eventually, within } from '../support/faults';
import { isOpen, processesOf } from '../support/local';
import { describeRedis, describeStores, START, standing, times } from '../support/stores';

const MINUTE = 60_000;
const vendor = { name: 'vendor', key: 'all', limit: 10, window: '1m' };
const asking = (headers) => new Response(null, { status: 429, headers });

describeStores('pause', (make) => {
  test.each([
    {},
    { align: 'first-hit' },
    { algorithm: 'sliding' },
    { algorithm: 'sliding-log' },
    { algorithm: 'token-bucket' },
    { algorithm: 'concurrency', window: undefined, hold: '1h' },
    { window: 'month' },
    { lease: 5 },
  ])('on %j, it refuses that key of that limit from the moment of the call until its end', async (fields) => {
    const { limiter, clock } = make({ cacheRefusals: '1h' });
    const limit = { ...vendor, ...fields };
    await limiter.consume(limit);
    const [paused, refusal] = await Promise.all([limiter.pause(limit, '30s'), limiter.consume(limit)]);
    expect(paused).toBe(30_000);
    expect(refusal).toMatchObject({ allowed: false, reason: 'blocked', retryAfterMs: 30_000 });
    expect((await limiter.consume({ ...limit, key: 'other' })).allowed).toBe(true);
    expect((await limiter.consume({ ...limit, name: 'other' })).allowed).toBe(true);
    clock.advance(29_999);
    expect((await limiter.peek(limit)).retryAfterMs).toBe(1);
    clock.advance(1);
    expect((await limiter.consume(limit)).allowed).toBe(true);
  });

  test('90 minutes and then 1 minute are 90 minutes, and the override of the key stays', async () => {
    const { limiter, clock } = make();
    const target = { key: 'all', name: 'vendor' };
    await limiter.override(target, { limit: 50 });
    expect(await limiter.pause(vendor, '90m')).toBe(90 * MINUTE);
    expect(await limiter.pause(vendor, '1m')).toBe(90 * MINUTE);
    expect(await limiter.overrides()).toEqual([{ ...target, limit: 50 }]);
    clock.advance(89 * MINUTE);
    expect(await limiter.peek(vendor)).toMatchObject({ reason: 'blocked', retryAfterMs: MINUTE });
    expect(await limiter.pause(vendor, '2m')).toBe(2 * MINUTE);
    clock.advance(2 * MINUTE);
    expect(await standing(limiter, vendor)).toMatchObject({ allowed: true, limit: 50 });
  });

  test('no override lifts or outranks it, and unblock lifts it and no ban', async () => {
    const { limiter } = make();
    const target = { key: 'all', name: 'vendor' };
    await limiter.pause(vendor, '1h');
    await limiter.override(target, { limit: Infinity });
    expect((await limiter.peek(vendor)).retryAfterMs).toBe(60 * MINUTE);
    await limiter.clearOverride(target);
    await limiter.override(target, { limit: 0, for: '1m' });
    expect((await limiter.peek(vendor)).retryAfterMs).toBe(60 * MINUTE);
    await limiter.unblock(vendor);
    expect((await limiter.peek(vendor)).retryAfterMs).toBe(MINUTE);
  });

  test('an unblock that follows before it is stored lifts it too', async () => {
    const { limiter } = make();
    await Promise.all([limiter.pause(vendor, '1h'), limiter.unblock(vendor)]);
    expect(await limiter.pause(vendor, 0)).toBe(0);
    expect((await limiter.consume(vendor)).allowed).toBe(true);
  });

  test('jobs sleep through it, unless they have too little time, and unblock wakes them', async () => {
    const { limiter } = make();
    const limits = [vendor, { name: 'slots', key: 'other', limit: 1, algorithm: 'concurrency', hold: '1h' }];
    const held = await limiter.consume(limits);
    const jobs = times(3, (job) => limiter.run(limits, () => job));
    const hasty = limiter.run(limits, () => 'ran', { maxWait: '10m' }).catch(({ decision }) => decision.reason);
    expect(await isOpen(hasty)).toBe(true);
    await limiter.pause(limits, '1h');
    await held.refund();
    expect(await within(5000, hasty)).toBe('blocked');
    expect(await isOpen(jobs)).toBe(true);
    await limiter.unblock(limits);
    expect(await jobs).toEqual([0, 1, 2]);
  });

  test.each([
    ['a response', asking({ 'Retry-After': '120' }), 120_000],
    ['Headers', new Headers({ 'Retry-After': '3' }), 3000],
    ["a response of Node's", { statusCode: 429, headers: { 'retry-after': '3' } }, 3000],
    ['an error with a response', Object.assign(new Error('429'), { response: asking({ 'Retry-After': '3' }) }), 3000],
    ['a record of headers', { 'Retry-After': 3 }, 3000],
    ['a response that asks for none', new Response('ok'), 0],
    ['a response that asks for a year', asking({ 'Retry-After': '31536000' }), 86_400_000],
    ['a week', ' 1 W ', 604_800_000],
    ['milliseconds with jitter', 1000.4, 1001],
    ['no time', '0s', 0],
    ['a time that has passed', -5, 0],
    ['a Date', new Date(START + 5000), 5000],
    ['a Date that has passed', new Date(START - 5000), 0],
  ])('takes %s', async (_, length, ms) => {
    const { limiter } = make();
    expect(await limiter.pause(vendor, length)).toBe(ms);
    expect((await limiter.peek(vendor)).retryAfterMs).toBe(ms || null);
  });

  test('names what is wrong with any other length, and pauses no counter', async () => {
    const { limiter } = make();
    for (const length of [undefined, null, new Date(NaN), Promise.resolve(), true])
      await expect(limiter.pause(vendor, length)).rejects.toThrow(/^pause .* is not valid: give a response/);
    for (const length of ['soon', NaN, Infinity])
      await expect(limiter.pause(vendor, length)).rejects.toThrow(/^pause .* is not a duration/);
    const counter = limiter.counter({ name: 'stock' });
    await expect(limiter.pause({ counter, key: 'sku' }, '1m')).rejects.toThrow('a counter cannot be paused');
    expect((await limiter.peek(vendor)).allowed).toBe(true);
  });
});

describeRedis('a pause, in other processes', (make) => {
  test('holds in a new one, is not shortened by one that has not heard of it, and is lifted by any', async () => {
    const [one, other, late] = processesOf(make, 3).limiters;
    await other.consume(vendor);
    await one.pause(vendor, '90m');
    expect(await other.pause(vendor, '1m')).toBe(90 * MINUTE);
    expect(await late.consume(vendor)).toMatchObject({ reason: 'blocked', retryAfterMs: 90 * MINUTE });
    await late.pause({ ...vendor, name: 'second' }, '1h');
    await other.unblock([vendor, { ...vendor, name: 'second' }]);
    await eventually(async () => expect((await late.peek([vendor, { ...vendor, name: 'second' }])).allowed).toBe(true));
  });

  test('refuses every decision that is made 2 s after it', async () => {
    const [one, other] = processesOf(make, 2).limiters;
    await other.consume(vendor);
    await one.pause(vendor, '1h');
    const pausedAt = performance.now();
    let lastAllowedAt = pausedAt;
    await eventually(async () => {
      const askedAt = performance.now();
      const { allowed } = await other.peek(vendor);
      if (allowed) lastAllowedAt = askedAt;
      expect(allowed).toBe(false);
    });
    expect(lastAllowedAt - pausedAt).toBeLessThan(2000);
  });
});
