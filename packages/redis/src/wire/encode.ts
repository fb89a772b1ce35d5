/** Writes jobs as the keys and the argument that lua/batch.lua reads. */

import { onlyReads, type Period } from '@tallygate/core';
import { type Entry, sameShape } from '../batching/batch.js';
import { describeRun, type Encoding } from './describe.js';
import { writeHeader } from './format.generated.js';
import { pushKeys } from './keys.js';

/** Consecutive entries of one shape, which the script is told about once. */
export interface Run {
  readonly entries: Entry[];
  readonly periods: readonly Period[];
  /** The caller's time, when the server's is not to be used. */
  readonly now: number | undefined;
}

export interface Encoded {
  readonly keys: string[];
  readonly runs: readonly Run[];
  readonly text: string;
  readonly writes: boolean;
  /** The estimate of the server's time that chose the periods. */
  readonly plannedAt: number;
}

/** An empty call, which only asks the time. */
export const PROBE_ARGUMENT: string = `[${writeHeader({ notBefore: 0, deadline: 0, receiptTtl: false, needsReceipt: false, serial: false, hasSlots: false })}]`;

function continues(first: Entry, entry: Entry): boolean {
  const alike =
    first.waiters.length === entry.waiters.length &&
    first.allHolds === entry.allHolds &&
    first.patient === entry.patient;
  return alike && first.lagMs === entry.lagMs && first.backlogs === entry.backlogs && sameShape(first.job, entry.job);
}

/** `callerNow` is given when the server may not read its own clock. */
export function encode(
  entries: readonly Entry[],
  encoding: Encoding,
  receipt: string,
  plannedAt: number,
  callerNow: number | undefined,
): Encoded {
  const keys = [receipt];
  const runs: Run[] = [];
  let text = '';
  let writes = false;
  for (let index = 0; index < entries.length; ) {
    const first = entries[index] as Entry;
    const now = first.job.now ?? callerNow;
    const at = now ?? plannedAt + first.lagMs;
    const periods = first.job.operations.map(({ policy, chargedAt }) => policy.periodAt(chargedAt ?? at));
    const run: Run = { entries: [], periods, now };
    const keysBefore = keys.length;
    do {
      const entry = entries[index++] as Entry;
      run.entries.push(entry);
      pushKeys(keys, encoding.head, entry, periods);
    } while (index < entries.length && continues(first, entries[index] as Entry));
    runs.push(run);
    text += describeRun(run.entries, periods, now, (keys.length - keysBefore) / run.entries.length, encoding);
    writes ||= !onlyReads(first.job);
  }
  return { keys, runs, text, writes, plannedAt };
}
