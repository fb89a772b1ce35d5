import { bound, checkFields } from '../input/values.js';
import { createOperation, type Operation, parseCost } from '../jobs/operation.js';
import { type Policy, variantsBy } from '../jobs/policy.js';
import { LIMIT_FIELDS, type Limit } from './limit.js';
import { policyOf } from './policy-cache.js';

export function parseAllowance(value: unknown): number {
  return bound('limit', value, 0, Infinity);
}

/** The fields of the limit that was checked last. Comparing with them takes a fraction of the time of a lookup. */
let checkedFields: readonly string[] = [];

function checkLimitFields(input: Limit): void {
  let same = 0;
  for (const field in input) {
    if (checkedFields[same++] === field) continue;
    same = 0;
    break;
  }
  if (same > 0) return;
  checkFields('a limit', input, LIMIT_FIELDS);
  checkedFields = Object.keys(input);
}

/** A lease is charged ahead of its use, so the store could not tell when its jobs start. */
const paced: (policy: Policy) => Policy = variantsBy({ isPaced: true, lease: 0 });

/** `forJobs`: a duration window is kept to in every span of its length, unless the limit names an algorithm. */
export function parseLimit(input: Limit, forJobs: boolean = false): Operation {
  checkLimitFields(input);
  const given = policyOf(input);
  const policy =
    forJobs && input.algorithm === undefined && given.lengthMs > 0 && !given.hasCredit ? paced(given) : given;
  const cost = input.cost === undefined ? 1 : parseCost(input.cost);
  return createOperation(policy, input.key, input.partition, cost, parseAllowance(input.limit), 0);
}
