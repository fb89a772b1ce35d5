import type { Tally } from '../model/job.js';
import type { Kind } from '../model/policy.js';
import { concurrency } from './concurrency.js';
import { counter } from './counter.js';
import { fixed } from './fixed.js';
import type { Rule } from './rule.js';
import { sliding } from './sliding.js';
import { tokenBucket } from './token-bucket.js';

const RULES: Readonly<Record<Kind, Rule>> = { fixed, sliding, 'token-bucket': tokenBucket, concurrency, counter };

export function ruleOf({ operation }: Tally): Rule {
  return RULES[operation.policy.kind];
}

export function isMissing({ operation, found }: Tally): boolean {
  return operation.policy.mustExist && !found;
}

/** Whether the whole cost has room. A cost of 0 always has. */
export function fits(tally: Tally): boolean {
  return !isMissing(tally) && Math.abs(tally.operation.cost) <= Math.max(0, ruleOf(tally).room(tally));
}
