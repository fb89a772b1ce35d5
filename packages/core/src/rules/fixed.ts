import { allowance, moveUsage, type Rule } from './rule.js';

/** One count for each window. */
export const fixed: Rule = {
  room: (tally) => allowance(tally) - tally.value,
  move: moveUsage,
  expiry: ({ period }) => period.end,
  capacity: allowance,
  used: ({ value }) => value,
  resetAfter: ({ period, now }) => period.end - now,
  wait: ({ operation, period, now }) => (operation.cost > operation.limit ? Infinity : period.end - now),
};
