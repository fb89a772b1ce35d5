/** Plants a fault in the product, and requires a seed that the simulator passes without it and fails with it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from '@swc/core';
import { seedsFrom, useRedis } from '../simulator/suites';

const ROOT = join(__dirname, '../..');
const BATCH_SCRIPT = join(ROOT, 'packages/redis/src/wire/script.generated.ts');
const SEEDS = seedsFrom(1, 300);

/** In each edit, `from` is text that `file` has once. For Lua, that must be within one line. */
const PLANTS = [
  {
    name: 'a refund that a pack does not get back',
    edits: [{ file: 'lua/lib/draws.lua', from: 'refill(wallet, pack, part)', to: 'refill(wallet, pack, 0)' }],
    workload: 'credit',
    where: 'in one slot',
    caught: /no deal accounts for|than its packs/,
  },
  {
    name: 'overage before packs',
    edits: [
      { file: 'lua/lib/spending.lua', from: 'local drawn = min(cost, (split', to: 'local drawn = min(0, (split' },
    ],
    workload: 'credit',
    where: 'across slots',
    caught: /has overage beside packs/,
  },
  {
    name: 'a refund applied twice',
    edits: [{ file: 'packages/redis/src/endings/finisher.ts', from: 'if (applied) return applied;', to: '' }],
    workload: 'refunds',
    where: 'in one slot',
    caught: /no deal accounts for|are admitted on/,
  },
  {
    name: 'folded callers answered out of order',
    edits: [
      {
        file: 'packages/redis/src/wire/decode.ts',
        from: 'const waiter = waiters[copy] as Caller;',
        to: 'const waiter = waiters[waiters.length - 1 - copy] as Caller;',
      },
    ],
    workload: 'bursts',
    where: 'in one slot',
    caught: /answered out of order/,
  },
  {
    name: 'a confirmation that ignores a lapsed hold',
    edits: [
      {
        file: 'lua/verbs/settle.lua',
        from: 'actual - (entry.kept and entry.cost or 0)',
        to: 'actual - entry.cost',
      },
    ],
    workload: 'reservations',
    where: 'across slots',
    caught: /no deal accounts for|are admitted on/,
  },
  {
    name: 'a hold that lapses under an intent',
    edits: [{ file: 'lua/lib/lapses.lua', from: "require('lib.intents').pins(cell, page[index])", to: 'false' }],
    workload: 'reservations',
    where: 'across slots',
    caught: /no deal accounts for|are admitted on/,
  },
  {
    name: 'a verdict for the wrong attempt',
    edits: [
      {
        file: 'packages/redis/src/slots/attempt.ts',
        from: 'intent: newTicket(runtime)',
        to: 'intent: job.record?.id ?? newTicket(runtime)',
      },
    ],
    workload: 'purchases',
    where: 'across slots',
    caught: /no deal accounts for|are admitted on/,
  },
  {
    name: 'a verdict written after its deadline',
    // Either check stops it by itself.
    edits: [
      { file: 'lua/lib/phases.lua', from: "if redis.call('GET', key) then", to: 'if false then' },
      { file: 'lua/batch.lua', from: 'or time >= ARGV[2]', to: 'or false and time >= ARGV[2]' },
    ],
    workload: 'transfers',
    where: 'across slots',
    // Only one side of a transfer was made.
    caught: /no deal accounts for what is gone from \S+ \S+$/,
  },
  {
    name: 'a waiter that an outage turns away',
    edits: [
      {
        file: 'packages/core/src/waiting/waiter.ts',
        from: "how === 'last' || answer.decision.allowed",
        to: "how === 'last' || answer.decision.allowed || answer.error",
      },
    ],
    workload: 'waiters',
    where: 'in one slot',
    caught: /is lost|fails with time left/,
  },
  {
    name: 'a pace that is not kept',
    edits: [{ file: 'lua/lib/pace.lua', from: 'cell.pace.changed = true', to: '' }],
    workload: 'waiters',
    where: 'across slots',
    caught: /jobs start within/,
  },
];

const redis = useRedis();

function replaceOnce(source: string, { file, from, to }) {
  const parts = source.split(from);
  if (parts.length !== 2)
    throw new Error(`the plant no longer applies: ${file} has "${from}" ${parts.length - 1} times`);
  return parts.join(to);
}

/** Runs TypeScript as if it were the module at `path`, and gives its exports. */
function evaluate(source: string, path: string) {
  const { code } = transformSync(source, {
    jsc: { target: 'es2022', parser: { syntax: 'typescript' } },
    module: { type: 'commonjs' },
  });
  const requireBeside = (name) => require(name.startsWith('.') ? join(path, '..', name.replace(/\.js$/, '')) : name);
  const exports = {};
  new Function('exports', 'require', code)(exports, requireBeside);
  return exports;
}

/** The modules that the edits change, by path, each with a function that gives its exports. */
function modulesOf(edits) {
  const modules = new Map<string, () => object>();
  let script = require(BATCH_SCRIPT).BATCH_SCRIPT;
  for (const edit of edits) {
    const path = join(ROOT, edit.file);
    const source = replaceOnce(readFileSync(path, 'utf8'), edit);
    if (path.endsWith('.lua')) {
      script = replaceOnce(script, edit);
      modules.set(BATCH_SCRIPT, () => ({ BATCH_SCRIPT: script }));
    } else modules.set(path, () => evaluate(source, path));
  }
  return modules;
}

/** Loads the product and the simulator anew, and gives the failure of a seed. */
function simulatorOf({ workload, where }, edits = []) {
  const modules = modulesOf(edits);
  jest.resetModules();
  for (const [path, load] of modules) jest.doMock(path, load);
  const { simulate } = require('../simulator/simulate');
  const { WORKLOADS } = require('../simulator/workloads');
  for (const path of modules.keys()) jest.dontMock(path);
  return async (seed: number) => (await simulate(redis(), WORKLOADS[workload], where, seed)).failure;
}

test.each(PLANTS)(
  'the simulator catches $name',
  async (plant) => {
    const sound = simulatorOf(plant);
    const faulty = simulatorOf(plant, plant.edits);
    for (const seed of SEEDS) {
      if (plant.caught.test((await faulty(seed)) ?? '') && (await sound(seed)) === undefined) return;
    }
    throw new Error(`none of ${SEEDS.length} seeds of ${plant.workload} ${plant.where} noticed`);
  },
  300_000,
);

test('a plant whose text is gone is an error', () => {
  expect(() => modulesOf([{ file: 'lua/batch.lua', from: 'no such text', to: '' }])).toThrow(
    'the plant no longer applies',
  );
});
