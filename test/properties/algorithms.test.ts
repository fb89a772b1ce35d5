import fc from 'fast-check';
import { seeded } from '../support/property';
import { describeStores } from '../support/stores';
import { MODELS } from './models';

const upTo = (max, min = 1) => fc.integer({ min, max });
const limit = upTo(9);
const window = upTo(60);
const FIELDS = {
  fixed: { limit, window },
  sliding: { limit, window },
  'first-hit': { limit, window, algorithm: fc.constant('fixed'), align: fc.constant('first-hit') },
  'sliding-log': { limit, window },
  'token-bucket': { limit, window, burst: upTo(12) },
  concurrency: { limit, hold: window },
};
const calls = fc.array(fc.record({ afterMs: fc.oneof(upTo(3, 0), upTo(40)), cost: upTo(5) }), {
  minLength: 20,
  maxLength: 30,
});

/** Tries every millisecond, for longer than any of these limits takes to clear. */
function firstFit(model, now, cost) {
  for (let waitMs = 1; waitMs <= 1000; waitMs++) if (model.room(now + waitMs, cost) >= cost) return waitMs;
  return null;
}

describeStores('against an independent model', (setUp) => {
  test.each(Object.keys(MODELS))(
    '%s gives the same verdict, remainder and wait',
    async (algorithm) => {
      const { limiter, clock } = setUp();
      let key = 0;
      await fc.assert(
        fc.asyncProperty(fc.record(FIELDS[algorithm]), calls, async (fields, steps) => {
          const model = MODELS[algorithm](fields);
          key++;
          for (const { afterMs, cost } of steps) {
            clock.advance(afterMs);
            const allowed = model.room(clock.now, cost) >= cost;
            if (allowed) model.take(clock.now, cost);
            expect(await limiter.consume({ name: 'api', algorithm, ...fields, key, cost })).toMatchObject({
              allowed,
              retryAfterMs: allowed ? null : firstFit(model, clock.now, cost),
              limits: [{ remaining: Math.max(0, model.room(clock.now, cost)) }],
            });
          }
        }),
        seeded(25),
      );
    },
    600_000,
  );
});
