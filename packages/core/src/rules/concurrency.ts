import { fixed } from './fixed.js';
import type { Rule } from './rule.js';

/** A count with no window. Every charge is a hold, so only holds keep it stored and only their lapse is worth a wait. */
export const concurrency: Rule = {
  ...fixed,
  expiry: ({ now }) => now,
  resetAfter: () => null,
  wait: () => Infinity,
};
