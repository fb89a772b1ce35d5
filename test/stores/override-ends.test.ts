import express from 'express';
import fc from 'fast-check';
import request from 'supertest';
import { rateLimit } from 'tallygate/express';
import { seeded } from '../support/property';
import { describeStores, inTurn } from '../support/stores';

const HOUR = 3_600_000;
const monthly = { name: 'plan', limit: 100, window: 'month', key: 'ann' };
const SHAPES = [
  { window: '10s' },
  { window: '10s', align: 'first-hit' },
  { window: '10s', algorithm: 'sliding' },
  { window: '10s', algorithm: 'sliding-log' },
  { window: '10s', algorithm: 'token-bucket' },
  { window: '10s', algorithm: 'token-bucket', burst: 3 },
  { window: '10s', blockFor: '4s' },
  { algorithm: 'concurrency', hold: '10s' },
];

describeStores('the wait under an override that ends', (make) => {
  test.each([
    [{}, {}],
    [{ lease: 10 }, {}],
    [{}, { cacheRefusals: '1d' }],
  ])('is an hour for a month that is spent under it, with %j and %j', async (fields, options) => {
    const { limiter, clock } = make(options);
    const limit = { ...monthly, ...fields };
    await limiter.override({ key: 'ann', name: 'plan' }, { limit: 3, for: '1h' });
    await inTurn(3, () => limiter.consume(limit));
    expect(await limiter.consume(limit)).toMatchObject({ reason: 'exhausted', retryAfterMs: HOUR });
    clock.advance(HOUR - 1);
    expect((await limiter.consume(limit)).retryAfterMs).toBe(1);
    clock.advance(1);
    expect(await limiter.consume(limit)).toMatchObject({ allowed: true, limits: [{ limit: 100, used: 4 }] });
  });

  test('is what the headers say', async () => {
    const { limiter } = make();
    const app = express().use(rateLimit({ limiter, ...monthly }), (_request, response) => response.end());
    await limiter.override({ key: 'ann' }, { limit: 1, for: '1h' });
    await request(app).get('/').expect(200);
    await request(app).get('/').expect(429).expect('Retry-After', '3600').expect('RateLimit', '"plan";r=0;t=3600');
  });

  test('has an end for a cost that only the override is too small for, and none for one that only it had room for', async () => {
    const { limiter } = make();
    await limiter.override({ key: 'ann' }, { limit: 3, for: '1h' });
    expect(await limiter.consume({ ...monthly, cost: 50 })).toMatchObject({ reason: 'exhausted', retryAfterMs: HOUR });
    const tooLarge = { reason: 'cost-exceeds-limit', retryAfterMs: null };
    expect(await limiter.consume({ ...monthly, cost: 101 })).toMatchObject(tooLarge);
    await limiter.override({ key: 'ann' }, { limit: 200, for: '1h' });
    const twice = await inTurn(2, () => limiter.consume({ ...monthly, cost: 150 }));
    expect(twice).toMatchObject([{ allowed: true }, { allowed: false, retryAfterMs: null }]);
  });

  test('is how long a waiter waits, whatever its cost', async () => {
    const { limiter } = make({ clock: undefined });
    await limiter.override({ key: 'ann' }, { limit: 1, for: 500 });
    const waiting = [2, 3].map((cost) => limiter.consume({ ...monthly, cost }, { maxWait: '20s' }));
    expect(await Promise.all(waiting)).toMatchObject([{ allowed: true }, { allowed: true }]);
  });

  test.each(SHAPES)('is the first moment at which the call passes, for %j beside a plain limit', async (shape) => {
    const { limiter, clock } = make();
    const amount = fc.integer({ min: 1, max: 5 });
    const override = fc.record({
      limit: fc.oneof(amount, amount, fc.constantFrom(0, Infinity)),
      for: fc.constantFrom(2500, 4000, 7000, 12_000, 30_000),
    });
    const cases = fc.record({ own: amount, named: override, general: override, other: fc.boolean() });
    let checked = 0;
    for (const [key, { own, named, general, other }] of fc.sample(cases, { ...seeded(12), unbiased: true }).entries()) {
      const limit = { name: 'api', limit: own, key, ...shape };
      const limits = [limit, { name: 'other', limit: other ? 2 : 99, window: '5s', key: `other${key}` }];
      await inTurn(key % 3, () => limiter.consume(limit));
      await Promise.all([limiter.override({ key, name: 'api' }, named), limiter.override({ key }, general)]);
      await inTurn(6, async (step) => {
        await limiter.consume(step < 2 ? limits : limit);
        clock.advance(300);
      });
      const { allowed, retryAfterMs } = await limiter.peek(limits);
      if (allowed) continue;
      const refusedAt = clock.now;
      const ends = [named, general].flatMap((each) => [each.for - 1801, each.for - 1800]);
      for (const waitMs of [...ends.filter((ms) => ms < retryAfterMs), retryAfterMs - 1, retryAfterMs]) {
        clock.now = refusedAt + waitMs;
        const facts = { key, own, named, general, retryAfterMs, waitMs };
        expect({ ...facts, ok: (await limiter.peek(limits)).allowed }).toEqual({
          ...facts,
          ok: waitMs === retryAfterMs,
        });
      }
      checked++;
    }
    expect(checked).toBeGreaterThan(5);
  });
});
