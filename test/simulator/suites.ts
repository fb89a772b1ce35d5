/** The simulator as tests. `SEED=7` runs that seed alone, and prints the whole trace of a failure. */
import { RedisServer } from '../support/redis';
import { SCENARIOS } from './scenarios';
import { type Run, simulate, simulateFault } from './simulate';
import { WORKLOADS } from './workloads';
import { LAYOUTS } from './world/store';

const CHOSEN_SEED = process.env.SEED === undefined ? undefined : Number(process.env.SEED);
const TIMEOUT_MS = 30 * 60_000;
const SHORT_TRACE_LINES = 40;

/** Gives a function that returns the connection to a server of the suite's own. */
export function useRedis() {
  let server: RedisServer;
  beforeAll(async () => {
    server = await RedisServer.start();
  });
  afterAll(() => server.stop());
  return () => server.admin;
}

export function seedsFrom(first: number, count: number) {
  return Array.from({ length: count }, (_, index) => first + index);
}

const chosen = (seeds: number[]) => (CHOSEN_SEED === undefined ? seeds : [CHOSEN_SEED]);

/** Lists every run that failed, and tells the story of the first. */
function report(failed: { name: string; seed: number; run: Run }[]) {
  if (failed.length === 0) return;
  const [{ name, seed, run }] = failed;
  const story = run.trace.filter((line) => !/#\d+ (?!FAULT)/.test(line)).slice(-SHORT_TRACE_LINES);
  const lines = [
    ...failed.slice(0, 20).map((each) => `${each.name}: ${each.run.failure}`),
    `\n${failed.length} failed. To replay the first, with every call and reply:`,
    `  SEED=${seed} npm test -- simulator/ -t '${expect.getState().currentTestName}$'`,
    `\nThe ledger of ${name}:\n${run.ledger}`,
    `\nIts trace:\n${(CHOSEN_SEED === undefined ? story : run.trace).join('\n')}`,
  ];
  throw Object.assign(new Error(lines.join('\n')), { stack: lines.join('\n') });
}

export function testStorms(seeds: number[]) {
  const redis = useRedis();
  describe.each(Object.keys(LAYOUTS))('%s', (where) => {
    test.each(Object.keys(WORKLOADS))(
      '%s',
      async (name) => {
        const failed = [];
        for (const seed of chosen(seeds.slice(0, seeds.length / (WORKLOADS[name].weight ?? 1)))) {
          const run = await simulate(redis(), WORKLOADS[name], where, seed);
          if (run.failure) failed.push({ name: `seed ${seed}`, seed, run });
        }
        report(failed);
      },
      TIMEOUT_MS,
    );
  });
}

/** Tries each of `faults` at each call of each scenario. A seed only places the keys and times the calls. */
export function testEveryCall(faults: string[], seeds: number[]) {
  const redis = useRedis();

  async function* runsOf(scenario, fault: string, seed: number) {
    for (let number = 1; ; number++) {
      const run = await simulateFault(redis(), scenario, fault, number, seed);
      const wasReached = run.trace.some((line) => line.includes('FAULT'));
      if (!wasReached) expect(number).toBeGreaterThan(2);
      yield { name: `seed ${seed}, call ${number}, ${wasReached ? fault : 'no fault'}`, seed, run };
      if (!wasReached) return;
    }
  }

  test.each(Object.keys(SCENARIOS))(
    '%s',
    async (name) => {
      const failed = [];
      for (const seed of chosen(seeds)) {
        for (const fault of faults) {
          for await (const each of runsOf(SCENARIOS[name], fault, seed)) if (each.run.failure) failed.push(each);
        }
      }
      report(failed);
    },
    TIMEOUT_MS,
  );
}
