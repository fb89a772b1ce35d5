import type { Redis } from 'ioredis';
import { Ledger } from './ledger/ledger';
import { oneFault, storm } from './world/faults';
import { Random } from './world/random';
import { CLUSTER, LAYOUTS, type Layout } from './world/store';
import { Violation } from './world/violation';
import { World } from './world/world';

/** Declares its accounts in the ledger, and returns what the callers do once those are open and the faults begin. */
export type Workload = ((ledger: Ledger, world: World) => () => Promise<unknown>) & {
  /** One that takes so many times as long as the others gets that share of the seeds. */
  weight?: number;
};

/** Like a workload, but its callers say when the decision begins whose calls are counted. */
export type Scenario = (ledger: Ledger, world: World) => (begin: () => void) => Promise<unknown>;

export interface Run {
  readonly trace: string[];
  readonly ledger: Ledger;
  /** What went wrong, if anything did. */
  readonly failure: string | undefined;
}

async function play(redis: Redis, random: Random, layout: Layout, script): Promise<Run> {
  await redis.flushall();
  const world = new World(redis, random, layout);
  const ledger = new Ledger(world);
  world.clock.note(`on ${layout.name}`);
  const failure = await world.clock.drive(script(ledger, world)).then(
    () => undefined,
    (error) => (error instanceof Violation ? error.message : error.stack),
  );
  world.stopAll();
  return { trace: world.clock.trace, ledger, failure };
}

/** Runs a workload through the storm of one seed. `where` is a key of `LAYOUTS`. */
export function simulate(redis: Redis, workload: Workload, where: string, seed: number) {
  const random = new Random(`${workload.name} ${where} ${seed}`);
  const layouts = LAYOUTS[where];
  return play(redis, random, layouts[seed % layouts.length], async (ledger, world) => {
    const callers = workload(ledger, world);
    await ledger.open();
    world.network.weather = storm(world.clock, random.fork('storm'));
    await callers();
    await ledger.close();
  });
}

/** Runs a scenario on a Cluster, with one fault at the call of this number. */
export function simulateFault(redis: Redis, scenario: Scenario, fault: string, number: number, seed: number) {
  return play(redis, new Random(String(seed)), CLUSTER, async (ledger, world) => {
    const callers = scenario(ledger, world);
    await ledger.open();
    await callers(() => {
      world.network.weather = oneFault(world.clock, fault, number);
    });
    await ledger.close();
  });
}
