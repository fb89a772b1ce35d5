import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Stores } from '../../packages/core/src/limiter/stores';
import { Plain } from '../../packages/redis/src/wire/plain';
import { seeded } from '../support/property';
import { createClock, START, storedUsage, times, useLimiters, useRedis } from '../support/stores';
import { anyProgram, concurrentProgram, interpreter, plainProgram } from './steps';

const redis = useRedis();
const inMemory = useLimiters();
const onRedis = useLimiters(() => ({ redis: redis.server.admin }));

/** The programs prove little unless they reach all of these. */
const OUTCOMES = [
  ...['exhausted', 'cost-exceeds-limit', 'blocked', 'missing', 'exists'],
  ...['settled', 'cancelled', 'closed', 'replayed', 'IDEMPOTENCY_MISMATCH'],
  ...['amended', 'refused', 'late'],
];

function runner(make) {
  const clock = createClock(START + 300);
  return interpreter(make({ clock }), clock);
}

test('Lua and memory agree on every step of a random program', async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(anyProgram, async (steps) => {
      const [lua, memory] = [runner(onRedis), runner(inMemory)];
      for (const step of steps) {
        const result = await lua(step);
        expect({ step, result }).toEqual({ step, result: await memory(step) });
        seen.add(result?.late ? 'late' : undefined);
        seen.add(result?.reason ?? result?.status ?? (result?.replayed ? 'replayed' : result));
      }
    }),
    { ...seeded(300), endOnFailure: true },
  );
  expect(OUTCOMES.filter((outcome) => !seen.has(outcome))).toEqual([]);
}, 600_000);

test('a batch gives the results of the same steps taken one by one', async () => {
  await fc.assert(
    fc.asyncProperty(concurrentProgram, async (steps) => {
      const alone = runner(onRedis);
      const together = await Promise.all(steps.map(runner(onRedis)));
      for (const [index, step] of steps.entries()) {
        expect({ step, result: together[index] }).toEqual({ step, result: await alone(step) });
      }
    }),
    { ...seeded(40), endOnFailure: true },
  );
}, 600_000);

test('the plain way changes no result and no stored value', async () => {
  const choose = jest.spyOn(Plain.prototype, 'rulesOf');
  const shortcut = jest.spyOn(Stores.prototype, 'chargePlain');
  const { admin } = redis.server;
  let runs = 0;
  async function resultsOf(steps, make) {
    const [run, results] = [runner(make), []];
    for (const step of steps) results.push(await times(step.copies ?? 1, () => run(step)));
    return results;
  }
  async function onServer(steps) {
    const prefix = `plain${runs++}`;
    const results = await resultsOf(steps, (options) => onRedis({ ...options, prefix }));
    // Holds and notes are named at random, and the second half of a line's id comes from the server's clock.
    const values = Object.entries(await storedUsage(admin, prefix))
      .filter(([key, value]) => !/:holds$|:~note:/.test(key) && value !== '0')
      .map(async ([key, value]) => [
        key.slice(prefix.length),
        key.endsWith(':journal') ? value.map(([id, fields]) => [id.split('-')[0], fields]) : value,
        (await admin.pttl(key)) > 0,
      ]);
    return { results, values: await Promise.all(values) };
  }
  const never = () => undefined;
  await fc.assert(
    fc.asyncProperty(plainProgram, async (steps) => {
      const on = await onServer(steps);
      await choose.withImplementation(never, () =>
        shortcut.withImplementation(never, async () => expect(await onServer(steps)).toEqual(on)),
      );
      expect(await resultsOf(steps, inMemory)).toEqual(on.results);
    }),
    { ...seeded(160), endOnFailure: true },
  );
  const chosen = choose.mock.results.map(({ value }) => value ?? []);
  const namesIn = (lists) => [...new Set(lists.flat().map(({ name }) => `${name}.lua`))].sort();
  const files = readdirSync(join(__dirname, '../../lua/plain/rules')).sort();
  expect(namesIn(chosen.filter(({ length }) => length === 1))).toEqual(files);
  expect(namesIn(chosen.filter(({ length }) => length > 1))).toEqual(files);
  expect(shortcut.mock.results.filter(({ value }) => value).length).toBeGreaterThan(200);
  jest.restoreAllMocks();
}, 600_000);
