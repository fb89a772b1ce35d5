/** A job and its operations, as the records of lua/wire.json. */

import {
  isOnReservation,
  type Job,
  journalVerbOf,
  newCostOf,
  type Operation,
  type Period,
  type Revival,
} from '@tallygate/core';
import type { Entry } from '../batching/batch.js';
import { type WireJob, writeJob, writeOp } from './format.generated.js';
import { declaresHolds, noteTicketOf, pushOperationKeys } from './keys.js';
import type { Shortcut } from './shortcut.js';

/** A backlog that has not cleared in this many calls gets larger ones, or a distant Redis would never catch up. */
const PATIENT_CALLS: number = 8;
const LARGE_BUDGET: number = 800;

/** How long a provisional hold lasts. If its process dies, that is how soon the amount is back. */
export const PROVISIONAL_MS: number = 20_000;

/** JSON has no Infinity. The script takes anything past 2^53 for it. */
function finite(number: number): number | string {
  return number === Infinity ? '1e18' : number === -Infinity ? '-1e18' : number;
}

function widthOf(operation: Operation, period: Period, entry: Entry): number {
  const keys: string[] = [];
  pushOperationKeys(keys, '', entry, operation, period);
  return keys.length;
}

function describeOperation(operation: Operation, period: Period, entry: Entry): string {
  const { policy, holdMs } = operation;
  const { job } = entry;
  const note = noteTicketOf(operation, job) !== undefined;
  const onReservation = isOnReservation(job);
  const held = job.verb === 'amend' ? (job.holdMs ?? holdMs) : holdMs;
  return writeOp({
    rule: policy.algorithm.name,
    cost: operation.cost,
    limit: finite(operation.limit),
    lower: finite(operation.lower),
    start: period.start,
    stop: finite(period.end),
    length: policy.lengthMs,
    burst: policy.burst,
    holds: declaresHolds(operation, entry) || undefined,
    hold: (onReservation && job.verb !== 'amend' ? 0 : held) || undefined,
    blockFor: policy.blockFor,
    resets: policy.resetsAfterBlock || undefined,
    shadow: policy.shadow || undefined,
    ttl: policy.ttlMs || undefined,
    mustExist: policy.mustExist || undefined,
    chargedAt: operation.chargedAt,
    opened: operation.opened || undefined,
    actual: onReservation ? newCostOf(operation, job.verb) : operation.actual,
    width: onReservation || job.verb === 'reset' ? widthOf(operation, period, entry) : undefined,
    journal: policy.journal || undefined,
    marks: policy.marks?.map(({ text }) => text),
    note: note || undefined,
    retain: policy.retainMs || undefined,
    within: operation.settleWithinMs,
    span: onReservation ? holdMs : job.verb === 'confirm' ? PROVISIONAL_MS : undefined,
  });
}

function factsOf({ memo, times }: Revival): WireJob['facts'] {
  return { memo, times: times.join(), value: '0', applied: '0' };
}

/** What only some verbs have. */
function detailsOf(job: Job): Partial<WireJob> | undefined {
  switch (job.verb) {
    case 'settle':
    case 'cancel':
    case 'keep':
      return {
        role: job.role,
        late: job.late,
        cover: job.cover,
        amendedBy: job.amendedBy,
        facts: job.revival && factsOf(job.revival),
      };
    case 'amend':
      return {
        role: job.role,
        extends: job.extends || undefined,
        phase: job.phase,
        amendment: job.amendment,
        amendedBy: job.amendedBy,
      };
    case 'set':
      return { includesHeld: job.includesHeld || undefined };
    case 'journal':
      return {
        range: [
          job.after ? `(${job.after}` : String(job.fromMs),
          job.toMs < Infinity ? String(Math.max(0, job.toMs - 1)) : '+',
        ],
      };
    case 'begin':
    case 'commit':
    case 'void':
      return { facts: job.facts };
    default:
      return undefined;
  }
}

export function describeRun(
  entries: readonly Entry[],
  periods: readonly Period[],
  now: number | undefined,
  keysEach: number,
  shortcut: Shortcut,
): string {
  const entry = entries[0] as Entry;
  const { job } = entry;
  const { verb, operations, ticket, record } = job;
  const described: WireJob = {
    verb,
    count: entries.length,
    copies: entry.waiters.length,
    keysEach,
    size: operations.length,
    shortcut: shortcut.choose(entry),
    now,
    ticket,
    recordTtl: record?.ttlMs,
    fingerprint: record?.fingerprint || undefined,
    memo: record || 'role' in job ? job.memo : undefined,
    budget: entry.backlogs >= PATIENT_CALLS ? LARGE_BUDGET : undefined,
    label: job.label,
    as: operations.some(({ policy }) => policy.journal) ? journalVerbOf(job) : undefined,
  };
  const details = detailsOf(job);
  let text = `,${writeJob(Object.assign(described, details))}`;
  for (let index = 0; index < operations.length; index++) {
    text += `,${describeOperation(operations[index] as Operation, periods[index] as Period, entry)}`;
  }
  return text;
}
