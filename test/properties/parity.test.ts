import fc from 'fast-check';
import { seeded } from '../support/property';
import { createClock, START, useLimiters, useRedis } from '../support/stores';
import { anyProgram, concurrentProgram, interpreter } from './steps';

const redis = useRedis();
const inMemory = useLimiters();
const onRedis = useLimiters(() => ({ redis: redis.server.admin }));

function runner(make) {
  const clock = createClock(START + 300);
  return interpreter(make({ clock }), clock);
}

test('Lua and memory agree on every step of a random program', async () => {
  await fc.assert(
    fc.asyncProperty(anyProgram, async (steps) => {
      const [lua, memory] = [runner(onRedis), runner(inMemory)];
      for (const step of steps) expect({ step, result: await lua(step) }).toEqual({ step, result: await memory(step) });
    }),
    { ...seeded(200), endOnFailure: true },
  );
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
    { ...seeded(60), endOnFailure: true },
  );
}, 600_000);
