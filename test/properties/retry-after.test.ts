import fc from 'fast-check';
import { seeded } from '../support/property';
import { createClock, START, useLimiters } from '../support/stores';
import { anyProgram, interpreter } from './steps';

const make = useLimiters();
const DAY = 86_400_000;
/** Times at which a wait that "cannot help" is tried all the same. */
const LATER = [1, 100, 250, 300, 600, 700, 1000, 1500, 2000, 60_000, DAY, 40 * DAY];

// The parity properties hold the script to the same waits.
test('after any history, a refused call is refused until retryAfterMs and allowed at it', async () => {
  let checked = 0;
  await fc.assert(
    fc.asyncProperty(anyProgram, fc.nat(), async (steps, pick) => {
      const replay = async (history) => {
        const clock = createClock(START + 300);
        const run = interpreter(make({ clock }), clock);
        const results = [];
        for (const step of history) results.push(await run(step));
        return { clock, run, results };
      };
      const { results } = await replay(steps);
      const refusals = [...results.keys()].filter((index) => results[index]?.allowed === false);
      const finite = refusals.filter((index) => results[index].retryAfterMs !== null);
      for (const index of new Set([...finite, ...refusals.slice(pick % refusals.length).slice(0, 1)])) {
        const { retryAfterMs } = results[index];
        // Past the clock's range: a vast debt in a token bucket.
        if (retryAfterMs > 365 * DAY) continue;
        const { clock, run } = await replay(steps.slice(0, index + 1));
        const refusedAt = clock.now;
        const waits =
          retryAfterMs === null ? LATER : [...LATER.filter((ms) => ms < retryAfterMs), retryAfterMs - 1, retryAfterMs];
        for (const waitMs of waits) {
          clock.now = refusedAt + waitMs;
          const { allowed } = await run({ verb: 'peek', limits: steps[index].limits });
          const facts = { index, retryAfterMs, waitMs, limits: steps[index].limits };
          expect({ ...facts, allowed }).toEqual({ ...facts, allowed: waitMs === retryAfterMs });
        }
        if (retryAfterMs !== null) checked++;
      }
    }),
    seeded(150),
  );
  expect(checked).toBeGreaterThan(100);
}, 600_000);
