import { markBaseOf } from '../algorithms/credit.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { settledOf } from '../jobs/tally.js';
import type { Events } from './events.js';

export function hasMarks({ policy }: Operation): boolean {
  return policy.marks !== undefined;
}

/** Tells of the marks that a job passed. A store calls it for every job with marks, whoever sent it. */
export function announceMarks(events: Events, outcome: Outcome): Outcome {
  for (const tally of outcome.tallies) {
    const { fired, operation } = tally;
    if (!fired) continue;
    // A job that was split into steps passes here once for each, and once whole.
    tally.fired = 0;
    const { name, marks = [] } = operation.policy;
    for (const [index, { given: mark }] of marks.entries()) {
      if ((fired & (1 << index)) === 0) continue;
      events.emit('threshold', {
        name,
        key: operation.key,
        mark,
        used: settledOf(tally),
        limit: markBaseOf(tally),
      });
    }
  }
  return outcome;
}
