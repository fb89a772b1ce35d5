/** Plants a fault in the product, and requires a seed that the simulator passes without it and fails with it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from '@swc/core';
import { seedsFrom, useRedis } from '../simulator/suites';

const ROOT = join(__dirname, '../..');
const BATCH_SCRIPT = join(ROOT, 'packages/redis/src/wire/script.generated.ts');
const SEEDS = seedsFrom(1, 300);

/** `from` is text that `file` has once. For Lua, that must be within one line. */
const PLANTS = [
  {
    name: 'a refund applied twice',
    file: 'lua/verbs/refund.lua',
    from: 'if not (notes and notes.read(cell.noteKey)) then',
    to: 'if true then',
    workload: 'refunds',
    where: 'across slots',
    caught: /no deal accounts for what is gone from \S+ -|are admitted on/,
  },
  {
    name: 'folded callers answered out of order',
    file: 'packages/redis/src/wire/decode.ts',
    from: 'const waiter = waiters[copy] as Waiter;',
    to: 'const waiter = waiters[waiters.length - 1 - copy] as Waiter;',
    workload: 'bursts',
    where: 'in one slot',
    caught: /answered out of order/,
  },
];

const redis = useRedis();

function replaceOnce(source: string, { file, from, to }) {
  const parts = source.split(from);
  if (parts.length !== 2)
    throw new Error(`the plant no longer applies: ${file} has "${from}" ${parts.length - 1} times`);
  return parts.join(to);
}

/** The module that a plant changes, and what it then exports. */
function moduleOf(plant): [path: string, load: () => object] {
  const path = join(ROOT, plant.file);
  const source = replaceOnce(readFileSync(path, 'utf8'), plant);
  if (path.endsWith('.lua')) {
    const script = replaceOnce(require(BATCH_SCRIPT).BATCH_SCRIPT, plant);
    return [BATCH_SCRIPT, () => ({ BATCH_SCRIPT: script })];
  }
  const { code } = transformSync(source, {
    jsc: { target: 'es2022', parser: { syntax: 'typescript' } },
    module: { type: 'commonjs' },
  });
  const requireBeside = (name) => require(name.startsWith('.') ? join(path, '..', name.replace(/\.js$/, '')) : name);
  const load = () => {
    const exports = {};
    new Function('exports', 'require', code)(exports, requireBeside);
    return exports;
  };
  return [path, load];
}

/** Loads the product and the simulator anew, and gives the failure of a seed. */
function simulatorOf({ workload, where }, planted?: [path: string, load: () => object]) {
  jest.resetModules();
  if (planted) jest.doMock(...planted);
  const { simulate } = require('../simulator/simulate');
  const { WORKLOADS } = require('../simulator/workloads');
  if (planted) jest.dontMock(planted[0]);
  return async (seed: number) => (await simulate(redis(), WORKLOADS[workload], where, seed)).failure;
}

test.each(PLANTS)(
  'the simulator catches $name',
  async (plant) => {
    const sound = simulatorOf(plant);
    const faulty = simulatorOf(plant, moduleOf(plant));
    for (const seed of SEEDS) {
      if (plant.caught.test((await faulty(seed)) ?? '') && (await sound(seed)) === undefined) return;
    }
    throw new Error(`none of ${SEEDS.length} seeds of ${plant.workload} ${plant.where} noticed`);
  },
  300_000,
);

test('a plant whose text is gone is an error', () => {
  expect(() => moduleOf({ ...PLANTS[0], from: 'no such text' })).toThrow('the plant no longer applies');
});
