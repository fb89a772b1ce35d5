/** The client's half of lua/plain. That way changes no result, and only saves time. */
import {
  Cache,
  hasRoomForFew,
  type Job,
  journalVerbOf,
  MAX,
  type Operation,
  type Period,
  type Policy,
  type Tally,
} from '@tallygate/core';
import { type Entry, MAX_FOLDED_COST } from '../batching/batch.js';

/** A file of lua/plain/rules. */
export interface PlainRule {
  readonly name: string;
  /** How many numbers it answers with. The first is the value. */
  readonly width: 1 | 2 | 3 | 4;
  /** Copies the others into the tally. */
  readonly read: ((tally: Tally, numbers: readonly number[], at: number) => void) | undefined;
}

const unlessNegative = (number: number | undefined): number | undefined => (number === -1 ? undefined : number);

const COUNT: PlainRule = { name: 'count', width: 1, read: undefined };
const COUNTER: PlainRule = { name: 'counter', width: 1, read: undefined };
const KEPT: PlainRule = { name: 'kept', width: 1, read: undefined };
const CREDIT: PlainRule = {
  name: 'credit',
  width: 3,
  read(tally, numbers, at) {
    tally.rolledOver = unlessNegative(numbers[at]);
    tally.fromRollover = tally.rolledOver;
    tally.inPacks = unlessNegative(numbers[at + 1]);
  },
};
const SLIDING: PlainRule = {
  name: 'sliding',
  width: 2,
  read(tally, numbers, at) {
    tally.previous = numbers[at] as number;
  },
};
const SLIDING_FEW: PlainRule = {
  name: 'sliding-few',
  width: 4,
  read(tally, numbers, at) {
    tally.previous = numbers[at] as number;
    tally.refilledAt = unlessNegative(numbers[at + 1]);
    tally.previousRefilledAt = unlessNegative(numbers[at + 2]);
  },
};
const FIRST_HIT: PlainRule = {
  name: 'first-hit',
  width: 2,
  read(tally, numbers, at) {
    tally.opened = (numbers[at] as number) < 0;
    tally.startedAt = Math.abs(numbers[at] as number);
  },
};
const TOKEN_BUCKET: PlainRule = {
  name: 'token-bucket',
  width: 2,
  read(tally, numbers, at) {
    tally.part = numbers[at] as number;
    tally.refilledAt = tally.now;
  },
};

function ruleOf({ policy, cost, limit }: Operation): PlainRule | undefined {
  const { algorithm, burst, holdMs } = policy;
  if (!(policy.isPlain || policy.isOnlyKept) || cost === 0 || Math.abs(cost) > MAX_FOLDED_COST) return undefined;
  if (algorithm.name === 'counter') return policy.window ? undefined : COUNTER;
  if (limit === 0 || cost > (burst ?? limit)) return undefined;
  // A split stores its limit, and the terms cannot tell none from the largest.
  if (policy.isOnlyKept) return policy.hasCredit ? (limit < Infinity ? CREDIT : undefined) : KEPT;
  if (holdMs > 0) return undefined;
  switch (algorithm.name) {
    case 'fixed':
      return COUNT;
    case 'first-hit':
      return FIRST_HIT;
    case 'sliding':
      return hasRoomForFew(limit, cost) ? SLIDING_FEW : SLIDING;
    case 'token-bucket':
      return limit < Infinity ? TOKEN_BUCKET : undefined;
    default:
      return undefined;
  }
}

/** A plain rule writes the barest of lines, and only where no later operation could refuse the job. */
function needsVerbForLine(job: Job): boolean {
  const { operations, label } = job;
  const at = operations.findIndex(({ policy }) => policy.journal);
  return at >= 0 && (at < operations.length - 1 || label !== undefined || journalVerbOf(job) !== 'consume');
}

/** As lua/plain/kept.lua reads them. */
function keptFlagsOf({ holdMs, listsPeriods, hasCredit, credits, journal, keptMs }: Policy): string {
  const keys = (holdMs > 0 ? 'H' : '') + (listsPeriods ? 'P' : '') + (hasCredit ? 'S' : '');
  return keys + (credits ? 'B' : '') + (journal ? 'J' : '') + keptMs;
}

/** Says which jobs take the plain way, and on what terms. */
export class Plain {
  /** Limits that have been seen to store more than a count. */
  readonly #wary: Cache<true> = new Cache(1000);
  /** Goes up when terms that were given out no longer hold. */
  version: number = 0;

  /** A rule for each operation, or nothing. */
  rulesOf({ job, allHolds }: Entry): readonly PlainRule[] | undefined {
    if (job.verb !== 'charge' || job.ticket || job.step || allHolds || job.operations.length === 0) return undefined;
    const rules = job.operations.map(ruleOf);
    return rules.includes(undefined) || needsVerbForLine(job) ? undefined : (rules as PlainRule[]);
  }

  /** As lua/plain/run.lua reads them. */
  termsOf(operation: Operation, rule: PlainRule, { start, end }: Period, isLast: boolean): string[] {
    const { policy, cost, limit, lower } = operation;
    const flags = (policy.isOnlyKept ? keptFlagsOf(policy) : this.#flagsOf(policy)) + (isLast ? '' : '+');
    const bound = rule === COUNTER ? Math.max(lower, -MAX) : end < Infinity ? end : (policy.burst ?? limit);
    const length = end < Infinity ? end - start : policy.lengthMs;
    return [rule.name, flags, ...[cost, Math.min(limit, MAX), length, Math.min(bound, MAX)].map(String)];
  }

  #flagsOf(policy: Policy): string {
    return (
      (policy.blockFor ? 'L' : '') +
      (policy.holdMs > 0 ? 'H' : '') +
      (policy.mustExist ? 'M' : '') +
      (policy.window && policy.lengthMs === 0 ? 'C' : '') +
      (this.#wary.has(policy.path) ? 'W' : '')
    );
  }

  beWary({ path, algorithm }: Policy): void {
    if (algorithm.isStock || this.#wary.has(path)) return;
    this.#wary.keep(path, true);
    this.version++;
  }
}
