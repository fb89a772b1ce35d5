import { invalid, show, type TallygateError } from '../base/errors.js';
import type { Amount } from '../input/values.js';
import { type Operation, parseCost } from '../jobs/operation.js';
import { isSlot } from './plan.js';

/** What the entries of a reservation really cost: one amount for each of them, a list in their order, or by name. */
export type Costs = Amount | readonly Amount[] | Readonly<Record<string, Amount>>;

function notCosts(costs: unknown, fix: string): TallygateError {
  return invalid('costs', costs, fix, 'INVALID_AMOUNT');
}

/** A slot costs nothing in the end, so a list may leave the slots out. */
function fromList(operations: readonly Operation[], costs: readonly unknown[]): unknown[] {
  const entries = costs.length === operations.length ? operations : operations.filter((each) => !isSlot(each));
  if (costs.length !== entries.length) {
    const names = operations.map(({ policy }) => show(policy.name)).join(', ');
    throw notCosts(costs, `does not match the reservation: give one cost for each of ${names}`);
  }
  return operations.map((each) => (entries.includes(each) ? (costs[entries.indexOf(each)] ?? null) : undefined));
}

function fromNames(operations: readonly Operation[], costs: object): unknown[] {
  const names = operations.map(({ policy }) => policy.name);
  const given = new Map(Object.entries(costs));
  if (given.size === 0) throw notCosts(costs, 'names no entry: give a whole number, a list, or costs by name');
  const countOf = (name: string): number => names.filter((each) => each === name).length;
  const wrong = [...given.keys()].find((name) => countOf(name) !== 1);
  if (wrong !== undefined) {
    const count = countOf(wrong);
    const usable = count > 0 ? [] : names.filter((name) => countOf(name) === 1);
    const advice = usable.length > 0 ? `use ${usable.map(show).join(', ')}` : 'give a list, in their order';
    throw notCosts(
      costs,
      `names ${show(wrong)}, which is ${count > 0 ? `held ${count} times` : 'not held'}: ${advice}`,
    );
  }
  return names.map((name) => (given.has(name) ? (given.get(name) ?? null) : undefined));
}

/** Gives each operation its real cost. One that `costs` leaves out keeps its estimate. */
export function withCosts(operations: readonly Operation[], costs: unknown): readonly Operation[] {
  if (costs === undefined) return operations;
  if (typeof costs === 'object' && costs !== null) {
    const each = Array.isArray(costs) ? fromList(operations, costs) : fromNames(operations, costs);
    return operations.map((operation, index) => ({
      ...operation,
      actual:
        each[index] === undefined ? undefined : parseCost(each[index], `the cost of ${show(operation.policy.name)}`),
    }));
  }
  const actual = parseCost(costs, 'actualCost');
  if (new Set(operations.filter((each) => !isSlot(each)).map(({ cost }) => cost)).size > 1) {
    const estimates = operations.map(({ policy, cost }) => `${show(policy.name)} ${cost}`).join(', ');
    throw notCosts(costs, `is one number for estimates that differ (${estimates}): give a list, or costs by name`);
  }
  return operations.map((operation) => ({ ...operation, actual }));
}
